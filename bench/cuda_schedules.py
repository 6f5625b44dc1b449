"""Times each launch of the CUDA back end under every schedule that the tuner is offered.

    python bench/cuda_schedules.py OUT [CASE ...]

It needs a Hopper GPU and a checkout built with its tests. The cases are shapes that are hard for
the back end. Each line gives the best of three calls, the error against eager as a share of the
largest result, and each launch with its time. OUT gets them as JSON.
"""

import json
import multiprocessing
import os
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch

from openkernel.worker.compile_job import run_job
from openkernel.worker.offline import import_source

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "generated"))

MOST_OFFERED = 6
REPEATS = 3
COMPARED_ELEMENTS = 1 << 24


@dataclass
class Case:
    forward: str
    shapes: dict[str, tuple[int, ...]]
    request: dict[str, Any] = field(default_factory=dict)
    further_schedules: list[dict[str, int]] = field(default_factory=list)
    dtype: str = "float32"

    def reference(self) -> str:
        from generated_harness import reference_text

        inputs = {
            name: f"torch.rand({shape}, dtype=torch.{self.dtype})"
            for name, shape in self.shapes.items()
        }
        return str(reference_text(self.forward, inputs))


def product(m: int, n: int, k: int, **request: str) -> Case:
    return Case("a @ b", {"a": (m, k), "b": (k, n)}, request)


LINEAR = {"x": (1024, 8192), "w": (8192, 8192)}
GATE = {"x": (8192, 2048), "w": (5632, 2048), "up": (8192, 5632)}
CASES = {
    "matmul": product(4096, 4096, 4096),
    "odd matmul": product(8205, 5921, 2949),
    "deep matmul": product(256, 256, 524288),
    "shallow matmul": product(32768, 32768, 64),
    "few rows by weights": Case("F.linear(x, w)", {"x": (128, 32768), "w": (32768, 32768)}),
    "weights split ahead": Case("F.linear(x, w)", LINEAR),
    "weights split inline": Case("F.linear(x, w)", LINEAR, {"matmul": "split_right_inline"}),
    "bf16 matmul": Case("F.linear(x, w)", LINEAR, dtype="bfloat16"),
    "bf16 gate": Case("F.silu(F.linear(x, w)) * up", GATE, dtype="bfloat16"),
    "odd rows": Case("x / x.abs().mean(1, keepdim=True)", {"x": (8192, 65535)}),
    "odd softmax": Case("x.softmax(1)", {"x": (8192, 50257)}),
    "long softmax": Case("x.softmax(1)", {"x": (1024, 393216)}),
    "odd columns": Case("x.sum(1)", {"x": (128, 4096, 4095)}),
    "one scan": Case("x.cumsum(0)", {"x": (1 << 28,)}),
    "scans down few columns": Case("x.cumsum(0)", {"x": (1 << 17, 64)}),
    "cumulative product": Case("x.cumprod(1)", {"x": (16384, 32768)}),
    "dilated pool": Case("F.max_pool3d(x, 3, 2, 1, 3)", {"x": (16, 32, 128, 128, 128)}),
    "softplus": Case("F.softplus(x)", {"x": (1 << 29,)}),
    "convolution": Case(
        "F.conv2d(x, w)", {"x": (8, 64, 512, 512), "w": (128, 64, 3, 3)}, {}, [{"products": 1}]
    ),
}


def variants_of(name: str) -> list[tuple[str, Any]]:
    from generated_harness import Compiled

    case = CASES[name]
    requests: list[dict[str, Any]] = [{"offered": True, "random_plans": MOST_OFFERED - 1}]
    requests += [{"schedule": schedule} for schedule in case.further_schedules]
    found: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as folder:
        for request in requests:
            result = Compiled(folder, case.reference(), backend="cuda", **case.request, **request)
            found |= {variant.source: variant for variant in result.variants}
    return [(name, variant) for variant in found.values()]


def milliseconds(call: Callable[[], object]) -> Callable[[], float]:
    """Reading the time waits for the GPU, so it is left for later."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    call()
    end.record()

    def read() -> float:
        end.synchronize()
        return float(start.elapsed_time(end))

    return read


def time_variant(source: str, inputs: list[torch.Tensor], wanted: torch.Tensor) -> dict[str, Any]:
    module = import_source(source)
    model, launch = module.ModelNew(), module.OkKernel.__call__
    times: dict[str, list[Callable[[], float]]] = {}
    gap = model(*inputs).flatten()[-COMPARED_ELEMENTS:] - wanted

    def timed_launch(kernel: Any, *arguments: Any, **options: Any) -> None:
        call = partial(launch, kernel, *arguments, **options)
        times.setdefault(kernel.name.removesuffix("_kernel"), []).append(milliseconds(call))

    module.OkKernel.__call__ = timed_launch
    for _ in range(REPEATS):
        model(*inputs)
    launches = {name: min(each() for each in all_times) for name, all_times in times.items()}
    return {"error": float(gap.abs().max() / wanted.abs().max()), "launches": launches}


def time_case(name: str, variants: list[Any]) -> list[dict[str, Any]]:
    reference = import_source(CASES[name].reference())
    with torch.device("cuda"):
        inputs = reference.get_inputs()
    eager = partial(reference.Model(), *inputs)
    wanted = eager().flatten()[-COMPARED_ELEMENTS:].clone()
    eager_ms = min(milliseconds(eager)() for _ in range(REPEATS))
    print(f"{name}: eager {eager_ms:.3f} ms", flush=True)
    rows = []
    for variant in variants:
        schedules = [group["schedule"] for group in variant.plan["groups"]]
        row = time_variant(variant.source, inputs, wanted)
        rows.append({"case": name, "eager_ms": eager_ms, "schedules": schedules, **row})
        launches = ", ".join(f"{kernel} {ms:.3f}" for kernel, ms in row["launches"].items())
        fields = " ".join(f"{key}={value}" for key, value in schedules[-1].items() if value)
        total = sum(row["launches"].values())
        print(f"  {total:.3f} ms, error {row['error']:.1e}: {launches}; {fields}", flush=True)
    return rows


def main(out: Path, names: list[str]) -> None:
    started = time.monotonic()
    # The variants are prepared on the CPU, in children that must see no GPU.
    hide_gpu = partial(os.environ.update, CUDA_VISIBLE_DEVICES="")
    with multiprocessing.get_context("fork").Pool(initializer=hide_gpu) as pool:
        variants = [each for found in pool.map(variants_of, names, 1) for each in found]
        jobs = {job["source"]: job for _, variant in variants for job in variant.jobs}
        pool.map(partial(run_job, architecture=90), jobs.values(), 1)
    print(f"compiled {len(jobs)} steps in {time.monotonic() - started:.0f} s", flush=True)
    warnings.filterwarnings("error", ".*falls back to PyTorch")
    out.mkdir(parents=True, exist_ok=True)
    rows = []
    for name in names:
        try:
            with torch.no_grad():
                rows += time_case(name, [variant for case, variant in variants if case == name])
        except RuntimeError as error:
            print(f"{name} failed: {error}", flush=True)
        (out / "cuda_schedules.json").write_text(json.dumps(rows, indent=1))
        torch.cuda.empty_cache()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or list(CASES))
