"""Sites for the tests: real hosts and relays, around the fake worker."""

import json
import shlex
import socket
import sys
from pathlib import Path

from cli_runner import wait_until
from process_state import has_ended

HERE = Path(__file__).parent
STATE = "openkernel-out/sweep.json"


def use_sited_workers(fake, relay=("-P", "-m", "openkernel.remote.relay")):
    worker = shlex.join([sys.executable, "-S", str(HERE / "sited_worker.py")])
    python = shlex.quote(sys.executable)
    fake.write(
        "fake-python",
        f"""#!/bin/sh
case "$3" in
  openkernel.worker) exec {worker} ;;
  openkernel.remote.relay) exec {python} {shlex.join(relay)} ;;
  *) exec {python} "$@" ;;
esac
""",
    )


def host_command(fake, site, **variables):
    """It needs no inherited variable, and fails once the file `down-<site>` exists."""
    folder = fake.folder / f"tmp-{site}"
    folder.mkdir(exist_ok=True)
    kept = {name: fake.environment[name] for name in ("OPENKERNEL_PYTHON", "FAKE_WORKER_FOLDER")}
    variables = kept | {"SITE": site, "TMPDIR": folder} | variables
    words = ["env", *(f"{name}={value}" for name, value in variables.items())]
    words += [fake.environment["OPENKERNEL_ENGINE"], "worker"]
    down = shlex.quote(str(fake.folder / f"down-{site}"))
    return f"test ! -e {down} && exec {shlex.join(words)}"


def on_commands(*commands):
    return ["--run-on", "command", *(word for c in commands for word in ("--worker-command", c))]


def on_sites(fake, *sites):
    return on_commands(*(host_command(fake, site) for site in sites))


def evaluation(fake, **script):
    kernel = fake.write("kernel.py", "@triton.jit")
    return ["evaluate", "--kernel", kernel, "--reference", fake.problem(**script)]


def rows(fake):
    return json.loads(fake.read(STATE))["rows"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def check_sweep_outlives_a_site(fake, flags, victim, kill):
    """Two sites, and `kill` ends the victim while it is tuning, with its other workers waiting."""
    keys = [f"set/{number}" for number in range(12)]
    for key in keys:
        fake.problem(f"{key}.py", hold=["trial"] if int(key[4:]) >= 2 else [])
    process = fake.start("sweep", "set", *flags, "--retune", "--json")

    def held_at_victim():
        assert process.poll() is None, process.communicate()
        return [r for r in fake.requests("trial") if r["site"] == victim and int(r["problem"]) >= 2]

    wait_until(held_at_victim)
    interrupted = held_at_victim()[0]
    kill(interrupted)
    wait_until(lambda: has_ended(interrupted["pid"]))
    fake.let_go("trial")
    done = fake.finish(process)

    assert json.loads(done.stdout)["overall"]["correct"] == len(keys)
    assert sorted(rows(fake)) == sorted(keys)
    for key, row in rows(fake).items():
        assert (row["speedup"], row["worker_deaths"], row["rejections"]) == (4, 0, [])
        assert done.stderr.count(f"] {key}: ") == 1
        assert not (fake.folder / "openkernel-out" / key / "earlier").exists()
    (judged,) = (r for r in fake.requests("evaluate") if r["problem"] == interrupted["problem"])
    assert judged["site"] != victim
    wait_until(lambda: all(has_ended(r["host"]) for r in fake.requests("hello")))
