"""The reference model, the cases that it is asked, and its answers. None of it leaves the judge."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from openkernel.worker import cuda
from openkernel.worker.errors import InputError
from openkernel.worker.folders import cache_folder
from openkernel.worker.judge import device as devices
from openkernel.worker.judge import families, training_step
from openkernel.worker.judge.comparison import Spread, count_non_finite, measure
from openkernel.worker.judge.dispatch_modes import (
    InFloat64,
    RecordOperators,
    WithTf32Operands,
    tf32_operands,
)
from openkernel.worker.judge.factors import Factors, FindFactors
from openkernel.worker.judge.families import Family
from openkernel.worker.judge.state import ModelState
from openkernel.worker.judge.tensors import (
    Tensors,
    address_of,
    named_outputs,
    signature,
    strided_clone,
    tensors_in,
    total_bytes,
    with_tensors,
)
from openkernel.worker.reference import Problem, ProblemSettings, seed_everything

CONSTRUCTOR_SEED = 42  # KernelBench's
_OWN_KERNELS = re.compile(r"^\s*(import|from) .*\b(triton|cpp_extension|nvrtc|cutlass)\b", re.M)


@dataclass(frozen=True)
class Case:
    """Everything that decides a call's results."""

    family: Family
    seed: int
    arguments: list[Any]
    state: Tensors

    @property
    def call_seed(self) -> int:
        return self.seed % 2**20  # a contestant learns this, but not how its inputs were drawn


@dataclass(frozen=True)
class Exact:
    """Some rows of the results in fp64, and of eager's with TF32 operands if that is allowed."""

    rows: Any  # a slice of the first axis, or Ellipsis
    results: Tensors
    rounded: Tensors | None


@dataclass
class Answer:
    case: Case
    results: Tensors  # the outputs, then the inputs and state that a call may change
    exact: Exact | None = None

    @cached_property
    def sizes(self) -> dict[str, Spread]:
        return measure({name: (tensor, None) for name, tensor in self.results.items()})

    @cached_property
    def non_finite(self) -> int:
        suspects = [name for name, size in self.sizes.items() if not size.is_finite]
        return sum(count_non_finite(self.results[name]) for name in suspects)


def configure_cuda(settings: ProblemSettings) -> None:
    """For a reference that is itself a CUDA kernel."""
    cache = cache_folder() / "cuda"
    cuda.configure(settings.architecture, settings.use_gpu, cache, settings.cutlass_dir)


def build_seeded(problem: Problem, model_class: Any) -> tuple[torch.nn.Module, tuple[Any, ...]]:
    """Seeds just before the constructor, as KernelBench does. Also returns its arguments."""
    given: list[tuple[Any, ...]] = []

    def construct(*arguments: Any) -> torch.nn.Module:
        given.append(with_tensors(arguments, (t.detach().clone() for t in tensors_in(arguments))))
        seed_everything(CONSTRUCTOR_SEED)
        model: torch.nn.Module = model_class(*arguments)
        return model

    return problem.build_model(CONSTRUCTOR_SEED, construct), given[-1]


