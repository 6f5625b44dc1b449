"""The three levels of the search, with a scripted model or none, against the fake worker."""

import json
import signal
import threading

import pytest
from cli_runner import wait_until
from scripted_model import completion, replacement
from search_support import (
    attempts,
    intents,
    last_run,
    marked,
    model_intents,
    plan_edit,
    search,
    serve_fixture,  # noqa: F401
    with_model,
)

DIAGNOSIS = {
    "bottleneck": "latency",
    "evidence": ["DRAM at 12%"],
    "recommendation": "Unroll by four.",
    "headroom": 3,
    "confidence": "high",
}


def test_the_compiler_alone_fills_all_three_levels(fake):
    problem = fake.problem(matmul=[4096, 4096, 4096], times={"block_m=64": 0.3})
    done = fake.run("optimize", "--reference", problem)
    run = last_run(fake)

    assert "the compiler works alone" in done.stderr and not fake.requests("profile")
    assert {each["name"]: each["status"] for each in run["strategies"]} == {
        "matmul by direct": "frontier",  # the fastest
        "matmul by PyTorch": "frontier",  # at its best sooner
        "PyTorch alone": "dominated",
    }
    whole, step = run["intents"][:2]
    assert (step["parent"], step["attempts"], step["best_ms"]) == (whole["id"], 6, 0.3)
    first, second = run["experiments"][:2]
    assert (second["parent"], second["intent"]) == (first["number"], whole["id"])
    assert first["speedup"] == 4 and first["diagnosis"]["critic"] == "rules"
    assert first["roofline_frac"] == pytest.approx(run["roofline"]["t_min_ms"] / 0.5)
    assert run["baselines"] == {"eager_ms": 2, "compile_ms": 1.5}
    assert run["result"]["iterations_to_convergence"] == 4


def test_the_critic_turns_spills_into_a_mutation(fake):
    times = {"block_cols=512, block_rows=1, columns=0, warps=8": 0.2, "block_cols=512": 0.4}
    result = fake.json("optimize", "--reference", fake.problem(times=times, spills="warps=4"))

    assert result["t_new_ms"] == 0.2
    assert last_run(fake)["strategies"][-1]["parents"] == ["fused kernels"]


def test_the_compiler_tries_no_more_schedules_at_the_roofline(fake):
    size = [65536, 4096, 64]
    far = fake.json("optimize", "--reference", fake.problem(matmul=size), "--retune")
    near = fake.problem(matmul=size, kernel_ms=far["t_min_ms"] * 1.05)

    assert (
        fake.json("optimize", "--reference", near, "--retune")["experiments"] < far["experiments"]
    )
    assert "pruned" in {intent["status"] for intent in last_run(fake)["intents"]}


def test_a_target_speedup_stops_the_compiler(fake):
    result = fake.json("optimize", "--reference", fake.problem(), "--target-speedup", 3)

    assert (result["stopped_by"], result["speedup"], result["experiments"]) == (
        ("target-speedup", 4, 3)
    )


def test_an_intent_survives_a_buggy_attempt_and_wins(fake, serve):
    mend = json.dumps({"change": "mend it"}) + "\n" + replacement("# WRONG", "# TAKES 0.25")
    server = serve(
        planner=[intents("Read x once")],
        generator=["<think>wider loads</think>" + marked("WRONG"), mend],
        critic=[json.dumps(DIAGNOSIS)],
    )
    result = search(fake, server, "--max-iterations", 2)
    run = last_run(fake)

    assert (result["t_new_ms"], result["t_start_ms"], result["speedup_vs_start"]) == (0.25, 0.5, 2)
    assert (result["author"], result["stopped_by"]) == ("vllm/coder", "max-iterations")
    assert "plan" not in result and "TAKES" in fake.read("openkernel-out/problem/model_new.py")
    buggy, mended = attempts(run)
    assert (buggy["correct"], buggy["kept"], buggy["parent"]) == (False, False, run["start"])
    assert (mended["kept"], mended["parent"]) == (True, buggy["number"])
    assert buggy["reasoning"] == "it should help"
    (intent,) = model_intents(run)
    assert (intent["attempts"], intent["best_experiment"]) == (2, mended["number"])
    assert intent["group"] == "relu_tanh"

    start = run["experiments"][run["start"] - 1]
    assert (start["profile"]["depth"], start["diagnosis"]["critic"]) == ("counters", "vllm/coder")
    assert "dram_pct 12" in server.asked("critic")[0].prompt
    first, second = server.asked("generator")
    assert "Unroll by four." in first.prompt and "Read x once" in first.prompt
    assert "3 of 8 values differ" in second.prompt and "# WRONG" in second.prompt
    assert not any(
        each["trusted"] for each in fake.requests("evaluate") if "WRONG" in each["source"]
    )


