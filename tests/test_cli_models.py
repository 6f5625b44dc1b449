"""Choosing a model, and all that its server may do wrong. Every address is on loopback."""

import json
import socket
from email.utils import formatdate

import pytest
from cli_runner import wait_until
from scripted_model import Raw, completion
from search_support import (
    KEY,
    attempts,
    last_run,
    marked,
    search,
    serve_fixture,  # noqa: F401
    with_model,
)

ONE_ATTEMPT = ["--max-iterations", 1, "--critic-model", "none"]
AT_ONCE = {"Retry-After": "0"}


def error(status, message, headers=None, **fields):
    return Raw({"error": {"message": message, **fields}}, status, headers or {})


def on_loopback(fake, server, *providers, **more):
    moved = {name: {"base_url": server.url} for name in providers}
    fake.write("home/models.json", json.dumps({"providers": moved, **more}))


def test_a_minimax_key_chooses_the_default_and_reaches_only_its_server(fake, serve):
    server = serve(generator=[marked("TAKES 0.3", reasoning=f"your key is {KEY}")])
    on_loopback(fake, server, "minimax")
    fake.environment |= {"MINIMAX_API_KEY": KEY + "\r\n", "OPENAI_API_KEY": KEY}
    done = fake.run("optimize", "--reference", fake.problem(), *ONE_ATTEMPT)
    fake.run("evaluate", "--reference", fake.problem(), "--kernel", fake.problem())

    assert f"sent to minimax/MiniMax-M2.5 at {server.url}/chat/completions" in done.stderr
    (request,) = server.asked("generator")
    assert (request.path, request.key) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert request.body["model"] == "MiniMax-M2.5" and "temperature" not in request.body
    assert "response_format" not in server.asked("planner")[0].body
    assert [hello["keys"] for hello in fake.requests("hello")] == [{}, {}]
    saved = b"".join(path.read_bytes() for path in fake.folder.rglob("*") if path.is_file())
    assert KEY.encode() not in saved and KEY not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("given", "sent", "variable", "limit"),
    [
        ("glm-5.1", "glm-5.1", "ZAI_API_KEY", "max_tokens"),
        ("claude-next", "claude-next", "ANTHROPIC_API_KEY", "max_tokens"),
        ("openai/gpt-5.5", "gpt-5.5", "OPENAI_API_KEY", "max_completion_tokens"),
        ("openrouter/minimax/minimax-m2.5", "minimax/minimax-m2.5", "OPENROUTER_API_KEY", None),
        ("ollama/qwen3:8b", "qwen3:8b", None, "max_tokens"),
    ],
)
def test_an_id_finds_its_provider(fake, serve, given, sent, variable, limit):
    server = serve()
    on_loopback(fake, server, *fake.json("models")["providers"])
    fake.environment |= {variable: KEY} if variable else {}
    fake.run("optimize", "--reference", fake.problem(), "--model", given, *ONE_ATTEMPT)

    request = server.requests[0]
    assert (request.body["model"], request.key) == (sent, variable and f"Bearer {KEY}")
    assert (limit or "max_tokens") in request.body


def test_the_critic_may_be_another_model_on_another_server(fake, serve):
    coder, judge = serve(), serve()
    flags = ["--critic-model", "small", "--critic-base-url", judge.url + "/", "--max-iterations", 1]
    result = search(fake, coder, *flags, model="Org/large")

    assert {(each.role, each.body["model"]) for each in judge.requests} == {("critic", "small")}
    assert {each.body["model"] for each in coder.requests} == {"Org/large"}
    assert result["cost_usd"] is None and not coder.asked("critic")


def test_a_critics_key_goes_to_the_generators_server_only_on_request(fake, serve):
    server = serve()
    fake.environment["ANTHROPIC_API_KEY"] = KEY
    flags = ["--critic-model", "claude-sonnet-5", "--max-iterations", 1]
    arguments = ["optimize", "--reference", fake.problem(), *with_model(server, *flags)]
    assert "--critic-base-url" in fake.run(*arguments, status=2).stderr and not server.requests
    fake.run(*arguments, "--critic-base-url", server.url)

    assert {each.role for each in server.requests if each.key} == {"critic"}


def test_a_new_critics_key_does_not_go_to_the_old_critics_server(fake, serve):
    coder, old = serve(), serve()
    flags = ["--critic-model", "small", "--critic-base-url", old.url, "--max-iterations", 1]
    search(fake, coder, *flags)
    fake.environment["ANTHROPIC_API_KEY"] = KEY
    flags = ["--critic-model", "claude-sonnet-5", "--max-iterations", 2]

    assert "--critic-base-url" in fake.run("optimize", "--resume", 1, *flags, status=2).stderr
    assert not any(each.key for each in old.requests)


def test_a_servers_own_id_can_be_sent_whole(fake, serve):
    server = serve()
    fake.environment["OPENAI_API_KEY"] = KEY
    search(fake, server, "--max-iterations", 1, model="custom/openai/gpt-oss-20b")

    sent = {(each.body["model"], each.key) for each in server.requests}
    assert sent == {("openai/gpt-oss-20b", None)}


