// Along one axis, tap t joins input i to output o where
//   i = o * stride + t * dilation - padding   in a convolution, and
//   o = i * stride + t * dilation - padding   in a transposed one.
// Each step below takes the windows that it can into the operands, and leaves them as identities.
#include "compiler/rewrites/averaged_convolution.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/rewrites/affine.h"
#include "compiler/rewrites/band_sums.h"

namespace ok::rewriting {
namespace {

// Positions are 32-bit, and the host walks every pair of a tap and a summed tap.
constexpr int64_t kLongestAxis = int64_t{1} << 28;
constexpr int64_t kMostSummedTaps = 1024;

// The summed taps u that any tap falls in: `first`, and every `spacing` after it.
struct SummedTaps {
  Band band;
  int64_t first = 0;
  int64_t spacing = 1;

  int64_t reach() const { return (band.count - 1) * spacing + 1; }
};

// `band` is in u, for any integer. Empty if there are gaps, since a weight of zero there would
// spread an infinity of the input.
std::optional<SummedTaps> summed_taps(Band band, int64_t taps) {
  const int64_t bound = (std::abs(band.per_element) * taps + std::abs(band.offset) + band.limit) /
                            std::abs(band.per_sum) +
                        1;
  if (bound > kMostSummedTaps) return {};
  std::vector<int64_t> used;
  int64_t spacing = 0;
  for (int64_t u = -bound; u <= bound; ++u) {
    int64_t tap = 0;
    while (tap < taps && !band.holds(u, tap)) ++tap;
    if (tap == taps) continue;
    used.push_back(u);
    spacing = std::gcd(spacing, u - used[0]);
  }
  spacing = std::max<int64_t>(spacing, 1);
  if (used.empty() || (used.back() - used[0]) / spacing + 1 != std::ssize(used)) return {};
  band.count = std::ssize(used);
  band.offset += band.per_sum * used[0];
  band.per_sum *= spacing;
  return SummedTaps{band, used[0], spacing};
}

class ConvolutionAverager {
 public:
  ConvolutionAverager(GraphBuilder& builder, const ConvCall& convolution, Windows windows)
      : builder_(builder), now_(convolution), windows_(std::move(windows)) {
    now_.input = builder.widen(now_.input);
    now_.weight = builder.widen(now_.weight);
  }

  std::optional<Tensor> run(PoolForm form) {
    const Shape shape = pooled_shape(windows_);
    take_channels();
    take_whole_axes();
    take_batch();
    if (form == PoolForm::BoxSum && !pool_input()) return {};
    if (form == PoolForm::SummedWeights) pool_weights();
    if (!sums_input_ && !sums_weights_) return {};
    if (!sums_weights_) now_.weight = infinities_as_nan(builder_, now_.weight);
    Tensor value = now_.stride.empty() ? as_product() : convolve(builder_, now_);
    if (sums_weights_) value = infinities_as_nan(builder_, value);
    if (!surplus_.empty()) value = builder_.pad(value, Shape(surplus_.size(), 0), surplus_);
    return builder_.reshape(average(builder_, value, windows_), shape);
  }

 private:
  size_t rank() const { return now_.input.shape.size(); }

  bool is_pooled(size_t axis) const { return !windows_[axis].keeps(now_.result_shape()[axis]); }

  // Along one axis of an operand.
  Tensor averaged(const Tensor& operand, size_t axis, const Window& window) {
    Windows windows = each_of(operand.shape);
    windows[axis] = window;
    return average(builder_, operand, windows);
  }

  void take_batch() {
    if (!is_pooled(0)) return;
    now_.input = averaged(now_.input, 0, windows_[0]);
    windows_[0] = Window::each_of(windows_[0].count);
    sums_input_ = true;
  }

  // Groups that are all summed become one.
  void take_channels() {
    const int64_t channels = now_.result_shape()[1];
    if (!is_pooled(1) || (now_.groups > 1 && windows_[1].size != channels)) return;
    if (now_.groups == 1) {
      now_.weight = averaged(now_.weight, now_.transposed ? 1 : 0, windows_[1]);
    } else {
      Shape shape = now_.weight.shape;
      shape[now_.transposed ? 0 : 1] = now_.input.shape[1];
      shape[now_.transposed ? 1 : 0] = 1;
      const Tensor by_group = builder_.reshape(
          now_.weight, {now_.transposed ? shape[0] : now_.groups, channels / now_.groups, -1});
      const Tensor sums = builder_.reduce("sum", by_group, {1});
      now_.weight =
          builder_.reshape(builder_.binary("mul", sums, 1 / static_cast<double>(channels)), shape);
      now_.groups = 1;
    }
    windows_[1] = Window::each_of(windows_[1].count);
    sums_weights_ = true;
  }

