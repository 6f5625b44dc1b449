"""Finds a race that Triton can compile into a kernel for Hopper.

`wgmma` runs on after it is issued, and reads its first operand's registers meanwhile. Triton may
leave one running into a loop's next turn, whose code reuses those registers. The result is then
wrong, perhaps only now and then, and no sanitizer sees it. So the machine code is read.
See https://github.com/triton-lang/triton/issues/9433.
"""

import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

import triton
from triton.compiler import CompiledKernel

from openkernel.worker.offline import cubin_of

_FROM_REGISTERS = re.compile(r"wgmma\.mma_async\S*\s*\{[^}]*\},\s*\{")
_LINE = re.compile(r"^(?:(\.L\w+):|\s+/\*\w+\*/\s+(.*?)\s*;)", re.MULTILINE)
_PRODUCT = re.compile(r"[A-Z]GMMA\S* R\w+, (?:R(\d+),)?")
_WAIT = re.compile(r"WARPGROUP\.DEPBAR\.LE gsb0, (\w+)")
_WRITE = re.compile(
    r"(?:@\S+ )?(?!BAR|BRX|WARPSYNC|RET|[A-Z]GMMA)(?:(?:SHFL|LOP3|ATOM)\S* P\w+,|\S+) R(\d+)"
)
_JUMP = re.compile(r"(@\S+ )?BRA\S* (\S+, )?`\((\.L\w+)\)")
_MOST_GROUPS_PENDING = 8


def racing(kernels: Iterable[CompiledKernel]) -> list[str]:
    """The names of those that have the race."""
    return [
        kernel.name
        for kernel in kernels
        if _FROM_REGISTERS.search(kernel.asm["ptx"])
        and overwrites_a_running_operand(disassemble(cubin_of(kernel)))
    ]


def disassemble(cubin: Path) -> str:
    command = [triton.knobs.nvidia.nvdisasm.path, "--print-code", cubin]
    return subprocess.check_output(command, text=True)


def overwrites_a_running_operand(listing: str) -> bool:
    code: list[str] = []
    labels: dict[str, int] = {}
    for label, instruction in _LINE.findall(listing):
        if label:
            labels[label] = len(code)
        else:
            code.append(instruction)
    return any(
        _is_overwritten(code, labels, place, int(product[1]))
        for place, instruction in enumerate(code)
        if (product := _PRODUCT.match(instruction)) and product[1]
    )


def _is_overwritten(code: list[str], labels: dict[str, int], start: int, register: int) -> bool:
    """Follows every path until a wait covers the product, counting the groups closed since."""
    ahead, seen = [(start, 0)], set()
    while ahead:
        place, groups = state = ahead.pop()
        if state in seen or place == len(code) or code[place] == "EXIT":
            continue
        seen.add(state)
        instruction = code[place]
        if (wait := _WAIT.match(instruction)) and groups > int(wait[1], 16):
            continue
        # An operand is four aligned registers, and no write is wider or less aligned.
        if (write := _WRITE.match(instruction)) and int(write[1]) // 4 == register // 4:
            return True
        if instruction.endswith("gsb0"):
            groups = min(groups + 1, _MOST_GROUPS_PENDING)
        if jump := _JUMP.match(instruction):
            ahead.append((labels[jump[3]], groups))
        if not jump or jump[1] or jump[2]:
            ahead.append((place + 1, groups))
    return False
