"""`--worker-command 'ssh ...'`, against real servers on loopback."""

import os
import shlex
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from cli_runner import wait_until
from remote_support import (
    check_sweep_outlives_a_site,
    evaluation,
    free_port,
    host_command,
    on_commands,
)

SSHD = "/usr/sbin/sshd"
pytestmark = pytest.mark.skipif(not os.path.exists(SSHD), reason="openssh-server is not installed")


class Server:
    def __init__(self, fake, site):
        self._fake, self._site, self._port = fake, site, free_port()
        self._key = fake.folder / f"key-{site}"
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self._key], check=True)
        settings = {
            "ListenAddress": f"127.0.0.1:{self._port}",
            "HostKey": self._key,
            "AuthorizedKeysFile": f"{self._key}.pub",
            "Banner": fake.folder / fake.write("banner", "Authorized use only\n"),
            "PasswordAuthentication": "no",
            "KbdInteractiveAuthentication": "no",
            "StrictModes": "no",
            "PidFile": "none",
            "SetEnv": f"HOME={fake.folder}",  # so that the user's own login scripts do not run
        }
        options = [f"-o{name}={value}" for name, value in settings.items()]
        log = fake.folder / fake.write(f"sshd-{site}.log", "")
        self.process = subprocess.Popen([SSHD, "-D", "-f", os.devnull, "-E", log, *options])
        wait_until(lambda: "listening" in log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, log.read_text()

    def command(self, *flags):
        options = ["BatchMode=yes", "StrictHostKeyChecking=no", f"UserKnownHostsFile={os.devnull}"]
        options += ["IdentitiesOnly=yes", "IdentityAgent=none"]
        ssh = ["ssh", "-F", os.devnull, "-i", str(self._key), "-p", str(self._port), *flags]
        remote = f"echo Message of the day; {host_command(self._fake, self._site)}"
        return shlex.join([*ssh, *(f"-o{option}" for option in options), "127.0.0.1", remote])

    def kill(self):
        """With its sessions, but not the programs that they run, which must notice."""
        pids, unvisited = [], [self.process.pid] if self.process.poll() is None else []
        while unvisited:
            with suppress(OSError):
                if Path(f"/proc/{(pid := unvisited.pop())}/comm").read_text().startswith("sshd"):
                    pids.append(pid)
                    unvisited += map(
                        int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
                    )
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.wait()


@pytest.fixture
def serve(fake):
    if os.getuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # which the service would have made
    servers = []
    yield lambda site: servers.append(Server(fake, site)) or servers[-1]
    for server in servers:
        server.kill()


def test_a_sweep_gets_every_result_once_though_a_server_is_killed(fake, serve):
    survivor, victim = serve("a"), serve("b")
    flags = on_commands(survivor.command(), victim.command())
    check_sweep_outlives_a_site(fake, flags, "b", lambda request: victim.kill())


def test_a_terminal_at_the_other_end_does_not_cut_long_lines(fake, serve):
    flags = evaluation(fake)
    source = "@triton.jit\n" + "# ~. é\n" * 20_000
    fake.write("kernel.py", source)

    assert fake.json(*flags, *on_commands(serve("a").command("-tt")))["speedup"] == 4
    assert fake.requests("evaluate")[0]["source"] == source
