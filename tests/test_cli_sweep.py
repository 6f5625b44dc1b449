"""`sweep` against the fake worker."""

import csv
import json
import os
import re
import shutil
import signal

import pytest
from cli_runner import wait_until

STATE = "openkernel-out/sweep.json"


def rows(fake, state=STATE):
    return json.loads(fake.read(state))["rows"]


def problems_loaded(fake):
    loaded = [request["problem"] for request in fake.requests("load")]
    fake.forget_requests()
    return loaded


@pytest.fixture
def three(fake):
    for name in ("1_a", "2_b", "10_c"):
        fake.problem(f"set/{name}.py")


def test_scores_count_a_crashing_problem_at_eagers_time(fake):
    fake.problem("one/fast.py")
    fake.problem("one/slow.py", kernel_ms=9)
    fake.problem("two/crash.py", die="trace")
    fake.problem("two/good.py", kernel_ms=1)
    fake.write("two/helper.py", "WIDTH = 8\n")
    summary = fake.json("sweep", "one", "two", "--retune")  # their graphs are all the same

    overall = summary["overall"]
    assert (overall["problems"], overall["correct"], overall["with_kernels"]) == (4, 3, 2)
    assert overall["vs_eager"]["geometric_mean"] == pytest.approx((4 * 1 * 1 * 2) ** 0.25)
    assert overall["vs_compile"]["geometric_mean"] == pytest.approx((3 * 0.75**2 * 1.5) ** 0.25)
    assert [overall["vs_eager"][f"fast_{p}"] for p in (1, 1.5, 2)] == [0.5, 0.5, 0.25]
    assert summary["folders"]["two"]["correct_rate"] == 0.5
    assert "last words" in rows(fake)["two/crash"]["feedback"]
    assert "@triton.jit" in fake.read("openkernel-out/two/good/model_new.py")
    with open(fake.folder / "openkernel-out/rows.csv", newline="") as table:
        speedups = {row["problem"]: row["speedup"] for row in csv.DictReader(table)}
    assert speedups == {"one/fast": "4", "one/slow": "1", "two/crash": "", "two/good": "2"}


def test_workers_stay_warm_and_take_turns_on_the_gpu(fake):
    for number in range(9):
        fake.problem(f"set/{number}.py")
    fake.run("sweep", "set")

    assert len(fake.requests("hello")) == 3
    holder = None
    for request in fake.requests():
        if request["op"] in ("trial", "evaluate", "release"):
            assert holder in (None, request["pid"])
            holder = None if request["op"] == "release" else request["pid"]


def test_one_problem_compiles_while_another_holds_the_gpu(fake):
    fake.problem("set/a.py", hold=["evaluate"])
    fake.problem("set/b.py", hold=["load"])
    process = fake.start("sweep", "set", "--jobs", 2)
    fake.wait_until_held("evaluate")
    fake.let_go("load")
    wait_until(lambda: any(each["problem"] == "b" for each in fake.requests("compile")))

    assert all(request["problem"] == "a" for request in fake.requests("trial"))
    fake.let_go("evaluate")
    fake.finish(process)


def test_a_problem_that_hangs_fails_alone(fake):
    fake.problem("set/a.py", hang="load")
    fake.run("sweep", "set", "--problem-timeout", 0.5)

    assert "did not finish" in rows(fake)["set/a"]["feedback"]


@pytest.mark.parametrize("part", ["evaluate", "kernel"])
def test_a_problem_short_of_memory_is_tried_again_after_the_others(fake, part):
    held = fake.folder / fake.write("memory-held", "")
    fake.problem("set/a.py", short_of_memory=part)
    fake.problem("set/b.py", hold=["load"])
    process = fake.start("sweep", "set", "--jobs", 2)
    fake.wait_until_held("load")
    assert any("set/a ran out of memory" in line for line in process.stderr)
    held.unlink()
    fake.let_go("load")
    fake.finish(process)

    assert [request["problem"] for request in fake.requests("trace")] == ["a", "b", "a"]
    assert [(key, row["speedup"]) for key, row in rows(fake).items()] == [
        ("set/b", 4),
        ("set/a", 4),
    ]
    assert not (fake.folder / "openkernel-out/set/a/earlier").exists()


