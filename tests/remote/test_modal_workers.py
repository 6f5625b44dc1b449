"""`--run-on modal`, against a stand-in for the service."""

import importlib.util
import json
import os
import signal

import pytest
from cli_runner import wait_until
from remote_support import HERE, STATE, evaluation, has_ended, rows, use_sited_workers
from scripted_model import completion
from search_support import intents, last_run, search, serve_fixture, with_model  # noqa: F401

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("modal"), reason="needs Modal's SDK")
ON_H100 = ["--run-on", "modal", "--gpu", "H100"]


@pytest.fixture
def fake(fake):
    use_sited_workers(fake, relay=[str(HERE / "modal_stand_in.py")])
    fake.environment = {k: v for k, v in fake.environment.items() if not k.startswith("MODAL_")}
    fake.environment |= {"MODAL_TOKEN_ID": "ak-test", "MODAL_TOKEN_SECRET": "as-test"}
    fake.environment["MODAL_CONFIG_PATH"] = str(fake.folder / "no-modal.toml")
    return fake


def calls(fake, name):
    lines = fake.read("modal.jsonl").split("\n")[:-1]
    return [call for call in map(json.loads, lines) if call["call"] == name]


def test_one_closed_sandbox_serves_a_whole_run_and_is_paid_for(fake):
    fake.write("weights.bin", "w" * (17 << 20))  # more than the SDK buffers
    problem = fake.write("problem.py", '#{"die_once": "trial"}\nDATA = "weights.bin"\n')
    result = fake.json("optimize", "--reference", problem, *ON_H100)

    assert (result["gpu"], result["speedup"], result["worker_deaths"]) == ("NVIDIA H100", 4, 1)
    assert "weights.bin" in fake.requests("load")[0]["files"]
    assert result["gpu_seconds"] > 0
    assert result["gpu_dollars"] == pytest.approx(result["gpu_seconds"] * 0.001097)
    (sandbox,) = calls(fake, "create")
    assert sandbox["block_network"] and sandbox["idle_timeout"] and sandbox["timeout"] > 3600
    assert not (sandbox["secrets"] or sandbox["env"]) and calls(fake, "exec")[0]["timeout"] is None
    assert len(calls(fake, "terminate")) == len(calls(fake, "detach")) == 1
    tested = "".join(file.read_text() for file in HERE.parents[1].glob("requirements*.txt")).split()
    assert set(calls(fake, "uv_pip_install")[0]["packages"]) <= set(tested)


def test_rent_is_in_a_runs_cost_and_stops_it(fake):
    result = fake.json("optimize", "--reference", fake.problem(), *ON_H100, "--max-cost", 1e-9)
    run = last_run(fake)

    assert result["stopped_by"] == "max-cost" and result["correct"]
    assert 0 < run["gpu_dollars"] < result["gpu_dollars"] and run["cost_usd"] == 0
    assert f"{run['gpu_dollars']:.4g}" in fake.run("runs", "list").stdout
    saved = json.loads(fake.read("openkernel-out/problem/result.json"))
    assert 0 < saved["total_cost_usd"] == saved["gpu_dollars"] <= run["gpu_dollars"]


def test_rent_and_model_calls_share_one_limit(fake, serve):
    """One call's bill leaves nothing for the rent, while another is still out."""

    def dear(_request):
        wait_until(lambda: len(server.asked("generator")) == 2)
        return completion("{}", usage={"prompt_tokens": 1, "completion_tokens": 1, "cost": 100})

    replies = [dear, lambda _: (server.closing.wait(), "{}")[1]]
    free = {"prompt_tokens": 1, "completion_tokens": 1, "cost": 0}
    server = serve(planner=[intents("A", "B")], generator=replies, usage=free)
    flags = ["--max-cost", 100, "--parallel", 2, "--critic-model", "none", *ON_H100]
    result = search(fake, server, *flags, model="MiniMax-M2.5")

    assert (result["stopped_by"], result["cost_usd"]) == ("max-cost", 100)


def test_a_resumed_run_remembers_its_rent(fake, serve):
    server = serve(critic=[lambda _: (server.closing.wait(), "{}")[1]])
    flags = with_model(server, model="MiniMax-M2.5")
    process = fake.start("optimize", "--reference", fake.problem(), *ON_H100, *flags)
    wait_until(lambda: server.asked("critic"))
    wait_until(lambda: last_run(fake)["gpu_dollars"])
    process.kill()
    process.wait()
    rent = last_run(fake)["gpu_dollars"]
    result = fake.json("optimize", "--resume", 1, "--max-cost", rent / 2)  # on a free local card

    assert (result["stopped_by"], len(server.requests)) == ("max-cost", 1)
    assert last_run(fake)["gpu_dollars"] == rent


def test_a_preempted_sandbox_is_replaced_and_all_are_ended(fake):
    for number in range(6):
        fake.problem(f"set/{number}.py", hold=["evaluate"])
    process = fake.start("sweep", "set", "--run-on", "modal", "--gpu", "a100", "--gpu-count", 2)
    wait_until(lambda: len(fake.requests("evaluate")) == 2)
    preempted = fake.requests("evaluate")[0]
    os.kill(preempted["host"], signal.SIGKILL)
    wait_until(lambda: has_ended(preempted["pid"]))
    fake.let_go("evaluate")

    assert "GPU seconds, about $" in fake.finish(process).stderr
    results = [(row["gpu"], row["speedup"]) for row in rows(fake).values()]
    assert results == [("NVIDIA A100-SXM4-80GB", 4)] * 6
    rent = json.loads(fake.read(STATE))["sittings"][0]["gpu_dollars"]
    summary = fake.json("sweep", "set", "--summary")
    assert rent > 0 and summary["cost_per_kernel_usd"] == pytest.approx(rent / 6)
    assert len(calls(fake, "build")) == 1
    assert len(calls(fake, "terminate")) == len(calls(fake, "create"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_sandbox_ends_with_the_engine(fake, number):
    process = fake.start(*evaluation(fake, hold=["trace"]), *ON_H100)
    fake.wait_until_held("trace")
    process.send_signal(number)
    process.wait()

    assert number == signal.SIGKILL or calls(fake, "terminate")
    wait_until(lambda: calls(fake, "terminate"))


def test_missing_credentials_get_the_remedy(fake):
    del fake.environment["MODAL_TOKEN_SECRET"]
    done = fake.run(*evaluation(fake), *ON_H100, status=3)

    assert "Run `modal token new`, or set MODAL_TOKEN_ID and MODAL_TOKEN_SECRET." in done.stderr
    assert not calls(fake, "create")


def test_a_refusal_is_passed_on_and_not_tried_again(fake):
    fake.environment["STAND_IN_REFUSES"] = "1"

    assert "spend limit" in fake.run(*evaluation(fake), *ON_H100, status=3).stderr
    assert len(calls(fake, "create")) == 1


def test_nothing_is_rented_unasked_or_for_bad_input(fake):
    fake.run(*evaluation(fake), "--gpu", "B200")
    fake.run("optimize", "--reference", "missing.py", *ON_H100, status=2)
    fake.run("sweep", "problem.py", "--only", "other", *ON_H100, status=2)

    assert not (fake.folder / "modal.jsonl").exists()


def test_a_missing_sdk_gets_the_remedy(fake):
    hidden = (
        "import sys; sys.modules['modal'] = None; import openkernel.remote.relay as r; r.main()"
    )
    use_sited_workers(fake, relay=["-c", hidden])

    assert "install 'openkernel[modal]'" in fake.run(*evaluation(fake), *ON_H100, status=3).stderr
