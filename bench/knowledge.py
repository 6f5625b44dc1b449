"""Asks the knowledge base labelled questions, and times each whole `kb search` command."""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from openkernel.launcher import engine_path

TOP = 3


def timed(command: list[str], environment: Mapping[str, str]) -> tuple[bytes, float]:
    """What it prints, and the milliseconds from starting the process to its end."""
    start = time.perf_counter()
    done = subprocess.run(command, env=environment, capture_output=True, check=True)
    return done.stdout, 1e3 * (time.perf_counter() - start)


def search(command: list[str], question: str, home: str) -> tuple[list[str], float]:
    arguments = [*command, "kb", "search", "--json", "--limit", str(TOP), "--", question]
    printed, milliseconds = timed(arguments, {**os.environ, "OPENKERNEL_HOME": home})
    return [result["id"] for result in json.loads(printed)["results"]], milliseconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).with_name("knowledge_questions.json")
    parser.add_argument("--questions", type=Path, default=default)
    parser.add_argument("--repeats", type=int, default=5, help="a question's time is their median")
    parser.add_argument("--home", help="one with added entries; by default an empty one")
    parser.add_argument("--launcher", action="store_true", help="include Python's start")
    arguments = parser.parse_args()
    launcher = [str(Path(sys.executable).with_name("openkernel"))]
    command = launcher if arguments.launcher else [str(engine_path())]

    places, times = [], []
    with tempfile.TemporaryDirectory() as empty:
        for question in json.loads(arguments.questions.read_text())["questions"]:
            ask, home = question["ask"], arguments.home or empty
            runs = [search(command, ask, home) for _ in range(arguments.repeats)]
            found = runs[0][0]
            place = next((n for n, id in enumerate(found, 1) if id in question["right"]), None)
            places.append(place)
            times.append(statistics.median(milliseconds for _, milliseconds in runs))
            print(f"{place or '-'} {times[-1]:5.1f} ms  {ask}")
            if place is None:
                print(f"    wanted {question['right']}, found {found}")
    hits = len(places) - places.count(None)
    print(f"In the top {TOP}: {hits} of {len(places)}. First: {places.count(1)}.")
    print(f"Median {statistics.median(times):.1f} ms, slowest question {max(times):.1f} ms.")
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_ms = 1e3 * (usage.ru_utime + usage.ru_stime) / (len(times) * arguments.repeats)
    print(f"Mean CPU time {cpu_ms:.1f} ms, at a load average of {os.getloadavg()[0]:.1f}.")
    if arguments.launcher:
        starts = [timed([sys.executable, "-c", ""], os.environ)[1] for _ in range(20)]
        print(f"Of that, this Python takes {statistics.median(starts):.1f} ms to start.")


if __name__ == "__main__":
    main()
