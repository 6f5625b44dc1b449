"""Tensors that forward makes from literals, or reads from the file's globals."""

import torch
from torch import fx
from torch.export import ExportedProgram

from openkernel.worker.errors import InputError
from openkernel.worker.sketch import Sketch, leaves_with_sources
from openkernel.worker.tracing.literals import write

MAX_LITERAL_ELEMENTS = 1 << 16
aten = torch.ops.aten
_COPIES = (aten.lift_fresh_copy.default, aten.clone.default, aten.detach.default)

_READER = """@functools.cache
def traced_constant(index, device):
    values, dtype = TRACED_CONSTANTS[index]
    return torch.tensor(values, dtype=dtype, device=device)"""


def _last_copy(node: fx.Node) -> fx.Node:
    while len(node.users) == 1 and (user := next(iter(node.users))).target in _COPIES:
        node = user
    return node


class Constants:
    def __init__(self, sketch: Sketch, program: ExportedProgram) -> None:
        self._sketch = sketch
        self._program = program
        self._literals: list[str] = []
        self.sources: list[str] = []
        module = sketch.problem.module
        owners = [("", vars(module)), ("Model.", vars(module.Model))]
        self._globals = {
            leaf.data_ptr(): (source, leaf)
            for prefix, members in owners
            for name, value in members.items()
            if not name.startswith("__")
            for source, leaf in leaves_with_sources(self._source_of(prefix + name), value)
            if type(leaf) in (torch.Tensor, torch.nn.Parameter) and leaf.layout is torch.strided
        }

    def _source_of(self, name: str) -> str:
        """An argument of forward may hide a global."""
        return f"globals()[{name!r}]" if name in self._sketch.arguments else name

    def resolve(self, node: fx.Node, key: str) -> str | None:
        """The source of a constant input. None if it is unread, or has become a `full` node."""
        if not node.users:
            return None
        value = self._program.constants.get(key, self._program.state_dict.get(key))
        if type(value) not in (torch.Tensor, torch.nn.Parameter) or value.is_meta:
            raise InputError(
                f"{self._sketch.problem.path}: forward reads a tensor or an object that the model "
                "does not hold\nMake it an attribute, a buffer or a parameter of the model."
            )
        assert isinstance(value, torch.Tensor)
        source, known = self._globals.get(value.data_ptr(), ("", None))
        if known is None or (known.shape, known.stride()) != (value.shape, value.stride()):
            self._skip_upload(node)
            self._move_scalar(node)
            if value.numel() == 1:
                self._replace_with_fill(node, value)
                return None
            source = self._add_literal(node, value)
        self.sources.append(source)
        return source

    def _skip_upload(self, node: fx.Node) -> None:
        """`torch.tensor(values, device=...)` is traced as a copy from the host, at every call."""
        last = _last_copy(node)
        if len(last.users) != 1 or (upload := next(iter(last.users))).op != "call_function":
            return
        before, after = node.meta["val"], upload.meta.get("val")
        if upload.target is aten._to_copy.default and after.device != before.device:  # type: ignore[union-attr]
            with before.fake_mode:
                node.meta["val"] = before.to(after.device)  # type: ignore[union-attr]
            upload.replace_input_with(last, node)

    def _move_scalar(self, node: fx.Node) -> None:
        """PyTorch takes `torch.tensor(0.5)` from the host beside GPU tensors. A kernel cannot."""
        last, scalar = _last_copy(node), node.meta["val"]
        results = [user.meta.get("val") for user in last.users]
        # Beside a half type, PyTorch would round a scalar on the GPU, and not one on the host.
        movable = [
            each
            for each in results
            if isinstance(each, torch.Tensor)
            and each.device != scalar.device
            and each.dtype == scalar.dtype
        ]
        if scalar.ndim == 0 and movable and len(movable) == len(results):
            with scalar.fake_mode:
                node.meta["val"] = scalar.to(movable[0].device)
            last.replace_all_uses_with(node)

    def _replace_with_fill(self, node: fx.Node, value: torch.Tensor) -> None:
        graph = node.graph
        options = {"dtype": value.dtype, "device": node.meta["val"].device}
        with graph.inserting_before(next(n for n in graph.nodes if n.op != "placeholder")):
            fill = graph.call_function(aten.full.default, ([*value.shape], value.item()), options)
        fill.meta["val"] = node.meta["val"]
        node.replace_all_uses_with(fill)

    def _add_literal(self, node: fx.Node, value: torch.Tensor) -> str:
        problem = self._sketch.problem
        if value.numel() > MAX_LITERAL_ELEMENTS:
            raise InputError(
                f"{problem.path}: forward uses a constant of {value.numel()} elements, and the "
                f"limit is {MAX_LITERAL_ELEMENTS}\nMake it a buffer of the model."
            )
        fake = node.meta["val"]
        with fake.fake_mode:
            node.meta["val"] = fake.contiguous()
        self._literals.append(f"    ({write(value.tolist())}, {value.dtype}),\n")
        # The file may be run on another device than it was traced for.
        slots = [s for s in self._sketch.slots.values() if not self._sketch.is_unread_attribute(s)]
        beside = [slot.source for slot in slots if slot.device == fake.device]
        follows_model = beside and fake.device.type == problem.device.type
        device = f"{beside[0]}.device" if follows_model else repr(fake.device.type)
        return f"traced_constant({len(self._literals) - 1}, {device})"

    def definitions(self) -> list[str]:
        if not self._literals:
            return []
        return [f"TRACED_CONSTANTS = [\n{''.join(self._literals)}]", _READER]
