"""`optimize --kernel`, which improves the user's own file."""

import shutil
import subprocess
import tomllib

import pytest
from scripted_model import replacement
from search_support import attempts, last_run, serve_fixture, with_model  # noqa: F401

CUDA = """\
template <int kUnroll>
__global__ void twice(const float* x, float* y, int n) {
  for (int i = (blockIdx.x * blockDim.x + threadIdx.x) * ITEMS, end = i + ITEMS; i < end; ++i)
    if (i < n) y[i] = 2 * x[i];
}
"""
SPEC = """\
version = 1
entry = "twice<ITEMS>"
grid = ["cdiv(n, 256 * ITEMS)"]  # größer
block = [256]
arguments = [
  { name = "x", dtype = "float32", shape = ["n"] },
  { name = "y", dtype = "float32", shape = ["n"], role = "out" },
  { name = "n", dtype = "int32" },
]

[sizes]
n = 2560

[tune]
ITEMS = [1, 2, 4]  # for each thread
"""
TRITON = """\
import triton
SPLIT = 1  # tune: 1, 2, 3

@triton.jit
def twice(x, BLOCK: tl.constexpr): ...

def forward(x):
    twice[(cdiv(len(x), BLOCK=256),)](
        x, BLOCK=256,
    )
"""


def improve(fake, kernel, *flags, status=0, **script):
    flags = ["--kernel", kernel, "--reference", fake.problem(**script), "--out", "out", *flags]
    return fake.json("optimize", *flags, status=status)


def write_cuda(runner):
    runner.write("own/mine.toml", SPEC)
    return runner.write("own/mine.cu", CUDA)


def assert_that_the_diff_gives_the_result(fake, *names):
    shutil.copytree(fake.folder / "own", fake.folder / "copy")
    subprocess.run(["git", "apply", "../out/kernel.diff"], cwd=fake.folder / "copy", check=True)
    for name in names:
        assert (fake.folder / "copy" / name).read_bytes() == (
            fake.folder / "out" / name
        ).read_bytes()


def test_a_specs_constants_and_geometry_are_tuned(fake):
    times = {'cdiv(n, 512 * ITEMS)"]  # größer\nblock = [512]': 0.8, "ITEMS = [4, 1, 2]": 1}
    result = improve(fake, write_cuda(fake), times=times)

    assert result["speedup_vs_start"] == 2.5
    assert result["headline"].startswith("Correct, and 2.50x as fast as mine.cu")
    tuned = SPEC.replace("256 *", "512 *").replace("[256]", "[512]").replace("1, 2, 4", "4, 1, 2")
    assert (fake.read("out/mine.toml"), fake.read("out/mine.cu")) == (tuned, CUDA)
    assert_that_the_diff_gives_the_result(fake, "mine.toml")
    assert not fake.requests("trial") and not any(e["trusted"] for e in fake.requests("evaluate"))


def test_each_axis_of_a_block_is_tuned_with_its_axis_of_the_grid(fake):
    geometry = 'grid = ["(n + {}) // {}", "cdiv(n, {})"]\nblock = [{}, {}]\n'
    spec = 'version = 1\nentry = "twice"\n' + geometry
    fake.write("own/mine.toml", spec.format(15, 16, 16, 16, 16))
    times = {"block = [32, 8]": 0.5, "block = [32, 16]": 1}
    result = improve(fake, fake.write("own/mine.cu", CUDA), times=times)

    assert fake.read("out/mine.toml") == spec.format(31, 32, 8, 32, 8)
    assert result["speedup_vs_start"] == 4
    blocks = [tomllib.loads(each["source"])["block"] for each in fake.requests("evaluate")]
    assert max(x * y for x, y in blocks) == 1024


@pytest.mark.parametrize(
    ("reference", "baselines"), [("problem.py", ["eager", "compile"]), ("theirs.cu", ["eager"])]
)
def test_the_start_and_the_result_are_timed_alike_at_the_end(fake, reference, baselines):
    improve(fake, write_cuda(fake), name=reference, times={"ITEMS = [4, 1, 2]": 1})

    start, result = fake.requests("evaluate")[-2:]
    assert start["source"] == SPEC != result["source"]
    assert start["baselines"] == result["baselines"] == baselines


