#include "codegen/python_helpers.h"

#include <array>
#include <string_view>
#include <vector>

#include "codegen/writer.h"

namespace ok {
namespace {

// A helper uses only those above it.
constexpr auto kHelpers = std::to_array<std::string_view>({
    R"py(
@triton.jit
def ok_sign(x):
    return (x > 0).to(x.dtype) - (x < 0).to(x.dtype)
)py",
    R"py(
@triton.jit
def ok_remainder(truncated, divisor):
    """Python's remainder, from C's."""
    wraps = (truncated != 0) & ((truncated < 0) != (divisor < 0))
    return tl.where(wraps, truncated + divisor, truncated)
)py",
    R"py(
@triton.jit
def ok_floor_divide(a, b):
    rounded_up = (a % b != 0) & ((a < 0) != (b < 0))
    return a // b - rounded_up.to(a.dtype)
)py",
    R"py(
@triton.jit
def ok_sparse_divide(a, b):
    """Exact division leaves its fast path for a dividend of 0, and takes the whole warp along."""
    is_zero = (a == 0) & (b > 0)
    return tl.where(is_zero, a, tl.div_rn(tl.where(is_zero, 1.0, a), b))
)py",
    R"py(
@triton.jit
def ok_sigmoid(x):
    """The fast forms differ from Triton's own only by flushing results under 1e-38."""
    return libdevice.fast_dividef(1.0, 1 + libdevice.fast_expf(-x))
)py",
    R"py(
@triton.jit
def ok_tanh_softplus(x):
    """tanh(log(1 + e)) is n / (n + 2), with n = e * (e + 2). From 10 on it rounds to 1."""
    e = libdevice.fast_expf(tl.minimum(x, 20.0, tl.PropagateNan.ALL))
    n = e * (e + 2)
    return libdevice.fast_dividef(n, n + 2)
)py",
    R"py(
@triton.jit
def ok_tanh(x):
    """Within 3 units in the last place, with no branch: a minimax polynomial up to 0.6."""
    square = x * x
    small = tl.fma(square, -0.00589510705, 0.020795932)
    small = tl.fma(small, square, -0.0537838191)
    small = tl.fma(small, square, 0.133319244)
    small = tl.fma(small, square, -0.333332986)
    small = x * tl.fma(small, square, 1.0)
    large = 1 - libdevice.fast_dividef(2.0, tl.exp2(tl.abs(x) * 2.88539008) + 1)
    return tl.where(square < 0.36, small, tl.where(x < 0, -large, large))
)py",
    R"py(
@triton.jit
def ok_one_plus_erf(x):
    """Within 2e-7, from a minimax polynomial for log2(erfc(|x|))."""
    size = tl.abs(x)
    power = tl.fma(size, -2.99907188e-05, 0.000331651274)
    power = tl.fma(power, size, -0.00115965388)
    power = tl.fma(power, size, -0.00125139009)
    power = tl.fma(power, size, 0.0286174957)
    power = tl.fma(power, size, -0.148623794)
    power = tl.fma(power, size, -0.918391228)
    tail = tl.exp2(tl.fma(power, size, -1.62791002) * size)
    return tl.where(x > 0, 2 - tail, tail)
)py",
    R"py(
@triton.jit
def ok_multiply(a, b):
    return a * b
)py",
    R"py(
@triton.jit
def ok_larger(a, b):
    return tl.maximum(a, b, tl.PropagateNan.ALL)
)py",
    R"py(
@triton.jit
def ok_smaller(a, b):
    return tl.minimum(a, b, tl.PropagateNan.ALL)
)py",
    R"py(
@triton.jit
def ok_last_column(x, COLUMNS: tl.constexpr):
    return tl.sum(tl.where(tl.arange(0, COLUMNS)[None, :] == COLUMNS - 1, x, 0), 1, keep_dims=True)
)py",
    R"py(
@triton.jit
def ok_is_awaited(partial):
    """All bits set: a NaN that arithmetic does not produce."""
    return partial.to(tl.int32, bitcast=True) == -1
)py",
    R"py(
