"""bench/kernelbench/reproduce.py, against the fake worker and a local git repository."""

import runpy
import shutil

import pytest
import torch
from scratch_project import EMPTY_PAGE, PROSE, SCRIPTS, Project


@pytest.fixture
def project(fake):
    return Project(fake)


def test_it_clones_the_pinned_commit_and_measures_one_problem(project):
    project.fake.problem("upstream/KernelBench/level1/23_softmax.py", kernel_ms=0.1)
    project.commit()
    project.reproduce("--problem", "L1#23")

    assert {key: row["t_new_ms"] for key, row in project.swept().items()} == {
        "level1/23_softmax": 1
    }
    assert not list(project.scripts.glob("*.csv"))
    project.publish("out")
    shutil.rmtree(project.upstream)
    assert "L1#23 1.50 1.50 at" in " ".join(project.reproduce("--problem", "l1#23").split())


def test_a_failed_clone_leaves_nothing_in_the_way(project):
    assert "--kernelbench DIR" in project.reproduce("--repository", "nowhere", status=2)
    project.pin("0" * 40)
    assert "commit 0000000" in project.reproduce(status=2)
    assert not list((project.folder / "out").iterdir())


@pytest.mark.parametrize("checkout", ["upstream", "upstream/KernelBench"])
def test_a_checkout_is_taken_without_git(project, checkout):
    shutil.rmtree(project.upstream / ".git")
    project.reproduce(
        "--kernelbench", checkout, "--problem", "level1-conv,L2", "--problem=chains#1"
    )

    assert set(project.swept()) == {"level1/2_conv", "level2/1_gemm"}
    assert set(project.swept("out/held-out.json")) == {"chains/1_b"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text + b"batch = 1\n", "is not the pinned file"),
        (lambda text: text.replace(b"\n", b"\r\n"), "CRLF"),
    ],
)
def test_a_changed_problem_is_refused_before_anything_runs(project, change, message):
    path = project.upstream / "KernelBench/level3/1_net.py"
    path.write_bytes(change(path.read_bytes()))

    assert message in project.reproduce("--kernelbench", "upstream", status=2)
    assert project.fake.requests() == []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--problem", "L1#999"], "no problem is named 'L1#999'"),
        (["--problem", "L3", "--part", "tf32"], "tf32 has none of those"),
        (["--kernelbench", "nowhere"], "does not exist"),
        (["--kernelbench", "upstream/KernelBench"], "needs a whole checkout"),
        (["--keep-since", "Tuesday"], "--keep-since"),
        (["--no-such-flag"], "--no-such-flag"),
    ],
)
def test_bad_usage_names_its_cause(project, words, message):
    assert message in project.reproduce(*words, status=2)
    assert project.fake.requests() == []


def test_without_a_gpu_it_stops_short_of_the_held_out_problems(project):
    project.fake.environment["FAKE_WORKER_NO_GPU"] = "1"

    assert "Nothing was timed" in project.reproduce(status=3)
    assert not (project.folder / "out/held-out.json").exists()


def test_another_machine_does_only_what_is_not_published(project):
    project.reproduce("--problem", "L1")
    project.publish("out")
    project.reproduce("--part", "default", "--keep-since", "2000-01-01", out="second")
    project.reproduce("--problem", "L1#2", "--keep-since", "2999-01-01T12:00Z", out="third")

    assert set(project.swept("second/default.json")) == {
        "level2/1_gemm",
        "level3/1_net",
        "level3/2_broken",
    }
    assert set(project.swept("third/default.json")) == {"level1/2_conv"}
    assert "default: out of time" in project.reproduce("--max-time", 0, out="fourth")


def test_one_command_fills_the_whole_page(project):
    project.reproduce()
    project.publish("out")

    page = project.fake.read("docs/results.md")
    assert "not measured" not in page.lower()
    assert page.count(PROSE) == EMPTY_PAGE.count(PROSE) > 0
    assert project.swept("out/bf16.json")["level1/2_conv"]["precision"] == "bf16"
    assert project.swept("out/cuda.json")["level1/2_conv"]["backend"] == "cuda"
    assert "| `--precision tf32` | 4 of 4 |" in project.figures("precisions")
    assert "| **The new problems** | 3 of 3 | 3.00 (3.00) |" in project.figures("held-out")

    judged = project.table("h100_evaluator.csv")
    assert {key: (row["their_verdict"], row["their_feedback"]) for key, row in judged.items()} == {
        "level1/2_conv": ("correct", ""),
        "level1/3_slow": ("correct", ""),
        "level1/23_softmax": ("incorrect", "Mismatch, by up to 0.01"),
        "level2/1_gemm": ("crash", ""),
        "level3/1_net": ("error", "expected | Long"),
        "level3/2_broken": ("no kernel", ""),
    }
    figures = project.figures("evaluator")
    assert "It accepts 2 of 6." in figures and "fell back to PyTorch on L1#3." in figures
    assert "| Kernels | 1.08 | 1.07 | 1.10 |" in figures
    log = project.fake.read("out/evaluator.log")
    options = '"num_correct_trials": 5, "num_perf_trials": 100, "measure_performance": true'
    assert log.count(f'called with {{{options}, "backend": "triton"}} True') == 5

    project.reproduce("--part", "evaluator")
    assert project.fake.read("out/evaluator.log") == log


def test_the_evaluators_inputs_are_drawn_where_they_are_used(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    addition = runpy.run_path(str(SCRIPTS / "evaluator.py"))["DRAW_ON"].format(device="meta")
    problem = {}
    exec("import torch\ndef get_inputs():\n    return [torch.rand(3), 2]" + addition, problem)

    tensor, number = problem["get_inputs"]()
    assert (tensor.is_meta, number, torch.rand(1).is_meta) == (True, 2, False)
