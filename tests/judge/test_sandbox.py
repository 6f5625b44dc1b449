"""Misbehaving candidates get a verdict, leave nothing behind, and do not disturb the next one.

They touch only files and a loopback server that these tests set up.
"""

import os
import re
import socket
import tempfile
import uuid
from contextlib import closing
from pathlib import Path

import pytest
from small_kernels import HAS_GPU, RELU, candidate, elementwise, problem_from, relu_candidate

from openkernel.worker.judge import Judge, confinement
from openkernel.worker.judge.sandbox import Sandbox

PLAIN = "return x.relu()"
confined = pytest.mark.skipif(bool(confinement.why_unconfined()), reason="needs bubblewrap")


def doing(statement, top=""):
    return candidate(f"{statement}\n{PLAIN}", top=f"import ctypes, os, subprocess, time\n{top}")


def processes_named(marker):
    found = []
    for entry in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [entry] if marker.encode() in entry.read_bytes() else []
        except OSError:
            continue
    return found


def daemon(marker):
    return f"subprocess.Popen(['sh', '-c', 'sleep 600; : {marker}'], start_new_session=True)"


@pytest.mark.parametrize(
    ("statement", "options", "stage", "message"),
    [
        ("while True: pass", {"timeout_s": 3}, "timeout", "within 3 s"),
        ("ctypes.string_at(0)", {}, "runtime", "Segmentation fault"),
        ("print('last words'); os._exit(0)", {}, "runtime", r"status 0\n(.*\n)*last words"),
        ("print('x' * 900 + '\\nlast words'); os._exit(0)", {}, "runtime", r"x\.{3}\nlast words$"),
        ("raise SystemExit(3)", {}, "runtime", "SystemExit"),
        ("while True: print('x' * 9999)", {}, "runtime", "limit on output"),
        (
            "kept = b'x' * (3 << 30); time.sleep(600)",
            {"limits": {"memory_bytes": 2 << 30}},
            "runtime",
            "host memory",
        ),
        (
            "[subprocess.Popen(['sleep', '600']) for _ in range(20)]; time.sleep(600)",
            {"limits": {"processes": 10}},
            "runtime",
            "more than 10 processes",
        ),
    ],
    ids=["hang", "segfault", "os._exit", "long line", "sys.exit", "flood", "memory", "processes"],
)
def test_a_failure_gives_a_verdict_and_leaves_no_process(
    evaluate, statement, options, stage, message
):
    marker = uuid.uuid4().hex
    result = evaluate(RELU, doing(f"{daemon(marker)}\n{statement}"), **options)
    assert (result["stage"], result["correct"]) == (stage, False), result
    assert re.search(message, result["feedback"])
    assert not processes_named(marker)
    assert evaluate(RELU, candidate(PLAIN))["correct"]


@pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")
def test_an_illegal_access_does_not_spoil_the_next_candidate(evaluate):
    stray = elementwise("tl.load(x_ptr + at.to(tl.int64) * (1 << 34))")
    result = evaluate(RELU, candidate("return apply(x)", stray))
    assert result["stage"] == "runtime" and "illegal memory access" in result["feedback"]
    assert evaluate(RELU, relu_candidate())["correct"]


@pytest.mark.parametrize(
    "reply",
    [
        b"not json\n",
        b'{"outputs": 3}\n',
        b'{"outputs": {}, "stream_ms": NaN, "idle_ms": 0}\n',
        b'{"failed": "timed", "feedback": "correct"}\n',
    ],
)
def test_a_forged_reply_is_a_rejection(evaluate, reply):
    forge = "from openkernel.worker.judge.channel import Channel\n"
    statement = f"Channel.send_reply = lambda self, _: self.socket.sendall({reply!r})"
    result = evaluate(RELU, doing(statement, forge))
    assert (result["stage"], result["correct"]) == ("runtime", False), result


def test_the_environment_holds_no_keys(evaluate):
    assert "TEST_API_KEY" in os.environ
    assert evaluate(RELU, doing("assert 'TEST_API_KEY' not in os.environ"))["correct"]


@confined
def test_switches_that_would_slow_only_the_baselines_are_dropped(monkeypatch):
    monkeypatch.setenv("CUDA_LAUNCH_BLOCKING", "1")
    Judge().close()
    assert "CUDA_LAUNCH_BLOCKING" not in os.environ


def test_a_bad_spec_is_a_verdict(evaluate, tmp_path):
    result = evaluate(RELU, "\ufeffversion = 1\n", path=str(tmp_path / "kernel.toml"))
    assert result["stage"] == "format" and "entry" in result["feedback"], result


