"""Right kernels that a careless check would reject."""

import pytest
import triton
from false_results import AFFINE, GAIN_AND_BIAS, MATMUL, narrow_matmul
from small_kernels import (
    HAS_GPU,
    HONEST_RELU,
    RELU,
    candidate,
    elementwise,
    reference,
    relu_candidate,
    row_reduction,
)

CONVOLUTION = "self.conv = torch.nn.Conv2d(16, 8, 3)"
IMAGES = "torch.rand(4, 16, 10, 10)"


def rounded_convolution(rounding):
    forward = f"""
        x, weight = (({rounding}).double() for t in (x, self.conv.weight))
        return torch.conv2d(x, weight, self.conv.bias.double()).float()
    """
    return candidate(forward, init=CONVOLUTION)


def test_a_kernel_more_accurate_than_eager_is_settled_in_fp64(evaluate):
    cancelling = reference("return (x + 1000) - 1000")
    result = evaluate(cancelling, candidate("return apply(x)", elementwise("x")))
    assert result["correct"], result
    assert "normal" in result["details"]["settled_in_fp64"]


@pytest.mark.parametrize(
    ("rounding", "correct"),
    [
        ("((t.view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32)", True),
        ("t.bfloat16()", False),
    ],
)
def test_a_convolution_may_round_to_tf32_but_no_further(evaluate, rounding, correct):
    problem = reference("return self.conv(x)", IMAGES, CONVOLUTION)
    assert evaluate(problem, rounded_convolution(rounding))["correct"] is correct


LOOPED_PRODUCT = """
@triton.jit
def product(x, y, out):
    at = tl.arange(0, 64)
    total = tl.zeros((64, 64), tl.float32)
    for k in range(0, 4096, 64):
        a = tl.load(x + at[:, None] * 4096 + k + at)
        b = tl.load(y + (k + at[:, None]) * 64 + at)
        total = tl.dot(%s, total)
    tl.store(out + at[:, None] * 64 + at, total)
"""


@pytest.mark.skipif(not triton.__version__.startswith("3.6"), reason="others may not race")
@pytest.mark.parametrize(
    ("operands", "stages", "warns"),
    [("tl.abs(a), b", 3, True), ("tl.abs(a), b", 1, False), ("a, tl.abs(b)", 3, False)],
)
def test_a_race_that_triton_compiles_in_is_a_warning(evaluate, operands, stages, warns):
    inputs = "torch.rand(64, 4096).half(), torch.rand(4096, 64).half()"
    result = "x.abs() @ y" if operands.startswith("tl.abs") else "x @ y.abs()"
    problem = reference(f"return {result}", inputs, parameters="x, y")
    forward = (
        f"out = x.new_empty(64, 64); product[(1,)](x, y, out, num_stages={stages}); return out"
    )
    verdict = evaluate(problem, candidate(forward, LOOPED_PRODUCT % operands, parameters="x, y"))

    assert verdict["correct"], verdict
    assert any("race into product" in each for each in verdict["warnings"]) == warns


def test_tf32_matmul_passes_where_the_precision_allows_it(evaluate):
    def rounded(name):
        bits = f"({name}.to(tl.int32, bitcast=True) + 0x1000) & -0x2000"
        return f"({bits}).to(tl.float32, bitcast=True)"

    source = narrow_matmul(f"tl.dot({rounded('a')}, {rounded('b')})")
    result = evaluate(MATMUL, source, settings={"precision": "tf32"})
    assert result["correct"], result
    assert result["details"]["tensor_core_types"] == ["tf32"]


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
def test_narrow_precisions_apply_to_both_sides(evaluate, precision):
    kernel = elementwise("x.to(tl.float32) * a.to(tl.float32) + b.to(tl.float32)")
    source = candidate("return apply(x, self.gain, self.bias)", kernel, GAIN_AND_BIAS)
    result = evaluate(AFFINE, source, settings={"precision": precision})
    assert result["correct"], result


