"""The reference under torch.compile, in one of its modes."""

from collections.abc import Callable
from typing import Any

import torch

from openkernel.worker.isolation import replaced
from openkernel.worker.quiet import asking_for_quiet


class _AboutToRun(Exception):
    pass


def _stop(*_args: object, **_kwargs: object) -> None:
    raise _AboutToRun


class CompiledBaseline:
    """Merely calling torch.compile imports Dynamo, so that waits for the first call."""

    def __init__(self, model: torch.nn.Module, mode: str | None) -> None:
        self._model = model
        self._mode = mode
        self._compiled: Callable[..., Any] | None = None

    def __call__(self, *arguments: Any) -> Any:
        if self._compiled is None:
            self._compiled = torch.compile(self._model, dynamic=False, mode=self._mode)
        return self._compiled(*arguments)

    def compile_ahead(self, arguments: list[Any]) -> bool:
        """Compiles without running the model. False if that cannot be done, as with a graph break.

        Inductor decides whether to pad a matmul by timing it, between the judges' own timings.
        """
        from torch._inductor.output_code import CompiledFxGraph
        from torch._inductor.runtime.benchmarking import benchmarker

        compiled = torch.compile(self._model, dynamic=False, mode=self._mode, fullgraph=True)
        in_turn = asking_for_quiet(alone=True)(benchmarker.benchmark_gpu)
        try:
            with (
                replaced(CompiledFxGraph, "__call__", _stop),
                replaced(benchmarker, "benchmark_gpu", in_turn),
            ):
                compiled(*arguments)
        except _AboutToRun:
            self._compiled = compiled
        except Exception:  # the first call meets a real fault again, and has someone to tell
            return False
        return self._compiled is not None