@triton.jit
def ok_fold_extreme(x, LARGEST: tl.constexpr):
    """Each row's largest or smallest value, or NaN if it has one."""
    if LARGEST:
        best = tl.reduce(x, -1, ok_larger, keep_dims=True)
    else:
        best = tl.reduce(x, -1, ok_smaller, keep_dims=True)
    return best
)py",
    R"py(
@triton.jit
def ok_update_position(best, at, x, col, LARGEST: tl.constexpr):
    if LARGEST:
        better = x > best
    else:
        better = x < best
    better = better | ((x != x) & (best == best)) | ((x == best) & (col < at))
    return tl.where(better, x, best), tl.where(better, col.to(at.dtype), at)
)py",
    R"py(
@triton.jit
def ok_fold_position(x, at, LARGEST: tl.constexpr, COLUMNS: tl.constexpr):
    """Each row's extreme and the first place that holds it. NaN wins, as in PyTorch."""
    best = ok_fold_extreme(x, LARGEST)
    return best, tl.min(tl.where((x == best) | (x != x), at, COLUMNS), -1, keep_dims=True)
)py",
    R"py(
@triton.jit
def ok_update_moments(count, mean, deviations, x, present):
    """One step of Welford's method."""
    delta = (x - mean) * present
    count += present
    mean += delta / tl.maximum(count, 1.0)
    return count, mean, deviations + delta * (x - mean)
)py",
    R"py(
@triton.jit
def ok_fold_moments(count, mean, deviations):
    total = tl.sum(count, -1, keep_dims=True)
    centre = tl.sum(count * mean, -1, keep_dims=True) / tl.maximum(total, 1.0)
    apart = mean - centre
    return total, centre, tl.sum(deviations + count * apart * apart, -1, keep_dims=True)
)py",
    R"py(
@triton.jit
def ok_moments(x, present, count):
    mean = tl.sum(tl.where(present, x, 0.0), -1, keep_dims=True) / count
    apart = tl.where(present, x - mean, 0.0)
    return tl.zeros_like(mean) + count, mean, tl.sum(apart * apart, -1, keep_dims=True)
)py",
    R"py(
@triton.jit
def ok_finite_or_zero(x):
    return tl.where(tl.abs(x) == float("inf"), 0.0, x)
)py",
    R"py(
@triton.jit
def ok_update_softmax(peak, total, x):
    """One step of the online softmax: `total` is the sum of exp(x - peak)."""
    new_peak = tl.maximum(peak, x)
    shift = ok_finite_or_zero(new_peak)
    return new_peak, total * tl.exp(peak - shift) + tl.exp(x - shift)
)py",
    R"py(
@triton.jit
def ok_fold_softmax(peak, total):
    row_peak = tl.max(peak, -1, keep_dims=True)
    rescaled = total * tl.exp(peak - ok_finite_or_zero(row_peak))
    return row_peak, tl.sum(rescaled, -1, keep_dims=True)
)py",
    R"py(
@triton.jit
def ok_tile_of(tile, TILES_M: tl.constexpr, TILES_N: tl.constexpr):
    """Walks bands of eight rows of tiles, so that neighbours share operands in L2."""
    band = tile // (8 * TILES_N)
    height = tl.minimum(TILES_M - band * 8, 8)
    within = tile % (8 * TILES_N)
    return band * 8 + within % height, within // height
)py",
    R"py(
@triton.jit
def ok_round_to_tf32(x):
    """Tensor cores would truncate."""
    rounded = (x.to(tl.int32, bitcast=True) + 0x1000) & -0x2000
    return tl.where(x == x, rounded.to(tl.float32, bitcast=True), x)
)py",
    R"py(
@triton.jit
def ok_nudge_to_tf32(x):
    """Adds half a unit in TF32's last place, so that the tensor cores' truncation rounds."""
    nudged = (x.to(tl.int32, bitcast=True) + 0x1000).to(tl.float32, bitcast=True)
    return tl.where(tl.abs(x) < float("inf"), nudged, x)
)py",
    R"py(
@triton.jit
def ok_split_scale(largest, EXPONENT: tl.constexpr):
    """The power of two that brings `largest` to [2^EXPONENT, 2^(EXPONENT + 1)).

    It stays within 2^-60 and 2^60, so that the product of two is exact.
    """
    exponent = 254 + EXPONENT - ((largest.to(tl.int32, bitcast=True) >> 23) & 255)
    return (tl.minimum(tl.maximum(exponent, 67), 187) << 23).to(tl.float32, bitcast=True)
)py",
    R"py(