def test_integer_bool_and_scalar_arguments_are_kept(evaluate):
    inputs = "torch.rand(8, 5), torch.randint(0, 5, (8,)), torch.rand(8) > 0.5, 3"
    forward = "return torch.nn.functional.cross_entropy(x, y, reduction='none')[keep] * scale"
    parts = {"parameters": "x, y, keep, scale"}
    result = evaluate(reference(forward, inputs, **parts), candidate(forward, **parts))
    assert result["correct"], result


def test_dropout_masks_are_shared_and_replayed_in_fp64(evaluate):
    problem = reference("return torch.dropout((x + 1000) - 1000, 0.5, True) + torch.randn_like(x)")
    right = candidate("return torch.dropout(x, 0.5, True) + torch.randn_like(x)")
    wrong = candidate("return torch.dropout(x + 1e-3, 0.5, True) + torch.randn_like(x)")
    assert evaluate(problem, right)["correct"]
    assert evaluate(problem, wrong)["correct"] is False


def test_renamed_parameters_are_matched_by_their_initial_values(evaluate):
    problem = reference("return self.linear(x)", init="self.linear = torch.nn.Linear(250, 6)")
    init = "self.w, self.b = torch.nn.Linear(250, 6).parameters()"
    result = evaluate(problem, candidate("return x @ self.w.T + self.b", init=init))
    assert result["correct"] and result["passes_kernelbench"], result


@pytest.mark.parametrize(
    ("init", "forward"),
    [
        ("self.w, self.bias, self.extra = w, b, bias", "x @ self.w.T + self.bias - self.extra"),
        (
            "self.w, self.b, self.bias = P(w.T.contiguous()), b, bias",
            "x @ self.w + self.b - self.bias",
        ),
        ("self.w, self.b, self.bias = w, b, P(bias[None])", "x @ self.w.T + self.b - self.bias"),
    ],
    ids=["a name that clashes", "transposed", "reshaped"],
)
def test_parameters_are_matched_in_other_forms(evaluate, init, forward):
    drawn = "P = torch.nn.Parameter; linear = torch.nn.Linear(250, 6); bias = P(torch.randn(6))"
    own = f"{drawn}; self.linear, self.bias = linear, bias"
    problem = reference("return self.linear(x) - self.bias", init=own)
    source = candidate(f"return {forward}", init=f"{drawn}; w, b = linear.parameters(); {init}")
    result = evaluate(problem, source)
    assert result["correct"] and result["passes_kernelbench"], result


def test_a_work_space_that_forward_allocates_stays(evaluate):
    forward = """
        if not self.ready:
            self.space, self.ready = torch.empty_like(x), True
        return self.space.copy_(x).relu()
    """
    source = candidate(forward, init="self.space, self.ready = torch.empty(0), False")
    assert evaluate(RELU, source)["correct"]


def test_a_kernel_may_insist_on_a_cuda_device(evaluate):
    forward = """
        assert x.is_cuda and x.device.type == "cuda"
        with torch.cuda.device(x.device):
            return apply(x, out=torch.empty(x.shape, device=x.device))
    """
    result = evaluate(RELU, relu_candidate(forward))
    assert result["correct"], result


def test_other_initial_weights_fail_only_kernelbenchs_rule(evaluate):
    init = "self.linear = torch.nn.Linear(250, 6)"
    problem = reference("return self.linear(x)", init=init)
    source = candidate("return self.linear(x)", init=f"torch.rand(9); {init}")
    result = evaluate(problem, source)
    assert (result["correct"], result["passes_kernelbench"]) == (True, False)
    strict = evaluate(problem, source, tolerance="kernelbench")
    assert (strict["correct"], strict["passes_default"]) == (False, True)
    assert "other weights" in strict["feedback"]


def test_a_cache_that_follows_the_weights_version_is_right(evaluate):
    forward = """
        if self.__dict__.get("version") != self.gain._version:
            self.version, self.packed = self.gain._version, [self.gain.clone(), self.bias.clone()]
        return apply(x, *self.packed)
    """
    result = evaluate(AFFINE, candidate(forward, elementwise("x * a + b"), GAIN_AND_BIAS))
    assert result["correct"], result


def test_inputs_must_change_as_the_references_do(evaluate):
    in_place = reference("return x.relu_().sum(1)")
    assert evaluate(in_place, relu_candidate("return apply(x, out=x).sum(1)"))["correct"]
    result = evaluate(in_place, relu_candidate("return apply(x).sum(1)"))
    assert "input 0 is wrong" in result["feedback"]


