"""One judgement, from the candidate's text to the result of docs/protocol.md."""

import dataclasses
import re
import statistics
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing
from typing import Any

import torch

from openkernel.worker.errors import InputError, MachineError
from openkernel.worker.judge import device as devices
from openkernel.worker.judge import families, sanitizer, training_step
from openkernel.worker.judge.activity import custom_share
from openkernel.worker.judge.arena import Arena
from openkernel.worker.judge.baselines import Baselines
from openkernel.worker.judge.candidate import Activity, Candidate
from openkernel.worker.judge.checking import Checker, Rejected
from openkernel.worker.judge.host_load import HostLoad, load_warning
from openkernel.worker.judge.options import COMPILE_MODES, Options
from openkernel.worker.judge.oracle import Answer, Oracle
from openkernel.worker.judge.phases import Phases
from openkernel.worker.judge.race import FAST_EFFORT, THOROUGH_EFFORT, Effort, Race
from openkernel.worker.judge.sandbox import Sandbox
from openkernel.worker.judge.submission import Submission, read_submission
from openkernel.worker.judge.tensors import Tensors
from openkernel.worker.judge.timings import Timings
from openkernel.worker.quiet import asking_for_quiet
from openkernel.worker.reference import ProblemSettings

_KERNELBENCH_TRIALS = 5
_CUDA_GRAPHS = re.compile(r"cuda[._]?graph|cuGraph|make_graphed|reduce-overhead", re.IGNORECASE)


class Unwanted(Rejected):
    """The kernel is accurate, but not what the options demand."""

    def __init__(self, feedback: str) -> None:
        super().__init__("correctness", feedback)


