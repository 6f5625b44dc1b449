"""`openkernel.capture`: where a model's time goes, and any submodule as a reference file."""

import difflib
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path
from time import perf_counter
from typing import Any

import torch
from torch import nn
from torch.utils import _pytree as pytree

from openkernel.api.drop_in import is_drop_in, original
from openkernel.api.results import PathLike, next_shelf
from openkernel.api.structure import as_call
from openkernel.api.tracing import autocast_dtypes, trace, without_autocast
from openkernel.worker.errors import InputError

_ROWS_SHOWN = 20


class _Run:
    """Calls the model as `capture` was asked to, and leaves no trace of the call."""

    def __init__(self, model: nn.Module, args: tuple, kwargs: dict[str, Any]) -> None:
        self.model = model
        self._call = args, kwargs
        self._autocasts = autocast_dtypes()
        tensors = [*pytree.tree_leaves(self._call), *model.parameters(), *model.buffers()]
        devices = [t.device for t in tensors if isinstance(t, torch.Tensor) and t.is_cuda]
        self.gpu = devices[0] if devices else None

    def __call__(self) -> None:
        args, kwargs = pytree.tree_map_only(torch.Tensor, torch.clone, self._call)
        with ExitStack() as stack:
            stack.enter_context(torch.no_grad())
            stack.enter_context(torch.random.fork_rng([self.gpu] if self.gpu else []))
            stack.enter_context(self._restoring_buffers())
            stack.enter_context(without_autocast())
            for kind, dtype in self._autocasts:
                stack.enter_context(torch.autocast(kind, dtype))
            self.model(*args, **kwargs)

    @contextmanager
    def _restoring_buffers(self) -> Iterator[None]:
        saved = [
            (module, name, buffer, buffer.clone())
            for module in self.model.modules()
            for name, buffer in module.named_buffers(recurse=False)
        ]
        try:
            yield
        finally:
            for module, name, buffer, values in saved:
                # Through `.data`, so that a backward pass still to come sees no new version.
                if not torch.equal(buffer, values):
                    buffer.data.copy_(values)
                module._buffers[name] = buffer


class _Reached(BaseException):
    """Ends the model's call at the submodule that was looked for."""


@dataclass(frozen=True)
class Submodule:
    """One row of a capture. Times are for one call of the whole model."""

    name: str  # as in `named_modules`
    module: nn.Module = field(repr=False)
    calls: int
    time_ms: float  # with its children's
    own_time_ms: float  # without
    share: float  # of the model's time
    _run: _Run = field(repr=False)

    def inputs(self) -> tuple[tuple, dict[str, Any]]:
        """The arguments and keywords of its first call, as `optimize` takes them."""
        call: tuple[tuple, dict[str, Any]] = self._at_first_call(lambda *call: call)
        return call

    def reference(self) -> str:
        """The text of a reference file for its first call."""
        return str(self._at_first_call(partial(trace, self.module)).reference.source)

    def write(self, path: PathLike) -> Path:
        """Writes `reference()`, for the `openkernel` commands. It replaces no other file.

        An earlier reference that differs, as after your edits, moves to `earlier/1` and so on.
        """
        path, text = Path(path), self.reference()
        try:
            if path.exists() and (old := path.read_bytes()) != text.encode():
                if not old.startswith(text.partition("\n")[0].encode()):
                    raise InputError(
                        f"{path} exists, and was not written by openkernel\nName another."
                    )
                (shelf := next_shelf(path.parent)).mkdir(parents=True)
                path.rename(shelf / path.name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}\nName another.") from error
        return path

    def _at_first_call(self, action: Callable[[tuple, dict[str, Any]], Any]) -> Any:
        """Runs the model again, since keeping all submodules' inputs would take much memory."""

        def stop(_module: nn.Module, args: tuple, kwargs: dict[str, Any]) -> None:
            raise _Reached(action(args, kwargs))

        try:
            with self.module.register_forward_pre_hook(stop, with_kwargs=True):
                self._run()
        except _Reached as reached:
            return reached.args[0]
        raise InputError(f"the model no longer calls {self.name}\nCapture it again.")