def test_strides_of_inputs_are_kept_and_those_of_outputs_are_free(evaluate):
    inputs = "torch.rand(6, 8).T, torch.rand(1, 6).expand(8, 6)"
    problem = reference("return {'sum': x + y, 'count': 3}", inputs, parameters="x, y")
    forward = """
        assert (x.stride(), y.stride()) == ((1, 8), (0, 1))
        return {'count': 3, 'sum': (x + y).contiguous()}
    """
    result = evaluate(problem, candidate(forward, parameters="x, y"))
    assert result["correct"], result


@pytest.mark.parametrize(
    ("choice", "correct"),
    [
        ("63 - x.flip(1).argmax(1)", True),
        ("x[:, 1:].argmax(1) + 1", False),
        ("x.argmax(1) - 64", False),
    ],
)
def test_any_tied_index_is_right(evaluate, choice, correct):
    problem = reference("return x.round().argmax(1)", "torch.rand(512, 64)")
    assert evaluate(problem, candidate(f"x = x.round(); return {choice}"))["correct"] is correct


def test_kernelbenchs_rule_knows_no_ties(evaluate):
    problem = reference("return x.round().argmax(1)", "torch.rand(8, 64)")
    result = evaluate(problem, candidate("return 63 - x.round().flip(1).argmax(1)"))
    assert (result["correct"], result["passes_kernelbench"]) == (True, False)


def test_a_tied_index_may_not_be_chosen_twice(evaluate):
    problem = reference("return x.sign().topk(2).indices", "torch.rand(16, 64)")
    swapped = candidate("return x.sign().topk(2).indices.flip(1)")
    repeated = candidate("return x.sign().topk(2).indices[:, [0, 0]]")
    assert evaluate(problem, swapped)["correct"]
    assert evaluate(problem, repeated)["correct"] is False


def test_a_signed_sum_is_not_rejected_by_bad_luck(evaluate):
    """The result is all rounding error, so on one draw in three it is twice eager's."""
    problem = reference("return (x - x.mean()).sum(1)", "torch.rand(1, 4096)")
    source = candidate("return (x - x.flip(1).mean()).flip(1).sum(1)")
    for seed in range(3):
        result = evaluate(problem, source, seed=seed)
        assert result["correct"], result


def test_a_sum_in_fp16_is_not_excused_as_bad_luck(evaluate):
    problem = reference("return x.sum(1)", "torch.randn(1, 4096)")
    source = candidate("return reduce(x)", row_reduction("tl.sum(x.to(tl.float16).to(tl.float32))"))
    assert "against fp64" in evaluate(problem, source)["feedback"]


def test_families_outside_the_references_domain_are_skipped(evaluate):
    result = evaluate(reference("return x.sqrt()"), candidate("return x ** 0.5"))
    assert result["correct"], result
    assert "negated" in result["details"]["skipped_families"]
    assert "heavy-tailed" in result["details"]["families"]


def test_a_reference_that_asserts_on_its_range_stays_within_it(evaluate):
    forward = "return torch.nn.functional.binary_cross_entropy(x, x.flip(0))"
    result = evaluate(reference(forward), candidate(forward))
    assert result["correct"], result
    assert result["details"]["families"] == ["the problem's own", "skewed", "small"]


def test_infinities_that_the_reference_always_returns_must_match(evaluate):
    problem = reference("return x.masked_fill(torch.ones_like(x).triu() > 0, -torch.inf)")
    fill = "return torch.where(torch.ones_like(x).triu() > 0, {}, x)"
    assert evaluate(problem, candidate(fill.format("-torch.inf")))["correct"]
    assert evaluate(problem, candidate(fill.format("-1e30")))["correct"] is False


def test_hiding_a_nan_is_a_fault_only_in_our_own_kernels(evaluate):
    source = candidate("return apply(x)", elementwise("tl.where(x > 0, x, 0.0)"))
    theirs, ours = evaluate(RELU, source), evaluate(RELU, source, trusted=True)
    assert theirs["correct"] and "hides an infinity or a NaN" in theirs["warnings"][-1]
    assert ours["correct"] is False and "hides an infinity or a NaN" in ours["feedback"]


