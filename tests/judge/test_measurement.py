"""The arithmetic behind a verdict, on invented numbers, and the timed rounds as a whole."""

import random

import pytest
import torch
from small_kernels import HAS_GPU, HONEST_RELU, RELU, candidate, problem_from, reference

from openkernel.worker.judge import comparison, families, sanitizer, tensors
from openkernel.worker.judge import device as devices
from openkernel.worker.judge.activity import Launch, custom_share, summarize, summarize_after_hold
from openkernel.worker.judge.arena import Call
from openkernel.worker.judge.comparison import Spread
from openkernel.worker.judge.dispatch_modes import RecordOperators
from openkernel.worker.judge.oracle import Oracle
from openkernel.worker.judge.rule import Tally
from openkernel.worker.judge.timings import Timings


def scalar_verdict(generator, error_ratio):
    """A result that is all rounding error, drawn until the rule decides."""
    tally = None
    while tally is None or not (tally.passes or tally.is_settled):
        ours, eager = generator.gauss(0, error_ratio), generator.gauss(0, 1)
        spreads = (Spread(abs(value), abs(value)) for value in (eager, ours - eager, ours, eager))
        draw = Tally(torch.float32, *spreads)
        tally = draw if tally is None else tally + draw
    return tally.passes


def test_an_equally_accurate_scalar_is_never_rejected():
    generator = random.Random(0)
    assert all(scalar_verdict(generator, 1.0) for _ in range(20_000))


def test_a_far_less_accurate_scalar_is_almost_never_excused():
    generator = random.Random(0)
    assert sum(scalar_verdict(generator, 1000.0) for _ in range(2000)) < 10


@pytest.mark.parametrize("scale", [1e-30, 1.0, 1e30])
def test_pieces_measure_what_the_whole_does(monkeypatch, scale):
    monkeypatch.setattr(tensors, "PIECE_ELEMENTS", 7)
    left, right = (torch.randn(3, 5, 11) * scale for _ in range(2))
    gap = left.double() - right.double()
    spread = comparison.measure({0: (left, right.transpose(0, 2).contiguous().transpose(0, 2))})[0]
    assert (spread.norm / scale, spread.worst / scale) == pytest.approx(
        (gap.norm().item() / scale, gap.abs().max().item() / scale), rel=1e-5
    )


@pytest.mark.parametrize(
    ("forward", "inputs", "sliced"),
    [
        ("return x.tanh() * y", "torch.rand(8, 8), torch.rand(8, 8)", True),
        ("return x @ y", "torch.rand(8, 8), torch.rand(8, 8)", True),
        ("return (x - x.mean(0)) * y", "torch.rand(8, 8), torch.rand(8)", False),
        ("return torch.dropout(x, 0.5, True) * y", "torch.rand(8, 8), torch.rand(8, 8)", False),
    ],
)
@torch.no_grad()
def test_fp64_runs_in_slices_only_where_rows_are_independent(
    monkeypatch, tmp_path, forward, inputs, sliced
):
    oracle = Oracle(problem_from(reference(forward, inputs, parameters="x, y"), tmp_path))
    answer = oracle.answer(families.NORMAL, 1, 1)
    monkeypatch.setattr(devices, "usable_bytes", lambda _device: 1)
    slices = [exact.results["output"] for exact in oracle.exact_slices(answer)]
    assert (len(slices) > 1) == sliced
    torch.testing.assert_close(torch.cat(slices), oracle.run(answer.case, exact=True)["output"])
    torch.testing.assert_close(torch.cat(slices).float(), answer.results["output"])


def timings(stream_ms, idle_ms, wall_ms):
    eager = Call({}, [], 1.0, 1.01, 2.0)
    return Timings({"candidate": [Call({}, [], stream_ms, idle_ms, wall_ms)], "eager": [eager]})


def test_the_judges_clock_exposes_a_timer_that_flatters():
    assert not timings(0.5, 0.51, 1.6).clocks_disagree
    flattered = timings(0.001, 0.011, 2.0)
    assert flattered.clocks_disagree
    flattered.surcharge_ms = flattered.unexplained_ms
    assert flattered.samples_ms() == {"candidate": [pytest.approx(1.0)], "eager": [1.0]}


def test_a_shared_gpu_is_not_blamed_on_the_kernel():
    eager = [Call({}, [], 1.0, 1.0 + stall, 2.0 + 3 * stall) for stall in (0, 2, 0, 2, 0, 2, 0)]
    shared = Timings({"candidate": eager[1::2], "eager": eager})
    assert not shared.clocks_disagree and not shared.leaves_work_running


