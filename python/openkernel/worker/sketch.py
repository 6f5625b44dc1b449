"""A problem's model and inputs with shapes but no data, and calls of its forward on fakes."""

import ast
import inspect
import keyword
import logging
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from io import StringIO
from typing import Any, TypeVar

import torch
from torch import nn
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils import _pytree as pytree

from openkernel.worker.devices import RedirectDevices
from openkernel.worker.errors import InputError
from openkernel.worker.gradient_mode import with_gradients
from openkernel.worker.isolation import replaced
from openkernel.worker.reference import Problem

# From here on, reading members as attributes would take a good part of a launch-bound call.
_LEAST_MODULES_OF_NETWORK = 8
MAX_TENSORS = 5_000
MODULE_INTERNALS = frozenset(vars(nn.Module())) - {"training"}
_MODULES_PACKAGE = nn.modules.__name__
_META = torch.device("meta")
_CPU = torch.device("cpu")
_FILLS = {"uniform_", "normal_", "kaiming_uniform_", "kaiming_normal_", "constant_", "fill_"}
_PRINTED_AS = {"item": 0, "tolist": [], "__format__": "", "__float__": 0.0, "__bool__": False}
_LARGEST_REAL_FILL = 1 << 16
T = TypeVar("T")


@contextmanager
def quiet() -> Iterator[None]:
    """Hides the user's prints, and the stack traces that PyTorch logs when a fake call fails."""
    disabled = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(), redirect_stdout(StringIO()), redirect_stderr(StringIO()):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(disabled)


class _WithoutData(RedirectDevices):
    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        # `torch.Tensor(m, n)` ignores the default device. Its pages cost nothing until written.
        if getattr(func, "__name__", "") in _FILLS:
            filled = args[0] if args else (kwargs or {})["tensor"]
            if filled.is_meta or filled.numel() > _LARGEST_REAL_FILL:
                return filled
        return super().__torch_function__(func, types, args, kwargs)


def _set_data(tensor: torch.Tensor, values: torch.Tensor) -> None:
    (tensor.detach() if tensor.requires_grad else tensor).copy_(values.detach())


class _OnFakes(RedirectDevices):
    def __init__(self, problem: Problem) -> None:
        super().__init__(
            {"meta"}, problem.device
        )  # a constructor may have noted where it was built
        self._problem = problem

    def _is_printing(self) -> bool:
        """Whether the user's code is inside a print statement, whose values do not matter."""
        for frame, _ in traceback.walk_stack(sys._getframe()):
            if frame.f_code.co_filename == str(self._problem.path):
                at: Any = inspect.getframeinfo(frame, 0).positions
                return any(
                    isinstance(node, ast.Call)
                    and ast.unparse(node.func) == "print"
                    and (node.lineno, node.col_offset)
                    <= (at.lineno, at.col_offset)
                    <= (node.end_lineno, node.end_col_offset)
                    for node in ast.walk(ast.parse(self._problem.source))
                )
        return False

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        if getattr(func, "__name__", "") in _PRINTED_AS and self._is_printing():
            return _PRINTED_AS[func.__name__]
        if getattr(func, "__self__", None) is torch.Tensor.data:
            # Functionalization crashes on `.data`. These mean the same.
            func = torch.Tensor.detach if func.__name__ == "__get__" else _set_data
        # A fake tensor of one element keeps a real one beside it, which would be work on the GPU.
        is_scalar = func is torch.tensor and args and isinstance(args[0], int | float)
        if is_scalar and "cuda" in str((kwargs or {}).get("device")):
            func, args = torch.full, ((), *args)
        return super().__torch_function__(func, types, args, kwargs)


@dataclass
class Slot:
    """A tensor that forward can read."""

    kind: str  # argument, parameter, buffer or constant
    source: str  # the Python that reads it inside forward
    tensor: torch.Tensor
    device: torch.device
    in_tables: str = ""  # the same through the modules' own dictionaries
    is_tied: bool = False  # it can also be reached by another path
    member: tuple[int, str] | None = None  # that holds it, as in `Sketch.reads`


@dataclass
class Call:
    """What one call of forward did."""

    result: Any = None
    assignments: list[tuple[str, str, Any]] = field(default_factory=list)  # module, name, value


def member_source(owner: str, module: object, name: str) -> str:
    if isinstance(module, nn.Sequential | nn.ModuleList) and name.isdigit():
        return f"{owner}[{list(module._modules).index(name)}]"
    if name.isidentifier() and not keyword.iskeyword(name) and not name.startswith("__"):
        return f"{owner}.{name}"
    return f"getattr({owner}, {name!r})"


