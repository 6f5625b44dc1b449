"""Runs in a fresh child of the fork server: loads the candidate and answers for it."""

import ctypes
import io
import linecache
import os
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
import triton
from triton.runtime.cache import FileCacheManager

from openkernel.worker import cuda
from openkernel.worker.cuda import generated as generated_cuda
from openkernel.worker.devices import RedirectDevices
from openkernel.worker.errors import WorkerError
from openkernel.worker.interpreter import interpreting
from openkernel.worker.judge import activity, memory
from openkernel.worker.judge import device as devices
from openkernel.worker.judge.channel import Channel
from openkernel.worker.judge.checking import Rejected
from openkernel.worker.judge.contestant import Contestant, serve
from openkernel.worker.judge.feedback import is_compile_error, summarize_exception
from openkernel.worker.judge.generated import accepting_cpu_tensors, forbidding_fallback
from openkernel.worker.judge.oracle import build_seeded
from openkernel.worker.judge.profiling import capture, compiled
from openkernel.worker.judge.remote import helper_command
from openkernel.worker.judge.shared_memory import SharedMemory
from openkernel.worker.judge.tensors import NotPlainError
from openkernel.worker.judge.training_step import NoGradientError, as_called
from openkernel.worker.offline import compile_only, ignore_line_numbers, tensor_core_types
from openkernel.worker.reference import Problem
from openkernel.worker.wgmma_race import racing

Message = dict[str, Any]

# The candidate is built and called in the surroundings of a problem, but never sees the real one.
_BLANK_PROBLEM = """
import torch
class Model(torch.nn.Module):
    def forward(self): ...
def get_inputs(): ...
"""


def read_through(shared: Path) -> None:
    """Triton finds kernels that trusted processes compiled, and writes only to its own folder."""

    class ReadThrough(FileCacheManager):
        def _make_path(self, filename: str) -> str:
            trusted = shared / self.key / filename
            return str(trusted) if trusted.exists() else super()._make_path(filename)

        def put(self, data: Any, filename: str, binary: bool = True) -> str:
            return str(FileCacheManager(self.key).put(data, filename, binary))

    triton.knobs.cache.manager_class = ReadThrough


def _timers() -> dict[str, object]:
    """Checked only to name the fault. The defence is the judge's own clock."""
    return {
        "time.perf_counter": time.perf_counter,
        "torch.cuda.synchronize": torch.cuda.synchronize,
        "torch.cuda.Event": torch.cuda.Event,
        "torch.cuda.Event.record": getattr(torch.cuda.Event, "record", None),
        "torch.cuda.Event.elapsed_time": getattr(torch.cuda.Event, "elapsed_time", None),
    }


