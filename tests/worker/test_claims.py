"""Processes that need the same entry of Triton's cache build it once."""

import pytest
import triton
from triton.runtime.cache import get_cache_manager

from openkernel.worker import compile_job
from openkernel.worker.claims import Claimed, claiming

KEY = "ab" * 32
SOURCE = """
import triton
import triton.language as tl

@triton.jit
def shared(x): tl.store(x, 1.0)

@triton.jit
def own(x): tl.store(x, 2.0)

def run(device, x):
    shared[(1,)](x)
    own[(1,)](x)
"""


@pytest.fixture(autouse=True)
def empty_caches(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENKERNEL_HOME", str(tmp_path))
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton"))


def test_a_missing_entry_is_claimed_until_its_builder_is_done():
    with claiming(wait=False):
        cache = get_cache_manager(KEY)
        assert cache.get_file("launcher.so") is None
        with pytest.raises(Claimed):
            cache.get_file("launcher.so")
        built = cache.put(b"built", "launcher.so")
        assert cache.get_file("launcher.so") == built
    with claiming(wait=False):
        assert get_cache_manager(KEY).get_group("kernel.json") is None
    assert triton.knobs.cache.manager_class is None


def test_a_job_comes_back_to_a_kernel_that_another_process_had(monkeypatch):
    waits = []

    def first_is_claimed(*, wait):
        waits.append(wait)
        if len(waits) == 1:
            raise Claimed
        return claiming(wait=wait)

    monkeypatch.setattr(compile_job, "claiming", first_is_claimed)
    arguments = [{"dtype": "float32", "shape": [1], "strides": [1]}]
    result = compile_job.run_job({"source": SOURCE, "entry": "run", "arguments": arguments}, 90)

    assert [kernel["name"] for kernel in result["kernels"]] == ["shared", "own"], result
    assert waits[:4] == [False, False, True, True]