@dataclass(frozen=True)
class Capture:
    """The submodules that ran, slowest first. Index it by rank or by name; "" is the model."""

    model: Submodule
    submodules: list[Submodule]
    device: str  # what the times were taken on

    def __len__(self) -> int:
        return len(self.submodules)

    def __iter__(self) -> Iterator[Submodule]:
        return iter(self.submodules)

    def __getitem__(self, key: int | str) -> Submodule:
        if not isinstance(key, str):
            return self.submodules[key]
        by_name = {each.name: each for each in (self.model, *self.submodules)}
        if key not in by_name:
            near = ", ".join(difflib.get_close_matches(key, by_name, cutoff=0))
            raise KeyError(f"no submodule named {key} ran; the nearest names are {near}")
        return by_name[key]

    def __repr__(self) -> str:
        lines = [
            f"{type(self.model.module).__name__}: {self.model.time_ms:.3f} ms on {self.device}",
            f"{'Share':>6} {'ms':>9} {'Own ms':>9} {'Calls':>5}  Submodule",
        ]
        lines += [
            f"{row.share:6.1%} {row.time_ms:9.3f} {row.own_time_ms:9.3f} {row.calls:5}  "
            f"{row.name} ({type(row.module).__name__})"
            for row in self.submodules[:_ROWS_SHOWN]
        ]
        if len(self) > _ROWS_SHOWN:
            lines.append(f"and {len(self) - _ROWS_SHOWN} more")
        return "\n".join(lines)


def _time_once(run: _Run) -> dict[str, tuple[int, float, float]]:
    """Each submodule's calls, time and own time."""
    marks: list[tuple[str | None, Any]] = []  # a name opens a call, and None closes the last

    def mark(name: str | None, *_hook_arguments: object) -> None:
        now = (
            torch.cuda.current_stream(run.gpu).record_event(torch.cuda.Event(True))
            if run.gpu
            else perf_counter()
        )
        marks.append((name, now))

    with ExitStack() as hooks:
        modules = dict(run.model.named_modules())
        # A hook inside an optimized module would turn its kernels off.
        optimized = tuple(f"{name}." for name, module in modules.items() if is_drop_in(module))
        for name, module in modules.items():
            if name.startswith(optimized):
                continue
            hooks.enter_context(module.register_forward_pre_hook(partial(mark, name)))
            hooks.enter_context(module.register_forward_hook(partial(mark, None), always_call=True))
        run()
    if run.gpu:
        torch.cuda.synchronize(run.gpu)
    totals: dict[str, list[Any]] = defaultdict(lambda: [0, 0.0, 0.0])
    open_calls: list[str] = []
    for (opened, start), (_, end) in pairwise(marks):
        if opened is None:
            open_calls.pop()
        else:
            open_calls.append(opened)
            totals[opened][0] += 1
        elapsed_ms = start.elapsed_time(end) if run.gpu else 1e3 * (end - start)
        for name in set(open_calls):
            totals[name][1] += elapsed_ms
        totals[open_calls[-1]][2] += elapsed_ms
    return {name: (calls, whole, own) for name, (calls, whole, own) in totals.items()}


def capture(
    model: Callable[..., Any],
    inputs: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    repeats: int = 5,
) -> Capture:
    """Ranks a model's submodules by the time that they take in its forward pass.

    The model's buffers, the inputs and PyTorch's random state are left as they were.

    Args:
        model: A module. A function has no submodules, but can be written as a whole.
        inputs: A tuple of arguments, a dict of keywords, or one tensor.
        kwargs: Keywords, beside a tuple of arguments.
        repeats: Timed calls, after one to warm up. Each time is their median.
    """
    if repeats < 1:
        raise InputError(f"repeats is {repeats}\nGive 1 or more.")
    run = _Run(original(model), *as_call(inputs, kwargs))
    first, *timed = (_time_once(run) for _ in range(1 + repeats))
    medians = {
        name: [
            statistics.median(each.get(name, (0, 0.0, 0.0))[column] for each in timed)
            for column in (1, 2)
        ]
        for name in first
    }
    modules, total_ms = dict(run.model.named_modules()), medians[""][0]
    rows = [
        Submodule(name, modules[name], first[name][0], whole, own, whole / (total_ms or 1), run)
        for name, (whole, own) in medians.items()
    ]
    ranked = sorted(rows[1:], key=lambda row: -row.time_ms)
    return Capture(rows[0], ranked, torch.cuda.get_device_name(run.gpu) if run.gpu else "the CPU")
