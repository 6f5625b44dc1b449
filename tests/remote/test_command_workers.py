"""`--run-on command`, with hosts on this machine."""

import fcntl
import json
import os
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
from cli_runner import wait_until
from remote_support import (
    check_sweep_outlives_a_site,
    evaluation,
    has_ended,
    host_command,
    on_commands,
    on_sites,
    rows,
)


def take_down(fake, request):
    (fake.folder / f"down-{request['site']}").touch()
    os.kill(request["host"], signal.SIGKILL)


def test_a_sweep_gets_every_result_once_though_a_site_is_killed(fake):
    flags = on_sites(fake, "a", "b")
    check_sweep_outlives_a_site(fake, flags, "b", lambda request: take_down(fake, request))


def test_one_connection_serves_every_card_of_a_machine(fake):
    for number in range(6):
        fake.problem(f"set/{number}.py", hold=["evaluate"])
    command = host_command(fake, "a", SITE_CARDS="H100,H100")
    process = fake.start("sweep", "--worker-command", command, "set")
    wait_until(lambda: len(fake.requests("evaluate")) == 2)
    assert {request["card"] for request in fake.requests("evaluate")} == {0, 1}
    fake.let_go("evaluate")
    fake.finish(process)

    assert len({request["host"] for request in fake.requests()}) == 1
    assert [file.suffix for file in (fake.folder / "tmp-a").iterdir()] == [".lock", ".lock"]


def test_workers_are_spread_though_sites_tell_their_sizes_late(fake):
    for number in range(8):
        fake.problem(f"set/{number}.py", hold=["evaluate"])
    flags = on_commands(
        *(host_command(fake, site, SITE_CARDS="H100," * 3 + "H100") for site in "ab")
    )
    process = fake.start("sweep", "set", *flags)
    wait_until(lambda: len(fake.requests("hello")) == 8)

    assert len({(request["site"], request["card"]) for request in fake.requests("hello")}) == 8
    fake.let_go("evaluate")
    fake.finish(process)


def test_banners_are_passed_over(fake):
    banner = shlex.quote('Welcome\n{"id": 1}\n[1]\n\\377Last login: ')
    command = f"printf {banner}; echo warning >&2; {host_command(fake, 'a')}"
    result = fake.json("optimize", "--reference", fake.problem(), *on_commands(command))

    assert result["speedup"] == 4 and "gpu_dollars" not in result


@pytest.mark.parametrize(
    ("command", "causes"),
    [
        (
            """echo '{"openkernel": "9.9", "protocol": 1}'; cat""",
            ["openkernel 9.9", "same release"],
        ),
        ("""echo '{"openkernel": "0.1.0", "protocol": 7}'; cat""", ["protocol 7", "same release"]),
        ("echo Permission denied >&2; exit 255", ["status 255", "Permission denied"]),
        ("no-such-program worker", ["ended before", "not found"]),
    ],
)
def test_a_command_that_does_not_lead_to_a_worker_is_run_once(fake, command, causes):
    done = fake.run(*evaluation(fake), *on_commands(f"echo >> tries; {command}"), status=3)

    assert all(cause in done.stderr.partition("`")[2].partition("`")[2] for cause in causes)
    assert fake.read("tries") == "\n"


def test_a_command_that_never_answers_is_ended(fake):
    flags = on_commands("echo $$ >> pid; exec sleep 9999")
    fake.write("pid", "")
    done = fake.run(*evaluation(fake), *flags, "--start-timeout", 0.5, status=3)

    assert "--start-timeout" in done.stderr and all(map(has_ended, fake.read("pid").split()))


def test_a_sweep_does_not_wait_for_a_queue_or_a_bad_site(fake):
    for number in range(9):
        fake.problem(f"set/{number}.py", hold=["load"])
    queued = "echo $$ > pid; exec sleep 9999"
    process = fake.start("sweep", "set", *on_commands("exit 9", host_command(fake, "a"), queued))
    wait_until(lambda: (fake.folder / "pid").exists() and fake.read("pid"))
    fake.let_go("load")

    assert "status 9.\nGoing on without it." in fake.finish(process).stderr
    assert len(rows(fake)) == 9 and has_ended(int(fake.read("pid")))


