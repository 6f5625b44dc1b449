"""Runs on a GPU the parts of the Python API that the tests can only run on the CPU.

    python bench/python_api.py OUT [--parts optimize backend] [--max-time 90]

It checks `capture` and `optimize`, and the back end under autocast with dropout, activation
checkpointing, CUDA graphs, another stream and a changing batch. It uses the last GPU without making
it the current one, and times calls that are bound by launches. It fails if any check does.
"""

import argparse
import copy
import json
import os
import sys
import time
import traceback
import warnings
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import openkernel
from openkernel import backend

WIDTH = 512
MOST_GAP = 2e-2  # from eager, in norm. bf16 keeps three digits
DEVICE = torch.device("cuda", max(torch.cuda.device_count() - 1, 0))


class Block(nn.Module):
    def __init__(self, checkpoints):
        super().__init__()
        self.checkpoints = checkpoints
        self.norm, self.linear, self.dropout = (
            nn.RMSNorm(WIDTH),
            nn.Linear(WIDTH, WIDTH),
            nn.Dropout(),
        )

    def inner(self, x):
        return self.dropout(nn.functional.gelu(self.linear(self.norm(x))))

    def forward(self, x):
        if self.checkpoints:
            return checkpoint(self.inner, x, use_reentrant=False)
        return self.inner(x)


def microseconds(call, count=300):
    for _ in range(30):
        call()
    torch.cuda.synchronize(DEVICE)
    started = time.perf_counter()
    for _ in range(count):
        call()
    torch.cuda.synchronize(DEVICE)
    return round(1e6 * (time.perf_counter() - started) / count, 1)


def gap(new, old):
    return float((new.float() - old.float()).norm() / old.float().norm())


@contextmanager
def on_another_stream():
    usual, other = torch.cuda.current_stream(DEVICE), torch.cuda.Stream(DEVICE)
    other.wait_stream(usual)
    with torch.cuda.stream(other):
        yield
    usual.wait_stream(other)


@torch.no_grad()
def optimize_a_submodule(arguments):
    inner = nn.Sequential(nn.LayerNorm(WIDTH), nn.GELU(), nn.Softmax(-1))
    model = nn.Sequential(nn.Linear(WIDTH, WIDTH), inner).to(DEVICE, torch.bfloat16)
    captured = openkernel.capture(model, torch.randn(256, WIDTH).to(DEVICE, torch.bfloat16))
    print(captured)
    [x], _ = captured["1"].inputs()
    fast, result = openkernel.optimize(inner, x, max_time=1, eager_only=True)
    loaded = openkernel.load(result.save(arguments.out / "submodule")).apply(inner, x)
    print(result, flush=True)
    gaps = {"loaded": gap(loaded(x), inner(x))}
    with on_another_stream():
        gaps["another stream"] = gap(fast(2 * x), inner(2 * x))
    with torch.cuda.device(DEVICE), torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        recorded = fast(x)
    x.neg_()
    graph.replay()
    gaps["the program's CUDA graph"] = gap(recorded, inner(x))
    calls = {"eager": inner, "drop_in": fast, "inductor": torch.compile(inner)}
    times = {name: microseconds(lambda call=call: call(x)) for name, call in calls.items()}
    passed = result.verdict["changes_reference"] and all(g < MOST_GAP for g in gaps.values())
    return {"passed": passed, "headline": str(result), "gaps": gaps, "call_us": times}


def step(model, batch):
    torch.manual_seed(batch)
    model.zero_grad()
    x = torch.randn(batch, WIDTH, device=DEVICE)
    with torch.autocast("cuda", torch.bfloat16):
        output = model(x).float().square()
    output.sum().backward()
    return torch.cat([each.grad.flatten() for each in model.parameters()]), output.detach()


def compiled(block, **options):
    torch.compiler.reset()
    backend.GRAPHS.clear()
    return torch.compile(copy.deepcopy(block), backend=backend.compile_graph, options=options)


def train(block, batches, **options):
    model = compiled(block, cache_only=True, **options)
    gaps = [each for n in batches for each in map(gap, step(model, n), step(block, n))]
    # A race's outcome is free, but it must have ended. Without one, kernels must have run.
    reports = backend.reports()
    done = [r for r in reports if r.kernels_ms or (r.runs == "kernels" and options.get("force"))]
    is_dynamic = len(set(batches)) > 1
    kinds = {report.kind for report in done if report.dynamic == is_dynamic}
    return {
        "passed": all(each < MOST_GAP for each in gaps) and kinds == {"forward", "backward"},
        "gap": max(gaps),
        "reports": list(map(vars, reports)),
    }


def train_a_block(arguments):
    # Inductor records no CUDA graph of a dropout that a checkpoint repeats.
    checkpointed, plain = Block(True).to(DEVICE), Block(False).to(DEVICE)
    for block, batches in ((checkpointed, [2048]), (plain, [2048, 1000])):
        model = compiled(block, defer=True, force=True)
        for batch in batches:
            step(model, batch)
    row, graphs = {"tuned": backend.tune_deferred(arguments.max_time)}, {"triton.cudagraphs": True}
    cases = {
        "forced": lambda: train(checkpointed, [2048] * 3, force=True),
        "raced": lambda: train(plain, [2048] * 30),
        "forced in CUDA graphs": lambda: train(plain, [2048] * 6, force=True, **graphs),
        "raced in CUDA graphs": lambda: train(plain, [2048] * 30, **graphs),
        "changing batch": lambda: train(plain, [2048, 1000, 777, 2048], force=True),
        "another stream": on_another_stream()(
            lambda: train(plain, [2048] * 3, force=True, fallback="eager")
        ),
    }
    row |= {name: attempt(name, case) for name, case in cases.items()}
    return row | {"passed": all(row[name]["passed"] for name in cases)}


def attempt(name, check):
    try:
        row = check()
    except Exception:
        row = {"passed": False, "error": traceback.format_exc()}
    print(name, json.dumps(row, indent=1), flush=True)
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("out", type=Path)
    parts = {"optimize": optimize_a_submodule, "backend": train_a_block}
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--max-time", type=float, default=90, help="seconds to tune the back end")
    arguments = parser.parse_args()
    out = arguments.out
    os.environ["OPENKERNEL_HOME"] = str(out.absolute() / "home")
    out.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("error", RuntimeWarning)  # a fall back to PyTorch would pass any check
    rows = {name: attempt(name, partial(parts[name], arguments)) for name in arguments.parts}
    (out / "python_api.json").write_text(json.dumps(rows, indent=1))
    sys.exit(not all(row["passed"] for row in rows.values()))


if __name__ == "__main__":
    main()