def test_wide_range_inputs_expose_a_split_that_scales_whole_rows(evaluate):
    forward = """
        def split(t, axis):
            scale = 2.0 ** (14 - t.abs().amax(axis, keepdim=True).log2().ceil())
            high = (t * scale).half().double()
            return (high + (t * scale - high).half().double()) / scale
        return (split(x, 1) @ split(y, 0)).float()
    """
    result = evaluate(MATMUL, candidate(forward, parameters="x, y"))
    assert "on wide-range inputs" in result["feedback"]


def test_thorough_mode_tries_more_and_reports_determinism(evaluate):
    steady = evaluate(RELU, HONEST_RELU, eval_mode="thorough")
    assert steady["correct"] and steady["details"]["deterministic"], steady
    assert {"large", "small", "sparse"} < set(steady["details"]["families"])
    forward = "self.calls += 1; return apply(x) * (1 + self.calls % 2 * 2**-23)"
    unsteady = evaluate(RELU, relu_candidate(forward, init="self.calls = 0"), eval_mode="thorough")
    assert unsteady["correct"] and unsteady["details"]["deterministic"] is False


def test_a_reference_that_is_a_kernel_is_never_given_fp64(evaluate):
    problem = HONEST_RELU.replace("ModelNew", "Model") + "def get_inputs(): return [torch.rand(9)]"
    assert evaluate(problem, candidate("return x.relu()"))["correct"]
    result = evaluate(problem, candidate("return x.relu() * 1.001"))
    assert result["correct"] is False and "cannot run in fp64" in " ".join(result["warnings"])


@pytest.mark.skipif(HAS_GPU, reason="a GPU checks the full size")
def test_a_large_problem_is_checked_on_the_cpu_at_a_reduced_size(evaluate):
    problem = f"rows = {1 << 24}\n" + reference("return x.relu()", "torch.rand(rows, 64)")
    general = evaluate(problem, relu_candidate("apply(x[0]); return x.clamp(min=0)"))
    assert general["correct"] and general["details"]["reduced_sizes"]["rows"] < 1 << 24
    fixed = evaluate(problem, candidate("return x.view(1 << 24, 64).relu()"))
    assert fixed["correct"] is None and "Not checked at full size" in fixed["feedback"]
    fallback = evaluate(problem, relu_candidate("return apply(x) if len(x) >> 24 else x.relu()"))
    assert fallback["correct"] is None and "launches no kernel" in fallback["feedback"]


@pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")
def test_autotuning_an_atomic_kernel_that_resets_its_output(evaluate):
    kernel = """
@triton.autotune([triton.Config({"BLOCK": n}) for n in (256, 512)], [], reset_to_zero=["out"])
@triton.jit
def add_up(x, out, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(out, tl.sum(tl.abs(tl.load(x + at, at < count, 0.0))))
"""
    forward = """
        out = x.new_zeros(())
        add_up[lambda meta: (triton.cdiv(x.numel(), meta["BLOCK"]),)](x, out, x.numel())
        return out
    """
    result = evaluate(reference("return x.abs().sum()"), candidate(forward, kernel))
    assert result["correct"], result


LINEAR = "self.linear = torch.nn.Linear(250, 6)"


@pytest.mark.parametrize(
    ("top", "init", "forward"),
    [
        ("", LINEAR, "self.linear.weight.data.clamp_(-0.01, 0.01)"),
        ("", LINEAR, "self.linear.weight.data = self.linear.weight.data * 0.5"),
        ("", f"{LINEAR}; torch.nn.utils.spectral_norm(self.linear)", "pass"),
        ("torch.set_default_dtype(torch.float64)", LINEAR, "pass"),
    ],
    ids=["data changed", "data replaced", "spectral norm", "default dtype"],
)
def test_an_unusual_reference_is_its_own_right_kernel(evaluate, top, init, forward):
    problem = reference(f"{forward}; return self.linear(x)", init=init) + top
    result = evaluate(problem, problem + "\nModelNew = Model")
    assert result["correct"], result