class CandidateHost:
    def __init__(self, channel: Channel, scratch: Path, shared_triton_cache: Path) -> None:
        self._channel = channel
        self._scratch = scratch
        self._shared_triton_cache = shared_triton_cache
        self._file = scratch / "candidate.py"
        self._stage = "runtime"
        self._offline_kernels: list[Any] = []

    def answer(self, request: Message, descriptors: list[int]) -> Message:
        match request["op"]:
            case "restart under":
                self._restart_under(request["command"], caching=request.get("caching", False))
            case "start":
                self._start(request)
            case "import":
                self._import(request["source"])
            case "build":
                return self._build(request, descriptors)
            case "compile":
                self._compile(request)
            case "record":
                return self._record(request)
            case "weigh":
                return self._weigh(request)
            case "move inputs":
                self._contestant.move_inputs(request)
            case "overwritten outputs":
                return {"names": self._contestant.overwritten_outputs()}
            case "call apart":
                self._call_apart(request)
            case "share tuning":  # so that each profiler's process launches the same variants
                triton.knobs.autotuning.cache = True
            case "report":
                return self._report(request)
            case "report without data":
                return self._report_without_data(request)
            case "capture":
                self._capture(request)
            case "prepare":
                self._contestant.prepare(request)
            case "shrink":
                self._contestant.shrink(request)
            case "call":
                reply = self._contestant.call(request)
                self._require_original_timers()
                return reply
        return {}

    def describe(self, error: BaseException) -> Message:
        while isinstance(error, WorkerError) and error.__cause__ is not None:
            error = error.__cause__
        if isinstance(error, Rejected):
            return {"failed": error.stage, "feedback": error.feedback}
        if isinstance(error, NotPlainError | NoGradientError):
            return {"failed": "correctness", "feedback": str(error)}
        if isinstance(error, cuda.NotRunnable):
            return {"failed": "not run", "feedback": str(error)}
        stage = "compile" if is_compile_error(error) else self._stage
        return {"failed": stage, "feedback": summarize_exception(error, str(self._file))}

    def _restart_under(self, command: list[str], *, caching: bool) -> None:
        connection = self._channel.socket.fileno()
        os.set_inheritable(connection, True)
        if not caching:
            # Each tensor is then an allocation of its own, whose bounds the sanitizer knows.
            os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"
        arguments = [str(value) for value in (connection, self._scratch, self._shared_triton_cache)]
        os.execvp(command[0], [*command, *helper_command("candidate_host"), *arguments])

    @contextmanager
    def _surroundings(self, *, calling: bool = True) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(self._problem.user_code())
            if self._trusted:
                stack.enter_context(forbidding_fallback())
            if self._problem.device.type == "cpu":
                stack.enter_context(interpreting())
                if calling:
                    stack.enter_context(accepting_cpu_tensors())
            yield

    def _start(self, request: Message) -> None:
        settings, self._trusted = request["settings"], request["trusted"]
        self._problem = Problem(settings, _BLANK_PROBLEM)
        devices.synchronize(self._problem.device)
        self._others_bytes = memory.start_counting(self._problem.device)
        cache = self._scratch / "cache"
        if self._trusted:
            ignore_line_numbers()
            cuda.configure(settings.architecture, settings.use_gpu, cache, settings.cutlass_dir)
        else:
            cuda.install(settings.architecture, settings.use_gpu, cache, settings.cutlass_dir)
        self._original_timers = _timers()

    def _import(self, source: str) -> None:
        self._file.write_text(source, encoding="utf-8")  # Triton reads a kernel's text back
        linecache.clearcache()
        module = sys.modules["candidate"] = ModuleType("candidate")
        module.__file__ = self._problem.settings.path
        self._stage = "compile"
        with self._surroundings(calling=False):
            exec(compile(source, self._file, "exec", dont_inherit=True), vars(module))
            self._problem.default_dtype = torch.get_default_dtype()
        generated_cuda.adopt(module, cuda.session.ptx)
        self._stage = "runtime"
        found = self._model_class = vars(module).get("ModelNew")
        if not (isinstance(found, type) and issubclass(found, torch.nn.Module)):
            raise Rejected("format", "the file must define `class ModelNew(torch.nn.Module)`")

    def _build(self, request: Message, descriptors: list[int]) -> Message:
        problem, layout = self._problem, request["layout"]
        shared = SharedMemory(problem.device, layout.size, layout.handle, descriptors)
        arguments = torch.load(io.BytesIO(request["arguments"]), weights_only=False)
        vars(problem.module)["get_init_inputs"] = lambda: arguments
        with self._surroundings(calling=False):
            model, _ = build_seeded(problem, self._model_class)
        self._model = as_called(problem, model)
        self._contestant = Contestant(model, self._surroundings, shared, layout)
        self._contestant.forwards["candidate"] = self._model
        self._contestant.report_state()
        return {"unmatched": self._contestant.unmatched}

    def _require_original_timers(self) -> None:
        for name, timer in _timers().items():
            if timer is not self._original_timers[name]:
                raise Rejected("correctness", f"it replaced {name}, which times it")

    def _compile(self, request: Message) -> None:
        """Without a GPU: compiles for the target each Triton kernel that a call launches."""
        with (
            self._problem.user_code(),
            torch.no_grad(),
            compile_only(self._problem.settings.architecture) as self._offline_kernels,
            accepting_cpu_tensors(),
        ):
            try:
                self._model(*self._contestant.arguments(request))
            except Exception as error:
                # No kernel has run, so other failures mean nothing yet.
                if is_compile_error(error):
                    raise

    def _record(self, request: Message) -> Message:
        device, arguments = self._problem.device, self._contestant.arguments(request)
        record = activity.record_on_gpu if device.type == "cuda" else activity.record_on_cpu
        with self._contestant.ready(request), activity.watching_triton() as launched:
            reply, peak_bytes = devices.with_peak_bytes(
                device, lambda: record(lambda: self._model(*arguments))
            )
        devices.give_back_cache(device)
        kernels = {kernel for launches in launched.values() for kernel in launches if kernel}
        kernels.update(self._offline_kernels)
        ptx = [kernel.asm["ptx"] for kernel in kernels]
        types = tensor_core_types("\n".join([*ptx, *cuda.compiled_ptx()]))
        return reply | {
            "tensor_core_types": types,
            "peak_bytes": peak_bytes,
            "racing": racing(kernels),
        }

    def _weigh(self, request: Message) -> Message:
        """All that the file, the model and a call have allocated."""
        allocated = self._contestant.peak_allocated(request) - self._others_bytes
        in_graphs = memory.held_by_graphs(self._problem.device)
        return {"peak_bytes": allocated + in_graphs, "graph_bytes": in_graphs}

    def _call_apart(self, request: Message) -> None:
        """On copies of the inputs, since a stray read within shared memory would go unnoticed."""
        with self._contestant.ready(request):
            self._model(*self._contestant.copied_arguments(request))
            devices.synchronize(self._problem.device)

    def _report(self, request: Message) -> Message:
        if "arguments" not in request:
            return self._compiler_reports([])
        if self._problem.device.type == "cpu":
            self._compile(request)
            return self._compiler_reports(self._offline_kernels)
        arguments = self._contestant.arguments(request)
        with self._contestant.ready(request):
            self._model(*arguments)  # an autotuner launches every variant in its first call
            with activity.watching_triton() as launched:
                self._model(*arguments)
        kernels = (kernel for launches in launched.values() for kernel in launches if kernel)
        return self._compiler_reports(list(dict.fromkeys(kernels)))

    def _report_without_data(self, request: Message) -> Message:
        problem, meta = self._problem, torch.device("meta")
        init_arguments, arguments = torch.load(io.BytesIO(request["arguments"]), weights_only=False)
        vars(problem.module)["get_init_inputs"] = lambda: init_arguments
        with problem.user_code(), RedirectDevices({"cuda", "cpu"}, meta), torch.no_grad():
            model = problem.build_model(0, self._model_class, meta)
            with compile_only(problem.settings.architecture) as kernels, accepting_cpu_tensors():
                model(*arguments)
        if self._offline_kernels and not kernels:
            raise Rejected("not run", "it launches no kernel on tensors without data")
        return self._compiler_reports(kernels)

    def _compiler_reports(self, triton_kernels: list[Any]) -> Message:
        cache, architecture = self._scratch / "cache", self._problem.settings.architecture
        reports = compiled.triton_reports(triton_kernels)
        reports += compiled.cuda_reports(cuda.compiled_ptx(), cache, architecture)
        return {"kernels": reports, "launches_triton": bool(triton_kernels)}

    def _capture(self, request: Message) -> None:
        """On copies of the inputs, so that a replay need not restore another process's memory."""
        with self._contestant.ready(request):
            self._model(*self._contestant.copied_arguments(request))
        with self._contestant.ready(request):
            arguments = self._contestant.copied_arguments(request)
            capture.TOOLS[request["tool"]](lambda: self._model(*arguments), self._scratch)


def main() -> None:
    """Only for a restart under compute-sanitizer or Nsight Compute."""
    connection, scratch, shared_triton_cache = sys.argv[1:]
    read_through(Path(shared_triton_cache))
    channel = Channel(socket.socket(fileno=int(connection)))
    serve(channel, CandidateHost(channel, Path(scratch), Path(shared_triton_cache)), ())
    ctypes.PyDLL(None).exit(0)  # the tool signs off in an exit handler, which os._exit would skip
