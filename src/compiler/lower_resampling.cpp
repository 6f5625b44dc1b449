// Rules for `interpolate`. Each axis is resampled in turn, and all become loads of the consumer.
// Positions are computed as PyTorch computes them, so that they round alike.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "compiler/lowering_rule.h"

namespace ok {
namespace {

enum class Filter { Nearest, NearestExact, Linear, Cubic };

constexpr double kCubicSharpness = -0.75;
// Up to here fp32 holds every position, and every half between two.
constexpr int64_t kLongestAxis = int64_t{1} << 23;

struct ResampledAxis {
  int axis;
  int64_t input;
  int64_t output;
  std::optional<double> factor;  // as given, which need not be output / input
};

std::string input_name(const Site& site) { return site.has("input") ? "input" : "self"; }

std::vector<ResampledAxis> resampled_axes(const Site& site, size_t rank) {
  constexpr std::array<const char*, 3> kFactors{"scales_d", "scales_h", "scales_w"};
  const Extents input = site.extents(input_name(site));
  std::vector<ResampledAxis> axes;
  for (size_t i = 0; i < rank; ++i) {
    const size_t axis = input.size() - rank + i;
    ResampledAxis each{static_cast<int>(axis), fixed(input[axis], "a resampled axis"),
                       fixed(site.result().extents()[axis], "its output size")};
    const std::string name = rank == 1 ? "scales" : kFactors.at(kFactors.size() - rank + i);
    if (site.has("scale_factors")) each.factor = site.reals("scale_factors").at(i);
    if (site.has(name) && site.real(name) > 0) each.factor = site.real(name);
    if (std::max(each.input, each.output) > kLongestAxis)
      throw Refusal{"a resampled axis is too long for a kernel"};
    axes.push_back(each);
  }
  return axes;
}

// Some of PyTorch's kernels take a shortcut at these sizes, and ignore the factor.
void require_one_meaning(const ResampledAxis& axis, bool is_nearest) {
  const bool has_shortcut =
      axis.output == axis.input || (is_nearest && axis.output == 2 * axis.input);
  if (has_shortcut && axis.factor &&
      *axis.factor != static_cast<double>(axis.output) / static_cast<double>(axis.input)) {
    throw Refusal{"at this size and scale factor PyTorch's own kernels disagree"};
  }
}

// Input elements for each output element.
double step_of(const ResampledAxis& axis, bool aligns_corners, DType dtype) {
  const auto ratio = [&](int64_t above, int64_t below) -> double {
    if (dtype == DType::F32) return static_cast<float>(above) / static_cast<float>(below);
    return static_cast<double>(above) / static_cast<double>(below);
  };
  if (aligns_corners) return axis.output > 1 ? ratio(axis.input - 1, axis.output - 1) : 0;
  return axis.factor ? 1 / *axis.factor : ratio(axis.input, axis.output);
}

class AxisResampler {
 public:
  AxisResampler(const Site& site, ValueId value, const ResampledAxis& axis, DType dtype)
      : site_(site),
        value_(value),
        axis_(axis),
        dtype_(dtype),
        shape_(site.program[value].extents) {
    shape_[axis.axis] = axis.output;
  }

  ValueId nearest(bool from_centres) const {
    const auto step = static_cast<float>(step_of(axis_, false, DType::F32));
    const int64_t half = from_centres ? 1 : 0;
    bool is_exact = true;
    for (int64_t at = 0; at < axis_.output && is_exact; ++at) {
      const float rounded = std::floor(static_cast<float>(2 * at + half) / 2 * step);
      is_exact = std::min(static_cast<int64_t>(rounded), axis_.input - 1) ==
                 (2 * at + half) * axis_.input / (2 * axis_.output);
    }
    if (!is_exact) {
      const ValueId at = from_centres ? plus(positions(), 0.5) : positions();
      return tap(whole(site_.scaled(at, static_cast<double>(step))), 0);
    }
    const int64_t common = std::gcd(axis_.input, axis_.output);
    Indices indices = axis_variables(shape_);
    Index& index = indices[axis_.axis];
    index =
        (index * (1 + half) + half) * (axis_.input / common) / ((1 + half) * axis_.output / common);
    return site_.program.view(value_, shape_, indices);
  }

  ValueId linear(bool aligns_corners) const {
    const ValueId at = site_.map("maximum", {source(aligns_corners), number(0)});
    const ValueId first = whole(at);
    const ValueId past = site_.map("sub", {at, site_.program.convert(first, dtype_)});
    return blend({{tap(first, 0), site_.map("sub", {number(1), past})}, {tap(first, 1), past}});
  }