  // Over a whole axis each tap meets one sum of the input. Those sums become further channels.
  void take_whole_axes() {
    const Shape result = now_.result_shape();
    Bands bands;
    Axes whole;
    Axes rest;
    double count = 1;
    for (const int axis : axis_range(2, rank())) {
      const int64_t stride = now_.stride[axis - 2];
      const int64_t dilation = now_.dilation[axis - 2];
      const int64_t padding = now_.padding[axis - 2];
      const int64_t taps = now_.weight.shape[axis];
      if (!is_pooled(axis) || windows_[axis].size != result[axis]) {
        rest.push_back(axis);
        continue;
      }
      whole.push_back(axis);
      count *= static_cast<double>(result[axis]);
      bands[axis] = now_.transposed
                        ? Band{taps, dilation, stride, -padding, result[axis]}
                        : Band{taps, -dilation, 1, padding, result[axis] * stride, stride};
    }
    if (whole.empty()) return;
    const Tensor sums = band_sums_in_one_pass(builder_, now_.input, bands);
    now_.input = fold(builder_.binary("mul", sums, 1 / count), 1, whole, rest);
    now_.weight = fold(now_.weight, now_.transposed ? 0 : 1, whole, rest);
    for (auto axis = whole.rbegin(); axis != whole.rend(); ++axis) {
      windows_.erase(windows_.begin() + *axis);
      for (Shape* list : {&now_.stride, &now_.padding, &now_.dilation, &now_.output_padding}) {
        list->erase(list->begin() + (*axis - 2));
      }
    }
    sums_input_ = true;
  }

  // Merges the `whole` axes into axis 0 or 1, as its inner part.
  Tensor fold(const Tensor& operand, int into, const Axes& whole, const Axes& rest) {
    Axes order{0, 1};
    order.insert(order.begin() + into + 1, whole.begin(), whole.end());
    order.insert(order.end(), rest.begin(), rest.end());
    Shape shape{operand.shape[0], operand.shape[1]};
    shape[into] = -1;
    for (const int axis : rest) shape.push_back(operand.shape[axis]);
    return builder_.reshape(builder_.permute(operand, order), shape);
  }

  // With no spatial axis left, each group is a matmul.
  Tensor as_product() {
    const Shape result = now_.result_shape();
    const int64_t groups = now_.groups;
    const Tensor left =
        builder_.permute(builder_.reshape(now_.input, {result[0], groups, -1}), {1, 0, 2});
    Tensor right = builder_.reshape(now_.weight, {groups, -1, now_.weight.shape[1]});
    if (!now_.transposed) right = builder_.permute(right, {0, 2, 1});
    return builder_.reshape(builder_.permute(builder_.multiply(left, right), {1, 0, 2}), result);
  }

  // At stride 1 the pool slides over the input instead, and the convolution takes its stride.
  bool pool_input() {
    Axes pooled;
    for (const int axis : axis_range(2, rank())) {
      if (!is_pooled(axis)) continue;
      if (now_.transposed || now_.stride[axis - 2] != 1) return false;
      pooled.push_back(axis);
    }
    if (pooled.empty()) return false;
    Shape padding(rank(), 0);
    for (const int axis : pooled) padding[axis] = std::exchange(now_.padding[axis - 2], 0);
    const Tensor padded = builder_.pad(now_.input, padding, padding);
    Windows boxes = each_of(padded.shape);
    for (const int axis : pooled) {
      const Window window = std::exchange(windows_[axis], Window::each_of(windows_[axis].count));
      // Only the boxes that a tap reads: for a single tap, the pool itself.
      int64_t& dilation = now_.dilation[axis - 2];
      const int64_t step = std::gcd(window.stride, now_.weight.shape[axis] > 1 ? dilation : 0);
      boxes[axis] = {window.size, step, (padded.shape[axis] - window.size) / step + 1};
      now_.stride[axis - 2] = window.stride / step;
      dilation = std::max<int64_t>(dilation / step, 1);
    }
    now_.input = average(builder_, padded, boxes);
    return sums_input_ = true;
  }

