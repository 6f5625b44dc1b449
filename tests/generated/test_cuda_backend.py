"""The CUDA back end against PyTorch: on a GPU if there is one, and otherwise through the shim."""

import ctypes
import re
import subprocess
import sys
import threading

import pytest
import torch
from cuda_cases import CASES, MMA, WGMMA, exact, normal, pipeline, tile
from generated_harness import ARCHITECTURE, ON_GPU, assert_matches, running_kernels
from test_matmul import HARD_DATA, error_against_fp64
from torch.utils._pytree import tree_leaves

from openkernel.worker.cuda import toolchain

GPUS = {80: "A100", 89: "L40S", 90: "H100", 100: "B200"}
needs_gpu = pytest.mark.skipif(ARCHITECTURE != 90, reason="it needs a Hopper GPU")
needs_nvcc = pytest.mark.skipif(toolchain.toolkit() is None, reason="it needs nvcc")
pytestmark = pytest.mark.skipif(
    ON_GPU and ARCHITECTURE != 90, reason="its schedules are for Hopper or the shim"
)


def backends(variant):
    return {group["backend"] for group in variant.plan["groups"]}


@pytest.mark.parametrize("name", CASES)
def test_every_path_is_right(tmp_path, name):
    case = CASES[name]
    result = case.compiled(tmp_path)
    assert backends(result.first) == {"cuda"}
    assert case.shows in result.first.cuda
    if case.needs_gpu and not ON_GPU:
        assert result.first.compile_for(90)
    else:
        result.check()


@pytest.mark.parametrize(
    ("forward", "in_vectors"),
    [
        ("torch.cat([-x[:, 16:], x[:, :16]], 1) * y", True),
        ("F.pad(x[1:, :24], (8, 0, 1, 0), value=2.0) * y", True),
        ("torch.cat([x[:, 16:], x[:, :16]], 1) * y.square().sum(1, keepdim=True) + y", True),
        ("torch.cat([x[:, :18], y[:, 18:]], 1) * y + x", False),  # the seam is inside a vector
        ("F.pad(x[:, :30], (0, 2)) * y + x", False),
    ],
)
def test_pieces_move_as_vectors_where_their_seams_allow(compiled, forward, in_vectors):
    shape = normal(x=(48, 32), y=(48, 32))
    result = compiled(forward, shape, backend="cuda", schedule={"lanes": 4}, random_plans=0)
    assert (": ok::zeros<float, 4>()" in result.first.cuda) == in_vectors
    result.check()


@pytest.mark.parametrize("architecture", [80, 89, 100])
@pytest.mark.parametrize(
    "name",
    [
        "pointwise vectors",
        "resident rows",
        "scans",
        "pooling",
        "split by wgmma",
        "depthwise convolution",
        "convolution by wgmma",
    ],
)
def test_every_family_compiles_for_other_gpus(tmp_path, name, architecture):
    result = CASES[name].compiled(tmp_path, gpu=GPUS[architecture], schedule={})
    assert backends(result.first) == {"cuda"}
    kernels = result.first.compile_for(architecture)
    limit = {80: 163, 89: 99, 100: 227}[architecture] * 1024
    assert max(kernel["shared_bytes"] for kernel in kernels) <= limit
    assert any(kernel["tensor_core_types"] for kernel in kernels) == ("wgmma" in name)


def test_rounding_to_bf16_inside_a_kernel_is_exact(compiled):
    ties = "1 + 2**-8, 1 + 3 * 2**-8, -1 - 2**-8, 3.4e38, 1e-40, -0.0, inf, nan"
    inputs = {"x": f"torch.cat([torch.tensor([{ties}]), torch.randn(56)])"}
    result = compiled("x.bfloat16().float() * 2", inputs, backend="cuda", random_plans=0)
    assert "ok::round_to_bf16(" in result.first.cuda
    result.check(
        lambda got, wanted: torch.testing.assert_close(got, wanted, rtol=0, atol=0, equal_nan=True)
    )