def test_a_device_that_stays_busy_exposes_a_side_stream():
    assert not timings(0.5, 0.515, 1.5).leaves_work_running
    assert timings(0.01, 0.5, 1.5).leaves_work_running


def test_kernels_are_attributed_by_their_operator_and_then_by_name():
    launches = [
        Launch("softmax_warp_forward", "aten::_softmax", 7, 1.0),
        Launch("sm90_xmma_gemm_f32f32", "", 7, 2.0),
        Launch("fused_norm", "", 7, 3.0),
        Launch("cudnn::winograd", "aten::cudnn_convolution", 9, 4.0),
    ]
    expected = {"custom_kernels": ["fused_norm"], "custom_ms": 3.0, "library_ms": 7.0}
    assert summarize(launches, 7) == expected | {"other_streams": False}
    assert summarize(launches, 9)["other_streams"]


def test_a_launch_before_the_timer_is_noticed_but_not_a_librarys_own_stream():
    hold, marker = Launch("at::cuda::spin_kernel", "", 7, 20.0), Launch("fill", "aten::fill_", 7, 1)
    aside = Launch("sgemm", "aten::mm", 9, 2.0)
    assert summarize_after_hold([hold, aside, marker])["other_streams"]
    in_order = summarize_after_hold([hold, marker, aside])
    assert (in_order["other_streams"], in_order["library_ms"]) == (False, 2.0)


@pytest.mark.parametrize("rate", [0.0, 0.1])
def test_dropout_inside_fused_attention_is_noticed(rate):
    q = torch.empty(1, 1, 8, 8, device="meta")
    with RecordOperators() as operators:
        torch.ops.aten._scaled_dot_product_efficient_attention(q, q, q, None, False, rate)
    assert operators.has_fused_dropout == (rate > 0)


def test_a_kernel_that_idles_only_when_recorded_gains_no_share():
    assert custom_share(3.0, 1.0, timed_ms=4.0) == 0.75
    assert custom_share(99.0, 1.0, timed_ms=1.0) == 0.0


def test_the_sanitizers_first_error_is_quoted():
    report = """========= COMPUTE-SANITIZER
========= Invalid __global__ read of size 4 bytes
=========     at stray+0x70 in candidate.py:9
=========
========= ERROR SUMMARY: 1 error
"""
    expected = "Invalid __global__ read of size 4 bytes at stray+0x70 in candidate.py:9"
    assert sanitizer.first_error(report) == expected
    assert sanitizer.first_error("========= ERROR SUMMARY: 0 errors\n") is None


def test_every_side_gets_as_many_samples(timing_judge, tmp_path):
    baselines = ["eager", "compile"] if HAS_GPU else ["eager"]
    arguments = {"source": HONEST_RELU, "baselines": baselines}
    result = timing_judge.evaluate(problem_from(RELU, tmp_path), arguments)
    assert result["stage"] == "timed" and list(result["samples_ms"]) == ["candidate", *baselines]
    (count,) = {len(samples) for samples in result["samples_ms"].values()}
    assert count >= 7
    assert result["details"]["custom_kernels"] == ["elementwise"]
    assert result["details"]["custom_share"] == (1.0 if HAS_GPU else None)


def test_a_baseline_that_fails_is_reported_and_the_rest_is_timed(timing_judge, tmp_path):
    problem = reference("return x.relu()", init="self.cannot_compile = True")
    # Takes effect only in the baselines' process, whose program this is.
    problem += """
import sys
if "baseline_host" in sys.orig_argv:
    real = torch.compile
    def compile_or_fail(model, **options):
        assert not hasattr(model, "cannot_compile"), "no compiler"
        return real(model, **options)
    torch.compile = compile_or_fail
"""
    arguments = {"source": candidate("return x.relu()"), "baselines": ["eager", "compile"]}
    result = timing_judge.evaluate(problem_from(problem, tmp_path), arguments)
    assert result["baseline_errors"] == {"compile": "AssertionError: no compiler"}, result
    assert list(result["samples_ms"]) == ["candidate", "eager"]


@pytest.mark.skipif(HAS_GPU, reason="needs a machine without a GPU")
def test_nothing_is_timed_without_a_gpu(evaluate):
    result = evaluate(RELU, HONEST_RELU)
    assert (result["stage"], result["correct"], result["samples_ms"]) == ("correctness", True, {})
