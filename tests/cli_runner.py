"""Runs the `openkernel` command as a user would, in a folder and a home of the test's own."""

import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

from openkernel.launcher import engine_path

PATIENCE_S = 600  # only ends a test that would otherwise hang


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Cli:
    def __init__(self, folder):
        self.folder = folder
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("OPENKERNEL_") and not name.endswith("_API_KEY")
        }
        self.environment |= {
            "OPENKERNEL_ENGINE": str(engine_path().absolute()),
            "OPENKERNEL_HOME": str(folder / "home"),
            "OPENKERNEL_JUDGE_SEED": os.environ.get("OPENKERNEL_JUDGE_SEED", ""),
            "CUDA_VISIBLE_DEVICES": "",
        }
        self.started = []

    def start(self, *arguments):
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "openkernel", *map(str, arguments)],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,
        )
        self.started.append(process)
        return process

    def finish(self, process, status=0):
        stdout, stderr = process.communicate(timeout=PATIENCE_S)
        assert process.returncode == status, stdout + stderr
        return subprocess.CompletedProcess(process.args, status, stdout, stderr)

    def run(self, *arguments, status=0):
        return self.finish(self.start(*arguments), status)

    def json(self, *arguments, status=0):
        return json.loads(self.run(*arguments, "--json", status=status).stdout)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return name

    def read(self, name):
        return (self.folder / name).read_text()

    def close(self):
        for process in self.started:
            process.kill()
            process.communicate()


class FakeCli(Cli):
    """Its worker is fake_worker.py."""

    def __init__(self, folder):
        super().__init__(folder)
        command = shlex.join(
            [sys.executable, "-S", str(Path(__file__).with_name("fake_worker.py"))]
        )
        python = folder / self.write("fake-python", f"#!/bin/sh\nexec {command}\n")
        python.chmod(0o755)
        self.environment |= {
            "OPENKERNEL_PYTHON": str(python),
            "FAKE_WORKER_FOLDER": str(folder),
            "TMPDIR": str(folder),
        }

    def problem(self, name="problem.py", **script):
        return self.write(name, f"#{json.dumps(script)}\ndef get_inputs(): ...\n")

    def requests(self, op=None):
        log = self.folder / "requests.jsonl"
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        return [request for request in map(json.loads, lines) if op in (None, request["op"])]

    def forget_requests(self):
        (self.folder / "requests.jsonl").unlink()

    def wait_until_held(self, op):
        held = self.folder / f"held-{op}"
        wait_until(lambda: held.exists() or self.started[-1].poll() is not None)
        assert held.exists(), self.started[-1].communicate()

    def let_go(self, op):
        (self.folder / f"go-{op}").touch()
