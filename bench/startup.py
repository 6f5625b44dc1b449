"""Where a command's time goes: a timeline of `openkernel profile` with counters, run twice.

python bench/startup.py OUT

The first run has empty caches, as after installing. The script stands between the engine and its
worker, and notes when each request begins and ends.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

FAULTS = Path(os.path.relpath(Path(__file__).parent.parent / "examples" / "faults"))
STAGES = """
import gc, os, sys, time
began = time.monotonic()
def note(stage):
    global began
    print(f"{stage} {time.monotonic() - began:.2f}", end="; ", flush=True)
    began = time.monotonic()
gc.disable()
from openkernel.worker import bytecode
bytecode.keep_bytecode()
import torch; note("torch")
import openkernel.worker.judge; note("judge")
from openkernel.worker import server; note("tracer")
server.warm_up(); note("first trace")
server.describe_gpu(); note("driver")
torch.ones(1, device="cuda" if torch.cuda.is_available() else "cpu"); note("context")
print("bytecode in", sys.pycache_prefix or "the installation", flush=True)
os._exit(0)
"""


def relay(timeline: Path, arguments: list[str]) -> None:
    with timeline.open("a", buffering=1) as log:
        worker = subprocess.Popen(
            [sys.executable, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        assert worker.stdin and worker.stdout
        for request in sys.stdin:
            began = time.monotonic()
            print(request, end="", file=worker.stdin, flush=True)
            reply = worker.stdout.readline()
            result = json.loads(reply).get("result") or {}
            parts = result.get("details", result).get("seconds", {})
            print(json.dumps([began, time.monotonic(), json.loads(request)["op"], parts]), file=log)
            print(reply, end="", flush=True)
        began = time.monotonic()
        worker.communicate()
        print(json.dumps([began, time.monotonic(), "exit", {}]), file=log)


def time_profile(title: str, out: Path, environment: dict[str, str]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    timeline, python = out / "timeline.jsonl", out / "python"
    timeline.write_text("")
    python.write_text(
        f"#!{sys.executable}\nimport sys, pathlib\nsys.path[0] = {str(Path(__file__).parent)!r}\n"
        f"import startup\nstartup.relay(pathlib.Path({str(timeline)!r}), sys.argv[1:])\n"
    )
    python.chmod(0o755)
    command = [sys.executable, "-m", "openkernel", "profile", "--out", str(out), "--json"]
    command += ["--kernel", str(FAULTS / "uncoalesced.py")]
    command += ["--reference", str(FAULTS / "references" / "row_sum.py")]
    environment = environment | {"OPENKERNEL_PYTHON": str(python)}
    began = time.monotonic()
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    print(f"{title}: {time.monotonic() - began:.1f} s in all")
    for start, end, request, parts in map(json.loads, timeline.read_text().splitlines()):
        longest = ", ".join(f"{name} {spent:.1f}" for name, spent in parts.items() if spent >= 0.1)
        print(f"  {start - began:5.1f} to {end - began:5.1f}  {request:9} {longest}")
    if done.returncode:
        print(f"  exit status {done.returncode}\n{done.stdout}{done.stderr}", flush=True)
        return
    result = json.loads(done.stdout)
    steps = [step["id"] for step in result["diagnosis"]["steps"]]
    print(f"  depth {result['profile']['depth']}, {steps}, {result['profile']['gaps']}", flush=True)


def time_imports(environment: dict[str, str]) -> None:
    command = [sys.executable, "-X", "importtime", "-c", STAGES]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    seconds: Counter[str] = Counter()
    for line in done.stderr.splitlines():
        match line.removeprefix("import time:").split("|"):
            case [microseconds, _, module] if microseconds.strip().isdigit():
                seconds[module.strip().partition(".")[0]] += int(microseconds) // 1000
    print(f"One process alone: {done.stdout}  ms by package: {dict(seconds.most_common(8))}")


def main() -> None:
    out = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as home:
        environment = {n: v for n, v in os.environ.items() if n != "PYTHONPYCACHEPREFIX"}
        environment |= {"OPENKERNEL_HOME": home, "TRITON_CACHE_DIR": f"{home}/triton"}
        time_profile("First run", out / "first", environment)
        time_profile("Second run", out / "second", environment)
        time_imports(environment)


if __name__ == "__main__":
    main()
