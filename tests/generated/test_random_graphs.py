"""Random graphs with odd shapes, under random methods and schedules, against PyTorch.

A failure prints the generated file, which starts with the graph. Set OPENKERNEL_GRAPHS to try more.
"""

import math
import os
import random

import pytest
import torch
import torch.nn.functional as F

EXTENTS = [1, 2, 3, 5, 6, 7, 9, 12, 17, 33]
MOST_ELEMENTS = 4000
# Bounded slopes and no poles, so that rounding cannot grow into a false alarm.
UNARY = [
    "{}.tanh()",
    "{}.sigmoid()",
    "{}.relu()",
    "F.gelu({})",
    "{}.abs()",
    "(0.5 - {})",
    "{}.sin()",
]
BINARY = ["{} + {}", "{} - {}", "{} * {}.tanh()", "torch.maximum({}, {})", "{} / (1 + {}.abs())"]


class RandomGraph:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.inputs, self.lines, self.shapes = {}, [], {}
        self.latest = self.new_input(self.random.choices(EXTENTS[:8], k=self.random.randint(1, 4)))
        moves = [self.unary, self.binary, self.binary, self.view, self.view, self.reduce]
        moves += [self.normalize, self.matmul, self.unknown]
        length = self.random.randint(3, 9)
        while len(self.lines) < length:
            source = (
                self.latest if self.random.random() < 0.8 else self.random.choice([*self.shapes])
            )
            self.add(self.random.choice(moves)(source, self.shapes[source]))
        results = {self.latest, *self.random.sample([*self.shapes], k=self.random.randint(0, 2))}
        self.forward = "\n".join([*self.lines, f"({', '.join(sorted(results))},)"])

    def new_input(self, shape):
        name = f"x{len(self.inputs)}"
        order = self.random.sample(range(len(shape)), k=len(shape))
        back = [order.index(axis) for axis in range(len(shape))]
        strided = f"torch.randn({[shape[axis] for axis in order]}).permute({back})"
        self.inputs[name] = strided if self.random.random() < 0.3 else f"torch.randn({list(shape)})"
        self.shapes[name] = tuple(shape)
        return name

    def add(self, expression):
        tensors = {name: torch.zeros(shape) for name, shape in self.shapes.items()}
        shape = tuple(eval(expression, {"torch": torch, "F": F}, tensors).shape)
        if 0 < math.prod(shape) <= MOST_ELEMENTS and 0 < len(shape) <= 5:
            self.latest = f"v{len(self.lines)}"
            self.lines.append(f"{self.latest} = {expression}")
            self.shapes[self.latest] = shape

    def axes(self, shape):
        return self.random.sample(range(len(shape)), k=self.random.randint(1, len(shape)))

    def unary(self, x, _shape):
        return self.random.choice(UNARY).format(x)

    def binary(self, x, shape):
        def broadcasts(other):
            return all(
                a == b or 1 in (a, b) for a, b in zip(shape[::-1], other[::-1], strict=False)
            )

        others = [name for name, other in self.shapes.items() if broadcasts(other) and name != x]
        if not others or self.random.random() < 0.3:
            others = [self.new_input([self.random.choice([extent, 1]) for extent in shape])]
        return self.random.choice(BINARY).format(x, self.random.choice(others))

    def view(self, x, shape):
        axis = self.random.randrange(len(shape))
        count = math.prod(shape)
        factor = self.random.choice([d for d in range(1, count + 1) if count % d == 0])
        cut = f"{self.random.randrange(shape[axis])}::{self.random.randint(1, 2)}"
        return self.random.choice(
            [
                f"{x}.permute({self.random.sample(range(len(shape)), k=len(shape))})",
                f"{x}.reshape({factor}, -1)",
                f"{x}.flatten({axis})",
                f"{x}[{':, ' * axis}{cut}]",
                f"{x}.flip({axis})",
                f"{x}.unsqueeze({axis})",
                f"{x}.repeat({[self.random.randint(1, 2) for _ in shape]})",
            ]
        )

    def reduce(self, x, shape):
        name = self.random.choice(["abs().sum", "abs().mean", "amax", "amin", "logsumexp"])
        return f"{x}.{name}({self.axes(shape)}, keepdim={self.random.random() < 0.6})"

    def normalize(self, x, shape):
        axis = self.random.randrange(len(shape))
        forms = [
            f"{x}.softmax({axis})",
            f"{x}.log_softmax({axis})",
            f"{x} - {x}.tanh().mean({self.axes(shape)}, keepdim=True)",
            f"{x} * ({x}.var({self.axes(shape)}, correction=0, keepdim=True) + 1).rsqrt()",
        ]
        return self.random.choice(forms)

    def matmul(self, x, shape):
        batch = list(shape[:-2]) if self.random.random() < 0.5 else []
        weight = self.new_input([*batch, shape[-1], self.random.choice(EXTENTS)])
        return f"{x} @ {weight} / {math.isqrt(shape[-1])}"

    def unknown(self, x, shape):
        axis = self.random.randrange(len(shape))
        return self.random.choice([f"{x}.sort({axis}).values", f"torch.cat([{x}, {x}], {axis})"])


def close_enough(actual, expected):
    # Values are near 1, so a result that cancels to nearly nothing keeps that rounding error.
    torch.testing.assert_close(actual, expected, rtol=2e-5, atol=2e-5)


@pytest.mark.parametrize("seed", range(int(os.environ.get("OPENKERNEL_GRAPHS", "100"))))
def test_random_graph(compiled, seed):
    graph = RandomGraph(seed)
    result = compiled(graph.forward, graph.inputs, random_plans=2, seed=seed).check(close_enough)
    if seed % 5 == 0:
        result.variants[-1].compile_for(90)


# A build for the shim takes seconds, so it gets fewer graphs. `auto` mixes both back ends.
@pytest.mark.parametrize("seed", range(int(os.environ.get("OPENKERNEL_GRAPHS", "100")) // 10))
def test_random_graph_in_cuda(compiled, seed):
    graph = RandomGraph(seed)
    backend = "auto" if seed % 3 == 0 else "cuda"
    result = compiled(graph.forward, graph.inputs, random_plans=1, seed=seed, backend=backend)
    del result.variants[seed % 2]
    result.check(close_enough)
