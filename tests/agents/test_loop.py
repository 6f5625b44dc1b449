"""`openkernel loop`, against the fake worker, where a kernel says how long it takes."""

import json
import shutil
import signal
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "loop"


def hypothesis(**sections):
    sections = {
        "Bottleneck": "memory",
        "Change": "Widen the loads.",
        "Evidence": "DRAM at 12%",
        "Prediction": "time_ms down",
    } | sections
    return "".join(f"## {heading}\n\n{text}\n\n" for heading, text in sections.items())


def start(fake, *flags, kernel="# TAKES 1.0\n", status=0, **script):
    files = ["--kernel", fake.write("k.py", kernel), "--reference", fake.problem(**script)]
    return fake.json("loop", "start", *files, "--out", "out", *flags, status=status)


def write_version(fake, number, kernel, **sections):
    fake.write(f"out/v{number}/k.py", kernel)
    fake.write(f"out/v{number}/hypothesis.md", hypothesis(**sections))


def step(fake, *flags, status=0):
    return fake.json("loop", "step", "--out", "out", *flags, status=status)


def change_worker(fake, old, new):
    worker = Path(__file__).parents[1] / "fake_worker.py"
    changed = fake.write("changed_worker.py", worker.read_text().replace(old, new))
    fake.write("fake-python", fake.read("fake-python").replace(str(worker), changed))


def refusal(fake, *flags, command="step"):
    """It measures nothing, and spends no iteration."""
    before = fake.read("out/loop.json"), fake.requests("evaluate")
    error = fake.json("loop", command, "--out", "out", *flags, status=2)["error"]
    assert (fake.read("out/loop.json"), fake.requests("evaluate")) == before
    return error["message"]


def test_a_whole_loop_keeps_every_version_and_judges_each_prediction(fake):
    assert start(fake, "--iterations", 4, "--set", "rows=64", "--rounds", 7)["next"] == "v1"
    write_version(fake, 1, "# TAKES 0.5\n", Knowledge="`vectorized-access`", Author="a | model")
    assert step(fake)["best"] == "v1"
    write_version(fake, 2, "WRONG\n")
    step(fake, status=1)
    assert fake.read("out/v3/k.py") == "# TAKES 0.5\n"
    write_version(fake, 3, "# TAKES 0.495\n", Evidence="It is surely 100x faster.")
    step(fake)
    write_version(fake, 4, "# TAKES 0.25\n", Prediction="time_ms down to 0.1", Change="Unroll.")
    loop = step(fake)

    assert [(each["parent"], each["kept"], each["held"]) for each in loop["versions"]] == [
        (None, True, None),
        ("v0", True, True),
        ("v1", False, None),
        ("v1", False, False),
        ("v1", True, False),
    ]
    assert (loop["finished"], loop["best"], loop["speedup"]) == (True, "v4", 8)
    files = {path.name for path in (fake.folder / "out/v1").iterdir()}
    assert files >= {"k.py", "hypothesis.md", "correctness.md", "ncu_summary.md", "outcome.md"}
    assert "-# TAKES 1.0\n+# TAKES 0.5\n" in fake.read("out/v1/change.diff")
    assert fake.read("out/env_check.md") and fake.read("k.py") == "# TAKES 1.0\n"

    report = fake.read("out/final_report.md")
    assert "v4 takes 0.2500 ms" in report and "8.00x the speed of PyTorch eager and 4.00x" in report
    assert "| v4 | 0.2500 | compile | 1.5000 | 6.00x (6.00 to 6.00) |" in report
    assert "down to 0.1: missed (was 0.5, is 0.25)" in report and "a \\| model" in report
    assert "3 of 8 values differ" in report and "{{" not in report
    asked = {(each["rounds"], *each["baselines"]) for each in fake.requests("evaluate")}
    assert asked == {(7, "eager", "compile")} and len(fake.requests("evaluate")) == 5 + 2
    assert all(each["sizes"] == {"rows": 64} for each in fake.requests("load"))
    assert "no iteration left" in refusal(fake)

    (run,) = fake.json("runs")["runs"]
    assert (run["command"], run["status"], run["speedup"]) == ("loop", "done", 8)
    experiments = fake.json("runs", "show", run["id"])["experiments"]
    assert [each["speedup"] for each in experiments[:3]] == [2, 4, None]
    assert experiments[1]["reasoning"].endswith("Knowledge base: vectorized-access.")
    skills = {each["approach"]: each for each in fake.json("skills")["skills"]}
    assert set(skills) == {"Widen the loads.", "Unroll."}
    assert "+# TAKES 0.25" in skills["Unroll."]["template"]
    assert skills["Unroll."]["trigger"]["operators"] == ["aten.relu", "aten.tanh"]


