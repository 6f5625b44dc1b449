"""Expresses an operator in those that the compiler knows, with PyTorch's own decompositions."""

import operator
import re
from collections.abc import Collection, Mapping
from contextlib import nullcontext
from typing import Any

import torch
from torch import fx
from torch._decomp import decomposition_table
from torch._subclasses.fake_tensor import FakeTensorMode
from torch._subclasses.functional_tensor import (
    FunctionalTensor,
    FunctionalTensorMode,
    dispatch_functionalize,
)
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from openkernel.worker.dynamic.symbols import Symbolic, Symbols
from openkernel.worker.tracing.bags import BAG_OPERATORS, has_even_bags
from openkernel.worker.tracing.nodes import (
    is_random,
    live_calls,
    operator_name,
    results_of,
    results_read,
)
from openkernel.worker.tracing.rules import RULES

# Their decompositions never beat the library: they are long or, for scans, quadratic.
_LEFT_WHOLE = re.compile(r"conv(?:olution|\dd|_)|pool|cum|lstm|gru|rnn|upsample|grid_sampler|fft")


class _Expand(TorchDispatchMode):
    """Sits above functionalization, so that a rule may work in place."""

    def __init__(self, known: Collection[str]) -> None:
        super().__init__()
        self._known = known

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        # Once functionalized, `add_` is `add`.
        is_query = func.namespace == "prim" or func in FunctionalTensor.metadata_fns
        if not is_query and operator_name(func).removesuffix("_") not in self._known:
            for rule in (RULES.get(func), decomposition_table.get(func), func.decompose):
                if rule is not None:
                    with self:
                        result = rule(*args, **kwargs)
                    if result is not NotImplemented:
                        return result
        return func(*args, **kwargs)


def _signature(value: Any) -> Any:
    if not isinstance(value, fx.Node):
        return value
    tensor = value.meta["val"]
    return tensor.shape, tensor.stride(), tensor.dtype, tensor.device


class Decomposer:
    def __init__(self, known: Collection[str], symbols: Symbols | None = None) -> None:
        self._known = frozenset(known)
        self._symbols = symbols
        self._mode = FakeTensorMode(allow_fallback_kernels=False)
        self._made: dict[str, fx.Graph | None] = {}

    def decompose(self, node: fx.Node) -> fx.Graph | None:
        """Has a placeholder for each of `operands(node)`, and returns the results that are read."""
        assert isinstance(node.target, torch._ops.OpOverload)
        name = operator_name(node.target)
        if name in self._known or _LEFT_WHOLE.search(name) or is_random(node):
            return None
        if node.target in BAG_OPERATORS and not has_even_bags(node):
            return None
        arguments = pytree.tree_map(_signature, (node.args, node.kwargs))
        key = repr((node.target, arguments, results_read(node)))
        if key not in self._made:
            graph = self._expand(node)
            self._made[key] = graph if graph and self._is_usable(graph, node) else None
        return self._made[key]

    def _expand(self, node: fx.Node) -> fx.Graph | None:
        leaves, structure = pytree.tree_flatten((node.args, node.kwargs))
        target: Any = node.target
        trial = self._symbols.apart() if self._symbols else None
        number: Any = trial.number if trial else lambda same: same
        leaves = [number(leaf) for leaf in leaves]
        places = [place for place, leaf in enumerate(leaves) if isinstance(leaf, fx.Node)]
        sizes = {place: leaf for place, leaf in enumerate(leaves) if isinstance(leaf, Symbolic)}

        def expanded(*tensors: torch.Tensor) -> list[torch.Tensor]:
            given = dict(zip([*places, *sizes], tensors, strict=True))
            filled = [given.get(place, leaf) for place, leaf in enumerate(leaves)]
            args, kwargs = pytree.tree_unflatten(filled, structure)
            with _Expand(self._known):
                # Through the dispatcher, a composite operator would come apart before our rule.
                value = RULES[target](*args, **kwargs) if target in RULES else NotImplemented
                if value is NotImplemented:
                    value = target(*args, **kwargs)
            results = value if isinstance(value, list | tuple) else [value]
            wanted = zip(results, results_read(node), strict=True)
            # Each result needs a name of its own, even where the operator does nothing.
            return [
                result.clone() if any(result is tensor for tensor in tensors) else result
                for result, is_read in wanted
                if is_read
            ]

        with trial.mode if trial else self._mode:
            fakes = [
                torch.empty_strided(
                    [*map(number, shape)], [*map(number, strides)], dtype=dtype, device=device
                )
                for shape, strides, dtype, device in map(_signature, operands(node))
            ]
        try:
            functional = dispatch_functionalize(expanded, FunctionalTensorMode())
            with trial.active() if trial else nullcontext():
                tracer = make_fx(functional, tracing_mode="real" if trial else "fake")
                graph: fx.Graph = tracer(*fakes, *sizes.values()).graph
        except (RuntimeError, AssertionError, ValueError, TypeError, IndexError):
            return None  # a rule that needs values or refuses these arguments: the call stays
        return graph if trial is None or trial.settle(graph) else None

    def _kind_of(self, tensor: torch.Tensor) -> tuple[Any, torch.dtype]:
        if (symbols := self._symbols) is None:
            return tensor.shape, tensor.dtype
        return [
            symbols.ranges.simplified(symbols.meaning(n)).expand() for n in tensor.shape
        ], tensor.dtype

    def _is_usable(self, graph: fx.Graph, node: fx.Node) -> bool:
        for call in live_calls(graph):
            if call.target is operator.getitem:
                continue
            if not isinstance(call.target, torch._ops.OpOverload):
                return False
            if operator_name(call.target) not in self._known:
                return False
        if any(constant.users for constant in graph.find_nodes(op="get_attr")):
            return False
        wanted = zip(results_of(node), results_read(node), strict=True)
        expected = [self._kind_of(result) for result, is_read in wanted if is_read]
        made = [output.meta["val"] for output in outputs_of(graph)]
        return expected == [self._kind_of(result) for result in made]


def operands(node: fx.Node) -> list[fx.Node]:
    leaves = pytree.tree_leaves((node.args, node.kwargs))
    return [leaf for leaf in leaves if isinstance(leaf, fx.Node)]


def outputs_of(graph: fx.Graph) -> list[fx.Node]:
    return list(pytree.tree_leaves(graph.output_node().args))