def test_slow_source_is_refined_on_the_critics_advice(fake, serve):
    replies = [marked("TAKES 0.8"), replacement("TAKES 0.8", "TAKES 0.3")]
    server = serve(planner=[intents("A")], generator=replies, critic=["{}", json.dumps(DIAGNOSIS)])
    result = search(fake, server, "--max-iterations", 2)

    slow, fast = attempts(last_run(fake))
    assert (slow["kept"], slow["profile"]["depth"]) == (False, "timeline")
    assert fast["parent"] == slow["number"] and result["t_new_ms"] == 0.3
    assert "Unroll by four." in server.asked("generator")[1].prompt


def test_a_run_of_failures_escalates_to_another_strategy(fake, serve):
    failures = [marked(f"WRONG {number}") for number in range(3)]
    server = serve(planner=[intents("Read x once")], generator=[*failures, marked("TAKES 0.3")])
    result = search(fake, server, "--max-iterations", 4)
    run = last_run(fake)

    failing, heir = model_intents(run)
    assert (failing["status"], heir["parent"], heir["text"]) == ("escalated", 4, "Read x once")
    assert heir["strategy"] != failing["strategy"] and result["t_new_ms"] == 0.3
    statuses = {each["name"]: each["status"] for each in run["strategies"]}
    assert (statuses["fusion"], statuses["inline PTX"]) == ("dominated", "untried")


def test_the_planner_inserts_reprioritizes_splits_and_prunes(fake, serve):
    revision = {
        "prune": [5, 1, 999, "x"],
        "reprioritize": [{"id": 6, "priority": 0.1}],
        "split": [{"id": 4, "into": ["A, loads", "A, stores"]}],
        "strategies": [{"name": "both", "description": "d", "parents": ["fusion", "tiling", "?"]}],
        "insert": [{"intent": "D", "strategy": "both", "parent": 6, "priority": 7}, None, {}],
    }
    gains = [marked(f"TAKES 0.{tenths}") for tenths in (45, 40, 35, 30, 25)]
    server = serve(planner=[intents("A", "B", "C"), json.dumps(revision)], generator=gains)
    search(fake, server, "--max-iterations", 5, "--critic-model", "none")
    run = last_run(fake)

    tree = [(each["text"], each["parent"], each["status"]) for each in model_intents(run)]
    assert tree == [
        *[("A", None, "split"), ("B", None, "pruned"), ("C", None, "open")],
        *[("A, loads", 4, "open"), ("A, stores", 4, "open"), ("D", 6, "open")],
    ]
    assert run["intents"][5]["priority"] == 0.1 and run["intents"][0]["status"] == "done"
    assert [each["intent"] for each in attempts(run)] == [4, 4, 4, 4, 9]
    parents = {each["name"]: each["parents"] for each in run["strategies"]}
    assert parents["both"] == ["fusion", "tiling"] and parents["fusion for occupancy"] == ["fusion"]
    assert not server.asked("critic")


def test_a_plan_edit_is_compiled_and_a_bad_one_explained(fake, serve):
    warps = {"group": "relu_tanh", "field": "warps"}
    edits = [plan_edit(warps | {"value": 3}), plan_edit(warps | {"value": 16})]
    server = serve(generator=edits)
    result = search(fake, server, "--edits", "plan", "--max-iterations", 2, times={"warps=16": 0.3})

    assert result["plan"]["groups"][0]["schedule"]["warps"] == 16 and result["t_new_ms"] == 0.3
    first, second = server.asked("generator")
    assert '"warps" is 3, and must be a power of two' in second.prompt
    assert "@triton.jit" not in first.prompt
    assert '"const": "relu_tanh"' in json.dumps(first.body["response_format"])
    assert model_intents(last_run(fake))[0]["origin"] == "rules"