def test_every_operator_on_special_values(compiled):
    unary = """abs neg sign sqrt rsqrt reciprocal exp exp2 expm1 log log2 log10 log1p sin cos tan
        asin acos atan sinh cosh tanh asinh acosh atanh sigmoid erf erfc floor ceil trunc round
        isnan isinf""".split()
    others = """F.mish(x) x%y torch.fmod(x,y) torch.atan2(x,y) x.abs()**y torch.maximum(x,y)
        x.bfloat16() x.double().exp() torch.where(x>y,x,-inf) a//b a%b torch.fmod(a,b) ~a a^b
        a.abs() ~(a>b) torch.div(a,b,rounding_mode='trunc') a.to(torch.int8)*5 a.clamp(-9,9)
        (y*9).to(torch.uint8)"""
    forward = f"({', '.join([*(f'torch.{name}(x)' for name in unary), *others.split()])},)"
    inputs = {
        "x": "torch.tensor([0.0, -0.0, 1.0, -1.0, 0.5, 2.5, -3.5, 30.0, 1e-20, inf, -inf, nan])",
        "y": "torch.randn(12)",
        "a": "torch.randint(-50, 50, (12,))",
        "b": "torch.randint(1, 9, (12,)) * 2 - 9",
    }
    assert backends(compiled(forward, inputs, random_plans=0, backend="cuda").check().first) == {
        "cuda"
    }


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(
    ("forward", "a", "b"),
    [
        ("a @ b", (40, 200), (200, 44)),
        ("a.mT @ b.mT", (76, 132), (68, 76)),
        ("a @ b.mT", (3, 20, 12), (3, 200, 12)),
        ("a @ b", (2, 130, 644), (644, 36)),
    ],
)
def test_either_operand_is_split_in_fragments_in_either_layout(compiled, side, forward, a, b):
    square = {"block_m": 64, "block_n": 64} if side == "right" else {}
    request = {"matmul": f"split_{side}_inline", "schedule": {"fragments": 1, **square}}
    result = compiled(forward, normal(a=a, b=b), random_plans=0, backend="cuda", **request)
    assert "FragmentMatmul" in result.check().first.cuda


@pytest.mark.parametrize(
    ("forward", "a", "b", "schedule"),
    [
        ("a @ b", (260, 328), (328, 136), pipeline(2, cluster=1, block_n=128, stages=4)),
        ("a.mT @ b", (72, 392), (72, 520), pipeline(4, cluster=2)),
        ("a @ b.mT", (3, 130, 24), (3, 131, 24), pipeline(2, cluster=2, block_n=128)),
    ],
)
def test_pipelines_take_every_tile(compiled, forward, a, b, schedule):
    request = {"precision": "fp16", "schedule": schedule}
    result = compiled(forward, exact(a=a, b=b), random_plans=0, backend="cuda", **request)
    assert "PipelinedMatmul" in result.check().first.cuda


@pytest.mark.parametrize(
    ("skeleton", "method"),
    [
        ("FragmentMatmul", {"matmul": "split_right_inline"}),
        ("PipelinedMatmul", {"precision": "bf16"}),
    ],
)
def test_hoppers_matmuls_are_offered_and_fit_in_registers(compiled, skeleton, method):
    inputs = normal(a=(2048, 4096), b=(4096, 4096))
    result = compiled("a @ b.T", inputs, offered=True, random_plans=5, backend="cuda", **method)
    variant = next(each for each in result.variants if skeleton in each.cuda)
    assert {kernel["spill_bytes"] for kernel in variant.compile_for(90)} == {0}


@pytest.mark.parametrize("fragments", [0, 1])
def test_the_split_falls_back_on_hard_data(compiled, fragments):
    request = {"matmul": "split_left_inline", "schedule": {"fragments": fragments}}
    result = compiled(
        "a @ b", normal(a=(37, 152), b=(152, 43)), random_plans=0, backend="cuda", **request
    )
    for harden in HARD_DATA:
        a, b = harden(*result.problem.draw_inputs(0))
        error = error_against_fp64(result, a, b)
        size = (a.double().square() @ b.double().square()).sqrt()
        for axis in (0, 1):
            allowed = 2e-6 * size.norm(dim=axis) / (a.double() @ b.double()).norm()
            assert (error.norm(dim=axis) <= allowed).all(), (harden, axis)
    a, b = result.problem.draw_inputs(0)
    a[2, 100], a[9, 3], b[77, 5] = torch.inf, torch.nan, -torch.inf
    got, _, _ = result.call(result.models(result.first)[1], [a, b])
    torch.testing.assert_close(got, a @ b, rtol=0, atol=1e-4, equal_nan=True)


def test_an_infinity_reaches_only_the_outputs_that_read_it(compiled):
    inputs = exact(x=(1, 3, 5, 6), w=(3, 4, 3, 3))
    result = compiled(
        "F.conv_transpose2d(x, w.abs() + 0.125, stride=2)",
        inputs,
        random_plans=0,
        backend="cuda",
        schedule=tile(MMA, 4, 8, 8, 16, patch_h=2),
    )
    assert "HAS_ZEROS = true" in result.first.source
    x, w = result.problem.draw_inputs(0)
    x[0, 1, 2, 3] = torch.inf
    got, _, _ = result.call(result.models(result.first)[1], [x, w])
    wanted = torch.nn.functional.conv_transpose2d(x.cpu(), w.cpu().abs() + 0.125, stride=2)
    assert_matches(got.cpu(), wanted)


