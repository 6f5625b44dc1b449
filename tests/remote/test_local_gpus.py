"""Several cards in this machine."""

import os
import signal
import subprocess
import sys

import pytest
from cli_runner import wait_until
from remote_support import evaluation, rows

DRIVER = """
#include <stdio.h>
extern "C" int cuInit(int) { return 0; }
extern "C" int cuDeviceGetCount(int* count) { *count = 3; return 0; }
extern "C" int cuDeviceGet(int* device, int ordinal) { *device = 10 + ordinal; return 0; }
extern "C" int cuDeviceGetName(char* s, int n, int d) { snprintf(s, n, "GPU %d", d); return 0; }
"""
CHOOSE = """
import os
from openkernel.worker import cards
with cards.choosing(): pass
print(os.environ["CUDA_VISIBLE_DEVICES"], cards.visible)
"""


def test_a_worker_keeps_to_its_own_card_of_those_allowed(tmp_path):
    build = ["g++", "-shared", "-fPIC", "-x", "c++", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(build, input=DRIVER, text=True, check=True)

    def chosen(card, **allowed):
        environment = {k: v for k, v in os.environ.items() if k != "CUDA_VISIBLE_DEVICES"}
        environment |= {"LD_LIBRARY_PATH": str(tmp_path), "OPENKERNEL_CARD": str(card), **allowed}
        return subprocess.check_output([sys.executable, "-c", CHOOSE], env=environment, text=True)

    assert chosen(4) == "1 ['GPU 10', 'GPU 11', 'GPU 12']\n"
    assert chosen(2, CUDA_VISIBLE_DEVICES="7,5,GPU-abc").startswith("GPU-abc ")


def test_a_sweep_times_on_every_card_at_once(fake):
    fake.environment["SITE_CARDS"] = "H100,H100,H200"
    for number in range(9):
        fake.problem(f"set/{number}.py", hold=["evaluate"])
    process = fake.start("sweep", "set")
    wait_until(lambda: len(fake.requests("evaluate")) == 3 and len(fake.requests("hello")) == 9)
    assert {request["card"] for request in fake.requests("evaluate")} == {0, 1, 2}
    fake.let_go("evaluate")
    fake.finish(process)

    assert sorted(request["card"] for request in fake.requests("hello")) == sorted([0, 1, 2] * 3)
    for request in fake.requests("evaluate"):
        name = rows(fake)[f"set/{request['problem']}"]["gpu"]
        assert name == ("NVIDIA H200" if request["card"] == 2 else "NVIDIA H100")


def test_gpu_chooses_among_unlike_cards(fake):
    fake.environment["SITE_CARDS"] = "T400,H100"
    verdict = fake.json(*evaluation(fake), "--gpu", "H100")

    assert (verdict["gpu"], verdict["speedup"]) == ("NVIDIA H100", 4)


def test_a_gpu_that_no_card_matches_starts_one_worker(fake):
    fake.environment["SITE_CARDS"] = "H100,H100,H100"
    fake.run(*evaluation(fake), "--gpu", "B200")

    assert [request["use_gpu"] for request in fake.requests("load")] == [False]
    assert len(fake.requests("hello")) == 1


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_worker_killed_from_outside_is_not_the_kernels_fault(fake, number):
    process = fake.start(*evaluation(fake, hold=["evaluate"]))
    fake.wait_until_held("evaluate")
    os.kill(fake.requests()[0]["pid"], number)
    wait_until(lambda: len(fake.requests("evaluate")) == 2 or process.poll() is not None)
    fake.let_go("evaluate")

    assert "correct on NVIDIA H100" in fake.finish(process).stdout


def test_no_key_reaches_a_worker(fake):
    secrets = {"OPENAI_API_KEY", "MODAL_TOKEN_SECRET", "HF_TOKEN", "my_password"}
    fake.environment |= dict.fromkeys([*secrets, "TOKENIZERS_PARALLELISM", "MONKEY"], "1")
    fake.run("info")

    variables = set(fake.requests("hello")[0]["variables"])
    assert variables.isdisjoint(secrets) and variables >= {"TOKENIZERS_PARALLELISM", "MONKEY"}
