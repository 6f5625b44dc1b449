"""Every family of the CUDA back end at ragged sizes, for its tests and for bench/cuda_sanitizer.py.

Each case has the schedule fields that make its kernel take the path that it is named after.
"""

from dataclasses import dataclass, field

from generated_harness import Compiled, reference_text


@dataclass
class Case:
    forward: str
    inputs: dict
    shows: str  # text that only this path prints
    schedule: dict = field(default_factory=dict)
    request: dict = field(default_factory=dict)
    needs_gpu: bool = False

    def compiled(self, folder, **request):
        request = {"backend": "cuda", "schedule": self.schedule, **self.request, **request}
        return Compiled(folder, reference_text(self.forward, self.inputs), **request)


def normal(**shapes):
    return {name: f"torch.randn({shape})" for name, shape in shapes.items()}


def exact(**shapes):
    """Multiples of an eighth, which TF32 holds exactly, so that one misplaced tap shows."""
    return {name: f"torch.randint(-8, 9, {shape}) / 8" for name, shape in shapes.items()}


def rows(warps, row_threads, items, lanes, along_rows=0, splits=1, cluster=0, strip=0):
    return locals()


def tile(engine, warps, tile_h, tile_w, columns, channels=8, flat=0, **more):
    fields = {"stage_rows": 1, "patch_d": 1, "patch_h": 1, "fold_w": 0, **locals(), **more}
    return {name: value for name, value in fields.items() if name != "more"}


def pipeline(pipelines, cluster, block_n=256, stages=3):
    return {"block_m": 128, "splits": 1, **locals()}


DIRECT, MMA, WGMMA, SWAPPED = range(4)
POOL = "F.max_pool2d(x, 3, 2, 1)"
PRODUCT = "F.gelu(a.sigmoid() @ b + c)"
FACTORS = normal(a=(70, 300), b=(300, 75), c=(75,))
ALIGNED_FACTORS = normal(a=(2, 72, 200), b=(2, 200, 136), c=(136,))

CASES = {
    "pointwise vectors": Case(
        "(x * b).tanh() + x.flip(0).half(), x > b", normal(x=(37, 44), b=(44,)), "ok::load<4>"
    ),
    "pointwise transposed": Case("x.T + y", normal(x=(67, 45), y=(45, 67)), "__shared__"),
    "resident rows": Case(
        "F.layer_norm(x, (332,), w).softmax(1), x.argmax(1)",
        normal(x=(13, 332), w=(332,)),
        "ok::Moments",
        rows(4, 64, 2, 4),
    ),
    "looped rows": Case(
        "x.log_softmax(1), x.prod(1)", normal(x=(5, 301)), "--step", rows(2, 32, 3, 1)
    ),
    "split columns": Case(
        "(x - x.mean(0)) / x.std(0)", normal(x=(201, 28)), "_finish", rows(2, 16, 2, 4, 1, 3)
    ),
    "unaligned columns": Case(
        "x.sum(0), x.argmin(0)",
        normal(x=(37, 45)),
        "__syncthreads();\n    ok::",
        rows(2, 2, 4, 1, 1),
    ),
    "a cluster": Case(
        "x.softmax(1), x.var(1)",
        normal(x=(3, 1804)),
        "__cluster_dims__(4)",
        rows(2, 64, 2, 4, splits=4, cluster=1),
        needs_gpu=True,
    ),
    "scans": Case(
        "x.cumsum(1).softmax(1), x.cummax(1)[0]", normal(x=(5, 1100)), "ok::scan", rows(4, 64, 2, 4)
    ),
    "split scans": Case(
        "x.cumsum(1).softmax(1), *x.cummax(1)",
        normal(x=(3, 1100)),
        "_total_ptr",
        rows(2, 32, 2, 4, splits=3),
    ),
    "split scans down columns": Case(
        "x.cumsum(0)", normal(x=(37, 12)), "_total_ptr", rows(1, 1, 4, 4, 1, splits=5)
    ),
    "scans down columns": Case("x.cumsum(0)", normal(x=(37, 12)), "_so_far", rows(1, 1, 8, 4, 1)),
    "pooling": Case(POOL, normal(x=(2, 5, 17, 19)), "top = ", {"strip": 4}),
    "pooling in steps": Case(POOL, normal(x=(2, 5, 17, 19)), "++step", rows(4, 1, 3, 1, 1)),
    "ieee matmul": Case(PRODUCT, FACTORS, "MatmulTile", {"splits": 2}, {"matmul": "direct"}),
    "split by mma.sync": Case(
        PRODUCT,
        FACTORS,
        "cp.async",
        {"wgmma": 0, "stages": 2, "chunk": 128, "block_n": 64},
        {"matmul": "split_left_inline"},
    ),
    "split by wgmma": Case(
        PRODUCT, FACTORS, "copy_box", {"chunk": 128}, {"matmul": "split_right_inline"}
    ),
    "right operand in fragments": Case(
        "F.gelu(a.sigmoid() @ b.mT + c)",
        normal(a=(150, 456), b=(139, 456), c=(139,)),
        "First = Right",
        {"fragments": 1, "chunk": 128, "splits": 1},
        {"matmul": "split_right_inline"},
    ),
    "left operand in fragments": Case(
        "a.mT @ b.tanh() + c",
        normal(a=(2, 300, 148), b=(2, 300, 75), c=(75,)),
        "First = Left",
        {"fragments": 1, "splits": 2},
        {"matmul": "split_left_inline"},
    ),
    "bf16 matmul": Case(
        "(a @ b + c).relu()",
        ALIGNED_FACTORS,
        "ok::Operands::Bf16",
        {"splits": 2, "block_n": 128},
        {"precision": "bf16"},
    ),
    "pipelined matmul": Case(
        "(a @ b + c).relu()",
        exact(a=(2, 300, 136), b=(2, 136, 264), c=(300, 264)),
        "PipelinedMatmul",
        pipeline(4, cluster=2),
        {"precision": "bf16"},
    ),
    "depthwise convolution": Case(
        "F.conv2d(x, w, padding=1, stride=(2, 1), groups=5).relu()",
        exact(x=(2, 5, 19, 21), w=(5, 1, 3, 3)),
        "DirectConvolution",
        tile(DIRECT, 2, 8, 16, 1, 1),
    ),
    "convolution by mma.sync": Case(
        "F.max_pool2d(F.conv2d(x, w, stride=2, dilation=(1, 2)), 2).softmax(1)",
        exact(x=(2, 5, 21, 27), w=(20, 5, 3, 3)),
        "each_in_window",
        tile(MMA, 4, 8, 16, 32, fold_w=1),
    ),
    "convolution by wgmma": Case(
        "y = F.conv2d(x, w, padding=1)\ny, y.var((0, 2, 3))",
        exact(x=(2, 16, 11, 13), w=(70, 16, 3, 3)),
        "fold_image",
        tile(SWAPPED, 4, 1, 128, 64, flat=1, stage_rows=2),
    ),
    "three products": Case(
        "F.conv2d(x, w, padding=1)",
        exact(x=(1, 12, 9, 13), w=(20, 12, 3, 3)),
        "PRODUCTS = 3",
        tile(WGMMA, 4, 8, 16, 24, products=1),
    ),
    "transposed convolution": Case(
        "F.conv_transpose3d(x, w, stride=2, padding=1, groups=2)",
        exact(x=(1, 6, 3, 5, 6), w=(6, 5, 3, 3, 4)),
        "PHASES = 2",
        tile(WGMMA, 4, 8, 8, 24, patch_d=2),
    ),
}