@pytest.mark.parametrize(("engine", "features"), [(MMA, 5), (WGMMA, 20)])
def test_three_products_are_as_accurate_as_fp32(compiled, engine, features):
    result = compiled(
        "F.conv2d(x, w)",
        normal(x=(1, features, 7, 9), w=(16, features, 3, 3)),
        random_plans=0,
        backend="cuda",
        schedule=tile(engine, 4, 8, 8, 16, products=1),
    )
    assert result.first.plan["groups"][0]["arithmetic"] == "tf32x3"
    x, w = result.problem.draw_inputs(0)
    x[0, 1, 0, 0] = torch.inf
    got, _, _ = result.call(result.models(result.first)[1], [x, w])
    assert_matches(
        got.cpu(), torch.nn.functional.conv2d(x.cpu().double(), w.cpu().double()).float()
    )


@pytest.mark.parametrize(
    ("forward", "x", "w"),
    [
        ("F.conv2d(x, w, stride=32)", (1, 3, 64, 96), (12, 3, 32, 32)),
        ("F.conv2d(x, w, padding=36, dilation=36)", (1, 16, 40, 41), (16, 16, 3, 3)),
        ("F.conv1d(x, w, dilation=4096)", (1, 16, 8300), (16, 16, 3)),
    ],
)
def test_a_convolution_with_a_very_wide_halo_has_a_kernel(compiled, forward, x, w):
    result = compiled(forward, exact(x=x, w=w), random_plans=0, backend="cuda")
    assert backends(result.check().first) == {"cuda"}


def test_a_few_long_scans_are_offered_split(compiled):
    for forward, shape in [("x.cumsum(1)", (2, 1 << 22)), ("x.cumsum(0)", (1 << 18, 64))]:
        result = compiled(forward, normal(x=shape), backend="cuda", offered=True, random_plans=3)
        assert max(each.plan["groups"][0]["schedule"]["splits"] for each in result.variants) > 132


def test_a_product_of_later_elements_may_overflow(compiled):
    inputs = {"x": "torch.tensor([1e-30, 1e-8, 1, 1, 1e30, 1e30, 1, 1, 0, 1, 1, 1] + [1e20] * 12)"}
    compiled("x.cumprod(0)", inputs, random_plans=0, backend="cuda").check()


def test_a_cluster_holds_rows_of_odd_length_in_registers(compiled):
    forward = "x / x.abs().sum(1, keepdim=True)"
    result = compiled(
        forward, normal(x=(40000, 65535)), backend="cuda", offered=True, random_plans=3
    )
    held = [each for each in result.variants if each.plan["groups"][0]["schedule"]["cluster"]]
    assert [each.compile_for(90)[0]["spill_bytes"] for each in held] == [0, 0, 0]


@needs_gpu
@pytest.mark.parametrize(
    ("forward", "shapes"),
    [
        ("x.relu(), x.flip(0)", {"x": ((1 << 31) + 5,)}),
        ("x.amax(), x.argmax()", {"x": ((1 << 31) + 5,)}),
        ("x - x.amax(1, keepdim=True)", {"x": (70001, 32769)}),
        ("x.amin(0), x.T * 2", {"x": (70001, 32769)}),
        ("x.cumsum(1)", {"x": (2100001, 1024)}),
        ("x.unfold(2, 2, 1).amax(3)", {"x": (2060, 1024, 1023)}),
        ("x @ w", {"x": (70001, 16), "w": (16, 32769)}),
        ("x @ w", {"x": (2100001, 1024), "w": (1024, 16)}),
    ],
)
def test_over_two_billion_elements(compiled, forward, shapes):
    if torch.cuda.mem_get_info()[0] < 30e9:
        pytest.skip("it needs 30 GB")
    # Small integers, so that every result is exact.
    inputs = {
        name: f"torch.empty({shape}, dtype=torch.half).random_(2)" for name, shape in shapes.items()
    }
    result = compiled(forward, inputs, random_plans=0, backend="cuda")
    assert backends(result.first) == {"cuda"}
    reference, new = result.models(result.first)
    tensors = result.problem.draw_inputs(0)
    tensors[0].view(-1)[-3] = 2
    with running_kernels():
        for got, wanted in zip(
            tree_leaves(new(*tensors)), tree_leaves(reference(*tensors)), strict=True
        ):
            assert torch.equal(got, wanted)


