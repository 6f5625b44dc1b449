"""Writes `matches_trace`, which checks at each call the Python facts that the trace fixed.

It tests only the attributes that forward read, so it is short, and a model whose forward never
asks for `training` keeps its kernels in both modes.
"""

import enum
import functools
import inspect
import itertools
import math
import types
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

from openkernel.worker.gradient_mode import GRAD_MODE, TENSORS
from openkernel.worker.sketch import Sketch, module_members
from openkernel.worker.strides import bytes_spanned
from openkernel.worker.tracing.literals import NotWritable, write
from openkernel.worker.tracing.nodes import Names

_MAX_OBJECT_DEPTH = 6
_CONTAINERS = nn.Sequential | nn.ModuleList | nn.ModuleDict

_TEMPLATE = '''def matches_trace({parameters}):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            {conditions}
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False'''


class _Facts:
    def __init__(self, sketch: Sketch) -> None:
        self._sketch = sketch
        self._names = Names(sketch.arguments)
        self._reads = sketch.reads
        self._touched = {module for module, _ in sketch.reads}
        self._names_read: defaultdict[int, set[str]] = defaultdict(set)
        for module, name in sketch.reads:
            self._names_read[module].add(name)
        self._seen: dict[int, str] = {id(sketch.model): "self"}

    def of_members(self, source: str, module: nn.Module) -> Iterator[str]:
        members = module_members(module)
        for owner in type(module).__mro__:
            if not owner.__module__.startswith(("torch.", "builtins")):
                for name, value in vars(owner).items():
                    if isinstance(
                        value, bool | int | float | str | tuple | None
                    ) and not name.startswith("__"):
                        members.setdefault(name, value)
        # Iterating, as over a Sequential or `parameters()`, reads members without naming them.
        for table in ("_modules", "_parameters", "_buffers"):
            if (id(module), table) in self._reads:
                if isinstance(module, _CONTAINERS) and not isinstance(module, nn.ModuleDict):
                    yield f"len({source}) == {len(module)}"
                else:
                    yield f"list({source}.{table}) == {list(getattr(module, table))}"
        for name, value in members.items():
            iterated = name in module._modules or name in module._parameters
            is_read = (id(module), name) in self._reads or (iterated and id(value) in self._touched)
            if is_read and not (isinstance(module, nn.RNNBase) and name.startswith("_flat")):
                yield from self.of(self._sketch.source_of_member(source, module, name), value)
        yield from self._of_other_reads(source, module)

    def _of_other_reads(self, source: str, module: nn.Module) -> Iterator[str]:
        """Attributes that were absent, as `hasattr` may find, and methods that were called."""
        for name in sorted(self._names_read[id(module)] - {*vars(module), *dir(nn.Module)}):
            if not hasattr(module, name):
                yield f"not hasattr({source}, {name!r})"
            elif inspect.isfunction(inspect.getattr_static(module, name, None)):
                yield f"{name!r} not in {source}.__dict__"
                if source == "self" and not name.startswith("_Model__"):
                    yield f"type(self).{name} is Model.{name}"
        if source != "self" and "forward" not in vars(module):
            yield f"'forward' not in {source}.__dict__"

    def of(self, source: str, value: Any, depth: int = 0) -> Iterator[str]:
        if value is None or isinstance(value, bool | torch.dtype):
            yield f"{source} is {value}"
        elif isinstance(value, enum.Enum):
            yield f"{source}.name == {value.name!r}"
        elif isinstance(value, float) and math.isnan(value):
            yield f"{source} != {source}"
        elif type(value) in (int, float):
            # 2 and 2.0 are equal, but give an integer tensor different types.
            yield f"type({source}) is {type(value).__name__} and {source} == {write(value)}"
        elif isinstance(value, torch.Tensor):
            slot = self._sketch.slots.get(id(value))
            if slot is not None and slot.is_tied:
                yield f"{source} is {slot.source}"
            yield f"isinstance({source}, torch.Tensor)"
        elif isinstance(value, np.ndarray):
            yield f"{source}.tolist() == {write(value.tolist())}"
        elif isinstance(value, set | frozenset | range):
            yield from self.of(f"sorted({source})", sorted(value), depth)
        elif not isinstance(value, torch.device):  # the tensors' own devices are checked
            try:
                yield f"{source} == {write(value)}"
            except NotWritable:
                yield from self._of_object(source, value, depth + 1)

    def _of_object(self, source: str, value: Any, depth: int) -> Iterator[str]:
        if isinstance(value, list | tuple):
            yield f"isinstance({source}, (list, tuple)) and len({source}) == {len(value)}"
            for index, element in enumerate(value):
                yield from self.of(f"{source}[{index}]", element, depth)
        elif isinstance(value, dict):
            yield from self.of(f"list({source})", list(value), depth)
            for key, element in value.items():
                plain = isinstance(key, str | int) and not isinstance(key, enum.Enum)
                place = f"[*{source}.values()][{list(value).index(key)}]"
                yield from self.of(f"{source}[{key!r}]" if plain else place, element, depth)
        elif inspect.isroutine(value) or isinstance(value, type | types.ModuleType):
            yield from self._of_function(source, value, depth)
        elif id(value) in self._seen:
            yield f"{source} is {self._seen[id(value)]}"
        else:
            # Each step of a path through modules costs about a microsecond, so take it once.
            name = type(value).__name__
            binding = f"{(alias := self._names.fresh(name.lower()))} := {source}"
            source = self._seen[id(value)] = alias
            if getattr(nn, name, None) is type(value):
                yield f"type({binding}) is torch.nn.{name}"
            else:
                yield f"type({binding}).__name__ == {name!r}"
            if isinstance(value, nn.Module):
                yield _hook_condition(source, value, "forward")
                if self._sketch.problem.settings.backward:
                    yield _hook_condition(source, value, "backward")
                yield from self.of_members(source, value)
            elif isinstance(value, functools.partial):
                for part in ("func", "args", "keywords"):
                    yield from self.of(f"{source}.{part}", getattr(value, part), depth)
            elif depth < _MAX_OBJECT_DEPTH:
                for member, element in _attributes(value).items():
                    yield from self.of(
                        self._sketch.source_of_member(source, value, member), element, depth
                    )

    def _of_function(self, source: str, function: Any, depth: int) -> Iterator[str]:
        yield f"{source}.__name__ == {function.__name__!r}"
        if not inspect.isfunction(function) or depth >= _MAX_OBJECT_DEPTH:
            return
        if "<" not in function.__qualname__ or function.__module__.startswith("torch."):
            return
        # A constructor may choose among several functions of one name, such as lambdas.
        code = function.__code__
        yield f"{source}.__code__.co_code == {code.co_code!r}"
        yield f"{source}.__code__.co_names == {code.co_names}"
        for index, constant in enumerate(code.co_consts):
            if not inspect.iscode(constant):
                yield from self.of(f"{source}.__code__.co_consts[{index}]", constant, depth)
        yield from self.of(f"{source}.__defaults__", function.__defaults__, depth)
        for index, cell in enumerate(function.__closure__ or ()):
            place = f"{source}.__closure__[{index}].cell_contents"
            yield from self.of(place, cell.cell_contents, depth)


