"""The surroundings of a forward that is traced for `--backward`."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import checkpoint

from openkernel.worker.devices import caller, is_library
from openkernel.worker.isolation import replaced

GRAD_MODE, TENSORS = "whether gradients are on", "whether a tensor has one"
_RECOMPUTING = "_checkpoint_without_reentrant_generator"
if hasattr(checkpoint, f"{_RECOMPUTING}_impl"):  # which PyTorch 2.16 calls in its place
    _RECOMPUTING += "_impl"


class _NotingQuestions(TorchFunctionMode):
    def __init__(self, questions: set[str]) -> None:
        super().__init__()
        self._questions = questions

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        attribute = getattr(getattr(func, "__self__", None), "__name__", None)
        if attribute in ("requires_grad", "grad_fn") and not is_library(caller()):
            self._questions.update((GRAD_MODE, TENSORS))
        return func(*args, **(kwargs or {}))


def _plain_call(*_args: object, **_kwargs: object) -> Iterator[None]:
    """A traced recomputation would draw new random numbers, and find the model's own tensors."""
    yield


@contextmanager
def with_gradients(questions: set[str]) -> Iterator[None]:
    """`questions` gets what the model's own code asks of autograd, on which the trace relies."""
    is_grad_enabled = torch.is_grad_enabled

    def noted() -> bool:
        if not is_library(sys._getframe(1)):
            questions.add(GRAD_MODE)
        return is_grad_enabled()

    with (
        torch.enable_grad(),
        replaced(torch, "is_grad_enabled", noted),
        replaced(checkpoint, _RECOMPUTING, _plain_call),
        _NotingQuestions(questions),
    ):
        yield
