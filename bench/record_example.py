"""Records the runs that `--example` opens. `scripts/pack_recording.py OUT` then packs them.

    python bench/record_example.py OUT

They are a sweep by the compiler alone, the loop of bench/follow_skill.py, and a search whose
model's replies are model-written and fixed in advance. Every time and counter is measured, so
give it an idle machine. `--parts` adds only some to OUT.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))
from scripted_model import Request, ScriptedModel  # noqa: E402

SWEPT = ["residual_rms_norm", "masked_softmax", "batch_norm_relu", "layer_norm_gelu", "swiglu"]
ATTEMPTS = 5
Schedule = dict[str, int]


@dataclass
class Edit:
    change: str
    reasoning: str
    matmul: int  # which of the plan's
    fields: Callable[[Schedule], Schedule]


# Each intent with its strategy and its edits, which start from whatever the compiler has chosen.
SCRIPT = {
    ("Keep more of the first matmul's operands in flight.", "tiling"): [
        Edit(
            "eight stages in the first matmul",
            "The matmuls take nearly all the time. A deeper pipeline hides more of their loads.",
            0,
            lambda now: {"stages": 8},
        ),
        Edit(
            "twice the stages, each half as deep",
            "A stage's shared memory goes with block_k, so halving that pays for twice as many.",
            0,
            lambda now: {"stages": min(2 * now["stages"], 8), "block_k": now["block_k"] // 2},
        ),
        Edit(
            "a tile half as wide, in one more stage",
            "A narrower tile loads less in each stage, which leaves room for another.",
            0,
            lambda now: {"block_n": now["block_n"] // 2, "stages": min(now["stages"] + 1, 8)},
        ),
        Edit(
            "the transposed product",
            "The operands then change places in the tensor cores' instruction.",
            0,
            lambda now: {"swap": 1 - now["swap"]},
        ),
    ],
    ("Fit two blocks of the second matmul on each multiprocessor.", "autotune space"): [
        Edit(
            "a tile half as tall, with four warps",
            "While one block writes its tile, the other can keep the tensor cores busy.",
            -1,
            lambda now: {"block_m": now["block_m"] // 2, "warps": 4},
        ),
        Edit(
            "a tile half as wide",
            "It holds half the accumulators, and the grid's last wave wastes less.",
            -1,
            lambda now: {"block_n": now["block_n"] // 2},
        ),
        Edit(
            "two stages",
            "Each block then takes less shared memory.",
            -1,
            lambda now: {"stages": 2},
        ),
        Edit(
            "at most 128 registers",
            "Two blocks of 256 threads then fit in the register file.",
            -1,
            lambda now: {"registers": 128},
        ),
    ],
}


def matmuls_in(prompt: str) -> list[tuple[str, Schedule]]:
    groups = re.findall(r"^- group (\w+) \(matmul\).*\n((?:  - .*\n)+)", prompt, re.MULTILINE)
    return [
        (name, {field: int(value) for field, value in re.findall(r"(\w+) = (\d+)", lines)})
        for name, lines in groups
    ]


def scripted_model() -> ScriptedModel:
    left = {intent: list(edits) for (intent, _), edits in SCRIPT.items()}

    def reply(request: Request) -> str:
        intent = request.prompt.rpartition("## Intent")[2].strip().partition("\n")[0]
        edits = left.get(intent) or max(left.values(), key=len)  # the rules make intents too
        matmuls = matmuls_in(request.prompt)
        if not matmuls:
            return "{}"
        edit = edits.pop(0)
        group, schedule = matmuls[edit.matmul]
        changes = [
            {"group": group, "field": field, "value": value}
            for field, value in edit.fields(schedule).items()
        ]
        return json.dumps({"change": edit.change, "reasoning": edit.reasoning, "changes": changes})

    intents = [
        {"intent": intent, "strategy": strategy, "priority": 0.9 - 0.2 * place}
        for place, (intent, strategy) in enumerate(SCRIPT)
    ]
    return ScriptedModel(
        usage=None,
        planner=[json.dumps({"insert": intents})],
        generator=[reply] * ATTEMPTS,
    )


def run(out: Path, *words: object) -> int:
    environment = os.environ | {"OPENKERNEL_HOME": str(out / "home")}
    return subprocess.run([sys.executable, *map(str, words)], env=environment).returncode


def sweep(out: Path) -> int:
    problems = [ROOT / f"examples/{name}.py" for name in SWEPT]
    return run(out, "-m", "openkernel", "sweep", *problems, "--out", out / "examples")


def loop(out: Path) -> int:
    return run(out, ROOT / "bench/follow_skill.py", out / "loop")


def search(out: Path) -> int:
    with closing(scripted_model()) as server:
        return run(
            *(out, "-m", "openkernel", "optimize", "--out", out / "search"),
            *("--reference", ROOT / "recorded/feed_forward.py", "--backend", "triton"),
            *("--model", "vllm/scripted-replies", "--base-url", server.url),
            *("--critic-model", "none", "--parallel", 1, "--max-iterations", ATTEMPTS),
        )


def main() -> int:
    parts = {"sweep": sweep, "loop": loop, "search": search}  # `--example` opens the last
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    out = arguments.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    with open(out / "folders.txt", "a") as folders:
        print(out, ROOT, sep="\n", file=folders)
    started, statuses = time.monotonic(), []
    for name in arguments.parts:
        statuses.append(parts[name](out))
        print(f"{name}: status {statuses[-1]} at {time.monotonic() - started:.0f} s", flush=True)
    return 1 if any(statuses) else 0


if __name__ == "__main__":
    sys.exit(main())