def _source_in_table(owner: str, module: object, name: str) -> str:
    """Ten times as fast to run, since it avoids `Module.__getattr__`."""
    if isinstance(module, nn.Module) and name not in vars(module):
        for table in ("_parameters", "_buffers", "_modules"):
            if name in vars(module)[table]:
                return f"{owner}.{table}[{name!r}]"
    return member_source(owner, module, name)


def leaves_with_sources(source: str, value: object) -> Iterator[tuple[str, Any]]:
    for path, leaf in pytree.tree_leaves_with_path(value):
        yield source + pytree.keystr(path), leaf


def module_members(module: nn.Module) -> dict[str, Any]:
    plain = {name: value for name, value in vars(module).items() if name not in MODULE_INTERNALS}
    return {**module._modules, **module._parameters, **module._buffers, **plain}


def _is_same(first: object, second: object) -> bool:
    if isinstance(first, bool | int | float | str):
        return type(first) is type(second) and first == second
    return first is second


class Sketch:
    """Holds real data only where the user's code needs values to build the model or inputs."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.model, self._built_on = self._without_data(
            lambda device: problem.build_model(0, device=device), {"cuda"}
        )
        self.inputs, _ = self._without_data(
            lambda device: problem.draw_inputs(0, device), {"cuda", "cpu"}
        )
        self.signature = inspect.signature(self.model.forward)
        self.arguments = self._bind_inputs()
        self.modules: dict[int, tuple[str, nn.Module]] = {}
        self.slots: dict[int, Slot] = {}
        self.reads: set[tuple[int, str]] = set()  # a module's id, and an attribute of it
        self.questions: set[str] = set()  # that forward asked about gradients
        for name, value in self.arguments.items():
            self._collect("argument", name, name, value)
        self._collect("constant", "self", "self", self.model)
        if len(self.slots) > MAX_TENSORS:
            raise InputError(
                f"{problem.path}: the model has {len(self.slots)} tensors, and the limit is "
                f"{MAX_TENSORS}\nOptimize one block of the model at a time."
            )

    def _without_data(
        self, make: Callable[[torch.device], T], device_types: set[str]
    ) -> tuple[T, torch.device]:
        with quiet(), self.problem.user_code():
            try:
                with _WithoutData(device_types, _META):
                    return make(_META), _META
            except InputError:
                pass  # it needs values, or it is faulty: a real run shows which
            with RedirectDevices({"cuda"}, _CPU):
                return make(_CPU), _CPU

    def _bind_inputs(self) -> dict[str, Any]:
        try:
            bound = self.signature.bind(*self.inputs)
        except TypeError as error:
            raise InputError(
                f"{self.problem.path}: get_inputs returns {len(self.inputs)} value(s), which "
                f"forward({', '.join(self.signature.parameters)}) cannot take: {error}\n"
                "Return one value for each parameter of forward."
            ) from error
        bound.apply_defaults()
        return dict(bound.arguments)

    @property
    def _is_network(self) -> bool:
        return len(self.modules) >= _LEAST_MODULES_OF_NETWORK

    def source_of(self, slot: Slot) -> str:
        """For code that runs at every call."""
        return (self._is_network and slot.in_tables) or slot.source

    def source_of_member(self, owner: str, module: object, name: str) -> str:
        return (_source_in_table if self._is_network else member_source)(owner, module, name)

    def is_unread_attribute(self, slot: Slot) -> bool:
        """Whether it is a plain tensor of a module, and forward did not ask even for its shape."""
        return slot.kind == "constant" and not slot.is_tied and slot.member not in self.reads

    def _collect(
        self,
        kind: str,
        source: str,
        in_tables: str,
        value: object,
        member: tuple[int, str] | None = None,
    ) -> None:
        for leaf_source, leaf in leaves_with_sources(source, value):
            leaf_in_tables = in_tables + leaf_source.removeprefix(source)
            if id(leaf) in self.slots:
                self.slots[id(leaf)].is_tied = True
            elif nn.parameter.is_lazy(leaf):
                raise InputError(
                    f"{self.problem.path}: {leaf_source} has no shape until forward has run\n"
                    "Replace the lazy module with one that is given its input size."
                )
            elif isinstance(leaf, torch.Tensor):
                # Only a plain attribute, such as one made from NumPy, can be left on the CPU.
                left_behind = kind == "constant" and leaf.device != self._built_on
                device = leaf.device if left_behind else self.problem.device
                self.slots[id(leaf)] = Slot(
                    kind, leaf_source, leaf, device, leaf_in_tables, member=member
                )
            elif isinstance(leaf, nn.Module) and id(leaf) not in self.modules:
                self.modules[id(leaf)] = (leaf_source, leaf)
                kinds = dict.fromkeys(leaf._parameters, "parameter")
                kinds |= dict.fromkeys(leaf._buffers, "buffer")
                for name, held in module_members(leaf).items():
                    where = member_source(leaf_source, leaf, name)
                    in_table = _source_in_table(leaf_in_tables, leaf, name)
                    self._collect(
                        kinds.get(name, "constant"), where, in_table, held, (id(leaf), name)
                    )

    def differentiated(self) -> list[Slot]:
        """The slots that get a gradient, if a result depends on them."""
        if not self.problem.settings.backward:
            return []
        arguments = [leaf for leaf in pytree.tree_leaves(self.inputs) if torch.is_tensor(leaf)]
        wanted = {id(arguments[index]) for index in self.problem.differentiated(arguments)}
        return [
            slot
            for key, slot in self.slots.items()
            if key in wanted
            or (isinstance(slot.tensor, nn.Parameter) and slot.tensor.requires_grad)
        ]

    def fake_tensors(self, mode: FakeTensorMode) -> list[torch.Tensor]:
        """One for each slot."""
        differentiated = set(map(id, self.differentiated()))
        with self.problem.explained("get_inputs"), mode:
            return [
                torch.empty_strided(
                    slot.tensor.shape,
                    slot.tensor.stride(),
                    dtype=slot.tensor.dtype,
                    device=slot.device,
                    requires_grad=id(slot) in differentiated,
                )
                for slot in self.slots.values()
            ]

    def call(self, tensors: Sequence[torch.Tensor], *, record_reads: bool = False) -> Call:
        """Runs forward with `tensors` in the slots, and leaves the model as it was."""
        stand_ins = dict(zip(self.slots, tensors, strict=True))

        def substitute(value: T) -> T:
            if not isinstance(value, torch.Tensor | list | tuple | dict):
                return value
            if isinstance(value, torch.Size):
                return value
            copy: T = pytree.tree_map(lambda leaf: stand_ins.get(id(leaf), leaf), value)
            return copy

        call, backward = Call(), self.problem.settings.backward
        with ExitStack() as stack:
            for _, module in self.modules.values():
                stack.enter_context(_substituted(module, substitute))
            before = {key: _flat_members(module) for key, (_, module) in self.modules.items()}
            inputs = substitute(self.inputs)
            with (
                with_gradients(self.questions) if backward else torch.no_grad(),
                torch.compiler.set_stance("force_eager"),
                _OnFakes(self.problem),
                replaced(torch.distributions.Distribution, "_validate_args", False),
                replaced(nn.RNNBase, "flatten_parameters", lambda _rnn: None),
                _recorded_reads(self.reads) if record_reads else nullcontext(),
            ):
                call.result = self.model.forward(*inputs)
            for key, (source, module) in self.modules.items():
                for name, value in _changed_members(module, before[key]):
                    call.assignments.append((source, name, value))
        return call


def _flat_members(module: nn.Module) -> dict[str, tuple[list[Any], pytree.TreeSpec]]:
    return {name: pytree.tree_flatten(value) for name, value in module_members(module).items()}


def _changed_members(
    module: nn.Module, before: dict[str, tuple[list[Any], pytree.TreeSpec]]
) -> Iterator[tuple[str, Any]]:
    for name, (leaves, structure) in _flat_members(module).items():
        if isinstance(module, nn.RNNBase) and name.startswith("_flat_weight"):
            continue  # a cache of its own parameters
        old_leaves, old_structure = before.get(name, ([], None))
        if structure != old_structure or not all(map(_is_same, leaves, old_leaves)):
            yield name, pytree.tree_unflatten(leaves, structure)


@contextmanager
def _substituted(module: nn.Module, substitute: Callable[[Any], Any]) -> Iterator[None]:
    members = vars(module)
    original = dict(members)
    for name, value in original.items():
        if name in ("_parameters", "_buffers", "_modules"):
            members[name] = {key: substitute(member) for key, member in value.items()}
        elif name not in MODULE_INTERNALS:
            members[name] = substitute(value)
    try:
        yield
    finally:
        members.clear()
        members.update(original)


@contextmanager
def _recorded_reads(reads: set[tuple[int, str]]) -> Iterator[None]:
    def read(module: nn.Module, name: str) -> Any:
        reads.add((id(module), name))
        value = object.__getattribute__(module, name)
        # Through `vars(self)`, forward can read any attribute unseen. PyTorch looks up one by name.
        if name == "__dict__" and sys._getframe(1).f_globals.get("__package__") != _MODULES_PACKAGE:
            reads.update((id(module), each) for each in value.keys() - MODULE_INTERNALS)
        return value

    nn.Module.__getattribute__ = read  # type: ignore[method-assign, assignment]
    try:
        yield
    finally:
        del nn.Module.__getattribute__
