"""Random chains from a convolution or a matmul to reductions, with random rules forced on them.

A failure prints the generated file, which starts with the graph. Set OPENKERNEL_GRAPHS to try more.
"""

import math
import os
import random

import pytest
import torch
import torch.nn.functional as F
from rewrite_checks import close_enough, close_in_tf32

RULES = [
    "sum-before-product",
    "box-sum-before-convolution",
    "scale-into-weights",
    "extreme-before-monotonic",
    "merge-reductions",
    "drop-unit-reduction",
    "drop-unused-indices",
    "drop-unread-part",
    "channels-last",
]


class RandomChain:
    """Draws again until PyTorch accepts each step."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.shapes, self.lines = {}, []
        self.add(self.random.choice([self.convolution] * 4 + [self.matmul]))
        self.averages = self.random.random() < 0.7
        steps = [self.affine, self.affine, self.view if self.averages else self.monotonic]
        for _ in range(self.random.randint(0, 2)):
            self.add(self.random.choice(steps))
        for _ in range(self.random.choice([1, 1, 2])):
            self.add(self.random.choice([self.reduce, self.pool]))
        self.forward = "\n".join([*self.lines, "y"])
        self.inputs = {name: f"torch.randn({shape})" for name, shape in self.shapes.items()}

    def add(self, step):
        shapes = dict(self.shapes)
        while True:
            self.shapes = dict(shapes)
            line = f"y = {step()}"
            names = {name: torch.ones(shape, device="cpu") for name, shape in self.shapes.items()}
            try:
                exec("\n".join([*self.lines, line]), {"torch": torch, "F": F}, names)
            except (RuntimeError, ValueError, IndexError):
                continue
            if names["y"].numel() and names["y"].dim():
                self.shape = list(names["y"].shape)
                return self.lines.append(line)

    def new_input(self, shape):
        name = f"x{len(self.shapes)}"
        self.shapes[name] = list(shape)
        return name

    def some(self, choices, count):
        return self.random.choices(choices, k=count)

    def convolution(self):
        axes, groups = self.random.choice([1, 2, 2, 3]), self.random.choice([1, 1, 2, 3])
        inner, outer = self.some([1, 2, 3], 2)
        extents = self.some({1: [9, 20, 33], 2: [5, 8, 13], 3: [3, 4, 7]}[axes], axes)
        taps = self.some([1, 2, 3, 3, 4] + [11] * (axes == 1), axes)
        options = {
            "stride": self.some([1, 1, 1, 2, 2, 3, 4], axes),
            "padding": self.some([0, 0, 1, 2, 3], axes),
            "dilation": self.some([1, 1, 1, 2, 3], axes),
            "groups": groups,
        }
        name, weight = "conv", [groups * outer, inner, *taps]
        if self.random.random() < 0.5:
            name, weight = "conv_transpose", [groups * inner, outer, *taps]
            options["output_padding"] = [self.random.randrange(s) for s in options["stride"]]
        x = self.new_input([self.random.randint(1, 3), groups * inner, *extents])
        bias = self.new_input([groups * outer]) if self.random.random() < 0.7 else None
        scaled = f"{self.new_input(weight)} / {math.isqrt(inner * math.prod(taps))}"
        return f"F.{name}{axes}d({x}, {scaled}, {bias}, **{options})"

    def matmul(self):
        m, n, k = self.some([1, 4, 6, 9, 17], 3)
        batch = self.some([1, 2, 3], self.random.randint(0, 2))
        left = self.new_input([*batch, m, k])
        if self.random.random() < 0.5:
            return f"F.linear({left}, {self.new_input([n, k])} / 3, {self.new_input([n])})"
        shared = [
            self.random.choice([extent, 1, 2]) for extent in batch[self.random.randint(0, 1) :]
        ]
        return f"{left} @ ({self.new_input([*shared, k, n])} / 3)"

    def affine(self):
        varying = self.random.choice([1, 1, self.random.randrange(len(self.shape))])
        term = self.new_input([n if axis == varying else 1 for axis, n in enumerate(self.shape)])
        forms = ["y * {}", "{} * y", "y + {}", "{} - y", "y / ({}.abs() + 1)", "y * -0.5", "1 - y"]
        return self.random.choice(forms).format(term)

    def monotonic(self):
        return self.random.choice(["y.tanh()", "y.relu()", "F.leaky_relu(y)", "F.hardsigmoid(y)"])

    def view(self):
        axes = range(len(self.shape))
        return self.random.choice(
            [
                f"y.permute({self.random.sample(axes, k=len(axes))})",
                f"y.flatten({self.random.choice(axes)})",
                f"y.unflatten({self.random.choice(axes)}, (-1, 2))",
                f"y[{':, ' * self.random.choice(axes)}{self.random.choice(['1:', '::2', '-1'])}]",
                f"y.unsqueeze({self.random.choice(axes)})",
            ]
        )

    def reduce(self):
        axes = self.random.sample(range(len(self.shape)), k=self.random.randint(1, len(self.shape)))
        keep = f"keepdim={self.random.random() < 0.6}"
        count = math.prod(self.shape[axis] for axis in axes)
        if self.averages:
            return self.random.choice(
                [f"y.mean({axes}, {keep})", f"y.sum({axes}, {keep}) / {count}"]
            )
        return self.random.choice([f"y.amax({axes}, {keep})", f"y.min({axes[0]}, {keep}).values"])

    def pool(self):
        axes = len(self.shape) - 2
        if not 1 <= axes <= 3:
            return self.reduce()
        sizes = self.some([1, 2, 2, 3, 4], axes)
        strides = sizes if self.random.random() < 0.7 else self.some([1, 2, 3], axes)
        padding = self.random.choice([0, 0, 0, 0, 1])
        return (
            f"F.{'avg' if self.averages else 'max'}_pool{axes}d(y, {sizes}, {strides}, {padding})"
        )


@pytest.mark.parametrize("seed", range(int(os.environ.get("OPENKERNEL_GRAPHS", "60"))))
def test_random_rewritten_graph(compiled, seed):
    chain = RandomChain(seed)
    rules = chain.random.sample(RULES, k=len(RULES))
    methods = {"convolution": "pytorch"} if seed % 3 else {}
    result = compiled(
        chain.forward, chain.inputs, random_plans=1, seed=seed, rewrites=rules, **methods
    )
    result.check(close_enough if methods else close_in_tf32)
    if seed % 10 == 0:
        result.first.compile_for(90)
