#include "compiler/rewrites/band_sums.h"

#include <algorithm>
#include <functional>
#include <optional>

namespace ok::rewriting {
namespace {

// Each sum of a pass is an accumulator in registers, and a test and an addition for each element.
// Several axes share a pass only up to the first limit, and one axis has siblings up to the second.
constexpr size_t kMostJointSums = 4;
constexpr size_t kMostSiblingSums = 8;

using Mask = std::optional<Tensor>;  // empty where all is taken

Mask both(GraphBuilder& builder, const Mask& mask, const Tensor& condition) {
  return mask ? builder.binary("logical_and", *mask, condition) : condition;
}

Tensor masked_sum(GraphBuilder& builder, const Tensor& tensor, const Mask& mask, const Axes& axes) {
  return builder.reduce("sum", mask ? builder.where(*mask, tensor, 0.0) : tensor, axes);
}

// Narrows the mask to the band. Its elements lie along `axis`, and its sums along the one before.
Mask within(GraphBuilder& builder, Mask mask, const Band& band, int64_t extent, size_t axis,
            size_t rank) {
  Tensor place = builder.binary("mul", builder.positions(extent, axis, rank), band.per_element);
  if (band.count > 1) {
    const Tensor sums = builder.positions(band.count, axis - 1, rank);
    place = builder.binary("add", place, builder.binary("mul", sums, band.per_sum));
  }
  place = builder.binary("add", place, band.offset);
  int64_t least = band.offset;
  int64_t most = band.offset;
  for (const int64_t span : {band.per_element * (extent - 1), band.per_sum * (band.count - 1)}) {
    (span < 0 ? least : most) += span;
  }
  if (least < 0) mask = both(builder, mask, builder.binary("ge", place, 0));
  if (most >= band.limit) mask = both(builder, mask, builder.binary("lt", place, band.limit));
  if (band.step == 1) return mask;
  return both(builder, mask, builder.binary("eq", builder.binary("fmod", place, band.step), 0));
}

// For each sum, the first that takes the same elements.
std::vector<int64_t> first_equals(const Band& band, int64_t extent) {
  std::map<std::pair<int64_t, int64_t>, int64_t> by_ends;
  std::vector<int64_t> firsts;
  for (int64_t sum = 0; sum < band.count; ++sum) {
    int64_t first = 0;
    int64_t last = extent - 1;
    while (first < extent && !band.holds(sum, first)) ++first;
    while (last > first && !band.holds(sum, last)) --last;
    firsts.push_back(by_ends.try_emplace({first, last}, sum).first->second);
  }
  return firsts;
}

size_t distinct_sums(const Band& band, int64_t extent) {
  const std::vector<int64_t> firsts = first_equals(band, extent);
  return std::set(firsts.begin(), firsts.end()).size();
}

// One reduction for each combination of distinct sums, laid side by side by selection.
Tensor sibling_sums(GraphBuilder& builder, const Tensor& tensor, const Bands& bands) {
  const size_t rank = tensor.shape.size();
  Axes axes;
  Shape shape = tensor.shape;
  for (const auto& [axis, band] : bands) {
    axes.push_back(static_cast<int>(axis));
    shape[axis] = band.count;
  }
  const std::function<Tensor(size_t, const Mask&)> stack = [&](size_t level, const Mask& mask) {
    if (level == axes.size()) return masked_sum(builder, tensor, mask, axes);
    const size_t axis = axes[level];
    const Band& band = bands.at(axis);
    const std::vector<int64_t> firsts = first_equals(band, tensor.shape[axis]);
    std::map<int64_t, Tensor> sums;
    Tensor stacked;
    for (int64_t sum = 0; sum < band.count; ++sum) {
      if (firsts[sum] == sum) {
        Band one = band;
        one.count = 1;
        one.offset += band.per_sum * sum;
        sums[sum] = stack(level + 1, within(builder, mask, one, tensor.shape[axis], axis, rank));
      }
      if (sum == 0) {
        stacked = sums[0];
      } else if (firsts[sum] != firsts[sum - 1]) {
        const Tensor from_here =
            builder.binary("ge", builder.positions(band.count, axis, rank), sum);
        stacked = builder.where(from_here, sums[firsts[sum]], stacked);
      }
    }
    return stacked;
  };
  return builder.expand(stack(0, {}), shape);
}

}  // namespace

bool Band::holds(int64_t sum, int64_t element) const {
  const int64_t place = per_sum * sum + per_element * element + offset;
  return place >= 0 && place < limit && place % step == 0;
}

Tensor band_sums(GraphBuilder& builder, const Tensor& tensor, const Bands& bands) {
  const size_t rank = tensor.shape.size() + bands.size();
  Shape spread;  // with an axis for the sums before each axis of elements
  Shape shape = tensor.shape;
  Axes axes;
  Mask mask;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (const auto band = bands.find(axis); band != bands.end()) {
      spread.push_back(1);
      axes.push_back(static_cast<int>(spread.size()));
      mask = within(builder, mask, band->second, tensor.shape[axis], spread.size(), rank);
      shape[axis] = band->second.count;
    }
    spread.push_back(tensor.shape[axis]);
  }
  const Tensor sums = masked_sum(builder, builder.reshape(tensor, spread), mask, axes);
  Shape all = sums.shape;
  auto band = bands.begin();
  for (const int axis : axes) all[axis - 1] = (band++)->second.count;
  return builder.reshape(builder.expand(sums, all), shape);
}

Tensor band_sums_in_one_pass(GraphBuilder& builder, const Tensor& tensor, const Bands& bands) {
  if (bands.empty()) return tensor;
  // The longest axis first, which leaves the least for the next pass.
  std::vector<size_t> order;
  for (const auto& [axis, band] : bands) order.push_back(axis);
  std::ranges::stable_sort(order, std::greater(), [&](size_t axis) { return tensor.shape[axis]; });
  Bands now;
  Bands later;
  size_t sums = 1;
  for (const size_t axis : order) {
    const size_t distinct = distinct_sums(bands.at(axis), tensor.shape[axis]);
    const bool joins = now.empty() || distinct == 1 || sums * distinct <= kMostJointSums;
    (joins ? now : later)[axis] = bands.at(axis);
    if (joins) sums *= distinct;
  }
  const Tensor partial = sums <= kMostSiblingSums ? sibling_sums(builder, tensor, now)
                                                  : band_sums(builder, tensor, now);
  return later.empty() ? partial : band_sums(builder, partial, later);
}

}  // namespace ok::rewriting