class Oracle:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.device = problem.device
        self.model, self.init_arguments = build_seeded(problem, problem.model_class)
        self.state = ModelState(self.model)
        self.initial_state = {name: t.detach().clone() for name, t in self.state.read().items()}
        self.written_inputs: list[int] = []
        self.written_state = list(self.state.buffers)
        self._random_states: dict[bool, tuple[int, Tensors]] = {}
        self._answers: dict[tuple[str, int], Answer | None] = {}
        self.call = training_step.as_called(problem, self.model)
        self._backward: training_step.Backward | None = None
        self._factors: Factors | None = None
        if problem.settings.backward:
            self._backward = training_step.find_backward(problem, self.model)
            self.state.load(self.initial_state)
        self._probe()

    def _probe(self) -> None:
        """One call shows what the reference writes to, which operators it uses, and its sizes."""
        case = self.draw(families.OWN, 0)
        inputs = tensors_in(case.arguments)
        state = self.state.read()
        names = [*self.state.parameters, *self.state.attributes]
        watched = [*inputs, *(state[name] for name in names)]
        self.operators = RecordOperators()
        varied = case.arguments if self._backward is None else case.arguments[:-1]
        factors = FindFactors(families.varied_inputs(tensors_in(varied)))
        devices.reseed(self.device, 0)
        before = [(tensor._version, address_of(tensor)) for tensor in watched]
        with self.problem.explained("forward"), self.operators, factors:
            outputs, peak_bytes = devices.with_peak_bytes(
                self.device, lambda: named_outputs(self.call(*case.arguments))
            )
        self._factors = factors.found
        if not outputs:
            raise InputError(f"{self.problem.path}: forward returns no tensor\nReturn its result.")
        written = [
            (tensor._version, address_of(tensor)) != old
            or old[1] in self.operators.written_storages
            for tensor, old in zip(watched, before, strict=True)
        ]
        self.written_inputs = [index for index in range(len(inputs)) if written[index]]
        self.written_state += [
            name
            for name, flag in zip(names, written[len(inputs) :], strict=True)
            if flag or self._is_carried_over(name, state[name])
        ]
        self.input_layout = [
            t.new_empty_strided(t.shape, t.stride(), device="meta") for t in inputs
        ]
        self.input_bytes = total_bytes(inputs)
        self.output_bytes = total_bytes(outputs.values())
        self.output_layout = {n: torch.empty_like(t, device="meta") for n, t in outputs.items()}
        self.state_bytes = total_bytes(self.initial_state.values())
        self.peak_bytes = max(peak_bytes, self.output_bytes)
        self.usual_non_finite = Answer(case, self.results(outputs, case.arguments)).non_finite
        typical = [*watched[: len(inputs) + len(self.state.parameters)], *outputs.values()]
        floats = [tensor.dtype for tensor in typical if tensor.is_floating_point()]
        self.dtype = floats[0] if floats else torch.float32

    def _is_carried_over(self, name: str, before: torch.Tensor) -> bool:
        """Whether forward read this tensor and put another like it in its place, as an RNN does."""
        after = self.state.read().get(name, before)
        return (
            after is not before
            and address_of(before) in self.operators.used_storages
            and signature({name: after}) == signature({name: before})
        )

    @property
    def allows_tf32(self) -> bool:
        allowed = tf32_operands(self.problem.settings.precision).keys()
        return self.dtype == torch.float32 and bool(self.operators.names & allowed)

    @property
    def has_fp64(self) -> bool:
        """False where wider inputs would be misread, as by a kernel, or change a dropout mask."""
        opaque = _OWN_KERNELS.search(self.problem.source) or self.operators.has_fused_dropout
        return bool(getattr(self.model, "has_fp64_twin", not opaque))

    def draw(self, family: Family, seed: int, state: Tensors | None = None) -> Case:
        arguments = self.problem.draw_inputs(seed)
        state = dict(self.initial_state if state is None else state)
        parameters = {name: state[name] for name in self.state.parameters}
        family.vary(families.varied_inputs(tensors_in(arguments)), parameters, self._factors)
        if self._backward is not None:
            arguments.append(training_step.drawn(self._backward, self.device))
        return Case(family, seed, arguments, state | parameters)

    def random_state(self, seed: int, *, keep_signs: bool) -> Tensors:
        """Other buffers and attributes stay, as they hold masks and tables."""
        if self._random_states.get(keep_signs, (None,))[0] != seed:
            self._random_states.pop(keep_signs, None)
            devices.reseed(self.device, seed)
            statistics = [n for n in self.state.buffers if n.endswith(("_mean", "running_var"))]
            drawn = {
                name: families.random_parameter(
                    self.initial_state[name], keep_sign=keep_signs or name.endswith("running_var")
                )
                for name in self.state.parameters + statistics
                if self.initial_state[name].is_floating_point()
            }
            self._random_states[keep_signs] = seed, self.initial_state | drawn
        return self._random_states[keep_signs][1]

    def answer(self, family: Family, seed: int, state_seed: int) -> Answer | None:
        """None if the family lies outside the reference's domain."""
        if not family.random_parameters:
            return self.solve(self.draw(family, seed))
        for keep_signs in (False, True) if self.state.parameters else (False,):
            case = self.draw(family, seed, self.random_state(state_seed, keep_signs=keep_signs))
            try:
                answer = self.solve(case)
            except InputError:
                if devices.context_failure(self.device):
                    raise
                continue
            if family is families.NON_FINITE or answer.non_finite <= self.usual_non_finite:
                return answer
            del case, answer
        return None

    def remembered_answer(self, family: Family, seed: int, state_seed: int) -> Answer | None:
        """For the tuner, which asks the same questions of many variants."""
        key = family.name, seed
        if key not in self._answers:
            each_bytes = self.input_bytes + 4 * self.output_bytes + 1
            room = devices.usable_bytes(self.device) // 3 // each_bytes
            if len(self._answers) > room:
                self._answers.clear()
            self._answers[key] = self.answer(family, seed, state_seed)
        return self._answers[key]

    def forget(self) -> None:
        self._answers.clear()
        self._random_states.clear()

    def solve(self, case: Case) -> Answer:
        return Answer(case, self.run(case))

    def run(
        self,
        case: Case,
        *modes: TorchDispatchMode,
        exact: bool = False,
        arguments: list[Any] | None = None,
    ) -> Tensors:
        with ExitStack() as stack:
            stack.enter_context(self.problem.explained("forward"))
            arguments = self.prepare(case, arguments)
            if exact:
                inputs = tensors_in(arguments)
                widened = (t.double() if t.is_floating_point() else t for t in inputs)
                arguments = with_tensors(arguments, widened)
                stack.enter_context(self.state.in_float64())
                modes = (InFloat64(self.dtype), *modes)
            with ExitStack() as during_call:
                for mode in modes:
                    during_call.enter_context(mode)
                outputs = named_outputs(self.call(*arguments))
            return self.results(outputs, arguments)

    def prepare(self, case: Case, arguments: list[Any] | None = None) -> list[Any]:
        """Readies the model for a call, and returns arguments that the call may write to."""
        self.state.load(case.state)
        devices.reseed(self.device, case.call_seed)
        return self.writable(case.arguments if arguments is None else arguments)

    def writable(self, arguments: list[Any]) -> list[Any]:
        inputs = tensors_in(arguments)
        for index in self.written_inputs:
            inputs[index] = strided_clone(inputs[index])
        return list(with_tensors(arguments, inputs))

    def results(self, outputs: Tensors, arguments: list[Any]) -> Tensors:
        """All that the call just made produced, safe from the next call."""
        state = self.state.read()
        held = set(map(address_of, state.values()))
        kept = {
            name: tensor.clone() if address_of(tensor) in held else tensor
            for name, tensor in outputs.items()
        }
        written = {name: state[name].clone() for name in self.written_state}
        return kept | self.side_effects(tensors_in(arguments), written)

    def side_effects(self, inputs: list[torch.Tensor], state: Tensors) -> Tensors:
        return {f"input {index}": inputs[index] for index in self.written_inputs} | {
            f"self.{name}": state[name] for name in self.written_state
        }

    def exact_slices(self, answer: Answer) -> Iterator[Exact]:
        if answer.exact is not None:
            yield answer.exact
            return
        case = answer.case
        needed = 2 * (self.input_bytes + self.peak_bytes) + 2 * self.output_bytes
        room = devices.usable_bytes(self.device) - 2 * self.state_bytes
        sliced = self._row_inputs(answer) if 2 * needed > room else None
        if sliced is None:
            exact = self._exact(case, ..., case.arguments)
            answer.exact = exact if 8 * self.output_bytes < room // 8 else None
            yield exact
            return
        count = len(tensors_in(case.arguments)[sliced[0]])
        step = max(1, count * max(room, 0) // (4 * needed))
        for start in range(0, count, step):
            rows = slice(start, start + step)
            yield self._exact(case, rows, _rows_of(case.arguments, sliced, rows))

    def _exact(self, case: Case, rows: Any, arguments: list[Any]) -> Exact:
        rounded = None
        if self.allows_tf32:
            rounding = WithTf32Operands(self.problem.settings.precision)
            rounded = self.run(case, rounding, arguments=arguments)
        return Exact(rows, self.run(case, exact=True, arguments=arguments), rounded)

    def _row_inputs(self, answer: Answer) -> list[int] | None:
        """Inputs whose rows each decide one row of every result, if there are such."""
        inputs = tensors_in(answer.case.arguments)
        leading = {tensor.shape[:1] for tensor in answer.results.values()}
        batch = [index for index, tensor in enumerate(inputs) if {tensor.shape[:1]} == leading]
        if self.operators.draws_numbers or not batch or inputs[batch[0]].shape[:1] < (4,):
            return None
        for sliced in (batch, batch[:1]):
            try:
                whole, half = (
                    self.run(
                        answer.case,
                        exact=True,
                        arguments=_rows_of(answer.case.arguments, sliced, slice(start, 4)),
                    )
                    for start in (0, 2)
                )
            except InputError:
                continue
            if all(_same_rows(whole[name][2:], half[name]) for name in whole):
                return sliced
        return None


def _rows_of(arguments: list[Any], sliced: list[int], rows: slice) -> list[Any]:
    inputs = tensors_in(arguments)
    cut = (tensor[rows] if index in sliced else tensor for index, tensor in enumerate(inputs))
    return list(with_tensors(arguments, cut))


def _same_rows(left: torch.Tensor, right: torch.Tensor) -> bool:
    return left.shape == right.shape and torch.allclose(left, right, 1e-9, 1e-13, equal_nan=True)
