"""torch.compile's other modes and peak memory, against the fake worker."""

import csv

import pytest

MODES = {"reduce-overhead": 1.0, "max-autotune": 3.0}


def test_optimize_reports_the_best_mode_and_the_peak(fake):
    fake.problem("a.py", modes=MODES, peak_mib=150)
    modes = "max-autotune, reduce-overhead"
    result = fake.json("optimize", "--reference", "a.py", "--compile-modes", modes)

    assert (result["t_reduce_overhead_ms"], result["t_max_autotune_ms"]) == (1, 3)
    assert (result["best_compile_mode"], result["t_best_compile_ms"]) == ("reduce-overhead", 1)
    assert (result["speedup_vs_compile"], result["speedup_vs_best_compile"]) == (3, 2)
    assert "2.00x as fast as torch.compile's best mode (reduce-overhead)" in result["headline"]
    assert (result["peak_bytes"], result["ref_peak_bytes"]) == (150 << 20, 100 << 20)
    assert "1.50x eager's 100.0 MiB" in fake.read("openkernel-out/a/report.md")


def test_the_default_is_the_best_mode_only_if_another_was_tried(fake):
    fake.problem("a.py")
    fake.write("kernel.py", "# TAKES 0.5")
    evaluate = ("evaluate", "--reference", "a.py", "--kernel", "kernel.py")
    failed = fake.json(*evaluate, "--compile-modes", "max-autotune")

    assert fake.json(*evaluate, "--against-compile")["speedup_vs_best_compile"] is None
    assert (failed["best_compile_mode"], failed["speedup_vs_best_compile"]) == ("default", 3)
    assert failed["baseline_errors"] == {"max-autotune": "it failed"}


def test_a_sweep_scores_the_best_mode_and_counts_a_failure_against_both_figures(fake):
    fake.problem("set/lean.py", modes=MODES, peak_mib=125)
    fake.problem("set/greedy.py", modes={"reduce-overhead": 2.0}, peak_mib=200)
    fake.problem("set/crash.py", modes=MODES, die="trace")
    overall = fake.json("sweep", "set", "--compile-modes", "reduce-overhead")["overall"]

    assert overall["vs_best_compile"]["geometric_mean"] == pytest.approx((2 * 3 * 0.5) ** (1 / 3))
    assert overall["vs_best_compile"]["least"] == 0.5
    assert overall["peak_memory"]["within_1.25"] == pytest.approx(1 / 3)
    assert overall["peak_memory"]["worst_ratio"] == 2
    with open(fake.folder / "openkernel-out/rows.csv", newline="") as table:
        ratios = {row["problem"]: row["peak_ratio"] for row in csv.DictReader(table)}
    assert ratios == {"set/crash": "", "set/greedy": "2", "set/lean": "1.25"}


@pytest.mark.parametrize(
    ("kernel_ms", "peak_mib", "is_kept"),
    [(1.95, 125, True), (1.95, 126, False), (1.8, 160, False), (1.75, 160, True), (1.6, 900, True)],
)
def test_a_plan_that_needs_more_memory_must_earn_it_with_speed(fake, kernel_ms, peak_mib, is_kept):
    fake.problem("a.py", kernel_ms=kernel_ms, peak_mib=peak_mib)
    result = fake.json("optimize", "--reference", "a.py", "--backend", "triton")

    assert (result["kernel_groups"] > 0) == is_kept


@pytest.mark.parametrize(
    ("peak_mib", "lean_ms", "method", "is_tried"),
    [
        (160, 0.55, "split_right_inline", True),
        (160, 0.6, "split", True),
        (120, 0.1, "split", False),
    ],
)
def test_a_winner_that_needs_more_memory_is_tried_without_its_weights_halves(
    fake, peak_mib, lean_ms, method, is_tried
):
    fake.problem(
        "a.py",
        matmul=[4096, 8192, 4096],
        bits=32,
        kernel_ms=lean_ms,
        times={"w_high": 0.5, "torch.mm(": 2},
        peaks={"w_high": peak_mib},
    )
    result = fake.json("optimize", "--reference", "a.py", "--backend", "triton")

    assert result["plan"]["methods"]["mm"] == method
    sources = [request["source"] for request in fake.requests("trial")]
    lean = [each for each in sources if "x_high" in each and "w_high" not in each]
    assert bool(lean) == is_tried


def test_torch_compile_compiles_ahead_before_the_problem_takes_the_gpu(fake):
    fake.problem("set/a.py", modes=MODES)
    fake.run("sweep", "set", "--compile-ahead", "--compile-modes", "reduce-overhead")

    operations = [request["op"] for request in fake.requests()]
    begin, wait = fake.requests("compile_baselines")
    assert begin["baselines"] == ["compile", "reduce-overhead"]
    assert (begin["wait"], wait["wait"]) == (False, True)
    assert "compile_baselines" not in operations[operations.index("trial") :]


@pytest.mark.parametrize("flags", [["fastest"], ["max-autotune", "--eager-only"]])
def test_modes_that_cannot_be_timed_are_refused(fake, flags):
    fake.problem("a.py")
    fake.run("optimize", "--reference", "a.py", "--compile-modes", *flags, status=2)

    assert not fake.requests()
