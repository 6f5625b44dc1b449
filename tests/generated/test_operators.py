"""Each operator's kernel against PyTorch, and how many kernels it takes."""

import pytest
import torch

SPECIAL = "torch.tensor([0.0, -0.0, 1.0, -1.0, 0.5, 2.5, -3.5, 30.0, -30.0, 1e-20, inf, -inf, nan])"
X = {"x": "torch.randn(5, 7, 9)"}
XY = {"x": "torch.randn(5, 7, 9)", "y": "torch.randn(7, 1)"}
WHOLE = {"a": "torch.randint(-50, 50, (6, 11))", "b": "torch.randint(1, 9, (11,)) * 2 - 9"}


def outputs(expressions):
    return "(" + ", ".join(expressions) + ",)"


def test_unary_functions_on_ordinary_and_special_values(compiled):
    names = """abs neg sign sqrt rsqrt reciprocal exp exp2 expm1 log log2 log10 log1p sin cos tan
        asin acos atan sinh cosh tanh asinh acosh atanh sigmoid erf erfc floor ceil trunc round relu
        isnan isinf isfinite square""".split()
    forward = outputs(f"torch.{name}(x)" for name in names)
    for draw in ("torch.rand(33) * 1.8 - 0.9", SPECIAL):
        result = compiled(forward, {"x": draw}, random_plans=0).check()
        assert result.first.families == ["pointwise"]
    result.first.compile_for(90)


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16"])
def test_activations(compiled, dtype):
    names = """gelu silu mish elu selu celu softplus softsign hardtanh hardsigmoid hardswish
        leaky_relu relu6 logsigmoid tanhshrink""".split()
    if dtype == "float64" and torch.cuda.is_available():  # where PyTorch's 1/6 is only an fp32
        names = [name for name in names if name not in ("hardsigmoid", "hardswish")]
    forward = outputs([*(f"F.{name}(x)" for name in names), "F.gelu(x, approximate='tanh')"])
    result = compiled(forward, {"x": f"(3 * torch.randn(131)).to(torch.{dtype})"}, random_plans=0)
    assert result.check().first.families == ["pointwise"]
    result.first.compile_for(90)


def test_binary_operators_broadcast(compiled):
    forward = outputs(
        """x+y x-y 2-x x*y x/y x/3 torch.add(x,y,alpha=2) torch.maximum(x,y) torch.min(x,y) x%y
        torch.fmod(x,y) torch.atan2(x,y) x.abs()**y 2**x x**3 x**-2 x.abs()**0.5 x**0 x>y x<=0.5
        torch.where(x>y,x,0.0) x.clamp(-0.5,0.25) x.clamp(min=y) x.masked_fill(y>0,-inf)
        torch.lerp(x,y,0.3) torch.div(x,y,rounding_mode='trunc')""".split()
    )
    result = compiled(forward, XY).check()
    assert "pytorch" not in result.first.families
    result.first.compile_for(90)


@pytest.mark.parametrize("dtype", ["int64", "int32", "int16", "int8", "uint8"])
def test_integers(compiled, dtype):
    forward = outputs(
        """a+b a*b*5 a-3 -a a//b a%b torch.fmod(a,b) torch.div(a,b,rounding_mode='trunc')
        a/b a&b a|b
        a^b ~a a.abs() a.sign() a**2 a.clamp(2,9) a==b a<2.5 a.float()*0.5 a.sum(1) a.amax(0)
        a.argmin(1) a.bool() torch.maximum(a,b)""".split()
    )
    result = compiled(
        forward, {name: f"({draw}).to(torch.{dtype})" for name, draw in WHOLE.items()}
    )
    assert "pytorch" not in result.check().first.families
    result.first.compile_for(90)


