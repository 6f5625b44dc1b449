"""A worker with a pretend H100, for testing the engine without a GPU or PyTorch.

A reference file's first line is a comment with its script, in JSON:

- `die`, `hang`, `fail`: the request at which the worker exits, never answers, or reports an error.
- `die_once`: the request at which the first worker to meet it exits.
- `short_of_memory`: the request that fails while the test's file `memory-held` exists. As
  `kernel`, it is any evaluation of a source with a Triton kernel, and as `kernel's trial`
  any trial of one.
- `hold`: requests at which it writes `held-<op>` and waits for the test to write `go-<op>`.
- `reject`: how many evaluations are rejected first.
- `reject_with`: a text for which any evaluation is rejected.
- `fits`: whether the CPU can check it `whole`, `reduced` or `never`.
- `kernel_ms`: the time of any source with a generated kernel. Eager takes 2 ms, torch.compile 1.5.
- `modes`: the times of torch.compile's other modes. One that is not given fails.
- `peak_mib`: the memory that a source with a Triton kernel needs. Eager needs 100.
- `peaks`: for a piece of text, that of a source that has it.
- `times`: for a piece of text, the time of a source that has it. The first match counts.
- `spills`: a piece of text. A kernel that has it spills registers.
- `matmul`: the m, n and k of a product, which then comes before the activation.
- `bits`: those of its floats, 16 or 32.
- `summed`: whether a sum follows.
- `averaged`: whether a mean of each row takes the activation's place.
- `hold_after`: how many requests of a held kind pass first.

A source may say `TAKES 0.3` for its time, `FIRST_TAKES 0.1` for that of its first evaluation,
`USES tf32` for its tensor cores' type, `WRONG` to be rejected, or `HOLD` to wait as `held-marked`.
"""

import json
import os
import re
import sys
import time
from pathlib import Path

FOLDER = Path(os.environ["FAKE_WORKER_FOLDER"])
EAGER_MS = 2.0
COMPILE_MS = 1.5
EAGER_MIB = 100
DEVICE = {
    "name": "NVIDIA H100 80GB HBM3",
    "uuid": "GPU-fake",
    "architecture": 90,
    "multiprocessors": 132,
    "shared_bytes_per_block": 232448,
    "l2_bytes": 50 << 20,
    "memory_bytes": 80 << 30,
    "clock_khz": 1980000,
    "memory_clock_khz": 2619000,
    "memory_bus_bits": 5120,
}


def tensor(name):
    return {
        "name": name,
        "dtype": "float32",
        "element_bytes": 4,
        "shape": [4096, 4096],
        "strides": [4096, 1],
        "on_host": False,
    }


def unary(op, operand):
    return {
        "op": f"aten.{op}",
        "overload": "default",
        "arguments": {"self": {"tensor": operand}},
        "results": [tensor(op)],
        "statement": f"{op} = aten.{op}.default({operand})",
    }


GRAPH = {
    "version": 1,
    "inputs": [{"kind": "argument", "source": "x", "tensor": tensor("x")}],
    "nodes": [unary("relu", "x"), unary("tanh", "relu")],
    "outputs": ["tanh"],
    "mutations": [],
    "host": {"prelude": "", "parameters": "x", "arguments": "x", "result": "tanh"},
}


