"""`dynamic=`: which axes change, and the sizes for which a trace with symbols holds.

The engine finds what the traced operators demand of the sizes. What the module's own Python
demanded, as in `if length > 100`, is not in the reference, so it is noted here.
"""

import math
import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any

import sympy
import torch
from torch._dynamo.source import ConstantSource
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv, StatelessSymbolicContext
from torch.utils._sympy.printers import PythonPrinter

from openkernel.worker.errors import InputError
from openkernel.worker.isolation import replaced

_AXIS = re.compile(r"(.+)\.(-?[0-9]+)")
Axis = tuple[int, int]  # a tensor's place among the reference's arguments, and its axis


def _callers() -> Iterator[FrameType]:
    """Of the function that calls this one, the nearest first."""
    return (frame for frame, _ in traceback.walk_stack(sys._getframe(2)))


def _is_in(frame: FrameType, *packages: str) -> bool:
    module = f"{frame.f_globals.get('__name__')}."
    return any(module.startswith(f"{package}.") for package in packages)


def _is_users(frame: FrameType) -> bool:
    return not _is_in(frame, "torch", "openkernel")


def _users_line() -> str:
    frame = next(filter(_is_users, _callers()), None)
    return f" ({frame.f_code.co_filename}:{frame.f_lineno})" if frame else ""


class Marks:
    """`text` is that of `--dynamic`, in terms of `labels`, the names of the `tensors`."""

    def __init__(self, text: str, labels: list[str], tensors: Sequence[torch.Tensor]) -> None:
        self._labels, self._tensors = labels, tensors
        self._items: list[tuple[list[Axis], str]] = []
        for item in text.split(","):
            axes, sign, ends = item.partition("=")
            self._items.append(([*map(self._axis, axes.split("+"))], sign + ends.strip()))
        self._environment = ShapeEnv(duck_shape=False, specialize_zero_one=False)
        self._symbols: dict[Axis, torch.SymInt] = {}
        self._asked: list[Any] = []
        self._fixed_at: dict[sympy.Symbol, str] = {}

    def _axis(self, text: str) -> Axis:
        found = _AXIS.fullmatch(text.strip())
        place = self._labels.index(found[1]) if found and found[1] in self._labels else None
        shape = [] if place is None else list(self._tensors[place].shape)
        if found is None or place is None or not -len(shape) <= int(found[2]) < len(shape):
            shapes = zip(self._labels, self._tensors, strict=True)
            raise InputError(
                f"dynamic names {text.strip()!r}, which is no axis of an argument\n"
                'Write it as in "x.0+mask.0=1..256". '
                + ", ".join(f"{label} is {list(tensor.shape)}" for label, tensor in shapes)
            )
        if shape[int(found[2])] < 2:
            raise InputError(
                f"dynamic names {found[0]}, which is not above 1\nGive a larger example."
            )
        return place, int(found[2]) % len(shape)

    def flag(self, names: Sequence[str]) -> str:
        """The same marks, for a reference whose arguments have these names."""
        return ",".join(
            "+".join(f"{names[place]}.{axis}" for place, axis in axes) + ends
            for axes, ends in self._items
        )

    def fakes(self, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """`tensors` begin with the arguments."""
        mode = FakeTensorMode(shape_env=self._environment, allow_non_fake_inputs=True)
        marked = {axis for axes, _ in self._items for axis in axes}
        fakes: list[torch.Tensor] = []
        for place, tensor in enumerate(tensors):
            kinds = [
                DimDynamic.DYNAMIC if (place, axis) in marked else DimDynamic.STATIC
                for axis in range(tensor.ndim)
            ]
            context: Any = StatelessSymbolicContext(dynamic_sizes=kinds)
            source = ConstantSource(f"input_{place}")
            is_marked = DimDynamic.DYNAMIC in kinds
            options = {"source": source, "symbolic_context": context} if is_marked else {}
            fakes.append(mode.from_tensor(tensor, static_shapes=not is_marked, **options))
        self._symbols = {(place, axis): fakes[place].shape[axis] for place, axis in marked}  # type: ignore[misc]
        for symbol in self._symbols.values():
            torch._check(symbol >= 1)
        return fakes

    @contextmanager
    def noting_questions(self) -> Iterator[None]:
        decide = torch.SymBool.__bool__

        def noted(question: torch.SymBool) -> bool:
            answer = decide(question)
            asker = next(frame for frame in _callers() if frame.f_code.co_name != "__bool__")
            if _is_users(asker) or _is_in(asker, "torch.nn"):
                self._asked.append(question.node._expr if answer else ~question.node._expr)
            return answer

        replace = self._environment._set_replacement

        def noted_replacement(symbol: sympy.Symbol, *how: Any, **named: Any) -> None:
            self._fixed_at.setdefault(symbol, _users_line())
            replace(symbol, *how, **named)

        with (
            replaced(torch.SymBool, "__bool__", noted),
            replaced(self._environment, "_set_replacement", noted_replacement),
        ):
            yield

    def condition(self) -> str:
        """Python that is true if the trace holds for the arguments' `shapes`."""
        sources = {}
        for (place, axis), symbol in self._symbols.items():
            if symbol.node.expr.is_number:
                raise InputError(
                    f"forward fixes {self._labels[place]}.{axis} at {symbol}, so it cannot be "
                    f"dynamic{self._fixed_at.get(symbol.node._expr, '')}\n"
                    "len(), range(), int(), math.sqrt(), a few operators and a size that must "
                    "match it all fix it. Read it as x.shape[0], take a root with ** 0.5, and "
                    "mark every axis that must match it."
                )
            sources[symbol.node._expr] = sympy.Symbol(f"shapes[{place}][{axis}]", integer=True)
        # Equalities come from sizes that became plain numbers.
        equalities = [g.expr for g in self._environment.guards if isinstance(g.expr, sympy.Eq)]
        facts = [fact for fact in (*self._asked, *equalities) if fact.free_symbols]
        # A stride or an offset has a symbol of its own, and ModelNew checks those.
        known = [fact.xreplace(sources) for fact in facts if fact.free_symbols <= sources.keys()]
        fixed = [
            f"shapes[{place}][{axis}] == {extent}"
            for place, tensor in enumerate(self._tensors)
            for axis, extent in enumerate(tensor.shape)
            if (place, axis) not in self._symbols
        ]
        printed = [f"({PythonPrinter().doprint(fact)})" for fact in known]
        return " and ".join(dict.fromkeys([*fixed, *printed])) or "True"


def compile_condition(condition: str) -> Any:
    return eval(f"lambda shapes: {condition}", {"math": math, "torch": torch})
