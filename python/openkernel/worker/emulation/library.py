"""libdevice calls and single PTX instructions, computed in NumPy."""

import math
import re
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from triton.runtime.interpreter import InterpreterBuilder, TensorHandle

from openkernel.worker.emulation.numbers import (
    Array,
    handle_of,
    round_to_tf32,
    through_torch,
    values_of,
)

Function = Callable[..., Any]


def _round_half_away(x: Array) -> Any:
    return np.where(np.abs(x - np.trunc(x)) >= 0.5, np.trunc(x) + np.sign(x), np.trunc(x))


def _unsigned(x: Array) -> Array:
    return x.view(f"u{x.itemsize}")


def _gamma(x: Array) -> Any:
    sign = np.where((x < 0) & (np.floor(x) % 2 == 1), -1, 1)
    return sign * np.exp(through_torch(torch.lgamma)(x))


_SAME_NAME_IN_NUMPY = """
    abs cbrt ceil copysign cos cosh exp exp2 expm1 fabs floor fmax fmin fmod hypot isinf isnan
    ldexp log log10 log1p log2 rint signbit sin sinh sqrt tan tanh trunc
"""
_HAVE_INVERSES = ("cos", "cosh", "sin", "sinh", "tan", "tanh")
# By libdevice's name for the fp64 function. The arguments come in as fp64 or as integers.
_FUNCTIONS: dict[str, Function] = {
    **{name: getattr(np, name) for name in _SAME_NAME_IN_NUMPY.split()},
    **{f"a{name}": getattr(np, f"arc{name}") for name in _HAVE_INVERSES},
    **{
        name: through_torch(getattr(torch.special, torch_name))
        for name, torch_name in {
            "erf": "erf",
            "erfc": "erfc",
            "erfcx": "erfcx",
            "erfinv": "erfinv",
            "lgamma": "gammaln",
            "normcdf": "ndtr",
            "normcdfinv": "ndtri",
            "cyl_bessel_i0": "i0",
            "cyl_bessel_i1": "i1",
            "j0": "bessel_j0",
            "j1": "bessel_j1",
            "y0": "bessel_y0",
            "y1": "bessel_y1",
        }.items()
    },
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "divide": np.divide,
    "fdivide": np.divide,
    "rcp": np.reciprocal,
    "fma": lambda x, y, z: x * y + z,
    "atan2": np.arctan2,
    "pow": np.power,
    "powi": np.power,
    "scalbn": np.ldexp,
    "llabs": np.abs,
    "nearbyint": np.rint,
    "llrint": np.rint,
    "round": _round_half_away,
    "llround": _round_half_away,
    "finite": np.isfinite,
    "isfinite": np.isfinite,
    "exp10": lambda x: np.power(10.0, x),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "rcbrt": lambda x: 1 / np.cbrt(x),
    "rhypot": lambda x, y: 1 / np.hypot(x, y),
    "sinpi": lambda x: np.sin(math.pi * x),
    "cospi": lambda x: np.cos(math.pi * x),
    "fdim": lambda x, y: np.maximum(x - y, 0),
    "saturate": lambda x: np.fmin(np.fmax(x, 0), 1),
    "remainder": lambda x, y: x - y * np.rint(x / y),
    "erfcinv": lambda x: -through_torch(torch.special.ndtri)(x / 2) / math.sqrt(2),
    "tgamma": _gamma,
    "logb": lambda x: np.floor(np.log2(np.abs(x))),
    "ilogb": lambda x: np.frexp(x)[1] - 1,
}
# These depend on the width of their argument, so they get it as it is.
_BIT_FUNCTIONS: dict[str, Function] = {
    "nextafter": np.nextafter,
    "popc": lambda x: np.bitwise_count(_unsigned(x)),
    "clz": np.vectorize(lambda x: 0 if x < 0 else 32 - int(x).bit_length()),
    "float_as_int": lambda x: x.view(np.int32),
    "float_as_uint": lambda x: x.view(np.uint32),
    "double_as_longlong": lambda x: x.view(np.int64),
    "int_as_float": lambda x: x.view(np.float32),
    "uint_as_float": lambda x: x.view(np.float32),
    "longlong_as_double": lambda x: x.view(np.float64),
}
_TO_INTEGER = {"rn": np.rint, "rz": np.trunc, "rd": np.floor, "ru": np.ceil}

