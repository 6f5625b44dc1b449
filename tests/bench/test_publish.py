"""bench/kernelbench/publish.py, on sweeps of the fake worker."""

import json

import pytest
from scratch_project import Project

STATE = "out/default.json"
LATER = "2999-01-01T00:00:00Z"
CONV = "level1/2_conv"


@pytest.fixture
def project(fake):
    return Project(fake)


def test_the_pages_scores_are_the_engines(project):
    project.reproduce("--part", "default")
    state = json.loads(project.fake.read(STATE))
    state["rows"][CONV] |= {"passes_kernelbench": True, "t_without_rewrites_ms": 0.8}
    project.fake.write(STATE, json.dumps(state))
    project.publish("out")
    folders = project.fake.json("sweep", "--summary", "--state", STATE)["folders"]

    def cell(score):
        return "{geometric_mean:.2f} ({median:.2f})".format(**score)

    one = folders["level1"]
    sides = ["vs_compile", "vs_eager", "vs_faster", "vs_compile_without_rewrites"]
    assert " | ".join(["3 of 3", *(cell(one[side]) for side in sides)]) in project.figures("scores")
    strict = cell(one["vs_compile_by_kernelbench"])
    assert f"**Level 1** | 1 of 3 | {strict} |" in project.figures("kernelbench-rule")
    shares = " / ".join(f"{one['vs_compile'][f'fast_{p}']:.0%}" for p in (1, 1.5, 2))
    assert f"| Level 1 | Ours | {shares} |" in project.figures("fast")
    three = cell(folders["level3"]["vs_compile"])
    assert f"**Level 3** | 1 of 2 | {three} |" in project.figures("scores")
    assert "| L1#3 slow | 0.80 | 1.07 |" in project.figures("losses")
    assert "| L3#2 broken | 0.75 | 1.00 | No correct kernel |" in project.figures("losses")


def test_a_level_has_no_score_until_runs_have_covered_it(project):
    project.reproduce("--problem", "L1#2,L1#3")
    project.publish(project.altered(STATE, "monday.json", commit="aaaaaaa11111"))

    assert "Level 1: no score yet, with 2 of 3 problems measured." in project.figures("scores")
    assert "Level 2: not measured yet." in project.figures("scores")
    for block in ("scores", "kernelbench-rule", "fast", "roofline", "effort"):
        assert "Level 1 |" not in project.figures(block).replace("**", "")
    assert "The defaults: no score yet, with 2 of 4" in project.figures("precisions")

    project.reproduce("--problem", "L1#23", out="next")
    versions = {"torch": "3.0", "triton": "4.0"}
    project.publish(
        project.altered("next/default.json", "friday.json", commit="b" * 12, versions=versions)
    )
    assert "| **Level 1** | 3 of 3 | 1.53 (1.50) |" in project.figures("scores")
    assert "| 2 | aaaaaaa | fake, |" in project.figures("origins")
    assert "| 1 | bbbbbbb | 3.0, 4.0 |" in project.figures("origins")


def test_the_newest_row_wins_though_it_is_worse_but_the_first_held_out_run_stays(project):
    project.reproduce("--problem", "L1#2,operations,chains,networks")
    worse = project.altered(STATE, "worse.json", finished_at=LATER, t_new_ms=1.0)
    mended = project.altered("out/held-out.json", "mended.json", finished_at=LATER, t_new_ms=0.25)
    project.publish(worse, mended)
    project.publish("out")

    assert project.table("h100.csv")[CONV]["t_new_ms"] == "1"
    first, later = project.figures("held-out").split("After all of them were run again.")
    assert "3.00 (3.00)" in first and "6.00" not in first and "6.00 (6.00)" in later


def test_held_out_problems_that_were_run_again_are_counted(project):
    project.reproduce("--part", "held-out")
    project.run("reproduce.py", "--out", "next", "--problem", "chains")
    project.publish("out", project.altered("next/held-out.json", "again.json", finished_at=LATER))
    assert "After 1 of them were run again." in project.figures("held-out")


def test_a_replay_keeps_what_the_plan_took_to_find(project):
    project.reproduce("--problem", "L1#2", "--eager-only")
    tuned = project.swept()[CONV]
    assert "--replay adds it" in project.publish("out", status=2)
    for _ in range(2):
        project.run("reproduce.py", "--out", "out", "--problem", "L1#2", "--replay")
    project.publish("out")

    row = project.table("h100.csv")[CONV]
    assert int(row["experiments"]) == tuned["experiments"] != project.swept()[CONV]["experiments"]
    assert (row["t_compile_ms"], row["sweep_seconds"]) == ("1.5", "")


def test_rows_measured_otherwise_go_in_no_table(project):
    project.reproduce("--problem", "L1#2")
    for fields, reason in [
        ({"gpu": "NVIDIA H200"}, "it ran on NVIDIA H200"),
        ({"hash": "0" * 32}, "not the pinned one"),
        ({"depth": "checked"}, "not timed"),
        ({"model": "any"}, "a language model"),
        ({"rewrites": False}, "its settings"),
        ({"backend": "triton"}, "its settings"),
        ({"rules": {"mode": "eval"}}, "its settings"),
        ({"rules": {"backward": True}}, "its settings"),
        ({"rules": {"precision": "fp16"}}, "its settings"),
    ]:
        assert reason in project.publish(project.altered(STATE, "other.json", **fields), status=2)
    assert not list(project.scripts.glob("*.csv"))


def test_a_bad_run_changes_no_table(project):
    project.reproduce("--problem", "L1#2")
    for name, text, message in [
        ("cut.json", project.fake.read(STATE)[:100], "is not a sweep's state"),
        ("list.json", "[]", "is not a sweep's state"),
        ("newer.json", '{"version": 2}', "newer openkernel"),
        ("newer.csv", "problem,format\na,2\n", "newer openkernel"),
        ("other.csv", "problem;format\na;1\n", "is not a table of results"),
    ]:
        assert message in project.publish("out", project.fake.write(name, text), status=2)
    assert "holds no run" in project.publish("out", "nowhere", status=2)
    assert not list(project.scripts.glob("*.csv"))


def test_the_check_notices_a_change_to_the_table_the_page_or_the_plot(project):
    project.reproduce("--problem", "L1")
    project.publish("out")
    table = project.scripts / "h100.csv"
    as_saved = table.read_text().replace("true", "TRUE").replace("\n", "\r\n")
    table.write_bytes(as_saved.encode("utf-8-sig"))
    project.publish("--check")

    for name, old, new in [
        ("bench/kernelbench/h100.csv", b",0.5,", b",0.4,"),
        ("docs/results.md", b"1.53", b"1.54"),
        ("docs/images/results.png", b"Description\0", b"Description\0x"),
    ]:
        path = project.folder / name
        before = path.read_bytes()
        start = before.index(old)
        path.write_bytes(before[:start] + new + before[start + len(new) :])
        project.publish("--check", status=1)
        path.write_bytes(before)