def test_a_plan_edit_can_change_a_method(fake, serve):
    new_group = {"group": "tanh", "field": "warps", "value": 16}
    server = serve(generator=[plan_edit({"node": "mm", "method": "pytorch"}, new_group)])
    script = {"matmul": [512, 512, 512], "times": {"tl.dot": 0.4}}
    result = search(fake, server, "--max-iterations", 1, **script)

    (attempt,) = attempts(last_run(fake))
    assert [group["family"] for group in attempt["plan"]["groups"]] == ["pytorch", "pointwise"]
    assert (attempt["time_ms"], attempt["kept"], result["t_new_ms"]) == (0.5, False, 0.4)


@pytest.mark.parametrize("marker", ["TAKES 0.9", "TAKES 0.495", "FIRST_TAKES 0.1 TAKES 0.6"])
def test_the_result_is_never_worse_than_the_compilers(fake, serve, marker):
    result = search(fake, serve(generator=[marked(marker)]), "--max-iterations", 1)

    assert (result["author"], result["t_new_ms"], result["speedup_vs_start"]) == (
        "compiler",
        0.5,
        1,
    )


@pytest.mark.parametrize(("summed", "kept"), [(True, False), (False, True)])
def test_narrow_products_are_not_kept_where_a_sum_could_hide_them(fake, serve, summed, kept):
    server = serve(generator=[marked("TAKES 0.3 USES e4m3")])
    search(fake, server, "--max-iterations", 1, matmul=[512, 512, 512], summed=summed)

    (attempt,) = attempts(last_run(fake))
    assert attempt["kept"] == kept and ("multiplies in e4m3" in attempt["feedback"]) != kept


def test_unreadable_replies_are_explained_and_cost_no_evaluation(fake, serve):
    replies = {
        "cut off": completion("<think>so far", finish="length"),
        "no edit": '{"change": "oops", "changes": [',
        "occurs nowhere": replacement("no such line", "x"),
        "not closed": "```python\nclass ModelNew:",
        "same kernel as": replacement("def ok_run(", "def ok_run("),
    }
    server = serve(planner=["I cannot say."], generator=replies.values(), critic=["[1, 2]"])
    search(fake, server, "--max-iterations", len(replies))

    for words, attempt in zip(replies, attempts(last_run(fake)), strict=True):
        assert attempt["stage"] == "format" and words in attempt["feedback"]
    assert len({request["source"] for request in fake.requests("evaluate")}) == 1
    first, second = server.asked("generator")[:2]
    assert second.body["max_tokens"] == 2 * first.body["max_tokens"]


@pytest.mark.parametrize(
    ("flags", "times", "reason"),
    [
        (["--patience", 2], [0.4, 0.6, 0.7], "stagnation"),
        (["--target-speedup", 6], [0.4, 0.3], "target-speedup"),
        ([], [0.042], "roofline"),
        (["--max-time", 1e-9], [], "max-time"),
    ],
)
def test_each_reason_to_stop(fake, serve, flags, times, reason):
    replies = [marked(f"TAKES {time_ms}", change=str(time_ms)) for time_ms in [*times, 0.01]]
    replies = [
        reply.replace("TAKES 0.6", "slower").replace("TAKES 0.7", "too") for reply in replies
    ]
    result = search(fake, serve(generator=replies), *flags)

    assert (result["stopped_by"], len(attempts(last_run(fake)))) == (reason, len(times))


def test_a_call_starts_only_if_the_dollars_left_cover_it(fake, serve):
    server = serve(generator=[marked(f"TAKES {0.45 - 0.02 * step}") for step in range(20)])
    flags = ["--max-cost", 0.008, "--max-tokens", 1000, "--critic-model", "none"]
    result = search(fake, server, *flags, model="MiniMax-M2.5")

    calls = len(server.requests)
    assert result["stopped_by"] == "max-cost" and result["model_calls"] == calls > 2
    assert (result["input_tokens"], result["output_tokens"]) == (1000 * calls, 500 * calls)
    assert result["cost_usd"] == pytest.approx(0.0009 * calls) and result["cost_usd"] <= 0.008
    assert attempts(last_run(fake))[0]["cost_usd"] == pytest.approx(0.0009)


