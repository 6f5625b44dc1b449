"""Times and checks the compiler's own variants, warm, in the judge's process."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from types import ModuleType
from typing import Any

import torch

from openkernel.worker.errors import InputError
from openkernel.worker.isolation import replaced
from openkernel.worker.judge import device as devices
from openkernel.worker.judge import families
from openkernel.worker.judge.checking import Checker, Rejected, outputs_of, require_same_signature
from openkernel.worker.judge.feedback import summarize_exception
from openkernel.worker.judge.generated import accepting_cpu_tensors, forbidding_fallback
from openkernel.worker.judge.kernel_reuse import reuse_kernels
from openkernel.worker.judge.oracle import Answer, Case, Oracle
from openkernel.worker.judge.phases import Phases
from openkernel.worker.judge.tensors import Tensors, named_outputs, signature
from openkernel.worker.offline import ignore_line_numbers, import_source
from openkernel.worker.quiet import asking_for_quiet

_SEED = 1
_MAX_STEP_REPEATS = 5
_MAX_HEAD_START_S = 0.05
# The driver queues about a thousand launches and events, and then makes the host wait.
_STEPS_AT_A_TIME = 100
_MARK_S = 1e-5
# Eager holds one too, but a warm process had it before eager was weighed.
_CUBLAS_WORK_SPACE_BYTES = 32 << 20


@contextmanager
def _refusing_to_wait() -> Iterator[None]:
    """Steps that wait for the GPU fail before their capture, which would spoil the random state."""
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


class _StepClock:
    """Holds the stream while the host queues a batch of steps, so none waits for its launch."""

    def __init__(self, device: torch.device, hold_ms: float) -> None:
        self._device, self._hold_ms = device, hold_ms
        self._spans: list[tuple[torch.cuda.Event, torch.cuda.Event]] = []
        self._start: torch.cuda.Event | None = None
        devices.hold_stream(device, hold_ms)
        devices.flush_l2(device)

    def mark(self) -> None:
        now = self._record()
        if self._start:
            self._spans.append((self._start, now))
            if len(self._spans) % _STEPS_AT_A_TIME == 0:
                now.synchronize()
                devices.hold_stream(self._device, self._hold_ms)
                now = self._record()
        self._start = now

    def step_ms(self) -> list[float]:
        torch.cuda.synchronize()
        return [start.elapsed_time(end) for start, end in self._spans]

    @staticmethod
    def _record() -> torch.cuda.Event:
        event = torch.cuda.Event(enable_timing=True)
        event.record()
        return event


class Trial:
    def __init__(self, oracle: Oracle, timed_case: Callable[[], Case], phases: Phases) -> None:
        self._oracle = oracle
        self._timed_case = timed_case
        self._device = oracle.device
        self._phases = phases
        self._clock: _StepClock | None = None
        self._marks = 0
        self._result: dict[str, Any] = {
            "error": None,
            "times_ms": [],
            "step_ms": [],
            "correct": None,
            "passes_kernelbench": None,
            "peak_ratio": None,
            "feedback": "",
        }

    def run(self, arguments: dict[str, Any]) -> dict[str, Any]:
        check = arguments.get("check", "none")
        if check not in ("none", "quick", "full"):
            raise InputError(f"check is {check!r}, not none, quick or full")
        ignore_line_numbers()
        try:
            with self._phases("import"), self._failures_rejected():
                self._module = self._import(arguments["source"])
            try:
                # A whole call's time has the host's in it. The steps' times do not.
                quiet = nullcontext() if check == "none" else asking_for_quiet()
                with self._phases("timing"), quiet:
                    in_time = self._time(arguments.get("repeats", 0), arguments.get("give_up_ms"))
                if in_time and check != "none":
                    with self._phases("comparing"):
                        self._check(check)
            finally:
                sys.modules.pop(self._module.__name__, None)
                vars(self._module).pop("ok_replay", None)  # reused kernels would keep its memory
        except Rejected as rejection:
            self._result["feedback"] = rejection.feedback
            if rejection.stage == "correctness":
                self._result["correct"] = False
            else:
                self._result["error"] = rejection.feedback
        return self._result

    def _import(self, source: str) -> ModuleType:
        with self._oracle.problem.user_code():
            module = import_source(source)
        reuse_kernels(module)
        if self._device.type == "cuda" and (replay := vars(module).get("ok_replay")):
            replay.steps = _refusing_to_wait()(replay.steps)
        vars(module)["mark_step"] = self._mark_step
        return module

    def _mark_step(self) -> None:
        if self._clock:
            self._clock.mark()
        else:
            self._marks += 1

    @contextmanager
    def _failures_rejected(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise Rejected("runtime", summarize_exception(error)) from None

    @contextmanager
    def _as_variant(self) -> Iterator[Callable[..., Any]]:
        """The reference's own instance runs the variant's forward, so nothing is built twice."""
        model = self._oracle.model
        with ExitStack() as stack:
            stack.enter_context(self._failures_rejected())
            stack.enter_context(self._oracle.problem.user_code())
            stack.enter_context(forbidding_fallback())
            stack.enter_context(replaced(model, "__class__", self._module.ModelNew))
            if self._device.type == "cpu":
                stack.enter_context(accepting_cpu_tensors())
            yield self._oracle.call
            devices.synchronize(self._device)

    def _time(self, repeats: int, give_up_ms: float | None) -> bool:
        if self._device.type == "cpu" or repeats == 0:
            return True
        case = self._timed_case()
        oracle = self._oracle
        changing = {n: t for n, t in case.state.items() if n not in oracle.state.parameters}
        times_ms, host_s = self._result["times_ms"], []
        with self._as_variant() as model:

            def fresh_call() -> Callable[[], None]:
                oracle.state.load(changing)
                arguments = oracle.writable(case.arguments)

                def call() -> None:
                    began = time.perf_counter()
                    model(*arguments)
                    host_s.append(time.perf_counter() - began)

                return call

            with self._phases("first call"):
                self._weigh(model, oracle.prepare(case))
                devices.synchronize(self._device)
            marks = self._marks
            for _ in range(repeats):
                _, call_time = devices.timed_call(
                    self._device, fresh_call(), head_start_ms=devices.LONG_HEAD_START_MS
                )
                times_ms.append(call_time.stream_ms)
                if give_up_ms is not None and times_ms[-1] > give_up_ms:
                    break
            in_time = give_up_ms is None or times_ms[-1] <= give_up_ms
            step_repeats = min(repeats, _MAX_STEP_REPEATS) if in_time else 1
            batch_s = min(host_s) * min(1, _STEPS_AT_A_TIME / max(marks, 1))
            batch_s += _MARK_S * min(marks, _STEPS_AT_A_TIME)
            steps = [self._time_steps(fresh_call(), batch_s) for _ in range(marks and step_repeats)]
        # Other workers starting CUDA stall the GPU now and then, and nothing makes a step faster.
        self._result["step_ms"] = [min(step) for step in zip(*steps, strict=True)]
        return in_time

    def _weigh(self, model: Callable[..., Any], arguments: Sequence[Any]) -> None:
        """A first call also captures any CUDA graph, so its pool counts."""
        _, peak_bytes = devices.with_peak_bytes(self._device, lambda: model(*arguments))
        oracle = self._oracle
        resident_bytes = oracle.input_bytes + oracle.state_bytes
        eager_bytes = resident_bytes + oracle.peak_bytes + _CUBLAS_WORK_SPACE_BYTES
        self._result["peak_ratio"] = (resident_bytes + peak_bytes) / eager_bytes

    def _time_steps(self, call: Callable[[], None], host_s: float) -> list[float]:
        clock = _StepClock(self._device, 1e3 * min(3 * host_s + 2e-4, _MAX_HEAD_START_S))
        with replaced(self, "_clock", clock):
            call()
        return clock.step_ms()

    def _check(self, extent: str) -> None:
        checker = Checker(self._oracle, self._ask, self._call, _SEED)
        try:
            if extent == "quick":
                checker.check_quickly()
            else:
                checker.check_all(families.FAST, hiding_is_a_fault=True)
        finally:
            self._result["passes_kernelbench"] = checker.findings.passes_kernelbench
        self._result["correct"] = True

    def _ask(self, family: families.Family, seed: int, state_seed: int) -> Answer | None:
        with self._phases("reference"):
            return self._oracle.remembered_answer(family, seed, state_seed)

    def _call(self, answer: Answer) -> Tensors:
        with self._phases("calls"), self._as_variant() as model:
            arguments = self._oracle.prepare(answer.case)
            if self._device.type == "cuda":
                devices.poison_gpu_cache()
            with devices.poisoned_heap(self._device):
                outputs = named_outputs(model(*arguments))
            results = self._oracle.results(outputs, arguments)
        require_same_signature(signature(outputs), signature(outputs_of(answer.results)))
        return results
