"""Which of the user's files go to a remote worker."""

import base64
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from remote_support import on_commands, on_sites

from openkernel.remote.files import LIMIT_BYTES, Luggage

EXAMPLES = Path(__file__).parents[2] / "examples" / "kernels"


def sent(tmp_path, files, op="load", luggage=None, **fields):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
    request = {"op": op, "path": str(tmp_path / next(iter(files))), **fields}
    packed = (luggage or Luggage()).pack(request)
    return {str(Path(name).relative_to(tmp_path)): content for name, content in packed.items()}


@pytest.mark.parametrize(
    ("main", "needed"),
    [
        ("import os, a, b as c", {"a.py": "def f():\n  import d", "b.py": "", "d.py": "import a"}),
        ("\ufeffimport a\r\n", {"a.py": "\ufeffimport b\r\n", "b.py": ""}),
        ("from p import q", {"p/__init__.py": "", "p/q.py": "from . import r", "p/r.py": ""}),
        ("import p.q.r", {"p/q/r.py": "from ..s import t", "p/s.py": ""}),
        ("importlib.import_module('p.q')", {"p/q.py": ""}),
        ("load(HERE / 'data' / 'a b.npy')", {"data/a b.npy": ""}),
        ("load(['k.cu'], ['-Iinc'])", {"k.cu": '#include "k.cuh"', "inc/k.cuh": ""}),
        ("load(['k.cu'], ['-I=inc'])", {"k.cu": '#include "k.cuh"', "inc/k.cuh": ""}),
        ("sys.path.append('../lib')\nimport a", {"../lib/a.py": "import b", "../lib/b.py": ""}),
        ("sys.path.append(HERE.parent)\nfrom lib import a", {"../lib/a.py": ""}),
        ("import a; (", {}),
    ],
)
def test_a_reference_takes_what_it_needs_and_no_more(tmp_path, main, needed):
    (tmp_path / "own").mkdir()
    files = {"main.py": main, "unused.py": "", "data/unused.npy": "", **needed}
    packed = sent(tmp_path, {f"own/{name}": text for name, text in files.items()})

    expected = [(tmp_path / "own" / name).resolve() for name in ("main.py", *needed)]
    assert set(packed) == {str(path.relative_to(tmp_path)) for path in expected}


def test_hidden_files_and_settings_stay_though_they_are_named(tmp_path):
    named = {".env": "", ".git/config": "", "openkernel.toml": ""}

    assert set(sent(tmp_path, {"main.py": repr([*named, ".git", "config"]), **named})) == {
        "main.py"
    }


def test_a_kernel_takes_only_sources_from_its_own_folder(tmp_path):
    files = {"own/k.py": "", "own/b.cu": "", "own/keys.json": "", "other.py": "", "keys.txt": ""}
    (tmp_path / "own").mkdir()
    (tmp_path / "own/link.py").symlink_to(tmp_path / "keys.txt")
    names = ["b.cu", "keys.json", "../other.py", "link.py", '#include "keys.json"']
    source = f"import link\nfrom .. import other\nx = {names}"

    assert set(sent(tmp_path, files, op="any", source=source)) == {"own/k.py", "own/b.cu"}


@pytest.mark.parametrize("given", ["k/a.cu", "k/a.toml"])
def test_cuda_takes_its_spec_and_headers(tmp_path, given):
    files = {
        given: "",
        "k/a.toml": 'includes = ["../inc", "empty"]',
        "k/a.cu": '#include <cuda.h>\n#include "../b.h"\n#include <c.cuh>',
        "b.h": "",
        "inc/c.cuh": '#include "d.cuh"',
        "inc/d.cuh": "",
    }
    (tmp_path / "k/empty").mkdir(parents=True)

    assert set(sent(tmp_path, files, "evaluate", source=files[given])) == {*files, "inc", "k/empty"}


def test_an_edit_of_cuda_takes_the_headers_that_it_adds(tmp_path):
    files = {"a.toml": 'includes = ["inc"]', "a.cu": "", "inc/new.cuh": ""}
    edited = 'code = "// faster\\n#include <new.cuh>\\n"\n' + files["a.toml"]

    assert set(sent(tmp_path, files, "evaluate", source=edited)) == {*files, "inc"}


def test_only_changes_travel_again(tmp_path):
    luggage = Luggage()
    sent(tmp_path, {"main.py": "import a, b", "a.py": "x = 1", "b.py": ""}, luggage=luggage)
    (tmp_path / "b.py").unlink()
    again = sent(tmp_path, {"main.py": "import a, b", "a.py": "x = 2"}, luggage=luggage)

    assert again == {"a.py": base64.b64encode(b"x = 2").decode(), "b.py": None}


def test_too_much_is_refused_by_name(fake):
    with open(fake.folder / "big.pt", "wb") as big:
        big.truncate(LIMIT_BYTES)
    problem = fake.write("problem.py", "#{}\nload('big.pt')")
    done = fake.run("optimize", "--reference", problem, *on_sites(fake, "a"), status=2)

    assert f"The largest is {fake.folder}/big.pt" in done.stderr and not fake.requests("load")


REFERENCE = """
import json, pathlib, torch
from layers.scaling import scale

SHAPE = json.loads((pathlib.Path(__file__).parent / "shape.json").read_text())

class Model(torch.nn.Module):
    def forward(self, x):
        return scale(x).relu()

def get_inputs():
    return [torch.randn(SHAPE)]
"""
KERNEL = """
import torch
from constants import FACTOR

class ModelNew(torch.nn.Module):
    def forward(self, x):
        return (x * FACTOR).clamp(min=0)
"""


@pytest.fixture
def blind(cli):
    """A real worker, from which the folder `project` is hidden."""
    (cli.folder / "project").mkdir()
    wrapper = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", str(cli.folder / "project")]
    if not shutil.which("bwrap") or subprocess.run([*wrapper, "true"]).returncode:
        pytest.skip("bubblewrap cannot run here")
    return on_commands(shlex.join([*wrapper, sys.executable, "-m", "openkernel", "worker"]))


def test_a_real_worker_needs_nothing_but_what_travels(cli, blind):
    reference = cli.write("project/reference.py", REFERENCE)
    cli.write("project/shape.json", "[4, 8]")
    cli.write("project/layers/scaling.py", "def scale(x):\n    return x * 3\n")
    cli.write("project/kernels/constants.py", "FACTOR = 3\n")
    kernel = cli.write("project/kernels/kernel.py", KERNEL)
    lonely = cli.write("project/kernels/lonely.cu", "")
    flags = ["evaluate", "--reference", reference, *blind, "--kernel", kernel, lonely]
    right, wrong = cli.json(*flags, status=1)["verdicts"]

    assert right["correct"] and right["flops"], right["feedback"]
    assert wrong["feedback"].startswith(f"{cli.folder}/{lonely} has no spec")


def test_a_real_worker_builds_cuda_from_what_travels(cli, blind):
    for name in ("reference.py", "fused.cu", "fused.toml"):
        shutil.copy(EXAMPLES / name, cli.folder / "project")
    cli.write("project/fused.cu", '#include "inner/own.cuh"\n' + cli.read("project/fused.cu"))
    cli.write("project/inner/own.cuh", "#pragma once\n")
    flags = ["--reference", "project/reference.py", "--kernel", "project/fused.cu", *blind]

    assert cli.json("evaluate", *flags)["correct"]
