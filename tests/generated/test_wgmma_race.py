"""No kernel may write to registers that a running `wgmma` reads."""

import pytest
import triton

from openkernel.worker.compile_job import run_job
from openkernel.worker.cuda.generated import kernels_of
from openkernel.worker.offline import import_source
from openkernel.worker.wgmma_race import disassemble, overwrites_a_running_operand

PRODUCT = "HGMMA.64x128x16.F32 R24, R88, gdesc[UR4], R24, gsb0"
OTHER = "HGMMA.64x128x16.F32 R24, gdesc[UR8], R24, gsb0"
WAIT, WAIT_FOR_EARLIER = "WARPGROUP.DEPBAR.LE gsb0, 0x0", "WARPGROUP.DEPBAR.LE gsb0, 0x1"
LOAD, AGAIN = "LDS R90, [R2]", "@P0 BRA `(.L_x_0)"
MATRICES = {"a": "torch.empty(1024, 4096)", "b": "torch.empty(1024, 4096)"}
COMPUTED_FIRST_OPERANDS = [
    ("a @ b.T", MATRICES, "pass", {"matmul": "split_left_inline"}),
    ("a @ b.T", MATRICES, "pass", {"matmul": "split_right_inline"}),
    ("a.tanh() @ b.T", MATRICES, "pass", {"precision": "bf16"}),
    (
        "self.conv(x)",
        {"x": "torch.empty(16, 256, 56, 56)"},
        "self.conv = nn.Conv2d(256, 128, 1)",
        {},
    ),
]


@pytest.mark.parametrize(
    ("code", "races"),
    [
        ([LOAD, PRODUCT, AGAIN, WAIT], True),
        ([LOAD, PRODUCT, WAIT, AGAIN], False),
        ([LOAD, PRODUCT, WAIT_FOR_EARLIER, AGAIN], True),
        ([LOAD, PRODUCT, OTHER, WAIT_FOR_EARLIER, AGAIN], False),
        ([OTHER, WAIT, LOAD, PRODUCT, AGAIN], False),
        ([PRODUCT, "@P1 SHFL.BFLY PT, R91, R4, 0x1, 0x1f", WAIT], True),
        ([PRODUCT, "STS [R88], R89", "MOV R92, R88", "ISETP.GE P0, PT, R88, RZ, PT", WAIT], False),
        ([PRODUCT, "EXIT", LOAD], False),
    ],
)
def test_every_path_to_a_wait_is_followed(code, races):
    lines = [f"        /*{16 * place:04x}*/   {each} ;" for place, each in enumerate(code)]
    assert overwrites_a_running_operand("\n".join([".L_x_0:", *lines])) == races


@pytest.mark.parametrize(("forward", "inputs", "init", "request_"), COMPUTED_FIRST_OPERANDS)
def test_a_loop_waits_for_a_product_from_registers(compiled, forward, inputs, init, request_):
    made = compiled(forward, inputs, init, random_plans=0, all_schedules=True, **request_)
    jobs = {job["source"]: job for each in made.variants for job in each.jobs}
    waiting = [job for source, job in jobs.items() if "ok_finished(" in source]

    assert waiting and {run_job(job, 90)["error"] for job in waiting} == {None}


@pytest.mark.skipif(not triton.__version__.startswith("3.6"), reason="others may not race")
def test_without_the_wait_a_variant_is_dropped(compiled):
    made = compiled("a @ b.T", MATRICES, random_plans=0, matmul="split_left_inline")
    job = made.first.jobs[-1]
    hasty = job | {"source": job["source"].replace("= ok_finished(", "= (")}

    assert "Triton compiled a race" in run_job(hasty, 90)["error"]


def test_cudas_product_from_registers_has_no_race(compiled, tmp_path):
    request = {"backend": "cuda", "matmul": "split_right_inline", "schedule": {"fragments": 1}}
    module = import_source(compiled("a @ b.T", MATRICES, random_plans=0, **request).first.source)
    kernel = next(each for each in kernels_of(module) if "FragmentMatmul" in each.source)
    (tmp_path / "kernel.cubin").write_bytes(module.ok_compile(kernel.source, 90)[0])
    listing = disassemble(tmp_path / "kernel.cubin")

    assert "HGMMA" in listing and not overwrites_a_running_operand(listing)