def test_a_sweep_that_loses_every_site_fails_no_problem(fake):
    fake.problem("set/a.py")
    fake.problem("set/b.py", hold=["trial"])
    flags = ["sweep", "set", "--jobs", 1, *on_sites(fake, "a")]
    process = fake.start(*flags)
    fake.wait_until_held("trial")
    take_down(fake, fake.requests()[-1])
    fake.finish(process, status=3)

    assert list(rows(fake)) == ["set/a"]
    (fake.folder / "down-a").unlink()
    fake.let_go("trial")
    assert fake.json(*flags)["overall"]["correct"] == 2


def test_a_problem_starts_afresh_if_only_another_model_of_card_is_left(fake):
    flags = on_commands(host_command(fake, "a"), host_command(fake, "b", SITE_CARDS="H200"))
    process = fake.start("sweep", fake.problem("set/a.py", hold=["trial"]), *flags)
    fake.wait_until_held("trial")
    take_down(fake, fake.requests()[-1])
    wait_until(lambda: has_ended(fake.requests()[0]["pid"]))
    fake.let_go("trial")
    fake.finish(process)

    assert (rows(fake)["set/a"]["gpu"], rows(fake)["set/a"]["speedup"]) == ("NVIDIA H200", 4)
    assert [request["site"] for request in fake.requests("trace")] == ["a", "b"]


def test_a_kernel_is_not_moved_out_of_its_sandbox(fake):
    flags = on_commands(host_command(fake, "a", SITE_SANDBOX="bubblewrap"), host_command(fake, "b"))
    done = fake.run(*evaluation(fake, kill_site="evaluate"), *flags, status=3)

    assert "has no sandbox" in done.stderr and len(fake.requests("evaluate")) == 1


def test_a_silent_machine_is_lost_rather_than_its_kernel_slow(fake):
    flags = [*on_sites(fake, "a", "b"), "--lost-after", 3, "--json"]
    process = fake.start(*evaluation(fake, hold=["evaluate"]), *flags)
    fake.wait_until_held("evaluate")
    frozen = fake.requests()[-1]
    os.kill(frozen["host"], signal.SIGSTOP)
    fake.let_go("evaluate")
    done = fake.finish(process)

    assert json.loads(done.stdout)["speedup"] == 4 and "silent for 3 s" in done.stderr
    assert fake.requests("evaluate")[-1]["site"] != frozen["site"]
    wait_until(lambda: has_ended(frozen["host"]))


def test_a_kernel_that_kills_its_machine_is_reported_after_three_tries(fake):
    harmless = fake.write("harmless.py", "")
    flags = [
        *evaluation(fake, kill_site="evaluate"),
        "--kernel",
        harmless,
        *on_sites(fake, "a", "b"),
    ]
    killer, other = fake.json(*flags, status=1)["verdicts"]

    assert killer["stage"] == "runtime" and "3 workers in a row" in killer["feedback"]
    assert other["correct"]
    assert [request["site"] for request in fake.requests("evaluate")][:-1] == ["a", "b", "a"]


def test_its_neighbours_are_not_blamed_with_it(fake):
    fake.problem("set/0.py", kill_site="trace")
    for number in range(1, 6):
        fake.problem(f"set/{number}.py")
    fake.run("sweep", "set", *on_sites(fake, "a"))

    assert [key for key, row in rows(fake).items() if not row["correct"]] == ["set/0"]
    assert len(rows(fake)) == 6