def test_calls_overlap_each_other_and_the_gpu(fake, serve):
    together = threading.Barrier(3)

    def reply(marker):
        return lambda request: (together.wait(600), marked(marker))[1]

    server = serve(planner=[intents("A", "B", "C")], generator=map(reply, ["a", "b", "TAKES 0.3"]))
    result = search(fake, server, "--max-iterations", 3, "--parallel", 3)

    assert result["t_new_ms"] == 0.3 and len(server.asked("generator")) == 3


def test_resume_after_kill_loses_nothing_and_pays_nothing_twice(fake, serve):
    replies = [marked("TAKES 0.4"), marked("HOLD TAKES 0.3"), marked("TAKES 0.2")]
    server = serve(planner=[intents("A")], generator=replies)
    flags = with_model(server, "--max-iterations", 3, "--out", "out", "--critic-model", "none")
    process = fake.start("optimize", "--reference", fake.problem(), *flags)
    fake.wait_until_held("marked")
    assert "still going" in fake.run("optimize", "--resume", 1, status=2).stderr
    process.send_signal(signal.SIGKILL)
    process.wait()
    before = last_run(fake)
    fake.let_go("marked")
    fake.forget_requests()
    result = fake.json("optimize", "--resume", "last")
    after = last_run(fake)

    assert (before["status"], after["status"], result["run"]) == ("killed", "done", 1)
    assert after["experiments"][: len(before["experiments"])] == before["experiments"]
    assert [each["time_ms"] for each in attempts(after)] == [0.4, 0.3, 0.2]
    assert len(server.asked("generator")) == 3 and not fake.requests("trial")
    assert "TAKES 0.2" in fake.read("out/model_new.py")


def test_resume_of_the_compiler_repeats_no_trial(fake):
    problem = fake.problem(hold=["trial"], hold_after=2, times={"block_cols=512": 0.4})
    process = fake.start("optimize", "--reference", problem)
    fake.wait_until_held("trial")
    process.kill()
    process.wait()
    fake.let_go("trial")
    fake.forget_requests()
    result = fake.json("optimize", "--resume", 1)

    assert (result["t_new_ms"], result["experiments"]) == (0.4, 2 + len(fake.requests("trial")))
    fake.problem(kernel_ms=1)
    assert "has changed since run 1" in fake.run("optimize", "--resume", 1, status=2).stderr


def test_resume_keeps_the_back_end_and_says_which_flags_come_too_late(fake):
    fake.run("optimize", "--reference", fake.problem(), "--backend", "cuda", "--max-iterations", 1)
    result = fake.json("optimize", "--resume", 1, "--max-iterations", 50)

    assert {group["backend"] for group in result["plan"]["groups"]} == {"cuda"}
    for flag, *value in (["--backend", "triton"], ["--rewrites", "off"], ["--retune"]):
        assert f"without this {flag}" in fake.run("optimize", "--resume", 1, flag, *value).stderr


def test_time_spent_waiting_for_a_model_counts_on_resume(fake, serve):
    fake.run("optimize", "--reference", fake.problem())
    server = serve(planner=[lambda request: str(server.closing.wait())])
    fake.run("optimize", "--resume", 1, *with_model(server, "--max-time", 2))
    asked = len(server.requests)

    assert fake.json("optimize", "--resume", 1)["stopped_by"] == "max-time"
    assert len(server.requests) == asked


def test_resume_may_turn_the_skills_off(fake, serve):
    fake.run("optimize", "--reference", fake.problem())
    skills = fake.json("skills", "list")
    server = serve(generator=[marked("TAKES 0.1")])
    flags = with_model(server, "--max-iterations", 1, "--skills", "off")

    assert fake.json("optimize", "--resume", 1, *flags)["t_new_ms"] == 0.1
    assert fake.json("skills", "list") == skills


@pytest.mark.parametrize(("backend", "other"), [("cuda", "triton.jit"), ("triton", "__global__")])
def test_a_models_source_keeps_to_the_back_end(fake, serve, backend, other):
    server = serve(generator=[marked(f"TAKES 0.1 {other}")])
    result = search(fake, server, "--backend", backend, "--max-iterations", 1)

    assert result["author"] == "compiler"
    assert f"must be in {backend}" in attempts(last_run(fake))[0]["feedback"]