def _attributes(value: object) -> dict[str, Any]:
    slots = inspect.getmembers_static(type(value), inspect.ismemberdescriptor)
    held = [name for name, _ in slots if not name.startswith("__") and hasattr(value, name)]
    return {name: getattr(value, name) for name in held} | getattr(value, "__dict__", {})


def _hook_condition(source: str, module: nn.Module, phase: str) -> str:
    tables = f"_{phase}_pre_hooks", f"_{phase}_hooks"
    counts = tuple(len(getattr(module, table)) for table in tables)
    before, after = (f"{source}.{table}" for table in tables)
    if any(counts):  # the constructor's own, as `weight_norm` adds, were traced
        return f"(len({before}), len({after})) == {counts}"
    return f"not ({before} or {after})"


def _overlap_conditions(sketch: Sketch, mutated: list[str]) -> Iterator[str]:
    """The graph assumes that an argument shares no memory with a tensor that is written."""
    arguments = [slot for slot in sketch.slots.values() if slot.kind == "argument"]
    for written in (slot.source for slot in arguments if slot.source in mutated):
        for other in (slot.source for slot in arguments if slot.source != written):
            yield f"{written}.untyped_storage() is not {other}.untyped_storage()"
    members = [slot for slot in sketch.slots.values() if slot.kind not in ("argument", "parameter")]
    for argument, member in itertools.product(arguments, members):
        is_written = argument.source in mutated or member.source in mutated
        # An image is no view of a norm's statistics, of which a network has hundreds.
        could_hold = member.tensor.untyped_storage().nbytes() >= bytes_spanned(argument.tensor)
        if is_written and could_hold:
            storages = (
                f"{sketch.source_of(each)}.untyped_storage()" for each in (argument, member)
            )
            yield " is not ".join(storages)


def _view_conditions(sketch: Sketch, mutated: list[str]) -> Iterator[str]:
    """It also takes a written member and the model's views of it for separate tensors."""
    by_storage = defaultdict(list)
    for slot in sketch.slots.values():
        if slot.kind != "argument":
            by_storage[slot.tensor.untyped_storage()].append(slot)
    for members in by_storage.values():
        for written in (slot for slot in members if slot.source in mutated):
            for other in members:
                if other is not written and _overlap(written.tensor, other.tensor):
                    yield " is not ".join(
                        f"{sketch.source_of(each)}.untyped_storage()" for each in (written, other)
                    )


def _overlap(*tensors: torch.Tensor) -> bool:
    starts = [int(each.storage_offset()) * each.element_size() for each in tensors]
    ends = [start + bytes_spanned(each) for start, each in zip(starts, tensors, strict=True)]
    return max(starts) < min(ends)


def write_guard(sketch: Sketch, parameters: str, mutated: list[str]) -> str:
    facts = _Facts(sketch)
    conditions = [
        fact for name, value in sketch.arguments.items() for fact in facts.of(name, value)
    ]
    conditions += _overlap_conditions(sketch, mutated)
    conditions += _view_conditions(sketch, mutated)
    conditions += facts.of_members("self", sketch.model)
    if len(sketch.modules) > 1:
        for phase in ("forward", "backward") if sketch.problem.settings.backward else ("forward",):
            conditions.append(f"not torch.nn.modules.module._global_{phase}_pre_hooks")
            conditions.append(f"not torch.nn.modules.module._global_{phase}_hooks")
    if GRAD_MODE in sketch.questions:
        conditions.append("torch.is_grad_enabled()")
    if TENSORS in sketch.questions:
        conditions += [f"{slot.source}.requires_grad" for slot in sketch.differentiated()]
    return _TEMPLATE.format(
        parameters=", ".join(filter(None, ["self", parameters])),
        conditions="\n            and ".join(dict.fromkeys(conditions)) or "True",
    )
