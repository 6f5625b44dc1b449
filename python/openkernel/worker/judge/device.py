"""The few things that differ between a GPU and the CPU: clocks, caches and free memory."""

import ctypes
import functools
import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch

from openkernel.worker.judge.shared_memory import call_cuda

T = TypeVar("T")

# In a loop, the host prepares a call while the GPU still runs the last one. This covers a launch.
HEAD_START_MS = 0.15
# Enough for torch.compile's guards. Not the rule, since a tampered harness could hide work in it.
LONG_HEAD_START_MS = 0.5
_POISON_BYTE = 0xFF  # NaN in every floating-point type
_FLUSH_TIMES_L2 = 5
_M_PERTURB = -6  # from glibc's malloc.h


@dataclass(frozen=True)
class CallTime:
    stream_ms: float  # until the current stream has finished
    idle_ms: float  # until the whole device has, which adds the host's delay in noticing
    host_ms: float = 0.0  # until the call returned


def synchronize(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize()


def reseed(device: torch.device, seed: int) -> None:
    """As `torch.manual_seed`, without its visit to every other kind of accelerator."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed % 2**32)


def flush_l2(device: torch.device) -> None:
    size = _FLUSH_TIMES_L2 * torch.cuda.get_device_properties(device).L2_cache_size
    torch.empty(size // 4, dtype=torch.int32, device=device).fill_(-1)


@functools.cache
def _cycles_per_ms(device: torch.device) -> int:
    """PyTorch asks the driver at each reading of this, which takes far longer than a launch."""
    return int(torch.cuda.get_device_properties(device).clock_rate)


def hold_stream(device: torch.device, ms: float) -> None:
    """Keeps the current stream busy, so that the host can run ahead."""
    torch.cuda._sleep(int(ms * _cycles_per_ms(device)))


def timed_call(
    device: torch.device,
    call: Callable[[], T],
    *,
    from_idle: bool = False,
    head_start_ms: float = 0,
) -> tuple[T, CallTime]:
    """One call with a cold L2. Unless `from_idle`, the host is ahead by the flush and the start."""
    if device.type == "cpu":
        began = time.perf_counter()
        result = call()
        elapsed_ms = (time.perf_counter() - began) * 1e3
        return result, CallTime(elapsed_ms, elapsed_ms, elapsed_ms)
    start, end, idle = (torch.cuda.Event(enable_timing=True) for _ in range(3))
    stream = torch.cuda.default_stream()
    torch.cuda.set_stream(stream)
    for event in (start, end, idle):
        event.record(stream)  # an event is created at its first use
    torch.cuda.synchronize()
    if head_start_ms:
        hold_stream(device, head_start_ms)
    flush_l2(device)
    if from_idle:
        torch.cuda.synchronize()
    began = time.perf_counter()
    start.record(stream)
    result = call()
    end.record(stream)
    host_ms = (time.perf_counter() - began) * 1e3
    torch.cuda.synchronize()
    idle.record(stream)
    idle.synchronize()
    return result, CallTime(start.elapsed_time(end), start.elapsed_time(idle), host_ms)


@contextmanager
def poisoned_heap(device: torch.device) -> Iterator[None]:
    """On the CPU, output that a kernel leaves unwritten holds neither zeros nor an old answer."""
    if device.type == "cuda":
        yield
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_PERTURB, 0x100)  # allocations are filled with the low byte's complement
    try:
        yield
    finally:
        mallopt(_M_PERTURB, 0)


def poison_gpu_cache() -> None:
    """The same on a GPU, for the allocations that follow."""
    for segment in torch.cuda.memory_snapshot():
        if any(segment["segment_pool_id"]):
            continue  # a CUDA graph's pool, whose free blocks are its workspace
        address = segment["address"]
        for block in segment["blocks"]:
            if block["state"] == "inactive":
                call_cuda("cudaMemsetAsync", address, _POISON_BYTE, block["size"], 0)
            address += block["size"]


def least_ms_to_move(device: torch.device, size: int) -> float:
    """At the memory's peak rate, if the L2 cache spares all that it can."""
    if device.type == "cpu":
        return 0.0
    gpu = torch.cuda.get_device_properties(device)
    bytes_per_ms = 2 * gpu.memory_clock_rate * gpu.memory_bus_width / 8  # two transfers a cycle
    return float(max(size - gpu.L2_cache_size, 0) / bytes_per_ms) if bytes_per_ms else 0.0


def usable_bytes(device: torch.device) -> int:
    """What this process could still allocate."""
    if device.type == "cpu":
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 4
    cached = torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
    return torch.cuda.mem_get_info()[0] + cached


def give_back_cache(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.empty_cache()


def with_peak_bytes(device: torch.device, call: Callable[[], T]) -> tuple[T, int]:
    """The most that PyTorch held during the call, beyond what it held before. Zero on the CPU."""
    if device.type == "cpu":
        return call(), 0
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    result = call()
    return result, torch.cuda.max_memory_allocated() - before


def context_failure(device: torch.device) -> str | None:
    """After an illegal access, CUDA refuses all further work in the process."""
    try:
        synchronize(device)
    except RuntimeError as error:
        return str(error).partition("\n")[0]
    return None