def test_tuning_that_lacked_memory_spoils_neither_the_row_nor_the_cache(fake):
    problem = fake.problem("set/a.py", short_of_memory="kernel's trial")
    held = fake.folder / fake.write("memory-held", "")
    sweep = ["sweep", problem, "--backend", "triton"]
    assert "is tried again at the end" in fake.run(*sweep).stderr
    assert rows(fake)["set/a"]["speedup"] == 1

    held.unlink()
    fake.run(*sweep, "--redo", "a")
    assert rows(fake)["set/a"]["speedup"] == 4

    held.touch()
    assert "keeps its earlier row" in fake.run(*sweep, "--redo", "a", "--retune").stderr
    assert rows(fake)["set/a"]["speedup"] == 4


def test_problems_that_never_fit_fail_after_their_second_try(fake):
    fake.write("memory-held", "")
    for name in "ab":
        fake.problem(f"set/{name}.py", short_of_memory="evaluate")
    told = fake.run("sweep", "set", "--jobs", 2).stderr

    assert told.count("is tried again at the end") == 2 == told.count("FAILED")
    assert [row["correct"] for row in rows(fake).values()] == [False, False]


def test_the_state_file_alone_resumes_elsewhere(fake, three):
    fake.run("sweep", "set", "--slice", ":2", "--jobs", 1)
    assert problems_loaded(fake) == ["1_a", "2_b"]
    shutil.copytree(fake.folder / "set", fake.folder / "elsewhere/set")
    shutil.copy(fake.folder / STATE, fake.folder / "carried.json")
    fake.environment["OPENKERNEL_HOME"] += "-elsewhere"
    summary = fake.json("sweep", "elsewhere/set", "--state", "carried.json", "--out", "new")

    assert problems_loaded(fake) == ["10_c"]
    assert summary["overall"]["correct"] == 3


def test_only_changed_or_named_problems_run_again(fake, three):
    fake.run("sweep", "set")
    fake.forget_requests()
    fake.problem("set/2_b.py", kernel_ms=1)
    fake.run("sweep", "set", "--redo", "set/10", "--jobs", 1)

    assert problems_loaded(fake) == ["2_b", "10_c"]
    assert (fake.folder / "openkernel-out/set/10_c/earlier/1/model_new.py").exists()


def test_failures_run_again_only_on_request(fake, three):
    fake.problem("set/2_b.py", die_once="trace")
    assert fake.json("sweep", "set")["overall"]["correct"] == 2
    assert fake.json("sweep", "set")["overall"]["correct"] == 2
    assert fake.json("sweep", "set", "--redo-failed")["overall"]["correct"] == 3


def test_an_untimed_row_does_not_stand_in_for_a_timed_one(fake, three):
    assert fake.json("sweep", "set", "--compile-only")["overall"]["unchecked"] == 3
    assert fake.json("sweep", "set")["overall"]["vs_eager"]["median"] == 4
    assert fake.json("sweep", "set", "--compile-only")["overall"]["vs_eager"]["median"] == 4


def test_ctrl_c_keeps_finished_rows_and_drops_the_one_in_hand(fake, three):
    fake.problem("set/2_b.py", hold=["trial"])
    process = fake.start("sweep", "set", "--jobs", 1)
    fake.wait_until_held("trial")
    os.killpg(process.pid, signal.SIGINT)

    assert "2 selected problems have no result" in fake.finish(process, status=130).stdout
    assert list(rows(fake)) == ["set/1_a"]
    fake.let_go("trial")
    assert fake.json("sweep", "set")["overall"]["correct"] == 3


def test_no_problem_starts_after_max_time(fake, three):
    assert fake.json("sweep", "set", "--max-time", 1e-9)["not_run"] == 3


def test_replay_times_the_saved_plans_without_tuning(fake, three):
    assert fake.json("sweep", "set", "--eager-only")["overall"]["vs_compile"] is None
    before = rows(fake)
    fake.forget_requests()
    assert fake.json("sweep", "set", "--replay")["overall"]["vs_compile"]["median"] == 3

    assert not fake.requests("trial") and len(fake.requests("evaluate")) == 3
    for key, row in rows(fake).items():
        assert row["replayed"] and row["plan"] == before[key]["plan"] and row["speedup"] == 4