def test_a_cuda_reference_is_not_called_pytorch(fake):
    files = ["--kernel", write_cuda(fake), "--reference", fake.problem("theirs.cu")]
    for command in ("evaluate", "benchmark", "profile", "optimize"):
        out = [] if command == "evaluate" else ["--out", command]
        texts = [fake.run(command, *files, *out).stdout]
        texts += [page.read_text() for page in fake.folder.glob(f"{command}/*.md")]
        assert "The reference's kernel" in "".join(texts) and "eager" not in "".join(texts), command


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")[:-2]])
def test_a_triton_files_knobs_are_tuned_however_it_was_saved(fake, saved):
    times = {"BLOCK=1024, num_warps=8,": 0.2, "SPLIT = 3": 0.3, "BLOCK=1024": 0.4}
    result = improve(fake, fake.write("own/mine.py", saved(TRITON)), times=times)

    tuned = TRITON.replace("=256,\n", "=256, num_warps=8,\n").replace("256", "1024")
    assert (fake.folder / "out/mine.py").read_bytes().decode() == saved(
        tuned.replace("= 1 ", "= 3 ")
    )
    assert result["speedup_vs_start"] == 2.5
    assert_that_the_diff_gives_the_result(fake, "mine.py")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("def forward(x):", "def forward(x):\n    x = layers[0](x)"),
        ("x, BLOCK=256,", "x, BLOCK=256,  # one row (of x"),
        ("@triton.jit", "# no autotune() here\n@triton.jit"),
        ("def forward(x):", 'def forward(x):\n    """Isn\'t twice[grid](x)."""'),
        ("@triton.jit", "@triton.autotune([], [])\n@triton.jit\ndef other(x): ...\n@triton.jit"),
    ],
)
def test_warps_are_given_to_launches_alone(fake, old, new):
    source = TRITON.replace(old, new)
    improve(fake, fake.write("own/mine.py", source), times={"num_warps=8": 0.2})

    assert fake.read("out/mine.py") == source.replace("x, BLOCK=256", "x, BLOCK=256, num_warps=8")


def test_every_listed_value_is_tried_after_any_number_of_rejections(fake):
    source = "X = 1  # tune: 1, 20, 21, 22, 23, 8\n"
    improve(fake, fake.write("mine.py", source), reject_with="X = 2", times={"X = 8": 0.1})

    assert fake.read("out/mine.py").startswith("X = 8")


def test_a_source_in_another_folder_comes_back_beside_its_spec(fake, serve):
    spec = fake.write("own/mine.toml", 'source = "src/impl.cu"\n' + SPEC)
    fake.write("own/src/impl.cu", CUDA)
    server = serve(generator=[replacement("2 * x[i];", "x[i] + x[i];  // TAKES 1 ")])
    improve(fake, spec, *with_model(server, "--max-iterations", 1))

    assert tomllib.loads(fake.read("out/mine.toml"))["source"] == "impl.cu"
    assert_that_the_diff_gives_the_result(fake)
    assert fake.read("copy/src/impl.cu") == fake.read("out/impl.cu") != CUDA
    for own in ("own", "own/src"):
        assert "own folder" in fake.run("optimize", "--kernel", spec, "--out", own, status=2).stderr


def test_a_model_edits_the_code_but_not_the_signature(fake, serve):
    replies = [
        replacement('"int32"', '"int64"'),
        replacement("template", '#include "../other.h"\ntemplate'),
        replacement("2 * x[i];", 'x[i] + x[i];  // "TAKES 1 "') + replacement("[256]", "[128]"),
    ]
    server = serve(generator=replies)
    result = improve(fake, write_cuda(fake), *with_model(server, "--max-iterations", 3))

    signature, header, _ = attempts(last_run(fake))
    assert "may change" in signature["feedback"] and "#include" in header["feedback"]
    assert (result["speedup_vs_start"], result["author"]) == (2, "vllm/coder")
    assert tomllib.loads(fake.requests("evaluate")[-1]["source"])["code"] == fake.read(
        "out/mine.cu"
    )
    assert_that_the_diff_gives_the_result(fake, "mine.cu", "mine.toml")
    assert {each["scope"] for each in last_run(fake)["strategies"]} == {"rules", "shared", "cuda"}


def test_a_kernel_that_nothing_beats_comes_back_unchanged(fake):
    result = improve(fake, write_cuda(fake))

    assert result["headline"].startswith("Nothing beats mine.cu")
    assert (fake.read("out/mine.toml"), fake.read("out/kernel.diff")) == (SPEC, "")


def test_a_wrong_kernel_is_rejected_before_any_search(fake):
    result = improve(fake, fake.write("mine.py", TRITON + "# WRONG"), status=1)

    assert result["feedback"] == "3 of 8 values differ" and len(fake.requests("evaluate")) == 1


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--kernel", "own/mine.cu", "--out", "own"], "the kernel's own folder"),
        (["--kernel", "alone.cu"], "has no spec beside it"),
        (["--kernel", "own/copy.cu"], "describes mine.cu, not copy.cu"),
        (["--kernel", "mine.py"], "--reference is required"),
    ],
)
def test_bad_usage_is_refused(fake, flags, cause):
    write_cuda(fake), fake.write("alone.cu", CUDA), fake.write("mine.py", TRITON)
    fake.write("own/copy.cu", CUDA), fake.write("own/copy.toml", 'source = "mine.cu"\n' + SPEC)

    assert cause in fake.run("optimize", *flags, status=2).stderr and not fake.requests()


def test_the_real_worker_builds_declared_constants_and_edited_code(cli, serve):
    server = serve(
        generator=[replacement("2 * x", "3 * x"), replacement("3 * x[i]", "x[i] + x[i]")]
    )
    flags = with_model(server, "--max-iterations", 2, "--critic-model", "none")
    result = cli.json("optimize", "--kernel", write_cuda(cli), *flags)

    assert (result["correct"], result["speedup_vs_start"]) == (True, None)
    assert [each["correct"] for each in attempts(last_run(cli))] == [False, True]