def test_a_version_without_a_sound_hypothesis_is_refused(fake):
    start(fake, "--depth", "timeline")
    fake.write("out/v1/k.py", "# TAKES 0.5\n")
    assert "'## Bottleneck', '## Change', '## Evidence', '## Prediction'" in refusal(fake)
    for sections, cause in [
        ({"Evidence": "..."}, "nothing stands under '## Evidence'"),
        ({"Change": "1. Widen.\n2. Unroll."}, "several changes"),
        ({"Prediction": "it gets faster"}, "is not a metric, up or down"),
        ({"Prediction": "time_ms down to 0,5"}, "plain number"),
        ({"Prediction": "dram_pct up"}, "'dram_pct' was not measured. Predict one of blocks"),
        ({"Prediction": "time_ms down to 3"}, "predicts nothing"),
        ({"Knowledge": "made-up"}, "no entry 'made-up'"),
    ]:
        write_version(fake, 1, "# TAKES 0.5\n", **sections)
        assert cause in refusal(fake)
    write_version(fake, 1, "# TAKES 1.0\r\n")
    assert "the same kernel as v0" in refusal(fake)


def test_a_hypothesis_as_people_save_it_reads_the_same(fake):
    start(fake)
    text = hypothesis(Change="Add\n#pragma unroll", Prediction="- `DRAM_pct` up to 50.")
    text = "\ufeff" + text.replace("## Change", "### change:").replace("\n", "\r\n")
    files = ["--hypothesis", fake.write("h.md", text), "--kernel", fake.write("new.py", "# new")]
    version = step(fake, *files)["versions"][1]

    assert version["hypothesis"]["change"] == "Add\n#pragma unroll"
    assert (version["hypothesis"]["prediction"], version["held"]) == ("dram_pct up to 50", False)
    assert [path.name for path in (fake.folder / "out/v1").glob("*.py")] == ["new.py"]


def test_changed_sizes_settings_and_artifacts_are_refused(fake):
    start(fake)
    write_version(fake, 1, "# TAKES 0.5\n")
    for flags in [("--set", "rows=8"), ("--rounds", 3), ("--precision", "bf16")]:
        assert "fixed at the start" in refusal(fake, *flags)
    for name, old, new, cause in [
        ("problem.py", "def", "rows = 8\ndef", "has changed since the loop began"),
        ("out/loop.json", '"rounds": 50', '"rounds": 5', "has been edited"),
        ("out/loop.json", '"version": 1', '"version": 2', "newer openkernel"),
        ("out/loop.json", "{", "", "damaged"),
        ("out/v0/k.py", "1.0", "9.0", "has changed since it was measured"),
        ("out/v0/profile.json", '"t_new_ms": 1', '"t_new_ms": 9', "not as it was measured"),
    ]:
        text = fake.read(name)
        fake.write(name, text.replace(old, new))
        assert cause in refusal(fake)
        fake.write(name, text.replace("\n", "\r\n"))  # as Git may restore it
    fake.environment["FAKE_WORKER_NO_GPU"] = "1"
    assert "without a card" in refusal(fake)

    del fake.environment["FAKE_WORKER_NO_GPU"]
    fake.environment |= {"OPENKERNEL_ROUNDS": "3", "OPENKERNEL_PRECISION": "bf16"}
    step(fake)
    assert fake.requests("evaluate")[-1]["rounds"] == 50
    assert fake.requests("load")[-1]["precision"] == "default"


def test_a_cuda_kernel_takes_its_files_along_and_keeps_its_sizes(fake):
    for name in ("rms_norm.cu", "rms_norm.toml"):
        shutil.copy(EXAMPLE / name, fake.folder)
    files = ["--kernel", "rms_norm.cu", "--with", fake.write("parts/sum.cuh", "// old\n")]
    fake.run("loop", "start", *files, "--reference", fake.problem(), "--out", "out")
    fake.write("out/v1/hypothesis.md", hypothesis())
    spec = fake.read("out/v1/rms_norm.toml")
    fake.write("out/v1/rms_norm.toml", spec.replace("rows = 16384", "rows = 16"))
    assert "changes rows from 16384 to 16" in refusal(fake)

    fake.write("out/v1/rms_norm.toml", spec)
    fake.write("out/v1/parts/sum.cuh", "// new\n")
    step(fake)
    assert "+// new" in fake.read("out/v1/change.diff")
    assert fake.read("out/v0/parts/sum.cuh") == "// old\n"


