"""The skill library: what is learned, and how later problems use it."""

import json

import pytest
from search_support import (
    intents,
    last_run,
    marked,
    plan_edit,
    search,
    serve_fixture,  # noqa: F401
)

NARROW_WINS = {"block_m=64": 0.3}


def optimize(fake, size, *flags, **script):
    problem = fake.problem(matmul=[size, 4096, 4096], **script)
    return fake.json("optimize", "--reference", problem, "--retune", *flags)


def skills(fake, kind):
    return [each for each in fake.json("skills")["skills"] if each["kind"] == kind]


@pytest.mark.parametrize("times", [NARROW_WINS, {"tl.dot": 1, "@triton.jit": 0.3}])
def test_another_shape_starts_with_what_won_and_loses_no_candidate(fake, times):
    assert optimize(fake, 4096, times=times)["iterations_to_convergence"] > 3
    shipped = optimize(fake, 3000, "--skills", "off", times=times)
    advised = optimize(fake, 3000, "--skills", "read", times=times)

    assert shipped["iterations_to_convergence"] > 3 and advised["iterations_to_convergence"] == 1
    assert (advised["t_new_ms"], advised["experiments"]) == (0.3, shipped["experiments"])
    assert [skill["wins"] for skill in skills(fake, "strategy")] == [1]


def test_later_problems_keep_a_skills_record_until_it_is_a_warning(fake):
    optimize(fake, 4096, times=NARROW_WINS)
    (skill,) = skills(fake, "strategy")
    assert (skill["template"], skill["evidence"][0]["time_ms"]) == ("matmul by direct", 0.3)
    optimize(fake, 4000, times=NARROW_WINS)
    assert fake.json("skills", "show", skill["id"])["wins"] == 2
    for _ in range(3):
        optimize(fake, 4096, "--backend", "triton", times={"tl.dot": 1})

    record = fake.json("skills", "show", skill["id"])
    assert (record["losses"], record["warning"]) == (3, True)
    assert "warning" in fake.run("skills").stdout


def test_a_models_win_and_its_failures_reach_the_next_prompt(fake, serve):
    failures = [marked(f"WRONG {number}") for number in range(3)]
    first = serve(planner=[intents("Read x once")], generator=[*failures, marked("TAKES 0.3")])
    search(fake, first, "--max-iterations", 4)
    (win,) = [skill for skill in skills(fake, "code") if not skill["warning"]]
    second = serve(generator=[marked("no faster", skill=win["id"])])
    search(fake, second, "--max-iterations", 1, problem="other.py")

    prompt = second.asked("generator")[0].prompt
    assert "+# TAKES 0.3" in prompt and "WARNING, this kept failing" in prompt
    assert fake.json("skills", "show", win["id"])["losses"] == 1
    assert "0.3 ms against 0.5 ms" in fake.run("skills", "show", win["id"]).stdout


def test_the_compiler_tries_a_schedule_that_a_model_found(fake, serve):
    server = serve(generator=[plan_edit({"group": "mm_tanh", "field": "stages", "value": 2})])
    times = {"stages=2": 0.3}
    search(fake, server, "--max-iterations", 1, matmul=[4096] * 3, times=times)

    assert optimize(fake, 3000, times=times)["t_new_ms"] == 0.3 and not last_run(fake)["calls"]
    assert optimize(fake, 3000, "--skills", "off", times=times)["t_new_ms"] == 0.5


def test_skills_move_to_another_machine(fake):
    optimize(fake, 4096, times=NARROW_WINS)
    fake.run("skills", "export", "mine.json")
    assert "exists" in fake.run("skills", "export", "mine.json", status=2).stderr
    exported = fake.read("mine.json")
    fake.write("saved.json", "\ufeff" + exported.replace("\n", "\r\n"))
    fake.environment["OPENKERNEL_HOME"] = str(fake.folder / "other")

    assert [fake.json("skills", "import", "saved.json")["added"] for _ in range(2)] == [3, 0]
    assert fake.run("skills", "export").stdout == exported
    assert optimize(fake, 3000, times=NARROW_WINS)["iterations_to_convergence"] == 1


GOOD = {"kind": "code", "trigger": {"gpu": "H100", "subject": "s"}, "approach": "a"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps({"version": 2, "skills": []}), "newer openkernel"),
        (json.dumps({"version": 1, "skills": [GOOD, GOOD | {"kind": "magic"}]}), "its kind is"),
        (json.dumps({"version": 1, "skills": [GOOD | {"kind": "schedule"}]}), "needs its choices"),
        (json.dumps({"version": 1, "skills": [GOOD | {"wins": 2**40}]}), "its counts"),
        ("[" * 1000, "nested too deeply"),
        ("", "not from `openkernel skills export`"),
    ],
)
def test_a_bad_file_imports_nothing(fake, text, cause):
    assert cause in fake.run("skills", "import", fake.write("bad.json", text), status=2).stderr
    assert fake.json("skills")["skills"] == []