def test_replay_without_the_gpu_leaves_the_rows_alone(fake, three):
    fake.run("sweep", "set")
    before = fake.read(STATE)
    fake.environment["FAKE_WORKER_NO_GPU"] = "1"
    fake.run("sweep", "set", "--replay", status=3)

    assert fake.read(STATE) == before


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("again", [["--replay"], ["--redo", "a"]])
@pytest.mark.parametrize("part", ["load", "evaluate", "kernel"])
def test_a_row_and_its_files_outlast_a_lack_of_memory(fake, again, part):
    fake.run("sweep", fake.problem("set/a.py", short_of_memory=part))
    before = rows(fake), files_in(fake.folder / "openkernel-out/set")
    fake.write("memory-held", "")
    told = fake.run("sweep", "set", *again).stderr

    assert (rows(fake), files_in(fake.folder / "openkernel-out/set")) == before
    assert re.search(r"\[1/1\] set/a: keeps its earlier row .* out of memory", told)
    assert "The scores use the earlier rows of set/a." in told


@pytest.mark.parametrize("op", ["trace", "evaluate"])
def test_a_row_outlasts_a_worker_that_dies_in_its_replay(fake, op):
    died = fake.folder / fake.write("died-a", "")
    fake.run("sweep", fake.problem("set/a.py", die_once=op))
    before = rows(fake)
    died.unlink()

    assert f"the worker died during `{op}`" in fake.run("sweep", "set", "--replay").stderr
    assert rows(fake) == before and before["set/a"]["speedup"] == 4


def test_a_replay_that_finds_the_kernel_wrong_replaces_the_row(fake):
    fake.problem("set/a.py", reject_with="@triton.jit")
    fake.run("sweep", "set", "--compile-only")
    fake.run("sweep", "set", "--replay")

    row = rows(fake)["set/a"]
    assert (row["correct"], row["feedback"]) == (False, "3 of 8 values differ")


@pytest.mark.parametrize(
    ("flags", "kernel_ms"), [([], 1), (["--rewrites", "off"], 0.5), (["--compile-only"], 0.5)]
)
def test_a_row_of_another_text_or_other_flags_is_not_kept(fake, flags, kernel_ms):
    fake.problem("set/a.py", short_of_memory="evaluate", kernel_ms=kernel_ms)
    fake.run("sweep", "set", *flags)
    fake.problem("set/a.py", short_of_memory="evaluate", kernel_ms=0.5)
    fake.write("memory-held", "")
    fake.run("sweep", "set")

    assert "ran out of memory" in rows(fake)["set/a"]["feedback"]


@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_a_summary_of_a_named_list_runs_nothing(fake, three, end):
    fake.run("sweep", "set")
    fake.forget_requests()
    names = fake.write("names.txt", f"\ufeff# two of them{end}set/1_a{end}10_c.py{end}")

    assert fake.json("sweep", "--summary", "--only-from", names)["overall"]["problems"] == 2
    assert not fake.requests()


@pytest.mark.parametrize(
    ("damage", "flags", "cause"),
    [
        (lambda text: text[: len(text) // 2], [], "is not a sweep's state"),
        (lambda text: text.replace('"version":1', '"version":99', 1), [], "a newer openkernel"),
        (lambda text: text, ["--precision", "tf32"], "under other rules"),
    ],
)
def test_a_state_that_cannot_be_continued_is_left_untouched(fake, damage, flags, cause):
    fake.run("sweep", fake.problem("set/a.py"))
    text = damage(fake.read(STATE))
    fake.write(STATE, text)

    assert cause in fake.run("sweep", "set", *flags, status=2).stderr
    assert fake.read(STATE) == text


def test_two_sweeps_cannot_share_a_state(fake):
    fake.start("sweep", fake.problem("set/a.py", hold=["load"]))
    fake.wait_until_held("load")

    assert "another sweep" in fake.run("sweep", "set", status=2).stderr
