"""The committed page, tables and held-out problems."""

import csv
import math
import runpy
import subprocess
import sys

import pytest
import torch
from scratch_project import ROOT, SCRIPTS

SUITE = runpy.run_path(str(SCRIPTS / "suite.py"))


def test_the_page_and_its_plot_agree_with_the_tables():
    done = subprocess.run([sys.executable, SCRIPTS / "publish.py", "--check"], capture_output=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("level", "size"), [(1, 100), (2, 97)])
def test_a_levels_score_can_be_worked_out_from_the_table_alone(level, size):
    logs = []
    with open(SCRIPTS / "h100.csv", newline="") as table:
        for row in csv.DictReader(table):
            if row["problem"] in SUITE["within"](f"level{level}"):
                has_kernel = row["correct"] == row["changes_reference"] == "true"
                ours = float(row["t_new_ms" if has_kernel else "t_ref_ms"])
                logs += [math.log(float(row["t_compile_ms"]) / ours)] if row["t_compile_ms"] else []
    lines = (ROOT / "docs/results.md").read_text().splitlines()
    cells = next(line for line in lines if line.startswith(f"| **Level {level}**")).split(" | ")

    assert cells[1].endswith(f" of {size}")
    assert cells[2].startswith(f"{math.exp(sum(logs) / len(logs)):.2f} ")


def test_the_lists_hold_each_problem_of_three_levels_once():
    lists = dict(SUITE["LISTS"])
    few_channels = lists.pop("few-channels")
    names = [SUITE["short_name"](key) for members in lists.values() for key in members]
    sizes = {1: 100, 2: 100, 3: 50}
    expected = [f"L{level}#{n + 1}" for level, size in sizes.items() for n in range(size)]

    assert sorted(names) == sorted(expected)
    assert few_channels.items() < (lists["level1-conv"] | lists["level2-conv"]).items()
    assert len(set(SUITE["SAMPLE"])) == len(SUITE["HELD_OUT"]) == 30


# In eager PyTorch alone. The compiler must not meet them in tests, or they would not be held out.
@pytest.mark.parametrize("key", sorted(SUITE["HELD_OUT"]))
def test_a_held_out_problem_builds_and_runs(key):
    problem = runpy.run_path(str(ROOT / f"bench/held_out/{key}.py"))
    with torch.device("meta"), torch.no_grad():
        output = problem["Model"](*problem["get_init_inputs"]())(*problem["get_inputs"]())

    assert output.is_meta and output.dtype == torch.float32 and output.numel() > 0
