"""`openkernel dashboard` without a browser: its guards, its flags, and the stores that it reads."""

import json
import re
import sqlite3
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import closing

import pytest
from ui_support import RECORDED, dashboard


def fetch(url, method="GET", **headers):
    try:
        answer = urllib.request.urlopen(urllib.request.Request(url, None, headers, method=method))
    except urllib.error.HTTPError as error:
        answer = error
    with answer:
        return answer.status, answer.read().decode()


def views(cli, *paths, flags=()):
    """Through the pipe that the terminal app uses."""
    command = [sys.executable, "-m", "openkernel", "dashboard", "--stdio", *flags]
    lines = "".join(f"/api/{path}\n" for path in paths)
    printed = subprocess.check_output(
        command, input=lines, text=True, env=cli.environment, cwd=cli.folder
    )
    return [json.loads(line) for line in printed.splitlines()]


def test_it_answers_only_its_own_pages_and_only_reads(cli):
    with dashboard(environment=cli.environment) as url:
        assert url.startswith("http://127.0.0.1:")
        assert json.loads(fetch(f"{url}/api/runs")[1])["runs"] == []
        assert fetch(f"{url}/api/runs", Host="other.example")[0] == 403
        assert fetch(f"{url}/api/runs", Origin="http://other.example")[0] == 403
        assert fetch(f"{url}/api/runs", "DELETE")[0] == 405
        for path in (
            "api/run/1",
            "api/run/N",
            "api/sweep/0",
            "export?run=x",
            "%2e%2e/store.sqlite",
        ):
            status, body = fetch(f"{url}/{path}")
            assert status == 404 and json.loads(body)["detail"]
        taken = cli.run("dashboard", "--port", url.rpartition(":")[2], status=3)
        assert "Choose another --port" in taken.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--export", "mine.html"], "mine.html exists"),
        (["--export", "new.html", "--run", "9"], "there is no run 9"),
        (["--run", "1"], "goes with --export"),
        (["--sweep", "absent"], "does not exist"),
        (["--sweep", "mine.html"], "not a sweep's state"),
    ],
)
def test_bad_flags_are_named_and_lose_nothing(cli, flags, message):
    cli.write("mine.html", "mine")

    assert message in cli.run("dashboard", *flags, status=2).stderr
    assert cli.read("mine.html") == "mine" and not (cli.folder / "new.html").exists()


def test_without_plotly_it_says_what_to_install(cli):
    cli.environment["OPENKERNEL_PYTHON"] = "false"

    assert "pip install plotly" in cli.run("dashboard", status=3).stderr


def test_a_sweep_is_found_from_its_runs_and_links_only_to_its_own(fake):
    fake.problem("set/fast.py")
    fake.problem("set/broken.py", fail="trace")
    fake.run("sweep", "set", "--out", "swept")
    listed, sweep = views(fake, "runs", "sweep/1")

    assert [each["name"] for each in listed["sweeps"]] == ["swept"]
    broken, fast = sweep["rows"]
    assert (broken["correct"], fast["speedup"]) == (False, 4)
    assert {run["id"]: run for run in listed["runs"]}[fast["run"]]["reference"].endswith("fast.py")
    (foreign,) = views(fake, "sweep/1", flags=["--example", "--sweep", "swept"])
    assert [row["run"] for row in foreign["rows"]] == [None, None]


def test_a_killed_run_is_not_shown_as_running(fake):
    process = fake.start("optimize", "--reference", fake.problem(hold=["trial"]))
    fake.wait_until_held("trial")
    assert views(fake, "run/1")[0]["run"]["status"] == "running"
    process.kill()
    process.wait()

    listed, view = views(fake, "runs", "run/1")
    assert listed["runs"][0]["status"] == view["run"]["status"] == "killed"


def test_a_store_of_the_first_format_is_shown(cli):
    (cli.folder / "home").mkdir()
    result = {"t_ref_ms": 2, "t_min_ms": 0.1, "bound": "memory", "flops": 8, "bytes": 9}
    with closing(sqlite3.connect(cli.folder / "home/store.sqlite")) as store:
        store.executescript(f"""
            CREATE TABLE runs(id INTEGER PRIMARY KEY, command, reference, settings, status, result,
                              started_at, finished_at);
            CREATE TABLE sources(hash PRIMARY KEY, text);
            CREATE TABLE experiments(id INTEGER PRIMARY KEY, run, at, change, plan, source, time_ms,
                                     correct, feedback, kept);
            CREATE INDEX experiments_by_run ON experiments(run);
            CREATE TABLE events(id INTEGER PRIMARY KEY, run, at, kind, text);
            INSERT INTO runs VALUES(1, 'optimize', 'old.py', '{{"timed":true}}', 'done',
              '{json.dumps(result)}', '2026-01-01T00:00:00Z', '2026-01-01T00:01:00Z');
            INSERT INTO sources VALUES('a', 'first'), ('b', 'second');
            INSERT INTO experiments VALUES(1, 1, '', 'one', '{{}}', 'a', 1.0, NULL, '', 0),
                                          (2, 1, '', 'two', '{{}}', 'b', 0.5, 1, '', 1);
            PRAGMA user_version = 1;
        """)
    view, second = views(cli, "run/1", "run/1/experiment/2")

    assert [row[4] for row in view["experiments"]] == ["trial", "keep"]
    assert (view["run"]["eager_ms"], view["run"]["seconds"]) == (2, 60)
    assert view["run"]["roofline"]["t_min_ms"] == 0.1
    assert (second["source"], second["base"]) == ("second", 1)


def test_the_recording_is_of_an_h100_and_names_no_folder(cli):
    (listed,) = views(cli, "runs", flags=["--example"])

    assert {(run["gpu"], run["timed"]) for run in listed["runs"]} == {
        ("NVIDIA H100 80GB HBM3", True)
    }
    for file in RECORDED.rglob("*.*"):
        assert not re.search(r"""["' ]/[a-z]+/|"torch": ?"fake\"""", file.read_text()), file