@triton.jit
def ok_inverse_scale(scale):
    return ((254 << 23) - scale.to(tl.int32, bitcast=True)).to(tl.float32, bitcast=True)
)py",
    R"py(
@triton.jit
def ok_sampled_scale(sample, K_AXIS: tl.constexpr):
    """Guesses each line's scale from its first values, with room for some 64 times larger."""
    largest = tl.max(tl.abs(sample), K_AXIS, keep_dims=True)
    return ok_split_scale(tl.where(largest > 0, largest, tl.max(largest)), 9)
)py",
    R"py(
@triton.jit
def ok_finished(product):
    """Hopper would go on reading an operand's registers while the loop's next turn reuses them.

    Any use of the product makes Triton wait for it, and this one is no instruction.
    """
    if tl.target_info.cuda_capability_geq(9) and not tl.target_info.cuda_capability_geq(10):
        product = tl.inline_asm_elementwise("", "=r,0", [product], tl.float32, True, 1)
    return product
)py",
    R"py(
@triton.jit
def ok_split_halves(x):
    high = x.to(tl.float16)
    return high, (x - high.to(tl.float32)).to(tl.float16)
)py",
    R"py(
@triton.jit
def ok_doubtful_lines(largest, smallest, vanished, ENOUGH: tl.constexpr):
    too_small = (largest < ENOUGH) & ((largest > 0) | vanished) & (smallest < float("inf"))
    return tl.max((too_small | (largest == float("inf"))).to(tl.int32)) > 0
)py",
    R"py(
@triton.jit
def ok_split_failed(product, row_smallest, column_smallest, ENOUGH: tl.constexpr):
    """Whether a tile of scaled fp16 products is less accurate than fp32 would be.

    Two fp16 halves hold 20 bits or more of a scaled value above 2^-5, and nothing of one below
    2^-24. Where an operand has a smaller value, or overflowed, every row and column of the tile
    must be finite and reach ENOUGH, which dwarfs all that can have been lost.
    """
    smallest = tl.minimum(tl.min(row_smallest), tl.min(column_smallest))
    failed = smallest < 2.0**-5
    if failed:
        size = tl.where(product == product, tl.abs(product), float("inf"))
        vanished = smallest < 2.0**-24
        rows = ok_doubtful_lines(tl.max(size, 1, keep_dims=True), row_smallest, vanished, ENOUGH)
        columns = tl.max(size, 0, keep_dims=True)
        failed = rows | ok_doubtful_lines(columns, column_smallest, vanished, ENOUGH)
    return failed
)py",
    R"py(
def ok_aligned(tensor):
    """Kernels read 16 bytes at a time, so a view that starts in between is copied."""
    if tensor.data_ptr() % 16 == 0:
        return tensor
    span = 1 + sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.as_strided((span,), (1,)).clone().as_strided(tensor.shape, tensor.stride())
)py",
    R"py(
def ok_descriptor(tensor, shape, strides, block):
    if tensor.data_ptr() % 16:  # `tensor` may hold only the first element
        tensor = ok_aligned(tensor.as_strided(shape, strides))
    return TensorDescriptor(tensor, shape, strides, block)
)py",
    R"py(
def ok_empty(shape, strides, dtype, device):
    """Inductor's allocation takes half the time. The caller has made `device` the current one."""
    is_real = not torch.compiler.is_compiling() and torch.cuda.is_initialized()
    if is_real and device.type == "cuda":  # a judge without a GPU only says "cuda"
        return torch._C._dynamo.guards._empty_strided_cuda(shape, strides, dtype)
    return torch.empty_strided(shape, strides, dtype=dtype, device=device)
)py",
    R"py(
