"""`index_add` and `scatter_add`: a copy, and a kernel that adds to it with atomics."""

import pytest
import torch
from generated_harness import running_kernels

from openkernel.worker.offline import compile_only, import_source

BACKENDS = pytest.mark.parametrize("backend", ["triton", "cuda"])
INPUTS = {
    "x": "torch.randn(9, 5, 12)",
    "y": "torch.randn(9, 5, 12)",
    "at": "torch.randint(5, (9,))",
    "each": "torch.randint(5, (9, 5, 12))",
}
SUMS = {
    "rows": "x.index_add(0, at, y.tanh())",
    "onto zeros": "torch.zeros_like(x).index_add(0, at, x[at.flip(0)] * y[:, :1, :1])",
    "in place": "torch.zeros_like(x).index_add_(0, at.int(), y, alpha=-2)",
    "last axis": "x.index_add(-1, at, y[..., :9])",
    "one entry": "x[0, 0].index_add(0, at[:1], y[0, 0, :1])",
    "counts": "x.new_zeros(5).index_add(0, at, x.new_ones(9))",
    "transposed": "x.mT.index_add(2, at[:5], y.mT)",
    "doubles": "x.double().index_add(0, at, y.double())",
    "elements": "x.scatter_add(1, each, y.exp())",
    "a larger source": "x.scatter_add(2, each[:4, :, :7], y)",
    "a broadcast index": "x.scatter_add(0, at[:, None, None].expand_as(y), y)",
    "twice onto one tensor": "x.index_add(0, at, y), x.index_add(0, at, -y), x + 1",
    "one after another": "x.index_add(0, at, y).scatter_add(1, each, x)",
    "between reductions": "x.softmax(2).index_add(0, at, y.cumsum(1)).sum(0)",
    "around a matmul": "(x @ y.mT).index_add(0, at, y @ x.mT) @ x",
    "into an argument": "x.index_add_(0, at, x[at])",
}


@BACKENDS
@pytest.mark.parametrize("forward", SUMS.values(), ids=SUMS)
def test_kernels_add_every_entry_once(compiled, backend, forward):
    made = compiled(forward, INPUTS, backend=backend, random_plans=2).check()

    calls = [group for group in made.first.plan["groups"] if group["family"] == "pytorch"]
    assert not {"aten.index_add", "aten.scatter_add"} & {group["operators"][0] for group in calls}
    assert "atomic" in made.first.source


def test_rows_are_added_as_vectors(compiled):
    inputs = {"x": "torch.randn(64, 100)", "at": "torch.randint(64, (64,))"}
    made = compiled("x.index_add(0, at, x)", inputs, random_plans=0)
    job = made.first.jobs[1]
    x, at = made.problem.draw_inputs(2)

    with compile_only(90) as kernels:
        getattr(import_source(job["source"]), job["entry"])(x.device, x, at, x.clone())

    assert "add.v4.f32" in kernels[0].asm["ptx"]


@pytest.mark.parametrize(
    ("tail", "written"), [("", "index_add_ptr"), (".tanh()", "tanh_ptr")], ids=["result", "inner"]
)
def test_the_cuda_file_asks_only_for_the_result(compiled, tail, written):
    made = compiled(f"x.index_add(0, at, y){tail}", INPUTS, backend="cuda", random_plans=0)

    parameters = made.first.cuda.partition("cudaError_t run_model(")[2].partition(")")[0]
    tensors = [word.rstrip(",") for word in parameters.split() if "_ptr" in word]
    assert tensors == ["at_ptr", "x_ptr", "y_ptr", written]


def test_the_entries_may_change_in_number(compiled):
    inputs = {"x": "torch.randn(7, 8)", "y": "torch.randn(n, 8)", "at": "torch.randint(7, (n,))"}
    made = compiled("x.index_add(0, at, y)", inputs, sizes={"n": 20}, dynamic="n=1..99")

    assert made.first.families == ["pointwise", "pointwise"]
    for count in (1, 99):
        made.check(sizes={"n": count})


def test_deterministic_algorithms_get_pytorchs_sum(compiled):
    made = compiled(SUMS["rows"], INPUTS, random_plans=0)
    reference, new = made.models(made.first)
    inputs = made.problem.draw_inputs(2)

    torch.use_deterministic_algorithms(True)
    try:
        with running_kernels(), pytest.warns(RuntimeWarning, match="not deterministic"):
            assert torch.equal(new(*inputs), reference(*inputs))
    finally:
        torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize("dtype", ["half", "long"])
def test_other_types_stay_pytorchs(compiled, dtype):
    made = compiled(f"x.{dtype}().index_add(0, at, y.{dtype}())", INPUTS, random_plans=0).check()

    assert "only in fp32 and fp64" in made.first.plan["groups"][-1]["reason"]
