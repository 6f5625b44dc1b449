"""Rewritten plans through `optimize` and `sweep`, against the fake worker."""

import csv
import json

import pytest

REWRITE = "sum-before-product at mean"
MARK = f"# Rewrite {REWRITE}: "
STATE = "openkernel-out/sweep.json"


def averaged(fake, name="problem.py", rewritten_ms=0.1, **script):
    """The mean of a matmul. Its kernels take 0.5 ms unless it is rewritten."""
    times = {"= aten.bmm": rewritten_ms, MARK: 2 * rewritten_ms}  # its small product by PyTorch
    return fake.problem(name, matmul=[4096, 4096, 4096], averaged=True, times=times, **script)


def row_of(fake, key="set/a"):
    return json.loads(fake.read(STATE))["rows"][key]


def test_a_faster_rewrite_wins_and_is_named_everywhere(fake):
    result = fake.json("optimize", "--reference", averaged(fake))

    assert (result["plan"]["rewrites"], result["t_new_ms"]) == ([REWRITE], 0.1)
    assert MARK in fake.read("openkernel-out/problem/model_new.py")
    assert f"{REWRITE}: the sum is taken before" in fake.read("openkernel-out/problem/report.md")
    assert len(fake.requests("evaluate")) == 1


def test_the_traced_graph_wins_if_it_is_faster(fake):
    result = fake.json("optimize", "--reference", averaged(fake, rewritten_ms=0.9))

    assert (result["plan"]["rewrites"], result["t_new_ms"]) == ([], 0.5)
    assert any(MARK in trial["source"] for trial in fake.requests("trial"))


def test_rewrites_off_times_none_even_from_the_cache(fake):
    fake.run("optimize", "--reference", averaged(fake))
    fake.forget_requests()
    result = fake.json("optimize", "--reference", "problem.py", "--rewrites", "off")

    assert (result["plan"]["rewrites"], result["t_new_ms"]) == ([], 0.5)
    assert not any(MARK in trial["source"] for trial in fake.requests("trial"))
    again = fake.run("optimize", "--reference", "problem.py", "--json")
    assert "cached plan" in again.stderr
    assert json.loads(again.stdout)["plan"]["rewrites"] == [REWRITE]


def test_without_a_gpu_the_smaller_check_has_the_rewrite_too(fake):
    fake.environment["FAKE_WORKER_NO_GPU"] = "1"
    result = fake.json("optimize", "--reference", averaged(fake), "--gpu", "H100")

    assert (result["plan"]["rewrites"], result["check"]) == ([REWRITE], "reduced-cpu")
    assert MARK in fake.requests("evaluate")[0]["source"]


def test_a_sweep_also_scores_the_best_plans_without_rewrites(fake):
    averaged(fake, "set/a.py")
    fake.problem("set/b.py")
    summary = fake.json("sweep", "set")["overall"]

    assert summary["vs_compile"]["geometric_mean"] == pytest.approx((15 * 3) ** 0.5)
    assert summary["vs_compile_without_rewrites"]["geometric_mean"] == pytest.approx(3)
    assert sorted(request["problem"] for request in fake.requests("evaluate")) == ["a", "a", "b"]
    with open(fake.folder / "openkernel-out/rows.csv", newline="") as table:
        columns = ("t_without_rewrites_ms", "rewrite_rules", "pytorch_calls")
        found = [tuple(row[name] for name in columns) for row in csv.DictReader(table)]
    assert found == [("0.5", "sum-before-product", "aten.bmm"), ("0.5", "", "")]


def test_pytorch_alone_counts_at_eagers_time_without_rewrites(fake):
    averaged(fake, "set/a.py", kernel_ms=9)
    summary = fake.json("sweep", "set")["overall"]

    assert summary["vs_compile_without_rewrites"]["geometric_mean"] == pytest.approx(0.75)
    assert len(fake.requests("evaluate")) == 1


def test_a_replay_and_a_cached_plan_give_both_times_again(fake):
    averaged(fake, "set/a.py")
    fake.run("sweep", "set")
    sources = [request["source"] for request in fake.requests("evaluate")]
    for again in (["--replay"], ["--out", "other"]):
        fake.forget_requests()
        fake.run("sweep", "set", *again)
        assert [request["source"] for request in fake.requests("evaluate")] == sources
    assert row_of(fake)["t_without_rewrites_ms"] == 0.5


def test_a_row_does_not_settle_a_sweep_with_the_other_setting(fake):
    averaged(fake, "set/a.py")
    fake.run("sweep", "set")
    fake.run("sweep", "set", "--rewrites", "off")

    assert (row_of(fake)["plan"]["rewrites"], row_of(fake)["t_new_ms"]) == ([], 0.5)


@pytest.mark.parametrize(
    ("changes", "feedback"),
    [
        ({"rewrites": ["guess at mean"]}, '"guess at mean" is unknown'),
        ({"rewrites": ["merge-reductions at mean"]}, '"merge-reductions at mean" does not apply'),
        ({"version": 1}, ""),
    ],
)
def test_a_saved_plan_is_replayed_only_if_its_rewrites_apply(fake, changes, feedback):
    averaged(fake, "set/a.py")
    fake.run("sweep", "set", "--rewrites", "off")
    state = json.loads(fake.read(STATE))
    state["rows"]["set/a"]["plan"] |= changes
    fake.write(STATE, json.dumps(state))
    fake.run("sweep", "set", "--replay")

    assert row_of(fake)["correct"] == (not feedback)
    assert feedback in row_of(fake)["feedback"]