@pytest.mark.parametrize(
    ("script", "flags", "cause"),
    [
        ({"die": "trace"}, [], "the worker's last words"),
        ({"hang": "trace"}, ["--problem-timeout", 0.5], "did not finish"),
    ],
)
def test_a_crash_or_a_hang_costs_a_process_and_not_the_connection(fake, script, flags, cause):
    fake.problem("set/a.py", **script)
    fake.problem("set/b.py", **script)
    fake.run("sweep", "set", "--jobs", 1, *flags, *on_sites(fake, "a"))

    assert [cause in row["feedback"] for row in rows(fake).values()] == [True, True]
    assert len({request["host"] for request in fake.requests()}) == 1


def test_the_card_is_locked_on_the_workers_machine_for_local_engines_too(fake):
    remote = fake.start(*evaluation(fake, hold=["evaluate"]), *on_sites(fake, "a"))
    fake.wait_until_held("evaluate")
    assert not list(fake.folder.glob("openkernel-gpu-*"))
    (lock,) = (fake.folder / "tmp-a").glob("openkernel-gpu-*")
    with lock.open() as file, pytest.raises(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)

    fake.environment |= {"SITE": "a", "TMPDIR": str(lock.parent)}
    local = fake.start(*evaluation(fake))
    descriptors = Path(f"/proc/{local.pid}/fd")
    wait_until(lambda: any(os.path.realpath(d) == str(lock) for d in descriptors.iterdir()))
    assert len(fake.requests("evaluate")) == 1
    fake.let_go("evaluate")
    fake.finish(remote)
    fake.finish(local)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_after_the_engine(fake, number):
    process = fake.start(*evaluation(fake, hold=["trace"]), *on_sites(fake, "a"))
    fake.wait_until_held("trace")
    request = fake.requests()[-1]
    process.send_signal(number)

    wait_until(lambda: has_ended(request["pid"]) and has_ended(request["host"]))
    assert not list((fake.folder / "tmp-a").iterdir())


def test_a_host_whose_client_falls_silent_ends(fake):
    host = subprocess.Popen(host_command(fake, "a"), shell=True, stdin=subprocess.PIPE)
    host.stdin.write(b'{"do": "settings", "lost_after_s": 0.1, "secret_words": []}\n')
    host.stdin.flush()

    assert host.wait(timeout=100) == 128 + signal.SIGTERM
    host.stdin.close()


def test_keys_reach_neither_the_command_nor_its_workers(fake):
    fake.environment["ANTHROPIC_API_KEY"] = "of-the-laptop"
    command = "env > seen; " + host_command(fake, "a", OPENAI_API_KEY="of-the-box")
    fake.run(*evaluation(fake), *on_commands(command))

    assert "PATH=" in fake.read("seen") and "of-the-laptop" not in fake.read("seen")
    assert not [name for name in fake.requests("hello")[0]["variables"] if "API_KEY" in name]


def test_commands_may_be_listed_in_the_settings_file(fake):
    commands = json.dumps([host_command(fake, "a"), host_command(fake, "b")])
    fake.write("openkernel.toml", f"\ufeffworker-command = {commands}\r\n")
    fake.write("down-a", "")
    fake.run(*evaluation(fake))
    fake.run(*evaluation(fake), "--run-on", "local")

    assert [request["site"] for request in fake.requests("hello")] == ["b", "here"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--run-on", "command"], "needs --worker-command"),
        (["--worker-command", " "], "it is empty"),
        (["--run-on", "modal"], "Say which, with --gpu H100|A100"),
        (["--run-on", "modal", "--gpu", "H100-PCIe"], "Say which"),
        (["--run-on", "ray", "--gpu-count", 9999], "up to 256"),
        (["--gpu-count", 2], "CUDA_VISIBLE_DEVICES"),
    ],
)
def test_flags_that_do_not_go_together_start_nothing(fake, flags, cause):
    fake.write("fake-python", "#!/bin/sh\ntouch started\n")

    assert cause in fake.run(*evaluation(fake), *flags, status=2).stderr
    assert not (fake.folder / "started").exists()