def test_a_running_search_can_be_steered(fake, serve):
    server = serve(planner=[intents("A")], generator=[marked("HOLD"), marked("TAKES 0.3")])
    flags = with_model(server, "--max-iterations", 1, "--critic-model", "none", "--json")
    process = fake.start("optimize", "--reference", fake.problem(), *flags)
    fake.wait_until_held("marked")
    fake.run("runs", "steer", "last", "--pause", "--intent", "Try {{x}}", "--max-iterations", 2)
    fake.let_go("marked")
    wait_until(lambda: fake.requests()[-1]["op"] == "release")
    assert len(server.asked("generator")) == 1
    fake.run("runs", "steer", "last", "--resume")
    result = json.loads(fake.finish(process).stdout)

    assert result["t_new_ms"] == 0.3 and "Try {{x}}" in server.asked("generator")[1].prompt
    assert "has ended" in fake.run("runs", "steer", 1, "--stop", status=2).stderr


@pytest.mark.parametrize("reason", ["user", "interrupt"])
def test_stopping_abandons_a_slow_call_and_keeps_the_best(fake, serve, reason):
    server = serve(generator=[marked("TAKES 0.3"), lambda request: str(server.closing.wait())])
    process = fake.start("optimize", "--reference", fake.problem(), *with_model(server, "--json"))
    wait_until(lambda: len(server.asked("generator")) == 2)
    if reason == "user":
        fake.run("runs", "steer", "last", "--stop")
    else:
        process.send_signal(signal.SIGINT)
    result = json.loads(fake.finish(process).stdout)

    assert (result["stopped_by"], result["t_new_ms"], result["correct"]) == (reason, 0.3, True)


def test_runs_are_listed_shown_and_exported(fake, serve):
    search(fake, serve(generator=[marked("TAKES 0.25", change="\x1b[2J")]), "--max-iterations", 1)
    trace = [json.loads(line) for line in fake.run("runs", "export", 1).stdout.splitlines()]
    number = attempts(last_run(fake))[0]["number"]

    assert fake.json("runs")["runs"][0]["speedup"] == 8 and "8x" in fake.run("runs").stdout
    shown = fake.run("runs", "show", 1).stdout
    assert "fused kernels" in shown and "keep" in shown and "\x1b" not in shown
    assert "# TAKES 0.25" in fake.run("runs", "show", 1, "--experiment", number).stdout
    assert (trace[0]["type"], trace[0]["version"]) == ("run", 1)
    calls = [line for line in trace if line["type"] == "model_call"]
    assert [call["role"] for call in calls] == ["critic", "planner", "generator"]
    assert "TAKES" in calls[-1]["reply"] and "## Intent" in calls[-1]["prompt"]
    kinds = {line["kind"] for line in trace if line["type"] == "event"}
    assert kinds >= {"experiment", "intent", "strategy", "diagnosis", "model_call", "baselines"}
    assert "there is no run 7" in fake.run("runs", "show", 7, status=2).stderr


def test_a_sweep_reports_cost_and_convergence_and_resumes_a_killed_problem(fake, serve):
    server = serve(generator=[marked("HOLD TAKES 0.3"), marked("TAKES 0.3")])
    for name in "ab":
        fake.problem(f"suite/{name}.py")
    flags = ["--max-iterations", 1, "--critic-model", "none", "--jobs", 1, "--retune"]
    command = ["sweep", "suite", *with_model(server, *flags, model="MiniMax-M2.5")]
    process = fake.start(*command)
    fake.wait_until_held("marked")
    process.kill()
    process.wait()
    fake.let_go("marked")
    summary = fake.json(*command)

    assert len(server.requests) == 4 and summary["cost_per_kernel_usd"] == pytest.approx(0.0018)
    assert summary["iterations_to_convergence"] == attempts(last_run(fake))[0]["number"]


def test_an_untimed_row_settles_only_its_own_gpu(fake):
    fake.environment["FAKE_WORKER_NO_GPU"] = "1"
    problem = fake.problem()
    for gpu in ("H100", "A100", "A100"):
        fake.run("sweep", problem, "--gpu", gpu)

    assert [run["gpu"][:4] for run in fake.json("runs")["runs"]] == ["A100", "H100"]


@pytest.mark.parametrize("flags", [[], ["--eager-only"]])
def test_torch_compile_warms_up_only_if_it_will_be_timed(fake, flags):
    fake.run("optimize", "--reference", fake.problem(), *flags)

    assert fake.requests("load")[0].get("expects_torch_compile", False) == (not flags)