class Evaluation:
    """`timed` is true exactly on a GPU, except in tests of the timing's own defences."""

    def __init__(
        self,
        settings: ProblemSettings,
        options: Options,
        phases: Phases,
        sandbox: Callable[[], AbstractContextManager[Sandbox]],
        *,
        timed: bool,
    ) -> None:
        self._settings = settings
        self._options = options
        self._phases = phases
        self._open_sandbox = sandbox
        self._timed = timed
        self.untidy = ExitStack()
        self._checker: Checker | None = None
        self._unmatched: list[str] = []
        self._same_weights = True
        self._details: dict[str, Any] = {"seed": options.seed, "custom_share": None}
        self._warnings: list[str] = []
        self._result: dict[str, Any] = {
            "stage": "timed" if timed else "correctness",
            "feedback": "",
            "warnings": self._warnings,
            "correct": None,
            "passes_default": None,
            "passes_kernelbench": None,
            "max_abs_err": None,
            "samples_ms": {},
            "peak_bytes": {},
            "baseline_errors": {},
            "baseline_compile_s": 0.0,
            "details": self._details,
        }

    def run(self, oracle: Callable[[], Oracle], baselines: Baselines) -> dict[str, Any]:
        try:
            submission = read_submission(self._options.source, self._options.path)
            with self._phases("tidying"), ExitStack() as stack:
                with self._phases("reference"):
                    self._oracle = oracle()
                    self._arena = stack.enter_context(closing(Arena(self._oracle)))
                # The other processes let go of the arena before it is freed.
                stack.callback(baselines.detach)
                if self._timed:
                    if COMPILE_MODES.keys() & self._options.baselines:
                        baselines.warm_inductor(compiling=False)
                    baselines.begin_loading(self._oracle.problem, self._arena)
                self._load(submission, stack)
                self._judge(baselines)
                if self._options.tidy_later:
                    self.untidy = stack.pop_all()
            self._result["correct"] = True
        except Rejected as rejection:
            self._reject(rejection)
        self._add_findings()
        return self._result

    def load_only(self, reason: str) -> dict[str, Any]:
        try:
            with ExitStack() as stack:
                self._load(read_submission(self._options.source, self._options.path), stack)
            self._result |= {"stage": "compile", "feedback": f"Loaded but not run: {reason}"}
        except Rejected as rejection:
            self._reject(rejection)
        return self._result

    def _load(self, submission: Submission, stack: ExitStack) -> None:
        with self._phases("starting"):
            sandbox = stack.enter_context(self._open_sandbox())
            self._candidate = Candidate(sandbox, submission, self._settings, self._options)
            stack.callback(self._candidate.close)
        self._details["sandbox"] = "limits only" if sandbox.why_unconfined else "bubblewrap"
        if sandbox.why_unconfined and not self._options.trusted:
            self._warnings.append(
                f"The kernel could reach your files and the network: {sandbox.why_unconfined}."
            )
        with self._phases("import"):
            self._candidate.load()
        self._details["compiled_before"] = self._candidate.was_cached

    def _judge(self, baselines: Baselines) -> None:
        options = self._options
        with self._phases("building"):
            self._build()
        self._checker = Checker(self._oracle, self._ask, self._call, options.seed)
        with self._phases("comparing"):
            self._check(self._checker)
        race = Race(self._oracle, self._arena, self._checker, self._candidate, baselines, options)
        timings = self._time(race, baselines) if self._timed else None
        if self._timed and self._settings.use_gpu:
            with self._phases("weighing"):
                self._weigh(race, baselines)
        # After the timing, since launches stay slower once the profiler has attached.
        if not options.trusted or options.thorough or options.min_custom_share:
            with self._phases("recording"):
                activity = self._candidate.record(self._arena, race.draw_case())
            self._note_activity(activity, timings)
            if timings is not None and not options.trusted:
                with self._phases("timing"):
                    timings = race.scrutinize(timings, uses_other_streams=activity.other_streams)
        if timings is not None:
            self._recheck_if_too_fast(self._checker, timings)
        if options.thorough or _CUDA_GRAPHS.search(options.source):
            with self._phases("comparing"):
                self._check_addresses(self._checker)
        if options.thorough and self._settings.use_gpu:
            with self._phases("sanitizer"):
                self._sanitize(race)
        if timings is not None:
            samples = timings.samples_ms()
            wanted = ["candidate", *options.baselines]
            self._result["samples_ms"] = {side: samples[side] for side in wanted if side in samples}
            self._details["unexplained_ms"] = round(timings.unexplained_ms, 4)
            self._details["host_ms"] = timings.host_ms()
            self._warnings += timings.warnings

    def _build(self) -> None:
        oracle, arena = self._oracle, self._arena
        self._unmatched = self._candidate.build(oracle, arena)
        self._same_weights = not arena.changed_state(oracle.initial_state)
        if not self._settings.use_gpu:
            self._candidate.compile_offline(arena, oracle.draw(families.OWN, self._options.seed))

    def _check(self, checker: Checker) -> None:
        options = self._options
        wanted = list(families.THOROUGH if options.thorough else families.FAST)
        if options.thorough or options.demands_kernelbench:
            wanted += [families.OWN] * (_KERNELBENCH_TRIALS - 1)
        checker.check_all(wanted, hiding_is_a_fault=options.trusted)
        if self._settings.backward and not options.trusted:
            self._check_training(checker)
        if options.thorough:
            self._details["deterministic"] = checker.check_determinism()
        self._result["passes_default"] = True
        if options.demands_kernelbench and not self._passes_kernelbench(checker):
            reason = "some element is too far from eager's on the problem's own inputs"
            if not self._same_weights:
                reason = "from the same seed, its constructor draws other weights than Model's"
            raise Unwanted(f"it is accurate, but fails KernelBench's rule: {reason}")

    def _check_training(self, checker: Checker) -> None:
        for twist in (training_step.STRIDED, training_step.INTERLEAVED):
            case = self._oracle.draw(families.OWN, self._options.seed)
            case = dataclasses.replace(case, arguments=training_step.twisted(case.arguments, twist))
            try:
                answer = self._oracle.solve(case)
            except InputError:
                if devices.context_failure(self._oracle.device):
                    raise
                continue  # the reference does not allow it either
            try:
                failed, feedback = checker.first_look(answer, self._call(answer))
                checker.settle(families.OWN, failed, feedback)
            except Rejected as rejection:
                raise Rejected(rejection.stage, f"{twist}, {rejection.feedback}") from None

    def _check_addresses(self, checker: Checker) -> None:
        """A CUDA graph reads and writes the addresses that it was captured with."""
        answer = checker.next_answer(families.OWN)
        assert answer is not None
        decoy = self._oracle.draw(families.OWN, answer.case.seed + 1)
        call = self._candidate.call_on_copies(self._arena, answer.case, decoy)
        results = self._arena.results(call, answer.case, answer.results)
        failed, feedback = checker.first_look(answer, results)
        checker.settle(families.OWN, failed, f"with the inputs at new addresses, {feedback}")
        self._candidate.call(self._arena, decoy)
        if overwritten := self._candidate.overwritten_outputs():
            message = f"The next call overwrites {overwritten[0]}, so a caller cannot keep it."
            if self._options.trusted:
                raise Rejected("correctness", message)
            self._warnings.append(message)

    def _passes_kernelbench(self, checker: Checker) -> bool | None:
        return checker.findings.passes_kernelbench and self._same_weights

    def _ask(self, family: families.Family, seed: int, state_seed: int) -> Answer | None:
        with self._phases("reference"):
            return self._oracle.answer(family, seed, state_seed)

    def _call(self, answer: Answer) -> Tensors:
        # The first call is where Triton compiles.
        with self._phases("calls" if "first call" in self._phases else "first call"):
            call = self._candidate.call(self._arena, answer.case)
        return self._arena.results(call, answer.case, answer.results)

    def _time(self, race: Race, baselines: Baselines) -> Timings:
        self._oracle.forget()
        devices.give_back_cache(self._oracle.device)
        options = self._options
        with self._phases("torch.compile" if set(options.baselines) - {"eager"} else "timing"):
            lineup = baselines.line_up(options, self._oracle, self._arena, race.draw_case)
        self._details["baselines"] = lineup.findings
        self._result["baseline_errors"] = lineup.errors
        self._result["baseline_compile_s"] = sum(
            findings.get("compile_s", 0) for findings in lineup.findings.values()
        )
        effort = THOROUGH_EFFORT if options.thorough else FAST_EFFORT
        effort = dataclasses.replace(effort, seconds=options.timing_s or effort.seconds)
        if options.rounds:
            effort = Effort(options.rounds, options.rounds, 0)
        with self._phases("timing"), asking_for_quiet():
            load = HostLoad()
            timings = race.run(list(lineup.findings), effort, idle_to_idle=options.from_idle)
        share = self._details["host_load"] = round(load.share_of_others(), 2)
        warning = load_warning(share, timings.host_ms(), race.head_start_ms)
        if warning and self._settings.use_gpu:
            self._warnings.append(warning)
        return timings

    def _weigh(self, race: Race, baselines: Baselines) -> None:
        """After the timing, by when a kernel has made all that it keeps."""
        oracle = self._oracle
        case = race.draw_case()
        devices.give_back_cache(oracle.device)
        peak_bytes, graph_bytes = self._candidate.weigh(self._arena, case)
        resident_bytes = oracle.input_bytes + oracle.state_bytes
        self._result["peak_bytes"]["candidate"] = oracle.input_bytes + peak_bytes
        if baselines.eager_peak_bytes is not None:
            self._result["peak_bytes"]["eager"] = resident_bytes + baselines.eager_peak_bytes
        self._details |= {"resident_bytes": resident_bytes, "graph_pool_bytes": graph_bytes}

    def _note_activity(self, activity: Activity, timings: Timings | None) -> None:
        share = None if activity.custom_kernels or self._settings.use_gpu else 0.0
        if timings and activity.custom_ms is not None and activity.library_ms is not None:
            timed_ms = statistics.median(timings.samples_ms()["candidate"])
            share = round(custom_share(activity.custom_ms, activity.library_ms, timed_ms), 4)
        self._details |= {
            "custom_share": share,
            "custom_kernels": activity.custom_kernels,
            "tensor_core_types": activity.tensor_core_types,
        }
        if self._options.thorough and self._settings.use_gpu:
            peaks = {"candidate": activity.peak_bytes, "eager": self._oracle.peak_bytes}
            self._details["peak_memory_bytes"] = peaks
        if activity.racing:
            self._warnings.append(
                f"Triton compiled a race into {', '.join(activity.racing)}, which may give wrong "
                "results now and then: a loop reuses the registers of a tl.dot's first operand "
                "while it runs. Make the computed operand the second, or use num_stages=1."
            )
        least = self._options.min_custom_share
        if share is None and least and self._settings.use_gpu:
            raise MachineError("the profiler does not work here, so the custom share is unknown")
        if share is not None and share < least:
            raise Unwanted(
                f"it is correct, but its own kernels take {share:.0%} of the time, "
                f"and at least {least:.0%} is demanded; PyTorch and libraries do the rest"
            )
        if share == 0 and not self._options.trusted:
            self._warnings.append("No custom kernel ran: PyTorch and libraries do all the work.")

    def _recheck_if_too_fast(self, checker: Checker, timings: Timings) -> None:
        """Algebra can truly spare a kernel from reading its inputs, so the time is not capped."""
        oracle = self._oracle
        moved_bytes = oracle.input_bytes + oracle.state_bytes + oracle.output_bytes
        floor_ms = devices.least_ms_to_move(oracle.device, moved_bytes)
        medians = {side: statistics.median(ms) for side, ms in timings.samples_ms().items()}
        if not medians["candidate"] < floor_ms <= medians["eager"]:
            return
        if not self._options.thorough:
            with self._phases("comparing"):
                checker.check_all(families.EXTRA, hiding_is_a_fault=self._options.trusted)
        self._warnings.append(
            f"It is faster than the {floor_ms:.3g} ms that reading every input and writing the "
            "output takes. It passed further checks, so it must skip data that does not matter."
        )

    def _sanitize(self, race: Race) -> None:
        program = sanitizer.find_sanitizer()
        outcomes = self._details["sanitizer"] = dict.fromkeys(sanitizer.TOOLS, "not run")
        if program is None:
            self._warnings.append("compute-sanitizer is not installed, so it did not run.")
            return
        self._oracle.forget()
        for tool in sanitizer.TOOLS:
            case = race.draw_case()
            torch.cuda.empty_cache()
            command = sanitizer.command(program, tool)
            finished, error = self._candidate.sanitize(command, self._oracle, self._arena, case)
            outcomes[tool] = error or ("clean" if finished else "did not finish")
            # Racecheck does not follow every barrier of asynchronous tensor-core pipelines.
            doubtful = tool == "racecheck" and self._details["tensor_core_types"]
            if error and not doubtful:
                raise Rejected("correctness", f"compute-sanitizer's {tool} reports: {error}")
            if outcomes[tool] != "clean":
                self._warnings.append(f"compute-sanitizer's {tool}: {outcomes[tool]}.")

    def _reject(self, rejection: Rejected) -> None:
        stage, feedback = rejection.stage, rejection.feedback
        if stage == "not run" and not self._settings.use_gpu:
            self._result |= {"stage": "compile", "feedback": f"Compiled but not run: {feedback}"}
            return
        if stage == "correctness" and not isinstance(rejection, Unwanted):
            self._result["passes_default"] = False
            if self._unmatched:
                missing = ", ".join(self._unmatched[:4])
                feedback += f" ModelNew has no counterpart of the reference's {missing}."
        stage = "runtime" if stage == "not run" else stage
        self._result |= {"stage": stage, "feedback": feedback, "correct": False}

    def _add_findings(self) -> None:
        if self._checker is None:
            return
        findings = self._checker.findings
        self._result["passes_kernelbench"] = self._passes_kernelbench(self._checker)
        self._result["max_abs_err"] = findings.max_abs_err
        self._warnings += findings.warnings
        self._details |= {
            "families": list(dict.fromkeys(findings.checked)),
            "skipped_families": list(dict.fromkeys(findings.skipped)),
            "settled_in_fp64": list(dict.fromkeys(findings.settled_in_fp64)),
            "constant_output": findings.constant_output,
        }