@pytest.mark.parametrize(
    "hiccup",
    [
        error(429, "slow down", AT_ONCE),
        error(429, "slow down", {"retry-after-ms": "1", "Retry-After": "9999"}),
        error(429, "slow down", {"Retry-After": formatdate(1e9, usegmt=True)}),
        Raw("<html>Bad gateway</html>", 502, AT_ONCE),
        Raw('{"choices": [{"mess', 200, AT_ONCE),
        error(200, "upstream is down", AT_ONCE, code=502),
        Raw({"base_resp": {"status_code": 1002, "status_msg": "rate limit"}}, 200, AT_ONCE),
        error(400, "response_format is not supported"),
    ],
)
def test_a_passing_fault_is_tried_again(fake, serve, hiccup):
    server = serve(planner=[hiccup], generator=[marked("TAKES 0.3")])
    result = search(fake, server, *ONE_ATTEMPT)

    assert (result["t_new_ms"], result["model_calls"], len(server.requests)) == (0.3, 2, 3)


def test_a_call_that_times_out_is_tried_again_and_then_given_up(fake, serve):
    server = serve(planner=[lambda request: str(server.closing.wait())] * 9)
    result = search(fake, server, *ONE_ATTEMPT, "--model-timeout", 0.05, status=3)

    assert "Timeout was reached" in result["model_error"] and result["t_new_ms"] == 0.5
    wait_until(lambda: len(server.requests) == 3)


def test_a_full_context_shortens_the_request(fake, serve):
    full = error(400, "request exceeds the available context size")
    server = serve(generator=[full, full, marked("TAKES 0.3")])
    result = search(fake, server, *ONE_ATTEMPT)

    lengths = [len(request.prompt) for request in server.asked("generator")]
    assert lengths[0] > lengths[1] > lengths[2] and result["t_new_ms"] == 0.3


@pytest.mark.parametrize(
    "words",
    [
        "'max_tokens' or 'max_completion_tokens' is too large. The maximum context length is 16384",
        "Range of max_tokens should be [1, 8192]",
    ],
)
def test_too_high_a_limit_on_the_reply_is_lowered_and_the_prompt_kept(fake, serve, words):
    server = serve(generator=[error(400, words), marked("TAKES 0.3")])
    result = search(fake, server, *ONE_ATTEMPT)

    first, second = server.asked("generator")
    assert (first.body["max_tokens"], second.body["max_tokens"]) == (16384, 8192)
    assert first.prompt == second.prompt and result["t_new_ms"] == 0.3


def test_a_server_may_ask_for_the_limits_other_name(fake, serve):
    words = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    server = serve(generator=[error(400, words), marked("TAKES 0.3")])
    search(fake, server, *ONE_ATTEMPT)

    limits = {name for name in server.asked("generator")[1].body if name.startswith("max_")}
    assert limits == {"max_completion_tokens"}


def test_a_limit_that_covers_no_call_is_explained(fake, serve):
    server = serve()
    flags = with_model(server, "--max-cost", 0.01, model="MiniMax-M2.5")
    done = fake.run("optimize", "--reference", fake.problem(), *flags)

    assert "The next call could cost $0.02" in done.stderr and not server.requests


def test_a_sweep_counts_the_calls_of_a_problem_that_then_failed(fake, serve):
    def spoil_the_problem(_request):
        fake.problem(fail="load")
        return marked("TAKES 0.3")

    flags = with_model(serve(generator=[spoil_the_problem]), *ONE_ATTEMPT, model="MiniMax-M2.5")
    summary = fake.json("sweep", fake.problem(), *flags)

    assert summary["overall"]["correct"] == 0 and summary["cost_usd"] == pytest.approx(0.0018)


def test_a_sweep_does_not_pay_twice_for_a_problem_short_of_memory(fake, serve):
    def take_the_memory(_request):
        fake.write("memory-held", "")
        return marked("TAKES 0.3")

    server = serve(generator=[take_the_memory])
    problem = fake.problem(short_of_memory="evaluate")
    told = fake.run("sweep", problem, *with_model(server, *ONE_ATTEMPT)).stderr

    assert "FAILED: problem.py:3: forward ran out of memory" in told and "tried again" not in told


@pytest.mark.parametrize(
    ("refusal", "words"),
    [
        (error(401, f"Incorrect API key provided: {KEY}"), "refused the key"),
        (Raw({"base_resp": {"status_code": 1004, "status_msg": "login fail"}}), "refused the key"),
        (Raw({"base_resp": {"status_code": 1008, "status_msg": "no money"}}), "no balance"),
        (error(429, "recharge", code="1113"), "no balance"),
        (error(400, "Your credit balance is too low"), "no balance"),
        (error(200, "pay", code=402), "no balance"),
        (error(404, "no such model"), "may be retired"),
        (error(429, "come back tomorrow", {"Retry-After": "86400"}), "not available"),
        (error(503, "overloaded", AT_ONCE), "not available"),
        (error(400, "maximum context length is 512"), "too small a context"),
        (Raw("moved", 307, {"Location": "/elsewhere"}), "refused the request"),
    ],
)
def test_a_lasting_fault_gives_one_message_and_keeps_the_best(fake, serve, refusal, words):
    server = serve(generator=[marked("TAKES 0.3"), *[refusal] * 40])
    fake.environment["MINIMAX_API_KEY"] = KEY
    flags = with_model(server, "--parallel", 4, model="MiniMax-M2.5")
    done = fake.run("optimize", "--reference", fake.problem(), *flags, status=3)

    assert (done.stdout + done.stderr).count(words) == 1 and KEY not in done.stderr
    assert "TAKES 0.3" in fake.read("openkernel-out/problem/model_new.py")
    assert {request.path for request in server.requests} == {"/v1/chat/completions"}


