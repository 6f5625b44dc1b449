"""The judge's handle on a candidate in the sandbox. Whatever goes wrong there is a rejection."""

import dataclasses
import io
import math
import pickle
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import torch

from openkernel.worker import cuda
from openkernel.worker.errors import InputError, MachineError
from openkernel.worker.judge import compile_cache, sanitizer
from openkernel.worker.judge.arena import Arena, Call, accepted
from openkernel.worker.judge.checking import Rejected
from openkernel.worker.judge.feedback import shortened
from openkernel.worker.judge.options import Options
from openkernel.worker.judge.oracle import Case, Oracle
from openkernel.worker.judge.remote import Gone, Lost, TimedOut
from openkernel.worker.judge.sandbox import Sandbox, cuda_cache
from openkernel.worker.judge.submission import Submission
from openkernel.worker.reference import ProblemSettings

_START_TIMEOUT_S = 120.0  # starting CUDA is not the candidate's time


@dataclass(frozen=True)
class Activity:
    """One recorded call. Times are None without a GPU, or if the profiler does not work."""

    custom_kernels: list[str]
    tensor_core_types: list[str]
    custom_ms: float | None
    library_ms: float | None
    other_streams: bool
    peak_bytes: int
    racing: list[str]


def _names(value: object) -> list[str]:
    return [shortened(str(name), 100) for name in value[:64]] if isinstance(value, list) else []


def _figure(value: object) -> float | None:
    return value if isinstance(value, int | float) and 0 <= value < 2**63 else None


class Candidate:
    def __init__(
        self, sandbox: Sandbox, submission: Submission, settings: ProblemSettings, options: Options
    ) -> None:
        self._sandbox = sandbox
        self._submission = submission
        self._options = options
        path = submission.path or sandbox.inner_scratch / "candidate.py"
        self._settings = dataclasses.replace(settings, path=str(path), reduced_source=None)
        self._remote = sandbox.take_child(options.limits, options.timeout_s)
        self._cache_entry = compile_cache.entry_for(submission, settings)
        self._cache_is_sound = True
        self.was_cached = False

    @contextmanager
    def _awake(self) -> Iterator[None]:
        """At other times it is stopped, threads and children too, so it cannot slow a baseline."""
        try:
            self._sandbox.signal(signal.SIGCONT)
            yield
            self._sandbox.signal(signal.SIGSTOP)
        except Lost as loss:
            self._cache_is_sound = False  # a build may have been cut short
            raise self._rejection_for(loss) from None

    def _rejection_for(self, loss: Lost) -> Rejected:
        if isinstance(loss, TimedOut):
            return Rejected("timeout", f"it did not finish within {self._options.timeout_s:g} s")
        if not isinstance(loss, Gone):
            return Rejected("runtime", f"its process {loss}")
        ending = self._sandbox.end_child(grace_s=2.0) or "closed the judge's channel"
        lines = self._remote.last_output.decode(errors="replace").splitlines()
        # Or a long warning would crowd out the line after it.
        last_words = [*(shortened(line, 160) for line in lines[-3:-1]), *lines[-1:]]
        return Rejected("runtime", shortened("\n".join([f"its process {ending}", *last_words])))

    def _ask(self, op: str, arena: Arena | None = None, **request: Any) -> dict[str, Any]:
        with self._awake():
            reply = self._remote.ask({"op": op, **request}, arena.descriptors if arena else ())
        return accepted(reply)

    def load(self) -> None:
        """Runs the file's top level."""
        if not self._options.trusted:
            cuda.prepare(cuda_cache(), self._submission.source, self._settings.use_gpu)
            self.was_cached = compile_cache.restore(self._cache_entry, self._sandbox.cache)
        self._sandbox.mirror(self._submission.files)
        self._import()

    def _import(self) -> None:
        allowance_s, self._remote.seconds_left = self._remote.seconds_left, _START_TIMEOUT_S
        try:
            self._ask("start", settings=self._settings, trusted=self._options.trusted)
        except Rejected as failure:  # none of the candidate's code has run yet
            raise MachineError(f"the sandbox cannot run a kernel: {failure.feedback}") from None
        self._remote.seconds_left = allowance_s
        self._ask("import", source=self._submission.source)

    def build(self, oracle: Oracle, arena: Arena) -> list[str]:
        """Constructs ModelNew. Returns the reference's tensors that it has no counterpart of."""
        arena.put_state(oracle.initial_state)
        reply = self._ask("build", arena, layout=arena.layout, arguments=_init_arguments(oracle))
        return _names(reply.get("unmatched"))

    def compile_offline(self, arena: Arena, case: Case) -> None:
        if self._submission.uses_triton:
            self._ask("compile", **arena.put(case))

    def call(self, arena: Arena, case: Case, **timing: Any) -> Call:
        with self._awake():
            return arena.call(self._remote, "candidate", case, **timing)

    def record(self, arena: Arena, case: Case) -> Activity:
        reply = self._ask("record", **arena.put(case))
        return Activity(
            _names(reply.get("custom_kernels")),
            _names(reply.get("tensor_core_types")),
            _figure(reply.get("custom_ms")),
            _figure(reply.get("library_ms")),
            reply.get("other_streams") is True,
            math.ceil(_figure(reply.get("peak_bytes")) or 0),
            _names(reply.get("racing")),
        )

    def weigh(self, arena: Arena, case: Case) -> tuple[int, int]:
        """Its peak of GPU memory, the inputs aside, and the part that CUDA graphs hold idle."""
        reply = self._ask("weigh", side="candidate", **arena.put(case))
        peak, in_graphs = (_figure(reply.get(name)) or 0 for name in ("peak_bytes", "graph_bytes"))
        return math.ceil(peak), math.ceil(in_graphs)

    def call_on_copies(self, arena: Arena, case: Case, decoy: Case) -> Call:
        """The case's inputs are at new addresses, and the decoy's lie where inputs always did."""
        self._ask("move inputs", **arena.put(case))
        return self.call(arena, dataclasses.replace(case, arguments=decoy.arguments))

    def overwritten_outputs(self) -> list[str]:
        """Those of `call_on_copies` that a later call has changed."""
        return _names(self._ask("overwritten outputs").get("names"))

    def sanitize(
        self, command: list[str], oracle: Oracle, arena: Arena, case: Case
    ) -> tuple[bool, str | None]:
        """Makes a call in a new process. Returns whether it finished, and the first error seen."""
        self._remote = self._sandbox.replace_child(self._options.limits, sanitizer.TIMEOUT_S)
        finished, cache_was_sound = False, self._cache_is_sound
        with suppress(Rejected, MachineError, Lost):
            self._remote.send({"op": "restart under", "command": command})
            self._import()
            self.build(oracle, arena)
            self._ask("call apart", **arena.put(case))
            finished = True
        with suppress(Lost):
            self._sandbox.signal(signal.SIGCONT)
            self._remote.hang_up()
        self._cache_is_sound = cache_was_sound
        return finished, sanitizer.first_error(self._remote.last_output.decode(errors="replace"))

    def close(self) -> None:
        self._sandbox.end_child()
        if self._cache_is_sound and not self.was_cached and not self._options.trusted:
            compile_cache.save(self._sandbox.cache, self._cache_entry)


def _init_arguments(oracle: Oracle) -> bytes:
    buffer = io.BytesIO()
    try:
        torch.save(oracle.init_arguments, buffer)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise InputError(
            f"{oracle.problem.path}: get_init_inputs returns something that cannot be passed to "
            f"another process ({error})\nReturn numbers, strings, tensors and lists of them."
        ) from error
    return buffer.getvalue()
