"""The worker's order of starting, on which the first verdict's wait depends."""

import os
import py_compile
import subprocess
import sys
from contextlib import closing

import pytest

from openkernel.worker.judge import confinement
from openkernel.worker.judge.baselines import Baselines

WATCHED_START = """
import gc, sys
from openkernel.worker import __main__, judge

class Watched:
    settle = None
    def __init__(self): print("tracer imported:", "torch._dynamo" in sys.modules)
    def close(self): print("collecting:", gc.isenabled())

judge.Judge = Watched
__main__.main()
"""


def test_the_judges_helpers_do_not_wait_for_the_tracers_import():
    command = [sys.executable, "-c", WATCHED_START]
    done = subprocess.run(command, input="", capture_output=True, text=True, check=True)
    assert "tracer imported: False\n" in done.stderr and "collecting: True\n" in done.stderr


KEEPING = """
import sys
from openkernel.worker import bytecode
bytecode._PACKAGES = ("torch",)
bytecode.keep_bytecode()
import torch._dynamo
print(sys.pycache_prefix)
"""


@pytest.mark.parametrize("installed", ["no bytecode", "stale bytecode", "bytecode"])
def test_bytecode_is_kept_at_home_only_if_the_installation_lacks_it(tmp_path, installed):
    source = tmp_path / "torch" / "_dynamo" / "__init__.py"
    source.parent.mkdir(parents=True)
    source.write_text("")
    (tmp_path / "torch" / "__init__.py").write_text("")
    if installed != "no bytecode":
        py_compile.compile(source, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    if installed == "stale bytecode":
        os.utime(source, (1, 1))
    environment = {"OPENKERNEL_HOME": str(tmp_path / "home"), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-c", KEEPING]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    kept = tmp_path / "home" / "cache" / "bytecode"
    assert done.stdout.strip() == ("None" if installed == "bytecode" else str(kept)), done.stderr
    assert any(kept.rglob("_dynamo/*.pyc")) == (installed != "bytecode")


def test_the_sandbox_reads_the_libraries_bytecode_and_not_the_users(tmp_path, monkeypatch):
    if reason := confinement.why_unconfined():
        pytest.skip(reason)
    monkeypatch.setattr(sys, "pycache_prefix", str(tmp_path / "bytecode"))
    for folder in ("root", "scratch"):
        (tmp_path / folder).mkdir()
    (tmp_path / "helper.py").write_text("")
    compiled = [py_compile.compile(f) for f in (pytest.__file__, tmp_path / "helper.py")]
    command = confinement.bubblewrap(tmp_path / "root", tmp_path / "scratch", [])
    done = subprocess.run([*command, "ls", *compiled], capture_output=True, text=True)

    assert done.stdout.split() == compiled[:1]
    variables = confinement.environment(confinement.INNER_SCRATCH)
    assert variables["PYTHONPYCACHEPREFIX"] == sys.pycache_prefix


def test_a_warm_up_leaves_no_reply_for_the_next_request_to_take():
    with closing(Baselines(warm_gpu=True)) as baselines:
        baselines.warm_inductor(compiling=False)
        baselines.process.seconds_left = 600
        assert "not loaded" in baselines.process.ask({"op": "call"})["feedback"]