def test_a_retired_model_names_its_successor_and_a_sweep_says_so_once(fake, serve):
    server = serve()
    on_loopback(fake, server, "moonshot")
    problems = [fake.problem("a.py"), fake.problem("b.py")]
    done = fake.run("sweep", *problems, "--model", "kimi-k2.5", status=3)

    assert done.stderr.count("Use --model moonshot/kimi-k3") == 1 and not server.requests
    assert "2 of 2 correct" in done.stdout


def test_a_sweep_whose_key_is_refused_saves_its_rows_and_exits_as_optimize_does(fake, serve):
    server = serve(generator=[error(401, "Incorrect API key provided"), marked("TAKES 0.25")])
    command = ["sweep", fake.problem(), *with_model(server, *ONE_ATTEMPT)]

    assert fake.json(*command, status=3)["overall"]["vs_eager"]["median"] == 4
    assert fake.json("sweep", "--summary")["overall"]["correct"] == 1
    assert fake.json(*command)["overall"]["vs_eager"]["median"] == 8


def test_a_closed_port_is_named(fake):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        flags = ["--model", "any", "--base-url", url]
        result = fake.json("optimize", "--reference", fake.problem(), *flags, status=3)

    assert f"{url} does not answer" in result["model_error"] and result["correct"]


def test_thoughts_are_kept_apart_and_missing_counts_are_estimated(fake, serve):
    edit = marked("TAKES 0.3", reasoning="")
    server = serve(generator=[completion(edit, usage=None, reasoning_content="because")])
    search(fake, server, *ONE_ATTEMPT)
    run = last_run(fake)

    assert attempts(run)[0]["reasoning"] == "because"
    assert run["calls"][-1]["estimated"] and run["calls"][-1]["input_tokens"] > 100


def test_without_timings_only_a_named_model_is_called(fake, serve):
    server = serve(generator=[marked("anything")])
    on_loopback(fake, server, "minimax")
    fake.environment |= {"FAKE_WORKER_NO_GPU": "1", "MINIMAX_API_KEY": KEY}
    fake.run("optimize", "--reference", fake.problem())
    assert not server.requests
    result = search(fake, server, *ONE_ATTEMPT)

    (attempt,) = attempts(last_run(fake))
    assert (attempt["correct"], attempt["kept"], result["author"]) == (True, False, "compiler")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--model", "gpt-5.5"], "Set OPENAI_API_KEY"),
        (["--model", "qwen3:8b"], "no provider is known"),
        (["--base-url", "http://127.0.0.1:1"], "need --model"),
        (["--model", "x", "--base-url", "127.0.0.1:1"], "an address such as"),
        (["--model", "x", "--base-url", "http://me:secret@127.0.0.1:1"], "no user, password"),
        (["--model", "x", "--base-url", "http://127.0.0.1:1", "--max-cost", 1], "needs a price"),
    ],
)
def test_a_bad_choice_is_refused_before_any_work(fake, flags, cause):
    done = fake.run("optimize", "--reference", fake.problem(), *flags, status=2)

    assert cause in done.stderr and "secret" not in done.stderr and not fake.requests()


def test_the_catalog_is_listed_and_can_be_overridden(fake):
    own = {"models": {"zai/glm-5.1": {"price": [1, 2]}, "openai/gpt-5.5": None}}
    fake.write("home/models.json", "\ufeff// mine\r\n" + json.dumps(own))
    fake.environment["ZAI_API_KEY"] = KEY
    models, shown = fake.json("models")["models"], fake.run("models").stdout

    assert models["zai/glm-5.1"]["price"] == [1, 2] and "openai/gpt-5.5" not in models
    assert "ZAI_API_KEY (set)" in shown and KEY not in shown
    assert "Retired on 2026-08-31; use moonshot/kimi-k3" in shown


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"version": 2}', "newer openkernel"),
        ('{"models": {"zai/x": {"prize": [1, 2]}}}', 'no field "prize"'),
        ('{"providers": {"zai": {"key": "sk-secret"}}}', "must name a variable"),
        ('{"models": {"x": {}}}', "listed provider"),
        ("{", "line 1"),
    ],
)
def test_a_mistake_in_the_catalog_is_named(fake, text, cause):
    fake.write("home/models.json", text)
    message = fake.run("models", status=2).stderr

    assert "models.json: " in message and cause in message and "sk-secret" not in message