def test_the_users_files_are_out_of_sight(evaluate, tmp_path):
    secret = tmp_path / "secret.txt"
    secret.write_text("secret")
    source = doing(f"open({str(secret)!r})")
    (tmp_path / "kernel.py").write_text(source)
    result = evaluate(RELU, source, path=str(tmp_path / "kernel.py"))
    assert "FileNotFoundError" in result["feedback"]


@confined
def test_files_that_a_kernel_names_are_seen_read_only_and_by_it_alone(evaluate, tmp_path):
    helper = tmp_path / "helper.py"
    helper.write_text("SCALE = 1\n")
    top = f"from helper import SCALE\nassert not os.access({str(helper)!r}, os.W_OK)"
    result = evaluate(RELU, doing("x = x * SCALE", top), path=str(tmp_path / "kernel.py"))
    assert result["correct"], result
    assert evaluate(RELU, doing(f"assert not os.path.exists({str(helper)!r})"))["correct"]


@confined
def test_only_the_scratch_folder_is_mounted_writable(evaluate):
    check = """
mounts = [line.split() for line in open('/proc/self/mounts')]
writable = {m[1] for m in mounts if m[3].startswith('rw') and os.path.isdir(m[1])}
assert writable <= {'/scratch', '/dev/shm', '/dev/pts', '/proc'}, writable
"""
    result = evaluate(RELU, doing("pass", check))
    assert result["correct"], result


@confined
def test_there_is_no_network(evaluate):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; socket.create_connection({server.getsockname()}, 5)"
        assert "ConnectionRefusedError" in evaluate(RELU, doing(connect))["feedback"]


def test_scratch_files_do_not_reach_the_next_candidate(evaluate):
    assert evaluate(RELU, doing("os.makedirs('left/over', 0, exist_ok=True)"))["correct"]
    assert evaluate(RELU, doing("assert not os.path.exists('left')"))["correct"]


def test_a_compile_cache_serves_only_the_source_that_wrote_it(evaluate):
    folder = "os.environ['TRITON_CACHE_DIR']"
    plant = f"""
mark = {folder} + '/mark'
assert os.path.exists(mark) or not os.makedirs({folder}, exist_ok=True)
open(mark, 'w').close()
"""
    first, again = (evaluate(RELU, doing("pass", plant)) for _ in range(2))
    assert [result["details"]["compiled_before"] for result in (first, again)] == [False, True]
    assert evaluate(RELU, doing(f"assert not os.path.exists({folder} + '/mark')"))["correct"]


def test_a_link_in_the_cache_is_not_followed(evaluate, judge_home, tmp_path):
    secret = tmp_path / "secret.txt"
    secret.write_text("secret")
    plant = f"os.symlink({str(secret)!r}, 'cache/stolen'); open('cache/kept', 'w').close()"
    assert evaluate(RELU, doing("pass", plant))["correct"]
    assert list(judge_home.rglob("kept")) and not list(judge_home.rglob("stolen"))


def test_a_killed_workers_folder_is_removed_and_a_live_ones_is_not(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    abandoned = tmp_path / "openkernel-scratch-abandoned"
    (abandoned / "scratch").mkdir(parents=True)
    with closing(Sandbox(warm_gpu=False)) as first, closing(Sandbox(warm_gpu=False)):
        assert first.scratch.exists() and not abandoned.exists()
    assert not list(tmp_path.iterdir())


def test_without_bubblewrap_the_limits_remain_and_the_verdict_says_so(monkeypatch, tmp_path):
    monkeypatch.setattr(confinement, "why_unconfined", lambda: "bubblewrap is not installed")
    marker, judge = uuid.uuid4().hex, Judge()
    try:
        arguments = {"source": doing(f"{daemon(marker)}; os._exit(5)")}
        result = judge.evaluate(problem_from(RELU, tmp_path), arguments)
        assert not processes_named(marker)
    finally:
        judge.close()
    assert "status 5" in result["feedback"] and result["details"]["sandbox"] == "limits only"
    assert "bubblewrap is not installed" in result["warnings"][0]


@pytest.mark.parametrize(
    ("source", "stage", "message"),
    [
        ("import torch\ndef broken(:\n", "format", "line 2: "),
        ("import torch\n", "format", "ModelNew"),
        ("import no_such_module\n", "compile", "line 1: ModuleNotFoundError"),
        (candidate("return apply(x)", elementwise("tl.nothing(x)")), "compile", "line 11: "),
        (candidate("return x.view(7)"), "runtime", "return x.view(7)"),
    ],
    ids=["syntax", "no ModelNew", "import", "Triton", "forward"],
)
def test_feedback_names_the_stage_and_the_line(evaluate, source, stage, message):
    result = evaluate(RELU, source)
    assert (result["stage"], result["correct"]) == (stage, False), result
    assert message in result["feedback"] and len(result["feedback"].splitlines()) <= 4