@pytest.mark.parametrize(
    ("summed", "given", "changed", "passes"),
    [
        (True, "dot(a, b) USES f16", "dot(a8, b8) USES e4m3", False),
        (False, "dot(a, b) USES f16", "dot(a8, b8) USES e4m3", True),
        (True, "dot(a, b) USES f16", "dot(b, a) USES f16", True),
        (True, "dot(a8, b8) USES e4m3", "dot(a8, b8) USES e4m3", True),
        (True, "dot(a8, b8) USES e4m3", "dot(a8, b8) + dot(c8, d8) USES e4m3", False),
    ],
)
def test_new_narrow_products_are_rejected_where_a_sum_could_hide_them(
    fake, summed, given, changed, passes
):
    start(fake, kernel=f"# TAKES 1\n# {given}\n", matmul=[512] * 3, summed=summed)
    write_version(fake, 1, f"# TAKES 0.5\n# {changed}\n")
    version = step(fake, status=0 if passes else 1)["versions"][1]

    assert version["kept"] == passes and ("multiplies in e4m3" in version["feedback"]) != passes
    assert ("time_ms" in version["metrics"]) == passes == bool(fake.json("skills")["skills"])


def test_a_killed_step_is_made_again_even_elsewhere(fake):
    start(fake, "--iterations", 2)
    write_version(fake, 1, "# HOLD TAKES 0.5\n")
    process = fake.start("loop", "step", "--out", "out")
    fake.wait_until_held("marked")
    assert "another command is at work" in refusal(fake)
    process.kill()
    fake.finish(process, -signal.SIGKILL)
    fake.let_go("marked")

    assert start(fake, "--iterations", 2)["next"] == "v1"
    assert "began with iterations 2" in start(fake, status=2)["error"]["message"]
    shutil.rmtree(fake.folder / "home")
    fake.run("evaluate", "--kernel", "k.py", "--reference", "problem.py")  # takes the run's number
    fake.folder /= "out/v1"
    assert fake.json("loop", "step", "--out", "..")["best"] == "v1"
    runs = [(run["command"], run["experiments"]) for run in fake.json("runs")["runs"]]
    assert runs == [("loop", 2), ("evaluate", 0)]


def test_a_rejected_kernel_starts_no_loop_until_it_is_mended(fake):
    assert start(fake, kernel="WRONG", status=1)["correct"] is False
    assert "loop start` again" in refusal(fake, command="status")
    assert start(fake)["best"] == "v0"


def test_a_folder_with_other_work_is_left_alone(fake):
    mine = fake.write("out/v0/k.py", "mine")
    assert "no loop" in start(fake, status=2)["error"]["message"] and fake.read(mine) == "mine"


def test_the_report_takes_the_final_figure_and_says_first_that_pytorch_won(fake):
    start(fake, kernel="# TAKES 4\n")
    write_version(fake, 1, "# TAKES 5 FIRST_TAKES 1\n")
    step(fake)
    write_version(fake, 2, "# TAKES 3\n")
    assert "not a version that passed" in refusal(fake, "--parent", "v7")
    assert step(fake, "--parent", "v0")["versions"][2]["held"] is True
    assert "1 of 3 iterations are left" in refusal(fake, command="finish")

    change_worker(fake, "FIRST_TAKES (", "NEVER (")
    loop = fake.json("loop", "finish", "--out", "out", "--early")
    assert loop["t_new_ms"] == 5 and loop["versions"][1]["metrics"]["time_ms"] == 1
    report = fake.read("out/final_report.md")
    assert "\nNo version beats PyTorch eager. No version beats the baseline compile. v1" in report
    assert "did not repeat" in report and "| Iterations | 2 of 3 |" in report

    fake.write("out/final_report.md", "100x faster")
    fake.run("loop", "finish", "--out", "out")
    assert fake.read("out/final_report.md") == report


@pytest.mark.parametrize(
    "flags", [("--iterations", 101), ("--baselines", "x"), ("--with", "../h.h")]
)
def test_bad_flags_start_nothing(fake, flags):
    start(fake, *flags, status=2)
    assert not fake.requests() and not (fake.folder / "out").exists()


def test_a_best_version_that_fails_the_final_benchmark_shows_no_speedup(fake):
    start(fake)
    write_version(fake, 1, "# FLAKY TAKES 0.5\n")
    step(fake)
    change_worker(fake, '"WRONG"', '"FLAKY"')
    loop = fake.json("loop", "finish", "--out", "out", "--early", status=1)

    assert loop["speedup"] is None and "rejected it" in loop["headline"]
    assert "- v1: 3 of 8 values differ" in fake.read("out/final_report.md")


def test_the_kernel_may_be_its_own_reference(fake):
    fake.run("loop", "start", "--kernel", fake.problem(), "--out", "out")
    assert json.loads(fake.read("out/loop.json"))["settings"]["reference"] == "v0/problem.py"