def test_booleans(compiled):
    forward = outputs(
        """p&q p|q p^q ~p p+q p*q p==q p>q p.sum() p.any(1) p.all(0) p.float() torch.where(p,q,~q)
        torch.logical_and(p,q.float()) torch.logical_not(p.int())""".split()
    )
    result = compiled(forward, {"p": "torch.rand(6, 5) > 0.5", "q": "torch.rand(5) > 0.5"}).check()
    assert "pytorch" not in result.first.families
    result.first.compile_for(90)


def test_explicit_casts_round(compiled):
    forward = "(x.half().float() - x, x.bfloat16().float() - x, (x * 9).long(), x.half() == 0.1)"
    result = compiled(forward, {"x": "torch.cat([torch.randn(20), torch.tensor([0.1])])"}).check()
    result.first.compile_for(90)


@pytest.mark.parametrize(
    "view",
    [
        "x.permute(2, 0, 1)",
        "x.transpose(0, 2).reshape(21, 15)",
        "x[1:, ::2, -4:]",
        "x[:, -1]",
        "x.flip(0, 2)",
        "x[:, :1].expand(5, 4, 9)",
        "x.repeat(2, 1, 1, 3)",
        "x.view(35, 9).t()[2:].unsqueeze(0)",
        "x.chunk(3, 2)[1] * x.split([2, 4, 3], 2)[2]",
        "x.unbind(0)[3]",
        "x.triu(1)",
        "x * torch.arange(2, 29, 3, device=x.device)",
        "x.gather(1, (x[:, :3].abs() * 100).long() % 7)",
    ],
)
def test_views_cost_no_kernel(compiled, view):
    result = compiled(f"({view}) + 1", X).check()
    assert result.first.families == ["pointwise"]


def test_a_transposed_operand_is_read_in_tiles(compiled):
    result = compiled("x + y.T", {"x": "torch.randn(70, 90)", "y": "torch.randn(90, 70)"}).check()
    assert result.first.plan["groups"][0]["schedule"]["columns"] == 90
    result.first.compile_for(90)


@pytest.mark.parametrize("axes", ["0", "1", "-1", "(0, 2)", "(0, 1, 2)"])
def test_reductions_along_any_axes_share_one_kernel(compiled, axes):
    names = ["sum", "mean", "amax", "amin", "var", "std", "logsumexp"]
    result = compiled(outputs(f"x.{name}({axes})" for name in names), X, random_plans=5).check()
    assert result.first.families == ["reduction"]
    result.variants[-1].compile_for(90)


def test_positions_take_the_first_of_ties_and_nan_wins(compiled):
    forward = """
        x = torch.where(x > 2.2, nan, x.round())
        pairs = tuple(x.max(0)), tuple(x.min(1, keepdim=True))
        (x.argmax(1), x.argmin(2), x.argmax(), pairs, x.amax(2))
    """
    result = compiled(forward, X, random_plans=5).check()
    result.variants[-1].compile_for(90)


def test_product(compiled):
    compiled("x.prod(1)", X).check().first.compile_for(90)


def test_softmax_rows_with_infinities(compiled):
    rows = (
        "[[-inf] * 4, [1.0, inf, 2, 3], [1.0, -inf, 2, -inf], [nan, 1, 2, 3], [-1e30, 0, 1e30, 1]]"
    )
    forward = "(x.softmax(1), x.log_softmax(1)[:4], x.logsumexp(1)[:4], x[:, :1].softmax(1))"
    compiled(forward, {"x": f"torch.tensor({rows})"}, random_plans=6).check()


def test_variance_survives_a_large_mean(compiled):
    # The mean of squares less the squared mean would be wrong in the first digit.
    result = compiled("x.var(1)", {"x": "3e3 + torch.randn(3, 301)"})
    result.check(lambda got, wanted: torch.testing.assert_close(got, wanted, rtol=1e-3, atol=0))