def ok_launch(kernel, programs, device, *arguments, **options):
    """As `kernel[(programs,)](...)`, which spends most of its time finding the compiled form."""
    # Triton 3.5's interpreter has no `run` in its class.
    if torch.compiler.is_compiling() or not (run := getattr(type(kernel), "run", None)):
        return kernel[(programs,)](*arguments, **options)
    words, key = [], [run, kernel.fn, device, *options.items()]
    for each in arguments:
        if isinstance(each, torch.Tensor):
            words.append(each.data_ptr())
            key += each.dtype, words[-1] % 16
        else:
            words.append(each)
            key += (each.base.dtype, *each.block_shape) if hasattr(each, "base") else (each,)
    if compiled := ok_compiled.get(key := tuple(key)):
        stream = torch._C._cuda_getCurrentRawStream(device.index)
        return compiled[programs, 1, 1](*words, stream=stream)
    compiled = kernel[(programs,)](*arguments, **options)
    # A tool that wraps Triton's launch must see every one.
    is_plain = run.__qualname__ == "JITFunction.run" and not hasattr(run, "__wrapped__")
    if is_plain and device.index is not None and len(arguments) == len(kernel.arg_names):
        ok_compiled[key] = compiled


ok_compiled = {}
)py",
    R"py(
def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )
)py",
    R"py(
def ok_in_layout(tensor, strides):
    """A PyTorch result in the layout that the kernels read. It nearly always has it already."""
    if (tensor.stride() == strides or ok_has_strides(tensor, strides)) and not tensor.is_neg():
        return tensor
    return tensor.new_empty_strided(tensor.shape, strides).copy_(tensor)
)py",
    R"py(
def ok_obstacle(tensors, device, built_for=None):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, built_for or OK_BUILT_FOR):
        is_plain = isinstance(tensor, torch.Tensor) and not tensor.is_nested
        if not is_plain or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not ok_is_emulated():
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None
)py",
    R"py(
def ok_quick_obstacle(tensors, device):
    """As `ok_obstacle`. PyTorch's own guards are quicker to see that many tensors are as before."""
    state = device, torch.is_grad_enabled()
    has_nested = any([tensor.is_nested for tensor in tensors])  # which would abort the guards
    if state in ok_passed and not has_nested and ok_passed[state].check(*tensors):
        return ok_obstacle((), device)
    reason = ok_obstacle(tensors, device)
    if reason is None:
        ok_passed[state] = torch._C._dynamo.guards.TensorGuards(
            *tensors, dynamic_dims_sizes=None, dynamic_dims_strides=None
        )
    return reason


ok_passed = {}
)py",
    R"py(
def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)
)py",
});

std::string_view helper_name(std::string_view helper) {
  const size_t start = helper.find("ok_");
  return helper.substr(start, helper.find('(', start) - start);
}

// One helper's name may begin another's.
bool is_named_in(const std::string& code, std::string_view name) {
  for (size_t at = code.find(name); at != std::string::npos; at = code.find(name, at + 1)) {
    if (code[at + name.size()] != '_') return true;
  }
  return false;
}

}  // namespace

std::string python_preamble(const std::string& code) {
  std::string used = code;
  std::vector<std::string_view> helpers;
  for (auto helper = kHelpers.rbegin(); helper != kHelpers.rend(); ++helper) {
    if (!is_named_in(used, helper_name(*helper))) continue;
    helpers.insert(helpers.begin(), *helper);
    used += *helper;
  }
  const auto uses = [&](std::string_view text) { return used.find(text) != std::string::npos; };
  Writer out;
  if (uses("OkKernel")) out.line("import ctypes\nimport functools");
  if (uses("OkReplay")) out.line("import threading");
  if (uses("warnings.")) out.line("import warnings");
  if (uses("OkReplay")) out.line("import weakref");
  if (!out.text().empty()) out.line("");
  const bool uses_triton = uses("@triton.jit") || !uses("OkKernel");
  out.line("import torch{}", uses_triton ? "\nimport triton\nimport triton.language as tl" : "");
  if (uses("libdevice.")) out.line("from triton.language.extra import libdevice");
  if (uses("TensorDescriptor"))
    out.line("from triton.tools.tensor_descriptor import TensorDescriptor");
  if (uses("aten.")) out.line("\naten = torch.ops.aten");
  if (uses("ok_is_emulated")) {
    out.block(std::string("def ok_is_emulated():\n    return ") +
              (uses_triton ? "triton.knobs.runtime.interpret" : "False"));
  }
  for (const std::string_view helper : helpers) out.block(std::string(helper));
  return out.text();
}

}  // namespace ok
