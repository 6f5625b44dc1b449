"""`optimize` against the fake worker: the paths that need a GPU, a crash or a signal."""

import json
import os
import signal
import sqlite3
from contextlib import closing

import pytest
from cli_runner import wait_until
from process_state import has_ended

RESULT = "openkernel-out/problem/"


def query(fake, statement):
    with closing(sqlite3.connect(fake.folder / "home/store.sqlite")) as store:
        return store.execute(statement).fetchall()


def press_ctrl_c(process):
    os.killpg(process.pid, signal.SIGINT)


def press_ctrl_c_and_await_notice(process):
    press_ctrl_c(process)
    assert any("Press Ctrl-C again" in line for line in process.stderr)


def test_a_faster_kernel_is_judged_reported_and_recorded(fake):
    result = fake.json("optimize", "--reference", fake.problem())

    assert (result["stage"], result["correct"], result["beats_pytorch"]) == ("timed", True, True)
    assert (result["speedup"], result["speedup_vs_compile"]) == (4, 3)
    assert result["t_min_ms"] == pytest.approx(2 * 4 * 4096**2 / 3.35e9)
    assert result["roofline_frac"] == pytest.approx(result["t_min_ms"] / 0.5)
    (judged,) = fake.requests("evaluate")
    assert judged["trusted"] and judged["baselines"] == ["eager", "compile"]
    assert fake.read(RESULT + "model_new.py") == judged["source"]
    assert fake.read(RESULT + "report.md").startswith("# Correct, and 4.00x")
    assert json.loads(fake.read(RESULT + "result.json"))["plan"] == result["plan"]
    assert fake.requests()[-1]["op"] == "release"
    assert query(fake, "SELECT command, status FROM runs") == [("optimize", "done")]
    assert query(fake, "SELECT count(*) FROM experiments") == [(result["experiments"],)]
    assert result["experiments"] > 0


def test_the_report_opens_by_saying_that_nothing_beats_pytorch(fake):
    output = fake.run("optimize", "--reference", fake.problem(kernel_ms=9)).stdout

    assert output.startswith("Nothing beats PyTorch")
    assert fake.read(RESULT + "report.md").startswith("# Nothing beats PyTorch")


def test_a_rejected_winner_gives_way_to_the_next_candidate(fake):
    result = fake.json("optimize", "--reference", fake.problem(reject=1))

    first, second = fake.requests("evaluate")
    assert fake.read(RESULT + "model_new.py") == second["source"] != first["source"]
    assert result["correct"] and result["rejections"] == ["3 of 8 values differ"]


def test_no_speedup_is_shown_when_every_candidate_is_rejected(fake):
    result = fake.json("optimize", "--reference", fake.problem(reject=99), status=1)

    assert (result["correct"], result["speedup"]) == (False, None)


def test_earlier_results_are_kept(fake):
    fake.run("optimize", "--reference", fake.problem(), "--out", "out")
    first = fake.read("out/result.json")
    fake.run("optimize", "--reference", fake.problem(kernel_ms=1), "--out", "out")

    assert fake.read("out/earlier/1/result.json") == first
    assert json.loads(fake.read("out/result.json"))["speedup"] == 2


def test_a_worker_that_dies_is_replaced_and_loads_the_problem_again(fake):
    result = fake.json("optimize", "--reference", fake.problem(die_once="trial"))

    assert result["correct"] and result["worker_deaths"] == 1
    assert len({request["pid"] for request in fake.requests("load")}) == 2


def test_a_death_before_tuning_shows_the_end_of_the_log(fake):
    done = fake.run("optimize", "--reference", fake.problem(die="trace"), status=3)

    assert "exited with status 7" in done.stderr and "the worker's last words" in done.stderr
    assert query(fake, "SELECT status FROM runs") == [("failed",)]


def test_a_budget_stops_the_search_early(fake):
    whole = fake.json("optimize", "--reference", fake.problem())
    short = fake.json("optimize", "--reference", fake.problem(), "--retune", "--max-iterations", 1)

    assert short["stopped_by"] == "max-iterations" and short["correct"]
    assert short["experiments"] < whole["experiments"]


