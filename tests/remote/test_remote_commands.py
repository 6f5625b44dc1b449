"""Each command through `--worker-command`, where a worker is shown only copies of files."""

import json
import os
import signal

from cli_runner import wait_until
from remote_support import evaluation, has_ended, host_command, on_commands, on_sites
from scripted_model import replacement
from search_support import KEY, intents, marked, serve_fixture, with_model  # noqa: F401

KERNEL = "import helper\n@triton.jit\ndef twice(x): ...\n"


def own_kernel(fake):
    fake.write("own/helper.py", "")
    return ["--kernel", fake.write("own/mine.py", KERNEL), "--reference", fake.problem()]


def check_only_copies_were_named(fake):
    named = [request for request in fake.requests() if request.get("path")]
    assert all(each["path"].startswith(f"{fake.folder}/tmp-a/") for each in named)
    kernels = [each for each in named if each["op"] != "load"]
    assert kernels and all(set(each["files"]) == {"mine.py", "helper.py"} for each in kernels)


def test_benchmark_takes_its_baseline_and_sizes_along(fake):
    function = "def mine(model, x): ...\n"
    flags = ["--baseline-function", fake.write("base.py", function) + ":mine", "--set", "rows=2,4"]
    fake.json("benchmark", *own_kernel(fake), *flags, *on_sites(fake, "a"))

    assert [each["sizes"] for each in fake.requests("load")] == [{"rows": 2}, {"rows": 4}]
    sent = [each["baseline_function"] for each in fake.requests("evaluate")]
    assert sent == [{"source": function, "name": "mine"}] * 2
    check_only_copies_were_named(fake)


def test_a_profile_is_written_on_the_users_machine(fake):
    flags = ["--set", "rows=2", "--out", "out", *on_sites(fake, "a")]
    fake.run("profile", *own_kernel(fake), *flags)

    assert json.loads(fake.read("out/profile.json"))["profile"]["busy_ms"] == 0.5
    assert all(each["sizes"] == {"rows": 2} for each in fake.requests("load"))
    check_only_copies_were_named(fake)


def test_a_users_kernel_is_improved_across_a_resume_and_no_key_travels(fake, serve):
    provider = {"base_url": "http://127.0.0.1:1/v1", "key": "OUR_LLM"}
    fake.write("home/models.json", json.dumps({"providers": {"ours": provider}}))
    fake.environment |= {"OUR_LLM": KEY, "MINIMAX_API_KEY": KEY}
    edit = replacement("import helper", "import helper  # HOLD TAKES 0.3")
    server = serve(planner=[intents("A")], generator=[edit])
    site = on_commands(f"env > seen-by-command; {host_command(fake, 'a')}")
    flags = with_model(server, "--max-iterations", 1, "--out", "out", model="ours/coder")
    process = fake.start("optimize", *own_kernel(fake), *flags, *site)
    fake.wait_until_held("marked")
    process.kill()
    process.wait()
    fake.let_go("marked")
    result = fake.json("optimize", "--resume", "last", *site)

    assert result["t_new_ms"] == 0.3 and "TAKES 0.3" in fake.read("out/mine.py")
    assert [request.key for request in server.asked("generator")] == [f"Bearer {KEY}"]
    assert KEY not in fake.read("seen-by-command") + fake.read("requests.jsonl")
    check_only_copies_were_named(fake)


def test_a_site_that_is_lost_while_the_model_thinks_costs_no_attempt(fake, serve):
    def generator(_request):
        (worker,) = fake.requests("hello")
        os.kill(worker["host"], signal.SIGKILL)
        wait_until(lambda: has_ended(worker["pid"]))
        return marked("TAKES 0.3")

    server = serve(planner=[intents("A")], generator=[generator])
    flags = with_model(server, "--max-iterations", 1, *on_sites(fake, "a"))
    result = fake.json("optimize", "--reference", fake.problem(), *flags)

    assert (result["t_new_ms"], result["rejections"]) == (0.3, [])
    assert len(fake.requests("hello")) == 2


def test_a_site_without_a_gpu_is_named(fake):
    command = host_command(fake, "a", FAKE_WORKER_NO_GPU=1)
    done = fake.run(*evaluation(fake), *on_commands(command))

    assert done.stderr.count(f"The worker at `{command}` sees no GPU.") == 1
    assert "no GPU" not in fake.run(*evaluation(fake), *on_sites(fake, "b")).stderr


def test_a_remote_card_is_not_called_this_machines(fake):
    done = fake.run(*evaluation(fake), "--gpu", "B200", *on_sites(fake, "a"))

    assert "the GPU at hand is NVIDIA H100, not B200" in done.stdout
    assert "--run-on modal, ray or command" in done.stdout
