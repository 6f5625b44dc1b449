"""`serve --worker-command`: a real host on this machine, around the fake worker."""

import fcntl
import os
import shlex
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from cli_runner import wait_until
from serving import serve_fake


@pytest.fixture
def server(fake):
    (fake.folder / "site").mkdir()
    kept = [f"{n}={fake.environment[n]}" for n in ("OPENKERNEL_PYTHON", "FAKE_WORKER_FOLDER")]
    site = f"TMPDIR={fake.folder / 'site'}"
    command = shlex.join(["env", *kept, site, fake.environment["OPENKERNEL_ENGINE"], "worker"])
    return lambda *more: serve_fake(fake, "--worker-command", f"exec {command}", "--jobs", 2, *more)


def card_is_held(fake):
    (lock,) = (fake.folder / "site").glob("*.lock")
    with lock.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def held_worker(fake, op):
    held = fake.folder / f"held-{op}"
    wait_until(lambda: held.exists() and held.read_text())
    return int(held.read_text())


def test_the_sites_card_is_held_to_evaluate_and_not_to_compile(fake, server):
    server = server()
    server.reset()
    assert server.step(code="ms=1")["reward"] == pytest.approx(1.3)
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(server.step, code="HOLD-precompile HOLD-evaluate ms=0.5")
        for op, holds in (("precompile", False), ("evaluate", True)):
            held_worker(fake, op)
            try:
                assert card_is_held(fake) == holds
            finally:
                (fake.folder / f"go-{op}").touch()
        assert reply.result()["reward"] == pytest.approx(2.3)
    wait_until(lambda: not card_is_held(fake))


def test_a_dead_worker_is_an_error_and_frees_the_card(fake, server):
    server = server()
    server.reset()
    server.step(500, code="CRASH")
    assert server.get("/state")["step_count"] == 0
    assert [server.step(code="ms=1")["reward"] for _ in range(3)] == pytest.approx([1.3] * 3)


def test_a_step_outlives_its_site(fake, server):
    server = server()
    server.reset()
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(server.step, code="HOLD-evaluate ms=1")
        status = Path(f"/proc/{held_worker(fake, 'evaluate')}/stat").read_text()
        os.kill(int(status.rpartition(")")[2].split()[1]), signal.SIGKILL)  # the worker's host
        (fake.folder / "go-evaluate").touch()
        assert reply.result()["reward"] == pytest.approx(1.3)
    assert [server.step(code="ms=1")["reward"] for _ in range(2)] == pytest.approx([1.3] * 2)


def test_cuda_tasks_are_calibrated_and_timed_at_the_site(server):
    server = server("--env", "cuda-tasks")
    assert server.reset(task_id="vector_add_easy")["info"]["target_speedup"] == 1.22
    assert server.step(optimized_code="ms=1")["info"]["estimated_speedup"] == 2
