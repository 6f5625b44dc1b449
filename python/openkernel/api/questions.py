"""Notes what `forward` asks about gradients, since its trace holds only for the same answers."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FrameType

import torch

from openkernel.worker.devices import is_library
from openkernel.worker.isolation import replaced


class GradientQuestions:
    """`backward` is the grad mode of the trace, and `tensors` are the real ones of its call."""

    def __init__(self, backward: bool, tensors: Sequence[torch.Tensor]) -> None:
        self._backward = backward
        self._needs = _needs_of(tensors)
        self.asked: set[str] = set()

    def note(self, question: str, asker: FrameType) -> None:
        """PyTorch asks too, but only to choose among ways to the same result."""
        if not is_library(asker):
            self.asked.add(question)

    @contextmanager
    def noting(self) -> Iterator[None]:
        def noted(name: str) -> Callable[[], bool]:
            answer = getattr(torch, name)

            def ask() -> bool:
                self.note(name, sys._getframe(1))
                return bool(answer())

            return ask

        with (
            replaced(torch, "is_grad_enabled", noted("is_grad_enabled")),
            replaced(torch, "is_inference_mode_enabled", noted("is_inference_mode_enabled")),
        ):
            yield

    def answered_otherwise(self, tensors: Sequence[torch.Tensor]) -> str | None:
        """A question that may get another answer in this call."""
        is_same_mode = torch.is_grad_enabled() == self._backward
        needs = _needs_of(tensors)
        holds = {
            "is_grad_enabled": is_same_mode,
            "is_inference_mode_enabled": not torch.is_inference_mode_enabled(),
            "requires_grad": needs == self._needs and (is_same_mode or not any(needs)),
        }
        return next((name for name in sorted(self.asked) if not holds[name]), None)


def _needs_of(tensors: Sequence[torch.Tensor]) -> list[bool]:
    return [tensor.requires_grad for tensor in tensors]
