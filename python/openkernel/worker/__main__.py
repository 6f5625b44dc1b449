"""`python -m openkernel.worker`: answers the requests of docs/protocol.md until its input ends."""

import gc
import importlib
import os
import signal
import sys
from contextlib import closing
from typing import TextIO

from openkernel.worker import cards
from openkernel.worker.bytecode import keep_bytecode
from openkernel.worker.compile_pool import CompilePool


def take_channel() -> tuple[TextIO, TextIO]:
    """Moves standard input and output to descriptors that user code does not know about."""
    requests = os.fdopen(os.dup(0), "r", encoding="utf-8")
    replies = os.fdopen(os.dup(1), "w", encoding="utf-8")
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return requests, replies


def main() -> None:
    requests, replies = take_channel()
    # Ctrl-C reaches the whole process group. The engine decides what it means.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    keep_bytecode()
    pool = CompilePool(len(os.sched_getaffinity(0)))
    gc.disable()  # until `serve` has frozen the libraries: collecting is an eighth of their import
    # Imported once the channel is safe from anything that PyTorch prints.
    with cards.choosing():
        importlib.import_module("torch")  # takes seconds, and does not start CUDA
    from openkernel.worker.judge import Judge

    # The judge's helpers start before anything starts CUDA, and while the tracer is imported.
    with closing(pool), closing(Judge()) as judge:
        from openkernel.worker.server import serve

        serve(requests, replies, pool, judge)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)  # tearing down PyTorch takes a second, and the engine is waiting


if __name__ == "__main__":
    main()
