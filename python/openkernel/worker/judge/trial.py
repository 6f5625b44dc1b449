"""Times and checks the compiler's own variants, warm, in the judge's process."""

import itertools
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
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
from openkernel.worker.judge.oracle import Answer, Case, Oracle
from openkernel.worker.judge.phases import Phases
from openkernel.worker.judge.tensors import Tensors, named_outputs, signature
from openkernel.worker.offline import ignore_line_numbers, import_source

_SEED = 1
_MAX_STEP_REPEATS = 5
_MAX_HEAD_START_S = 0.05


class Trial:
    def __init__(self, oracle: Oracle, timed_case: Callable[[], Case], phases: Phases) -> None:
        self._oracle = oracle
        self._timed_case = timed_case
        self._device = oracle.device
        self._phases = phases
        self._marks: list[torch.cuda.Event] | None = None
        self._result: dict[str, Any] = {
            "error": None,
            "times_ms": [],
            "step_ms": [],
            "correct": None,
            "passes_kernelbench": None,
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
                with self._phases("timing"):
                    in_time = self._time(arguments.get("repeats", 0), arguments.get("give_up_ms"))
                if in_time and check != "none":
                    with self._phases("comparing"):
                        self._check(check)
            finally:
                sys.modules.pop(self._module.__name__, None)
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
        vars(module)["mark_step"] = self._mark_step
        return module

    def _mark_step(self) -> None:
        if self._marks is not None:
            self._marks.append(torch.cuda.Event(enable_timing=True))
            self._marks[-1].record()

    @contextmanager
    def _failures_rejected(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise Rejected("runtime", summarize_exception(error)) from None

    @contextmanager
    def _as_variant(self) -> Iterator[torch.nn.Module]:
        """The reference's own instance runs the variant's forward, so nothing is built twice."""
        model = self._oracle.model
        with ExitStack() as stack:
            stack.enter_context(self._failures_rejected())
            stack.enter_context(self._oracle.problem.user_code())
            stack.enter_context(forbidding_fallback())
            stack.enter_context(replaced(model, "__class__", self._module.ModelNew))
            if self._device.type == "cpu":
                stack.enter_context(accepting_cpu_tensors())
            yield model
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
                model(*oracle.prepare(case))
                devices.synchronize(self._device)
            for _ in range(repeats):
                _, call_time = devices.timed_call(
                    self._device, fresh_call(), head_start_ms=devices.LONG_HEAD_START_MS
                )
                times_ms.append(call_time.stream_ms)
                if give_up_ms is not None and times_ms[-1] > give_up_ms:
                    break
            in_time = give_up_ms is None or times_ms[-1] <= give_up_ms
            step_repeats = min(repeats, _MAX_STEP_REPEATS) if in_time else 1
            steps = [self._time_steps(fresh_call(), min(host_s)) for _ in range(step_repeats)]
        # Other workers starting CUDA stall the GPU now and then, and nothing makes a step faster.
        self._result["step_ms"] = [min(step) for step in zip(*steps, strict=True)]
        return in_time

    def _time_steps(self, call: Callable[[], None], host_s: float) -> list[float]:
        """Holds the stream until the host has queued every step, so none waits for a launch."""
        devices.hold_stream(self._device, 1e3 * min(3 * host_s + 2e-4, _MAX_HEAD_START_S))
        devices.flush_l2(self._device)
        marks: list[torch.cuda.Event] = []
        with replaced(self, "_marks", marks):
            call()
        torch.cuda.synchronize()
        return [before.elapsed_time(after) for before, after in itertools.pairwise(marks)]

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
