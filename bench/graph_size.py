"""Measures how the time to trace and compile grows with the graph.

    python bench/graph_size.py OUT

Each model is a stack of residual blocks, and goes through `optimize --compile-only` with an empty
OPENKERNEL_HOME and empty caches of compiled kernels. It needs no GPU.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

_REFERENCE = """import torch
from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.linear = nn.LayerNorm(256), nn.Linear(256, 256)

    def forward(self, x):
        y = self.linear(self.norm(x))
        y = (y * y.sigmoid()).softmax(1)
        return x + (y - y.mean(1, keepdim=True)).tanh() * 0.5


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.Sequential(*(Block() for _ in range({blocks})))

    def forward(self, x):
        return self.blocks(x)


def get_inputs():
    return [torch.randn(512, 256)]
"""
_NODES_OF_BLOCK = 10


def measure(folder: Path, nodes: int) -> dict[str, Any]:
    folder.mkdir(parents=True)
    reference = folder / "reference.py"
    reference.write_text(_REFERENCE.format(blocks=nodes // _NODES_OF_BLOCK))
    command = [sys.executable, "-m", "openkernel", "optimize", "--reference", str(reference)]
    flags = ["--gpu", "H100", "--model", "none", "--compile-only", "--json"]
    # The sizes share most of their kernels, so a shared cache would charge the first for them all.
    stores = {"OPENKERNEL_HOME": "home", "TRITON_CACHE_DIR": "triton", "CUDA_CACHE_PATH": "cuda"}
    done = subprocess.run(
        [*command, *flags, "--out", str(folder / "out")],
        env=os.environ | {name: str(folder / store) for name, store in stores.items()},
        stdout=subprocess.PIPE,
        check=True,
    )
    result = json.loads(done.stdout)
    return {"nodes": nodes, "steps": len(result["plan"]["groups"]), **result["seconds"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--nodes", type=int, nargs="+", default=[100, 1_000, 10_000])
    arguments = parser.parse_args()
    rows = []
    for nodes in arguments.nodes:
        rows.append(measure(arguments.out.absolute() / str(nodes), nodes))
        print(json.dumps(rows[-1]), flush=True)
    (arguments.out / "result.json").write_text(json.dumps(rows, indent=2))


if __name__ == "__main__":
    main()