_INSTRUCTIONS: dict[str, Function] = {
    r"cvt\.rna\.tf32\.f32": lambda x: round_to_tf32(x, "away"),
    r"cvt\.rn\.tf32\.f32": lambda x: round_to_tf32(x, "even"),
    r"cvt\.rz\.tf32\.f32": lambda x: round_to_tf32(x, "none"),
    r"tanh\.approx\.f32": np.tanh,
    r"ex2\.approx\.f32": np.exp2,
    r"lg2\.approx\.f32": np.log2,
    r"sin\.approx\.f32": np.sin,
    r"cos\.approx\.f32": np.cos,
    r"sqrt\.(approx|rn)\.f32": np.sqrt,
    r"rsqrt\.approx\.f32": _FUNCTIONS["rsqrt"],
    r"rcp\.(approx|rn)\.f32": np.reciprocal,
    r"div\.(approx|full|rn)\.f32": np.divide,
    r"fma\.rn\.f32": lambda x, y, z: x.astype(np.float64) * y + z,
    r"max\.NaN\.f32": np.maximum,
    r"min\.NaN\.f32": np.minimum,
    r"max\.f32": np.fmax,
    r"min\.f32": np.fmin,
    r"mov\.[bf]32": np.copy,
}


def _libdevice(symbol: str, arguments: list[Array]) -> Any:
    name = symbol.removeprefix("__nv_").removeprefix("fast_")
    if conversion := re.fullmatch(r"(?:float|double)2u?(?:int|ll)_(r[nzdu])", name):
        return _TO_INTEGER[conversion[1]](arguments[0])
    if re.fullmatch(r"\w+2(float|double)_rn", name):
        return arguments[0]
    name = re.sub(r"^(?:[fd](?!ma))?(\w+)_rn$", r"\1", name)
    for stem in (name, name.removesuffix("f"), name.removesuffix("d")):
        if stem in _BIT_FUNCTIONS:
            return _BIT_FUNCTIONS[stem](*arguments)
        if stem in _FUNCTIONS:
            wide = [x.astype(np.float64) if x.dtype.kind == "f" else x for x in arguments]
            return _FUNCTIONS[stem](*wide)
    raise NotImplementedError(f"{symbol} cannot be run without a GPU")


def _call_extern(
    _builder: object,
    _library: str,
    _path: str,
    symbol: str,
    arguments: Sequence[TensorHandle],
    result_type: Any,
    _is_pure: bool,
) -> TensorHandle:
    return handle_of(_libdevice(symbol, [values_of(a) for a in arguments]), result_type)


def _run_instruction(text: str, operands: Sequence[TensorHandle]) -> Array:
    if text.startswith("griddepcontrol"):  # programs run one after another here
        return np.zeros(1, np.float32)
    if not text:  # it hands on its operand
        return operands[0].data.view(np.float32)
    parsed = re.fullmatch(r"(\S+)\s+\$0((?:\s*,\s*\$\d)+)\s*;", text)
    if parsed and all(operand.data.itemsize == 4 for operand in operands):
        registers = [operands[int(n) - 1].data for n in re.findall(r"\d", parsed[2])]
        for pattern, function in _INSTRUCTIONS.items():
            if re.fullmatch(pattern, parsed[1].replace(".ftz", "")):
                result = function(*(register.view(np.float32) for register in registers))
                return np.asarray(result, np.float32)
    raise NotImplementedError(f"the inline assembly {text!r} cannot be run without a GPU")


def _call_inline_assembly(
    _builder: object,
    assembly: str,
    _constraints: str,
    operands: Sequence[TensorHandle],
    result_types: Sequence[Any],
    _is_pure: bool,
    _pack: int,
) -> SimpleNamespace:
    register = _run_instruction(assembly.strip(), operands)
    dtype = result_types[0].scalar
    result = handle_of(register if dtype.is_floating() else register.view(np.int32), dtype)
    return SimpleNamespace(get_result=lambda _index: result)


def mend() -> None:
    InterpreterBuilder.create_extern_elementwise = _call_extern
    InterpreterBuilder.create_inline_asm = _call_inline_assembly
