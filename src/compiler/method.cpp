#include "compiler/method.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "support/error.h"

namespace ok {
namespace {

constexpr std::array<std::string_view, 13> kNames{"pytorch",
                                                  "kernel",
                                                  "whole",
                                                  "reduce",
                                                  "direct",
                                                  "staged",
                                                  "split",
                                                  "split_left_inline",
                                                  "split_right_inline",
                                                  "split_inline",
                                                  "conv",
                                                  "conv_alone",
                                                  "conv_recomputed"};

// A tensor-core tile is at least 16 wide. Up to this width most of it would be padding.
constexpr int64_t kSkinnyExtent = 8;
// Tile coordinates are 32-bit.
constexpr int64_t kLongestTiledExtent = int64_t{1} << 30;
// Below this many FLOPs, launching the splitting kernels costs more than the tensor cores save.
constexpr double kLaunchBoundFlops = 5e8;
// Measured on an H100: the share of the fp16 peak that the three products reach, and how much
// longer they take with one operand, or both, split in registers.
constexpr double kSplitEfficiency = 0.65;
constexpr double kOneInlineSlowdown = 1.4;
constexpr double kBothInlineSlowdown = 1.9;
// The estimate only prunes: a method within this factor of the best is timed.
constexpr double kWorthTiming = 1.2;
constexpr int64_t kElementsInVector = 4;

std::vector<Method> split_methods(const MatmulShape& shape, double flops, const Gpu& gpu) {
  const auto seconds_to_move = [&](int64_t rows, int64_t columns) {
    return 4.0 * static_cast<double>(shape.batch * rows * columns) / gpu.bandwidth_bytes;
  };
  const double left = seconds_to_move(shape.m, shape.k);
  const double right = seconds_to_move(shape.k, shape.n);
  const double traffic = left + right + seconds_to_move(shape.m, shape.n);
  const double products = 3 * flops / (gpu.fp16_flops * kSplitEfficiency);
  const auto product = [&](double slowdown) { return std::max(products * slowdown, traffic); };
  // Splitting ahead reads and writes an operand, and reads it twice when k is not contiguous.
  const double left_ahead = left * (shape.left_k_contiguous ? 2 : 3);
  const double right_ahead = right * (shape.right_k_contiguous ? 2 : 3);
  std::vector<std::pair<double, Method>> estimates{
      {product(1) + left_ahead + right_ahead, Method::Split},
      {product(kOneInlineSlowdown) + right_ahead, Method::SplitLeftInline},
      {product(kOneInlineSlowdown) + left_ahead, Method::SplitRightInline},
      {product(kBothInlineSlowdown), Method::SplitInline}};
  std::ranges::sort(estimates);
  // Where writing the result takes the time, the estimates tie, and the lightest kernel wins.
  if (left_ahead + right_ahead < 0.05 * traffic) return {Method::Split};
  std::vector<Method> methods;
  for (const auto& [seconds, method] : estimates) {
    if (seconds <= estimates[0].first * kWorthTiming && methods.size() < 3)
      methods.push_back(method);
  }
  // The estimates assume vector loads. Splitting ahead also aligns rows that are not.
  if (shape.k % kElementsInVector != 0 && std::ranges::count(methods, Method::Split) == 0)
    methods.push_back(Method::Split);
  return methods;
}

}  // namespace

std::string_view name_of(Method method) { return kNames.at(static_cast<size_t>(method)); }

Method parse_method(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) {
    throw InputError(fmt::format("the plan names the method \"{}\". Use one of: {}.", name,
                                 fmt::join(kNames, ", ")));
  }
  return static_cast<Method>(found - kNames.begin());
}

std::vector<Method> matmul_methods(const MatmulShape& shape, Precision precision, const Gpu& gpu) {
  const int64_t narrowest = std::min({shape.m, shape.n, shape.k});
  const bool has_tensor_cores = shape.dtype == DType::F32 || is_half(shape.dtype);
  if (!has_tensor_cores) return {narrowest <= kSkinnyExtent ? Method::Reduce : Method::PyTorch};
  if (narrowest == 1 || std::max({shape.m, shape.n, shape.k}) > kLongestTiledExtent)
    return {Method::Reduce};

  const double flops =
      2.0 * static_cast<double>(shape.batch * shape.m * shape.n) * static_cast<double>(shape.k);
  std::vector<Method> methods;
  if (is_half(shape.dtype) || precision == Precision::Tf32) {
    methods = {Method::Direct};
    if (!shape.plain_operands) methods.push_back(Method::Staged);
  } else if (flops < kLaunchBoundFlops) {
    methods = {Method::Direct, Method::SplitInline};
  } else {
    methods = split_methods(shape, flops, gpu);
  }
  if (narrowest <= kSkinnyExtent) methods.push_back(Method::Reduce);
  return methods;
}

}  // namespace ok