def test_the_cache_shortens_a_second_search_unless_it_is_declined(fake):
    cold, warm, declined = (
        fake.json("optimize", "--reference", fake.problem(), *flags)["experiments"]
        for flags in ([], [], ["--retune"])
    )

    assert warm < cold == declined


def test_ctrl_c_verifies_the_best_so_far(fake):
    process = fake.start("optimize", "--reference", fake.problem(hold=["trial"]), "--json")
    fake.wait_until_held("trial")
    press_ctrl_c_and_await_notice(process)
    fake.let_go("trial")
    result = json.loads(fake.finish(process).stdout)

    assert (result["stopped_by"], result["correct"]) == ("interrupt", True)
    assert len(fake.requests("hello")) == 1
    assert fake.requests("evaluate")[0]["baselines"] == ["eager"]


def test_a_second_ctrl_c_saves_the_kernel_unverified(fake):
    process = fake.start("optimize", "--reference", fake.problem(hold=["evaluate"]))
    fake.wait_until_held("evaluate")
    press_ctrl_c_and_await_notice(process)
    press_ctrl_c(process)
    fake.finish(process, status=130)

    source = fake.read(RESULT + "model_new.py")
    assert source.startswith("# UNVERIFIED") and "@triton.jit" in source
    result = json.loads(fake.read(RESULT + "result.json"))
    assert (result["unverified"], result["correct"], result["speedup"]) == (True, None, None)


def test_ctrl_c_before_tuning_leaves_nothing(fake):
    process = fake.start("optimize", "--reference", fake.problem(hold=["trace"]))
    fake.wait_until_held("trace")
    press_ctrl_c(process)
    fake.finish(process, status=130)

    assert not (fake.folder / "openkernel-out").exists()
    assert has_ended(fake.requests()[0]["pid"])
    assert query(fake, "SELECT status FROM runs") == [("interrupted",)]


def test_the_worker_dies_with_a_killed_engine(fake):
    process = fake.start("optimize", "--reference", fake.problem(hold=["trace"]))
    fake.wait_until_held("trace")
    worker = fake.requests()[0]["pid"]
    assert not has_ended(worker)
    process.kill()

    wait_until(lambda: has_ended(worker))


def test_a_target_unlike_the_card_is_never_timed(fake):
    problem = fake.problem(fits="never")
    result = fake.json("optimize", "--reference", problem, "--gpu", "A100")

    assert not fake.requests("trial") and not fake.requests("evaluate")
    assert {(load["use_gpu"], load["architecture"]) for load in fake.requests("load")} == {
        (False, 80)
    }
    assert (result["stage"], result["correct"], result["speedup"]) == ("compile", None, None)
    assert result["feedback"].startswith("Compiled but not run")


@pytest.mark.parametrize(
    ("fits", "check", "sizes"), [("whole", "cpu", None), ("reduced", "reduced-cpu", "rows = 8")]
)
def test_without_a_gpu_the_check_runs_on_the_cpu(fake, fits, check, sizes):
    fake.environment["FAKE_WORKER_NO_GPU"] = "1"
    result = fake.json("optimize", "--reference", fake.problem(fits=fits))

    assert (result["check"], result["reduced_sizes"], result["correct"]) == (check, sizes, True)
    assert result["speedup"] is None and not fake.requests("trial")


def test_compile_only_runs_nothing_even_with_a_gpu(fake):
    result = fake.json("optimize", "--reference", fake.problem(), "--compile-only")

    assert result["correct"] is None and result["kernel_groups"] == 1
    assert {request["op"] for request in fake.requests()} == {
        *("hello", "load", "trace", "compile", "release")
    }


def test_a_file_name_stays_text_in_the_report(fake):
    fake.run("optimize", "--reference", fake.problem("<b>a|b.py"), "--out", "out")

    assert r"| Reference | \<b\>a\|b.py |" in fake.read("out/report.md")