  // Result o then reads input o * stride + u. A transposed convolution becomes an ordinary one if
  // its stride divides the pool's, and else stays one, writing i * stride + u, if the reverse.
  void pool_weights() {
    const Axes spatial = axis_range(2, rank());
    if (std::ranges::none_of(spatial, [&](int axis) { return is_pooled(axis); })) return;
    const bool stays_transposed = now_.transposed && std::ranges::any_of(spatial, [&](int axis) {
                                    return windows_[axis].stride % now_.stride[axis - 2] != 0;
                                  });
    std::vector<SummedTaps> all;
    ConvCall next = now_;
    Bands bands;
    double count = 1;
    for (const int axis : spatial) {
      const Window& window = windows_[axis];
      const int64_t stride = now_.stride[axis - 2];
      const int64_t dilation = now_.dilation[axis - 2];
      const int64_t padding = now_.padding[axis - 2];
      if (stays_transposed && stride % window.stride != 0) return;
      Band band{0, 1, -dilation, padding, window.size * stride, stride};
      next.stride[axis - 2] = stride * window.stride;
      if (now_.transposed) {
        band = {0, stays_transposed ? -window.stride : stride, dilation, -padding, window.size};
        next.stride[axis - 2] = stays_transposed ? stride / window.stride : window.stride / stride;
      }
      const auto taps = summed_taps(band, now_.weight.shape[axis]);
      if (!taps) return;
      all.push_back(*taps);
      bands[axis] = taps->band;
      next.dilation[axis - 2] = taps->spacing;
      count *= static_cast<double>(window.size);
    }
    next.weight = builder_.binary("mul", band_sums(builder_, now_.weight, bands), 1 / count);
    if (!(stays_transposed ? fit_transposed(next, all) : fit_ordinary(next, all))) return;
    now_ = next;
    for (const int axis : spatial) windows_[axis] = Window::each_of(windows_[axis].count);
    sums_weights_ = true;
  }

  // Pads or cuts the input so that exactly the pool's results come out.
  bool fit_ordinary(ConvCall& next, const std::vector<SummedTaps>& all) {
    if (std::exchange(next.transposed, false)) {
      Shape shape = next.weight.shape;
      const Tensor by_group =
          builder_.reshape(next.weight, {next.groups, shape[0] / next.groups, shape[1], -1});
      shape[1] = std::exchange(shape[0], shape[1] * next.groups) / next.groups;
      next.weight = builder_.reshape(builder_.permute(by_group, {0, 2, 1, 3}), shape);
    }
    Shape before(rank(), 0);
    Shape after(rank(), 0);
    for (size_t i = 0; i < all.size(); ++i) {
      const int64_t extent = next.input.shape[i + 2];
      const int64_t needed = (windows_[i + 2].count - 1) * next.stride[i] + all[i].reach();
      const int64_t left = -all[i].first;
      const int64_t right = needed - left - extent;
      const bool even = left >= 0 && right <= left && left - right < next.stride[i];
      next.padding[i] = even ? left : 0;
      if (even) continue;
      if (std::min<int64_t>(left, 0) + std::min<int64_t>(right, 0) + extent < 1) return false;
      before[i + 2] = left;
      after[i + 2] = right;
    }
    next.input = builder_.pad(next.input, before, after);
    return true;
  }

  bool fit_transposed(ConvCall& next, const std::vector<SummedTaps>& all) {
    Shape surplus(rank(), 0);
    for (size_t i = 0; i < all.size(); ++i) {
      next.padding[i] = -all[i].first;
      next.output_padding[i] = 0;
      const int64_t missing = windows_[i + 2].count - next.result_shape()[i + 2];
      if (next.padding[i] < 0 || missing >= next.stride[i]) return false;
      next.output_padding[i] = std::max<int64_t>(missing, 0);
      surplus[i + 2] = std::min<int64_t>(missing, 0);
    }
    surplus_ = surplus;
    return true;
  }

  GraphBuilder& builder_;
  ConvCall now_;
  Windows windows_;  // over the result of `now_`
  Shape surplus_;    // results to cut from the end of each axis, as a negative number
  bool sums_input_ = false;
  bool sums_weights_ = false;
};

}  // namespace

std::optional<Tensor> averaged_convolution(GraphBuilder& builder, const ConvCall& convolution,
                                           const Windows& windows, PoolForm form) {
  for (const Shape& shape : {convolution.input.shape, convolution.result_shape()}) {
    if (std::ranges::max(shape) > kLongestAxis) return {};
  }
  return ConvolutionAverager(builder, convolution, windows).run(form);
}

}  // namespace ok::rewriting