@pytest.fixture
def scaled_softmax(compiled):
    return compiled("(x * 3).softmax(1)", normal(x=(6, 40)), random_plans=0, backend="cuda")


def test_a_view_that_starts_between_vectors_is_read_right(scaled_softmax):
    reference, new = scaled_softmax.models(scaled_softmax.first)
    x = torch.randn(241, device=scaled_softmax.problem.device)[1:].view(6, 40)
    with running_kernels():
        assert_matches(new(x), reference(x))


def test_the_file_needs_only_pytorch(scaled_softmax, tmp_path):
    imported = set(re.findall(r"^(?:import|from) (\w+)", scaled_softmax.first.source, re.MULTILINE))
    assert imported - set(sys.stdlib_module_names) == {"torch"}
    (tmp_path / "model_new.py").write_text(scaled_softmax.first.source)
    script = f"""import torch, model_new
x = torch.randn(6, 40, device="{"cuda" if ON_GPU else "cpu"}")
torch.testing.assert_close(model_new.ModelNew()(x), (x * 3).softmax(1))
print(len(model_new.ok_compile(model_new.mul_softmax_source, 80)[0]) > 0)"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.stdout == b"True\n", done.stderr.decode()
    assert (b"not on a GPU" in done.stderr) != ON_GPU


@needs_gpu
def test_it_runs_in_a_graph_and_in_a_new_thread(tmp_path):
    result = CASES["split by wgmma"].compiled(tmp_path)
    reference, new = result.models(result.first)
    inputs, graph, outputs = result.problem.draw_inputs(0), torch.cuda.CUDAGraph(), []
    new(*inputs)
    thread = threading.Thread(target=lambda: outputs.append(new(*inputs)))
    thread.start()
    thread.join()
    assert_matches(outputs, [reference(*inputs)])
    with torch.cuda.graph(graph):
        captured = new(*inputs)
    inputs[0].normal_()
    graph.replay()
    assert_matches(captured, reference(*inputs))


@needs_gpu
def test_it_runs_on_the_current_stream(scaled_softmax):
    reference, new = scaled_softmax.models(scaled_softmax.first)
    (x,) = scaled_softmax.problem.draw_inputs(0)
    new(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(1 << 26)  # a kernel on another stream would overtake the next line
        x.normal_()
        assert_matches(new(x), reference(x))


@needs_gpu
def test_its_first_call_can_be_captured(scaled_softmax):
    reference, new = scaled_softmax.models(scaled_softmax.first)
    x, graph = torch.randn(241, device="cuda")[1:].view(6, 40), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = new(x)
    x.normal_()
    graph.replay()
    assert_matches(captured, reference(x))


def build_as_it_says(text, folder, *more_flags):
    (folder / "kernels.cu").write_text(text)
    flags = re.search(r"//   nvcc (.*) -c kernels.cu", text)[1].split()
    command = [toolchain.nvcc(), *flags, "--Werror=all-warnings", *more_flags, "kernels.cu"]
    subprocess.run(command, cwd=folder, check=True)
    return flags[-1]


@needs_nvcc
@pytest.mark.parametrize(
    ("name", "gpu", "target"),
    [("convolution by mma.sync", "A100", "-arch=sm_80"), ("a cluster", "B200", "-arch=sm_90")],
)
def test_nvcc_builds_for_a_gpu_that_is_not_at_hand(tmp_path, name, gpu, target):
    result = CASES[name].compiled(tmp_path, gpu=gpu)
    assert build_as_it_says(result.first.cuda, tmp_path, "-c") == target


@needs_nvcc
def test_nvcc_builds_the_plain_file(tmp_path):
    result = CASES["split by wgmma"].compiled(tmp_path)
    build_as_it_says(result.first.cuda, tmp_path, "-shared", "-Xcompiler=-fPIC", "-o", "k.so")
    library = ctypes.CDLL(str(tmp_path / "k.so"))
    library.model_workspace_bytes.restype = ctypes.c_size_t
    assert library.run_model and library.model_workspace_bytes() >= 70 * 300 * 4
    if not ON_GPU:
        return
    a, b, c = result.problem.draw_inputs(0)
    output = a.new_empty(70, 75)
    workspace = a.new_empty(library.model_workspace_bytes(), dtype=torch.uint8)
    pointers = [ctypes.c_void_p(each.data_ptr()) for each in (a, b, c, output, workspace)]
    assert library.run_model(*pointers, None) == 0
    assert_matches(output, torch.nn.functional.gelu(a.sigmoid() @ b + c))