def graph_with_matmul(m, n, k, summed, averaged=False, bits=16):
    def matrix(name, rows, columns):
        layout = {"shape": [rows, columns], "strides": [columns, 1]}
        return tensor(name) | {"dtype": f"float{bits}", "element_bytes": bits // 8, **layout}

    product = {
        "op": "aten.mm",
        "overload": "default",
        "arguments": {"self": {"tensor": "x"}, "mat2": {"tensor": "w"}},
        "results": [matrix("mm", m, n)],
        "statement": "mm = aten.mm.default(x, w)",
    }
    nodes = [product, unary("tanh", "mm") | {"results": [matrix("tanh", m, n)]}]
    if averaged:
        nodes[1] = unary("mean", "mm") | {"results": [matrix("mean", m, 1)]}
        nodes[1]["arguments"] |= {"dim": [1], "keepdim": True}
    if summed:
        nodes.append(unary("total", "tanh") | {"results": [matrix("total", 1, 1)]})
    inputs = [matrix("x", m, k), matrix("w", k, n)]
    result = nodes[-1]["results"][0]["name"]
    return GRAPH | {
        "inputs": [{"kind": "argument", "source": each["name"], "tensor": each} for each in inputs],
        "nodes": nodes,
        "outputs": [result],
        "host": {"prelude": "", "parameters": "x, w", "arguments": "x, w", "result": result},
    }


def hold(name):
    (FOLDER / f"held-{name}").touch()
    while not (FOLDER / f"go-{name}").exists():
        time.sleep(0.01)


class Worker:
    def __init__(self):
        self.problem = None
        self.script = {}
        self.evaluations = 0
        self.passed = 0
        self.seen = set()

    def answer(self, request):
        op = request["op"]
        if op == "load":
            path = Path(request["path"])
            self.problem = path.stem
            self.script = json.loads(path.read_text().splitlines()[0].removeprefix("#"))
            self.evaluations = 0
        entry = {**request, "pid": os.getpid(), "problem": self.problem}
        if op == "hello":
            entry["keys"] = {name: key for name, key in os.environ.items() if "API_KEY" in name}
        with open(FOLDER / "requests.jsonl", "a") as log:
            log.write(json.dumps(entry) + "\n")
        self.misbehave(op)
        if self.script.get("fail") == op:
            return {"error": {"kind": "input", "message": f"{self.problem}.py:3: no {op}"}}
        if self.is_short_of_memory(op):
            message = f"{self.problem}.py:3: forward ran out of memory"
            return {"error": {"kind": "environment", "message": message}}
        return {"result": getattr(self, op)(request)}

    def is_short_of_memory(self, part):
        return self.script.get("short_of_memory") == part and (FOLDER / "memory-held").exists()

    def misbehave(self, op):
        died = FOLDER / f"died-{self.problem}"
        if self.script.get("die") == op or (
            self.script.get("die_once") == op and not died.exists()
        ):
            died.touch()
            print("the worker's last words", file=sys.stderr, flush=True)
            os._exit(7)
        if op in self.script.get("hold", []):
            self.passed += 1
            if self.passed > self.script.get("hold_after", 0):
                hold(op)
        while self.script.get("hang") == op:
            time.sleep(1)

    def time_of(self, source):
        if marked := re.findall(r"\bTAKES ([\d.]+)", source):
            return min(map(float, marked))
        for text, time_ms in self.script.get("times", {}).items():
            if text in source:
                return time_ms
        has_kernel = "@triton.jit" in source or "OkKernel" in source
        return self.script.get("kernel_ms", 0.5) if has_kernel else EAGER_MS

    def peak_mib_of(self, source):
        for text, peak_mib in self.script.get("peaks", {}).items():
            if text in source:
                return peak_mib
        return self.script.get("peak_mib", EAGER_MIB) if "triton.jit" in source else EAGER_MIB

    def hello(self, request):
        device = None if os.environ.get("FAKE_WORKER_NO_GPU") else DEVICE
        return {"protocol": 1, "versions": {"torch": "fake"}, "cores": 2, "device": device}

    def load(self, request):
        fits = self.script.get("fits", "reduced")
        sizes = {"rows": 8} if request["reduced"] else {}
        return {
            "fits_cpu_check": fits == "whole" or (fits == "reduced" and bool(sizes)),
            "sizes": sizes,
        }

    def trace(self, request):
        if sizes := self.script.get("matmul"):
            tail = self.script.get("summed"), self.script.get("averaged")
            return {"graph": graph_with_matmul(*sizes, *tail, self.script.get("bits", 16))}
        return {"graph": GRAPH}

    def compile(self, request):
        kernel = {
            "name": "kernel",
            "registers": 32,
            "spill_bytes": 0,
            "shared_bytes": 0,
            "tensor_core_types": [],
        }
        spilling = [self.script.get("spills", "\0") in job["source"] for job in request["jobs"]]
        kernels = [kernel | {"spill_bytes": 400 * spills} for spills in spilling]
        return {"results": [{"error": None, "kernels": [each]} for each in kernels]}

    def trial(self, request):
        source = request["source"]
        if "@triton.jit" in source and self.is_short_of_memory("kernel's trial"):
            return {"error": "OutOfMemoryError: CUDA out of memory."}
        steps = max(source.count("    mark_step()") - 1, 1)
        checked = None if request["check"] == "none" else True
        return {
            "error": None,
            "times_ms": [self.time_of(source)] * request["repeats"],
            "step_ms": [self.time_of(source) / steps] * steps,
            "correct": checked,
            "passes_kernelbench": checked,
            "peak_ratio": self.peak_mib_of(source) / EAGER_MIB,
            "feedback": "",
        }

    def evaluate(self, request):
        self.evaluations += 1
        source = request["source"]
        if re.search(r"HOLD(?!-)", source):
            hold("marked")
        if "@triton.jit" in source and self.is_short_of_memory("kernel"):
            feedback = "OutOfMemoryError: CUDA out of memory."
            return {"stage": "runtime", "feedback": feedback, "correct": False}
        is_wrong = "WRONG" in source or self.script.get("reject_with", "\0") in source
        if is_wrong or self.evaluations <= self.script.get("reject", 0):
            return {"stage": "correctness", "feedback": "3 of 8 values differ", "correct": False}
        result = {"stage": "correctness", "correct": True, "passes_default": True, "max_abs_err": 0}
        if os.environ.get("FAKE_WORKER_NO_GPU"):
            return result
        times = {"candidate": self.time_of(source), "eager": EAGER_MS}
        if (lucky := re.search(r"FIRST_TAKES ([\d.]+)", source)) and source not in self.seen:
            times["candidate"] = float(lucky[1])
        self.seen.add(source)
        result["details"] = {"tensor_core_types": re.findall(r"USES (\w+)", source)}
        modes = {"compile": COMPILE_MS} | self.script.get("modes", {})
        times |= {name: modes[name] for name in request["baselines"] if name in modes}
        if errors := {name: "it failed" for name in request["baselines"] if name not in times}:
            result["baseline_errors"] = errors
        result["peak_bytes"] = {
            "candidate": self.peak_mib_of(source) << 20,
            "eager": EAGER_MIB << 20,
        }
        samples = {name: [time_ms] * 9 for name, time_ms in times.items()}
        return {**result, "stage": "timed", "samples_ms": samples, "baseline_compile_s": 0.0}

    def profile(self, request):
        time_ms = self.time_of(request["source"])
        launches = {"count": 1, "total_ms": time_ms, "blocks": 8, "threads": 128, "registers": 32}
        kernel = {
            "name": "relu_tanh",
            "custom": True,
            "compiled": None,
            "counters": {"dram_pct": 12} if request["depth"] == "counters" else {},
            "launches": launches | {"shared_bytes": 0, "operator": ""},
        }
        found = {"depth": request["depth"], "busy_ms": time_ms, "kernels": [kernel]}
        return {"version": 1, "gaps": [], "seconds": {}, **found}

    def compile_baselines(self, request):
        return {}

    def environment(self, request):
        return {"checks": []}

    def release(self, request):
        return {}


if __name__ == "__main__":
    worker = Worker()
    for line in sys.stdin:
        request = json.loads(line)
        print(json.dumps({"id": request["id"], **worker.answer(request)}), flush=True)
