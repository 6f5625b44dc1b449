"""The `kernel-code` command. Textual is imported only once the engine is on its way."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Sequence
from contextlib import closing
from typing import NoReturn

from kernel_code.engine import EngineError, Feed, Search, become_engine
from kernel_code.run import Run, news_path

USAGE = """\
Watch and steer openkernel's search.

  kernel-code                             Past and live runs
  kernel-code optimize --reference FILE   Start a search. It takes `openkernel optimize`'s flags
  kernel-code show RUN                    One run: its number, or last
  kernel-code dashboard [--port N]        The web dashboard

  --example   With any of these, open a run that was recorded on an H100
  --no-mock   Accepted and ignored: everything shown is from a real run
"""
PLAIN_FLAGS = {"--help", "-h", "--json"}


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


def run_named(feed: Feed, name: str) -> int:
    if name.isascii() and name.isdigit():
        return int(name)
    if name != "last":
        raise EngineError(f"{name!r} is not a run's number, or last.")
    for run in feed.get("runs")["runs"]:
        if run["command"] == "optimize":
            return int(run["id"])
    raise EngineError("nothing has been optimized yet.")


def browse(name: str | None, example: bool) -> int:
    if not has_terminal() and not example:
        become_engine(["runs", "show", name] if name else ["runs"])
    with closing(Feed(example)) as feed:
        number = run_named(feed, name or "last") if name or example else None
        if number is not None and not has_terminal():
            from kernel_code.words import plain_run

            print(plain_run(Run(feed, number)))
            return 0
        if number is not None:
            feed.ask_ahead(news_path(number))
        from kernel_code.app import KernelCode

        return KernelCode(feed, number).watch_runs()


def optimize(words: Sequence[str]) -> int:
    if not has_terminal() or PLAIN_FLAGS.intersection(words):
        become_engine(["optimize", *words])
    has_depth = any(word.startswith("--profile-depth") for word in words)
    if not has_depth and not os.environ.get("OPENKERNEL_PROFILE_DEPTH"):
        words = ["--profile-depth", "counters", *words]
    search = Search(words)
    print("Starting the search.", file=sys.stderr)
    try:
        from kernel_code.app import KernelCode

        if (number := search.wait_for_run()) is not None:
            with closing(Feed()) as feed:
                KernelCode(feed, number, search.opening).watch_runs()
    finally:
        status = search.finish()
    return status


def dispatch(arguments: Sequence[str]) -> int:
    example = "--example" in arguments
    words = [word for word in arguments if word not in ("--no-mock", "--example")]
    match words:
        case ["dashboard", *flags]:
            become_engine(["dashboard", *flags, *["--example"] * example])
        case ["optimize", *flags] if not example:
            return optimize(flags)
        case ["optimize", _, *_]:
            raise EngineError("--example opens a recording, so it takes no flags of a search.")
        case [] | ["optimize"]:
            return browse(None, example)
        case ["--version"]:
            become_engine(words)
        case ["--help" | "-h"] | ["show", "--help" | "-h"]:
            print(USAGE, end="")
            return 0
        case ["show", name]:
            return browse(name, example)
    raise EngineError(f"{' '.join(words)!r} is not one of its commands. See --help.")


def main() -> NoReturn:
    gc.set_threshold(100_000)  # at the usual 700, starting up spends its time on collections
    try:
        sys.exit(dispatch(sys.argv[1:]))
    except EngineError as error:
        print(f"kernel-code: {error}", file=sys.stderr)
        sys.exit(error.status)
    except KeyboardInterrupt:
        sys.exit(130)