@pytest.mark.parametrize(
    "layer",
    [
        "nn.LayerNorm(9)",
        "nn.LayerNorm((6, 7, 9))",
        "nn.RMSNorm(9)",
        "nn.GroupNorm(3, 6)",
        "nn.InstanceNorm2d(6, affine=True)",
        "nn.Softmax(1)",
        "nn.LogSoftmax(-1)",
    ],
)
def test_a_norm_and_its_neighbours_are_one_kernel(compiled, layer):
    result = compiled(
        "F.gelu(self.norm(x * 2 + 1))", {"x": "torch.randn(4, 6, 7, 9)"}, f"self.norm = {layer}"
    )
    assert result.check().first.families == ["reduction"]


def test_a_residual_is_written_by_the_norm_that_reads_it(compiled):
    forward = """
        total = x + y
        (total, self.norm(total))
    """
    result = compiled(forward, XY, "self.norm = nn.RMSNorm(9)").check()
    assert result.first.families == ["reduction"]


@pytest.mark.parametrize("mode", ["train", "eval"])
@pytest.mark.parametrize(
    "layer", ["nn.BatchNorm1d(7)", "nn.InstanceNorm1d(7, track_running_stats=True)"]
)
def test_running_statistics(compiled, layer, mode):
    result = compiled("self.norm(x).relu()", X, f"self.norm = {layer}", mode=mode).check()
    assert "pytorch" not in result.first.families
    result.first.compile_for(90)


@pytest.mark.parametrize(
    "loss",
    [
        "F.mse_loss(x, y)",
        "F.smooth_l1_loss(x, y)",
        "F.huber_loss(x, y, reduction='sum')",
        "F.kl_div(x.log_softmax(1), y.softmax(1), reduction='batchmean')",
        "F.binary_cross_entropy_with_logits(x, y.sigmoid())",
        "F.cross_entropy(x, labels)",
        "F.cross_entropy(x, labels, y[0].abs(), ignore_index=2, label_smoothing=0.1)",
        "F.triplet_margin_loss(x, y, x * y)",
        "F.cosine_similarity(x, y)",
        "x / x.norm()",
    ],
)
def test_losses(compiled, loss):
    inputs = {
        "x": "torch.randn(13, 10)",
        "y": "torch.randn(13, 10)",
        "labels": "torch.arange(13) % 10",
    }
    assert compiled(loss, inputs).check().first.families.count("reduction") >= 1


def test_cross_entropy_never_writes_its_logits_again(compiled):
    result = compiled(
        "F.cross_entropy(x, t)", {"x": "torch.randn(13, 10)", "t": "torch.arange(13) % 10"}
    )
    assert result.first.families == ["reduction", "reduction"]
    assert "ok_empty((13, 10)" not in result.first.source


def test_unknown_operators_stay_in_pytorch_between_kernels(compiled):
    forward = (
        "F.dropout((x * 2).logcumsumexp(1).sort(2).values.tanh(), 0.3).diagonal(0, 1, 2).sum(1)"
    )
    groups = compiled(forward, X).check().first.plan["groups"]
    assert [group["family"] for group in groups] == [
        *("pointwise", "pytorch", "pytorch", "pointwise", "pytorch", "reduction")
    ]
    assert "aten.logcumsumexp" in groups[1]["reason"]


def test_a_halving_tree_does_not_double_the_kernel_at_every_level(compiled):
    forward = """
        for _ in range(12): x = x[::2] + x[1::2]
        x
    """
    result = compiled(forward, {"x": "torch.rand(8192)"}, random_plans=0).check()
    assert result.first.source.count("tl.load") < 100


def test_more_than_2_to_the_31_elements_take_64_bit_indices(compiled):
    big = {
        "x": "torch.empty(70_000, 40_000, dtype=torch.float16)",
        "w": "torch.empty(40_000, 64).half()",
    }
    result = compiled("(x * 2, x.softmax(0), x.argmax(), x @ w)", big, random_plans=0)
    assert all("tl.int64" in job["source"] for job in result.first.jobs)
    result.first.compile_for(90)
