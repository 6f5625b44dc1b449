"""Whether the correctness rule tells right from wrong on deep networks. Needs no GPU.

Each reference is judged against three stand-ins for a kernel. One rounds its convolutions' operands
to TF32, as the rule allows, but with rounding errors of its own, and should pass. The second rounds
them to bf16, and should fail. So should the third, which is the first with its outputs 10% too
large: running statistics do not show a fault in the last layer.

    python bench/deep_rule.py resnet.py --set batch_size=4 height=64 width=64 --seeds 5
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from openkernel.worker.judge import families
from openkernel.worker.judge.checking import Checker, Rejected
from openkernel.worker.judge.dispatch_modes import round_to_tf32
from openkernel.worker.judge.oracle import Answer, Oracle
from openkernel.worker.reference import ProblemSettings, load_problem

Rounding = Callable[[torch.Tensor], torch.Tensor]


def _to_other_tf32(tensor: torch.Tensor) -> torch.Tensor:
    return round_to_tf32(tensor * 1.3) / 1.3


@dataclass(frozen=True)
class StandIn:
    rounding: Rounding
    output_scale: float = 1.0

    def results(self, oracle: Oracle, answer: Answer) -> dict[str, torch.Tensor]:
        results = oracle.run(answer.case, RoundedConvolutions(self.rounding))
        return results | {
            name: tensor * self.output_scale
            for name, tensor in results.items()
            if name.startswith("output") and tensor.is_floating_point()
        }


STAND_INS = {
    "tf32": StandIn(_to_other_tf32),
    "bf16": StandIn(lambda tensor: tensor.bfloat16().float()),
    "tf32, 10% too large": StandIn(_to_other_tf32, output_scale=1.1),
}


class RoundedConvolutions(TorchDispatchMode):
    def __init__(self, rounding: Rounding) -> None:
        super().__init__()
        self._rounding = rounding

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.ops.aten.convolution.default:
            args = (*map(self._rounding, args[:2]), *args[2:])
        return func(*args, **(kwargs or {}))


def judge(oracle: Oracle, stand_in: StandIn, seed: int) -> str | None:
    """Why the stand-in is rejected, if it is."""
    checker = Checker(oracle, oracle.answer, lambda answer: stand_in.results(oracle, answer), seed)
    try:
        for family in families.FAST:
            checker.check(family)
    except Rejected as rejection:
        return rejection.feedback
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("references", nargs="+")
    parser.add_argument("--set", nargs="*", default=[], metavar="NAME=N")
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    sizes = {name: int(size) for name, size in (pair.split("=") for pair in arguments.set)}
    for path in arguments.references:
        settings = ProblemSettings(path, use_gpu=torch.cuda.is_available(), sizes=sizes)
        with torch.no_grad():
            oracle = Oracle(load_problem(settings))
            for name, stand_in in STAND_INS.items():
                reasons = [judge(oracle, stand_in, seed) for seed in range(arguments.seeds)]
                print(f"{path}: {name} passes {reasons.count(None)} of {len(reasons)}", flush=True)
                for reason in filter(None, reasons if name == "tf32" else ()):
                    print(f"  {reason}", flush=True)


if __name__ == "__main__":
    main()
