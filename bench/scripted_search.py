"""Takes one problem through profile, critique and refinement, with scripted replies.

The replies are model-written and fixed in advance, so this shows that the search carries a gain
from a reply to a verified result. It does not show that any model would find that gain.

    python bench/scripted_search.py OUT
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent / "tests"))
from scripted_model import Request, ScriptedModel, replacement  # noqa: E402

INTENT = {
    "intent": "Sort each row in registers and average it there, so that no sorted copy is made.",
    "strategy": "fusion",
    "priority": 0.9,
}
KEPT = "    kept = (column >= TRIM) & (column {} COLUMNS - TRIM)"


def critique(recommendation: str, headroom: float) -> Any:
    """Its evidence is the prompt's own line on the longest kernel, so no figure is scripted."""

    def reply(request: Request) -> str:
        measured = request.prompt.partition("## Measurement")[2].splitlines()
        evidence = [line.removeprefix("- ") for line in measured if line.startswith("- ")][:1]
        diagnosis = {"bottleneck": "memory", "evidence": evidence, "confidence": "medium"}
        return json.dumps(diagnosis | {"recommendation": recommendation, "headroom": headroom})

    return reply


def attempt(change: str, reasoning: str, edit: str) -> str:
    return json.dumps({"change": change, "reasoning": reasoning}) + "\n" + edit


def scripted_model() -> ScriptedModel:
    docstring, _, kernel = (HERE / "scripted/first_attempt.py").read_text().partition("\n\n")
    assert docstring.startswith('"""')
    return ScriptedModel(
        usage=None,
        planner=[json.dumps({"insert": [INTENT]})],
        critic=[
            critique(
                "The sort writes values and indices that the mean hardly needs. Fuse them.", 5
            ),
            critique("Each byte now moves once. Try more values for each thread.", 1.5),
        ],
        generator=[
            attempt(
                "one kernel for the sort and the mean",
                "It reads x once and writes one value for each row.",
                f"```python\n{kernel}```",
            ),
            attempt(
                "leave out the first of the highest values",
                "The slice's upper end is exclusive.",
                replacement(KEPT.format("<="), KEPT.format("<")),
            ),
            attempt(
                "half the warps",
                "Each thread then has more independent work.",
                replacement("BLOCK=16, num_warps=4", "BLOCK=16, num_warps=2"),
            ),
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--reference", type=Path, default=HERE / "scripted/reference.py")
    arguments, flags = parser.parse_known_args()
    out = arguments.out
    out.mkdir(parents=True, exist_ok=True)
    home = tempfile.TemporaryDirectory()
    environment = os.environ | {"OPENKERNEL_HOME": home.name}

    def openkernel(*words: object, **options: Any) -> None:
        command = [sys.executable, "-m", "openkernel", *map(str, words)]
        subprocess.run(command, env=environment, check=False, **options)

    print("The replies are model-written and scripted. No model is running.", flush=True)
    server = scripted_model()
    openkernel(
        *("optimize", "--reference", arguments.reference, "--out", out / "result"),
        *("--model", "vllm/scripted-replies", "--base-url", server.url, "--max-iterations", 3),
        *flags,
    )
    server.close()
    openkernel("runs", "show", "last")
    with open(out / "trace.jsonl", "w") as trace:
        openkernel("runs", "export", "last", stdout=trace)
    home.cleanup()


if __name__ == "__main__":
    main()
