"""The `kernel-code` command itself: on a pseudo-terminal, and with none."""

import json
import os
import subprocess
import sys

import pytest
from cli_runner import wait_until
from ui_support import PATIENCE_S, RECORDING, Terminal, make_hostile


def piped(fake, *words, status=0):
    done = subprocess.run(
        [sys.executable, "-P", "-m", "kernel_code", *words],
        cwd=fake.folder,
        env=fake.environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    )
    assert done.returncode == status, done.stderr
    return done


def on_terminal(fake, *words, **options):
    terminal = Terminal(*words, environment=fake.environment, folder=fake.folder, **options)
    fake.started.append(terminal.process)
    return terminal


def test_without_a_terminal_it_prints_plain_progress(fake):
    flags = ["--reference", fake.problem(), "--backend", "triton", "--no-mock"]
    done = piped(fake, "optimize", *flags)

    assert "4.00x as fast" in done.stdout and "Traced 2 operators" in done.stderr
    assert "\x1b" not in done.stdout + done.stderr
    assert "problem.py" in piped(fake).stdout
    assert "fused kernels" in piped(fake, "show", "last").stdout


def test_without_a_terminal_the_example_is_printed_and_labelled(fake):
    printed = piped(fake, "--example").stdout

    assert printed.startswith("Recorded on an H100") and RECORDING.result["headline"] in printed
    assert (
        not list(fake.folder.glob("openkernel-example-*")) and not (fake.folder / "home").exists()
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["optimise"], "not one of its commands"),
        (["show", "first"], "not a run's number"),
        (["show", "7"], "there is no run 7"),
        (["optimize", "--reference", "absent.py"], "absent.py"),
        (["optimize", "--example", "--reference", "x.py"], "takes no flags"),
    ],
)
def test_a_mistake_is_named_and_no_screen_opens(fake, words, message):
    terminal = on_terminal(fake, *words)

    assert terminal.finish() == 2
    assert message.encode() in terminal.output and b"\x1b[?1049h" not in terminal.output


def test_a_search_on_a_terminal_is_profiled_and_its_result_is_printed_on_quitting(fake):
    terminal = on_terminal(fake, "optimize", "--reference", fake.problem(), "--backend", "triton")
    terminal.wait_for("● done")
    terminal.wait_for("12%")
    terminal.resize(200, 50)
    terminal.wait_for("╭")
    terminal.type("q")

    assert terminal.finish() == 0
    assert b"model_new.py" in terminal.output.rpartition(b"\x1b[?1049l")[2]


@pytest.mark.parametrize("ending", ["q", "a dropped connection"])
def test_leaving_keeps_the_best_kernel(fake, ending):
    problem = fake.problem(hold=["trial"], hold_after=1)
    terminal = on_terminal(fake, "optimize", "--reference", problem)
    terminal.wait_for("trial")
    if ending == "q":
        terminal.type("q")
        terminal.wait_for("Stopping")
        fake.let_go("trial")
        assert terminal.finish() == 0
    else:
        os.close(terminal.screen)
        terminal.process.wait(PATIENCE_S)
        fake.let_go("trial")
    saved = fake.folder / "openkernel-out/problem/result.json"
    wait_until(saved.exists)

    result = json.loads(saved.read_text())
    assert (result["correct"], result["speedup"], result["stopped_by"]) == (True, 4, "interrupt")


def test_no_escape_of_a_run_reaches_the_terminal(fake):
    make_hostile(fake.folder / "home")
    terminal = on_terminal(fake, "show", RECORDING.id, size=(240, 50))
    terminal.wait_for("Occupancy")
    terminal.type("\r")
    terminal.wait_for("Verdict")
    terminal.type("\x03")

    assert terminal.finish() == 0 and "␛]0;owned".encode() in terminal.output
    assert b"\x1b]0;owned" not in terminal.output and "\x9b".encode() not in terminal.output