  ValueId cubic(bool aligns_corners) const {
    const ValueId at = source(aligns_corners);
    const ValueId floor = site_.map("floor", {at});
    const ValueId past = site_.map("sub", {at, floor});
    const ValueId ahead = site_.map("sub", {number(1), past});
    const double a = kCubicSharpness;
    const auto near = [&](ValueId x) { return polynomial(x, {a + 2, -(a + 3), 0, 1}); };
    const auto far = [&](ValueId x) { return polynomial(plus(x, 1), {a, -5 * a, 8 * a, -4 * a}); };
    const auto clamped = [&](int64_t offset) {
      const ValueId place = site_.map("add", {whole(floor), integer(offset)});
      return tap(site_.map("maximum", {place, integer(0)}), 0);
    };
    return blend({{clamped(-1), far(past)},
                  {clamped(0), near(past)},
                  {clamped(1), near(ahead)},
                  {clamped(2), far(ahead)}});
  }

 private:
  ValueId number(double value) const { return site_.program.constant(value, dtype_); }
  ValueId integer(int64_t value) const { return site_.program.constant(value, DType::I32); }
  ValueId whole(ValueId value) const { return site_.program.round_to(value, DType::I32); }
  ValueId plus(ValueId value, double addend) const {
    return addend == 0 ? value : site_.map("add", {value, number(addend)});
  }

  ValueId positions() const {
    const Index along = axis_variables(shape_)[axis_.axis];
    return site_.program.convert(site_.positions(shape_, along, DType::I32), dtype_);
  }

  ValueId source(bool aligns_corners) const {
    const double step = step_of(axis_, aligns_corners, dtype_);
    if (aligns_corners) return site_.scaled(positions(), step);
    return site_.map("fma", {plus(positions(), 0.5), number(step), number(-0.5)});
  }

  // The element `offset` after `place`, or the last.
  ValueId tap(ValueId place, int64_t offset) const {
    if (offset != 0) place = site_.map("add", {place, integer(offset)});
    place = site_.map("minimum", {place, integer(axis_.input - 1)});
    return site_.program.gather(value_, axis_.axis, place, false);
  }

  ValueId polynomial(ValueId x, const std::array<double, 4>& from_highest) const {
    ValueId sum = number(from_highest[0]);
    for (size_t i = 1; i < from_highest.size(); ++i)
      sum = site_.map("fma", {sum, x, number(from_highest.at(i))});
    return sum;
  }

  ValueId blend(const std::vector<std::pair<ValueId, ValueId>>& weighted) const {
    ValueId sum = site_.map("mul", {weighted[0].first, weighted[0].second});
    for (size_t i = 1; i < weighted.size(); ++i)
      sum = site_.map("fma", {weighted[i].first, weighted[i].second, sum});
    return sum;
  }

  const Site& site_;
  ValueId value_;
  ResampledAxis axis_;
  DType dtype_;  // of positions and weights
  Extents shape_;
};

ValueId lower_resampling(const Site& site, Filter filter, size_t rank) {
  const bool is_nearest = filter == Filter::Nearest || filter == Filter::NearestExact;
  if (!is_nearest && !is_float(site.result().dtype))
    throw Refusal{"interpolating between integers has no kernel"};
  const DType dtype = is_nearest ? DType::F32 : compute_type(site.result().dtype);
  const bool aligns_corners = !is_nearest && site.integer("align_corners") != 0;
  std::vector<ResampledAxis> axes = resampled_axes(site, rank);
  for (const ResampledAxis& axis : axes) {
    if (!aligns_corners) require_one_meaning(axis, is_nearest);
  }
  ValueId value = site.operand(input_name(site), is_nearest ? site.result().dtype : dtype);
  if (std::ranges::all_of(axes, [](const auto& axis) { return axis.input == axis.output; }))
    return value;
  std::ranges::reverse(axes);
  for (const ResampledAxis& axis : axes) {
    const AxisResampler resampler(site, value, axis, dtype);
    value = is_nearest                 ? resampler.nearest(filter == Filter::NearestExact)
            : filter == Filter::Linear ? resampler.linear(aligns_corners)
                                       : resampler.cubic(aligns_corners);
  }
  return value;
}

}  // namespace

void add_resampling_rules(Rules& rules) {
  const auto add = [&](const std::string& name, Filter filter, size_t rank) {
    add_rule(rules, {name}, [=](const Site& site) { return lower_resampling(site, filter, rank); });
  };
  for (size_t rank = 1; rank <= 3; ++rank) {
    add(fmt::format("upsample_nearest{}d", rank), Filter::Nearest, rank);
    add(fmt::format("_upsample_nearest_exact{}d", rank), Filter::NearestExact, rank);
  }
  add("upsample_linear1d", Filter::Linear, 1);
  add("upsample_bilinear2d", Filter::Linear, 2);
  add("upsample_trilinear3d", Filter::Linear, 3);
  add("upsample_bicubic2d", Filter::Cubic, 2);
}

}  // namespace ok
