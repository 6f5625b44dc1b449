"""Follows the kernel-loop skill word for word, taking examples/loop through three iterations.

    python bench/follow_skill.py OUT

Every command is read from the skill. In an agent's place, each hypothesis and version is copied
from examples/loop, where a model wrote them beforehand. OUT gets the loop and a transcript.
A loop in OUT that was cut short goes on.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SKILLS = ROOT / "plugin" / "skills"
EXAMPLE = ROOT / "examples" / "loop"
# Where the commands' output names the values that the skill leaves open.
MENTIONS = {"best": r"Metrics of (v\d+)", "next": r"fill in \S*/(v\d+)/", "entry": r"\A([\w-]+): "}


def commands_in(markdown: str) -> list[str]:
    blocks = re.findall(r"```sh\n(.*?)```", markdown, re.DOTALL)
    return [line.strip() for block in blocks for line in block.strip().splitlines()]


def words_of(command: str, values: Mapping[str, str]) -> list[str]:
    words = shlex.split(command)
    return [re.sub(r"<(\w+)>", lambda name: values.get(name[1], name[0]), word) for word in words]


class Agent:
    def __init__(self, folder: Path, values: dict[str, str]) -> None:
        self.folder = folder
        self.values = values
        self.started = time.monotonic()
        self.failures = 0

    def say(self, text: str) -> None:
        print(text, flush=True)
        with open(self.folder / "transcript.txt", "a") as transcript:
            print(text, file=transcript)

    def run(self, command: str) -> None:
        """Takes from the output what the next commands need."""
        words = words_of(command, self.values)
        self.say(f"[{time.monotonic() - self.started:.1f} s] $ {shlex.join(words)}")
        done = subprocess.run(
            [sys.executable, "-m", *words], cwd=self.folder, capture_output=True, text=True
        )
        self.say(done.stderr + done.stdout)
        self.failures += done.returncode != 0
        for name, pattern in MENTIONS.items():
            if found := re.search(pattern, done.stdout):
                self.values[name] = found[1]

    def write_next_version(self) -> None:
        version = self.values.pop("next")
        shutil.copytree(
            EXAMPLE / version, self.folder / self.values["out"] / version, dirs_exist_ok=True
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--baselines", default="compile")
    parser.add_argument("--depth", default="counters")
    arguments = parser.parse_args()
    # The commands run in OUT, where a relative path would mean another place.
    os.environ["PYTHONPATH"] = os.pathsep.join(
        os.path.abspath(path) for path in os.getenv("PYTHONPATH", "").split(os.pathsep) if path
    )
    for name in ("OPENKERNEL_ENGINE", "OPENKERNEL_HOME"):
        if path := os.getenv(name):
            os.environ[name] = os.path.abspath(path)

    arguments.out.mkdir(parents=True, exist_ok=True)
    for name in ("rms_norm.cu", "rms_norm.toml", "reference.py"):
        shutil.copy(EXAMPLE / name, arguments.out)
    agent = Agent(
        arguments.out,
        {"kernel": "rms_norm.cu", "reference": "reference.py", "iterations": "3", "out": "loop"}
        | {"baselines": arguments.baselines, "depth": arguments.depth},
    )
    skill = (SKILLS / "kernel-loop" / "SKILL.md").read_text()
    opening, iteration, ending = re.split(r"^## (?:Each iteration|Finish)$", skill, flags=re.M)
    for command in commands_in(opening):
        agent.run(command)
    while "next" in agent.values:
        for command in commands_in(iteration):
            if "loop step" in command:
                agent.write_next_version()
            agent.run(command)
    for command in commands_in(ending):
        agent.run(command)
    agent.say(f"{time.monotonic() - agent.started:.1f} s in all; {agent.failures} commands failed.")
    return 1 if agent.failures else 0


if __name__ == "__main__":
    sys.exit(main())
