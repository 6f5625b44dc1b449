// The convolution skeleton: an implicit product of pixels by packed weights.
//
// The pixels come first in every tile. Triton then gives neighbouring pixels to neighbouring
// threads wherever it cannot prove that something else is contiguous.
#include "codegen/triton_conv.h"

#include <fmt/format.h>

namespace ok {
namespace {

class ConvBody {
 public:
  ConvBody(const ConvStep& step, Writer& out)
      : step_(step),
        tiling_(step.tiling),
        schedule_(step.schedule),
        out_(out),
        at_(program_digits(out, {"batch", "group", "pixel_tile", "phase", "channel_tile"},
                           {tiling_.spans_images ? 1 : step.conv.images(), step.conv.groups,
                            tiling_.pixel_tiles, tiling_.phases, tiling_.channel_tiles})),
        terms_(step, out, at_[3]),
        place_{at_[0], at_[1], at_[2],
               at_[4], at_[3], {terms_.phase(0), terms_.phase(1), terms_.phase(2)}},
        filter_tile_(
            named_index(out, "filter_tile",
                        flatten({place_.group, place_.phase, place_.channel_tile},
                                {step.conv.groups, tiling_.phases, tiling_.channel_tiles}))) {}

  void print(TritonPrinter& printer) {
    print_with_tail(step_, place_, out_, printer, [&] { print_product(); });
  }

 private:
  void print_product() {
    const bool repairs = tiling_.has_zeros && !step_.is_direct();
    if (!step_.is_staged()) locate_pixels();
    clear();
    const bool unrolled = schedule_.loading == ConvSchedule::kUnrolled;
    out_.line("for k in {}(0, k_end, BLOCK_K):", unrolled ? "tl.static_range" : "range");
    out_.indented([&] { step_.is_direct() ? add_one_term("") : add_block(); });
    if (repairs) repair();
    join_members();
  }

  std::string accumulator(int64_t row) const {
    return tiling_.accumulators == 1 ? "product" : fmt::format("product_row{}", row);
  }

  void clear() {
    for (int64_t row = 0; row < tiling_.accumulators; ++row) {
      out_.line("{} = tl.zeros(({}), tl.float32)", accumulator(row),
                schedule_.swap != 0 ? "BLOCK_N, PIXELS" : "PIXELS, BLOCK_N");
    }
  }

  // Lanes past the last pixel repeat it, which spares every load a mask.
  void locate_pixels() {
    const std::string lanes =
        offset_by(place_.pixel_tile * schedule_.block_pixels, "tl.arange(0, PIXELS)[:, None]");
    const bool ragged = tiling_.pixels % schedule_.block_pixels != 0;
    out_.line("lane = {}",
              ragged ? fmt::format("tl.minimum({}, {})", lanes, tiling_.pixels - 1) : lanes);
    Indices at = tiling_.locate(Index::variable("lane", std::max<int64_t>(tiling_.pixels, 2)));
    starts_.clear();
    for (int i = 0; i < kConvAxes; ++i) starts_.push_back(at[i + 1] * tiling_.axes[i].input_step);
    const Indices source{place_.image + at[0], place_.group * step_.conv.features, starts_[0],
                         starts_[1], starts_[2]};
    out_.line("cells = {} + {}", step_.input_pointer(),
              index_text(offset_of(source, step_.core.input_strides) + step_.core.input_start));
  }

  // Calls `use` for each row of the input that a step loads, and each accumulator that takes it.
  void each_input(const std::function<void(const Indices& offsets)>& load,
                  const std::function<void(const std::string& sum, int64_t filter_row)>& use) {
    Indices offsets{terms_.offset(0), terms_.offset(1), terms_.offset(2)};
    if (schedule_.halo == 0) {
      load(offsets);
      return use(accumulator(0), 0);
    }
    std::map<int64_t, std::vector<TapUse>> by_offset;
    for (const TapUse& tap : tiling_.axes[1].uses) by_offset[tap.offset].push_back(tap);
    for (const auto& [offset, taps] : by_offset) {
      offsets[1] = offset;
      load(offsets);
      for (const TapUse& tap : taps) use(accumulator(tap.member), tap.tap);
    }
  }

  std::string gathered(const Indices& offsets, bool is_block) const {
    std::vector<std::string> inside{bounds_check(terms_.feature(), step_.conv.features)};
    for (int i = 0; i < kConvAxes; ++i)
      inside.push_back(bounds_check(starts_[i] + offsets[i], step_.conv.axes[i].input));
    const Index from = offset_of({0, terms_.feature(), offsets[0], offsets[1], offsets[2]},
                                 step_.core.input_strides);
    std::string text = index_text(from);
    // Neighbouring taps must not look like the direction to load along.
    if (is_block && step_.core.input_strides[1] != 1)
      text = fmt::format("tl.max_contiguous({}, [1, 1])", text);
    return masked_load(fmt::format("cells + ({})", text), all_of(inside));
  }

  std::string staged(const Indices& offsets) const {
    Indices plane;
    Indices shift;
    for (int i = 0; i < kConvAxes; ++i) {
      const Index from_lowest = offsets[i] - tiling_.axes[i].lowest;
      plane.push_back(from_lowest % tiling_.axes[i].input_step);
      shift.push_back(from_lowest / tiling_.axes[i].input_step);
    }
    const auto& axes = tiling_.axes;
    const Index row = flatten(
        {place_.group, plane[0], plane[1], plane[2], place_.image, shift[0], shift[1], shift[2]},
        {step_.conv.groups, axes[0].input_step, axes[1].input_step, axes[2].input_step,
         step_.conv.images(), axes[0].pitch, axes[1].pitch, axes[2].pitch});
    return fmt::format("staged_tiles.load([{}, feature])",
                       (row + place_.pixel_tile * schedule_.block_pixels).text());
  }

  Index filter_start(int64_t row) const {
    return (filter_tile_ * tiling_.filter_rows + row) * tiling_.block_n;
  }

  void add_block() {
    if (!step_.is_staged()) out_.line("term = tl.arange(0, BLOCK_K)[None, :]");
    terms_.locate("k", step_.is_staged() ? "" : "term", "");
    for (int64_t row = 0; row < tiling_.filter_rows; ++row) {
      if (step_.is_staged()) {
        out_.line("weights{} = filter_tiles.load([{}, k])", row, filter_start(row).text());
      } else {
        out_.line("weights{} = tl.load(ok_filters_ptr + {})", row,
                  offset_by(filter_start(row) * tiling_.depth,
                            fmt::format("(tl.arange(0, BLOCK_N)[:, None] * {} + k + term)",
                                        tiling_.depth)));
      }
    }
    const std::string precision = step_.core.dtype != DType::F32 ? ""
                                  : schedule_.products == ConvSchedule::kThreeProducts
                                      ? ", input_precision=\"tf32x3\""
                                      : ", input_precision=\"tf32\"";
    std::string last_sum;
    each_input(
        [&](const Indices& offsets) {
          out_.line("x = {}",
                    step_.is_staged() ? staged(offsets) : step_.rounded(gathered(offsets, true)));
        },
        [&](const std::string& sum, int64_t row) {
          out_.line("{0} = tl.dot({1}, {0}{2})", sum,
                    schedule_.swap != 0 ? fmt::format("weights{}, x.T", row)
                                        : fmt::format("x, weights{}.T", row),
                    precision);
          last_sum = sum;
        });
    // Rounding leaves the first operand in registers.
    const bool is_gathered = !step_.is_staged() && schedule_.loading != ConvSchedule::kUnrolled;
    if (is_gathered && step_.rounds() && schedule_.swap == 0)
      out_.line("{0} = ok_finished({0})", last_sum);
  }

  // The direct kernel's step, which multiplies a member only with the inputs that it reads.
  void add_one_term(const std::string& prefix) {
    const std::string k = prefix + "k";
    const std::string flip = schedule_.swap != 0 ? ".T" : "";
    terms_.locate(k, "", prefix);
    out_.line("{}n = tl.arange(0, BLOCK_N)[None, :]", prefix);
    const Index column = Index::variable(prefix + "n", tiling_.block_n);
    const std::string connected = tiling_.has_zeros ? terms_.locate_taps(column, prefix) : "";
    const Index term = Index::variable(k, tiling_.terms);
    const std::string widen = is_half(step_.core.dtype) ? ".to(tl.float32)" : "";
    for (int64_t row = 0; row < tiling_.filter_rows; ++row) {
      const Index within =
          step_.is_direct() ? term * tiling_.block_n + column : column * tiling_.depth + term;
      out_.line("{}weights{} = tl.load(ok_filters_ptr + {}){}", prefix, row,
                index_text(filter_start(row) * tiling_.depth + within), widen);
    }
    each_input(
        [&](const Indices& offsets) {
          out_.line("{}x = {}{}", prefix, gathered(offsets, false), widen);
        },
        [&](const std::string& sum, int64_t row) {
          const std::string x = connected.empty()
                                    ? prefix + "x"
                                    : fmt::format("tl.where({}, {}x, 0.0)", connected, prefix);
          if (step_.is_direct()) {
            out_.line("{0} = tl.fma({1}, weights{2}, {0})", sum, x, row);
          } else {
            out_.line("{} += ({} * {}weights{}){}", sum, x, prefix, row, flip);
          }
        });
  }

  void repair() {
    std::vector<std::string> rows;
    for (int64_t row = 0; row < tiling_.accumulators; ++row) rows.push_back(accumulator(row));
    out_.line("total = tl.sum({})", joined(rows, " + "));
    out_.line("if total != total:  # an infinite input may have met a zero that stands for no tap");
    out_.indented([&] {
      if (step_.is_staged()) locate_pixels();
      clear();
      out_.line("for again_k in tl.range(0, k_end, num_stages=1):");
      out_.indented([&] { add_one_term("again_"); });
      out_.line("# Adding nothing on the tensor cores keeps their layout for all that follows.");
      const std::string type = triton_type(step_.core.dtype);
      out_.line("no_pixels = tl.zeros((PIXELS, 16), {})", type);
      out_.line("no_weights = tl.zeros((BLOCK_N, 16), {})", type);
      for (const std::string& row : rows) {
        out_.line("{0} = tl.dot({1}, {0})", row,
                  schedule_.swap != 0 ? "no_weights, no_pixels.T" : "no_pixels, no_weights.T");
      }
    });
  }

  std::string joined_rows(int64_t first, int64_t step) const {
    if (step == tiling_.accumulators) return accumulator(first) + (schedule_.swap != 0 ? ".T" : "");
    return fmt::format("tl.join({}, {})", joined_rows(first, step * 2),
                       joined_rows(first + step, step * 2));
  }

  void join_members() {
    const ConvExtents& folded = tiling_.folded;
    const int64_t others = schedule_.patch_d * schedule_.patch_h;
    if (folded[2] * others == 1) {
      return out_.line("product = {}.reshape(1, PIXELS, CHANNELS, 1)", joined_rows(0, 1));
    }
    out_.line("product = {}.reshape(PIXELS, {}, {}, CHANNELS, {})", joined_rows(0, 1),
              folded[0] * folded[1], folded[2], tiling_.accumulators);
    out_.line("product = product.permute(2, 0, 3, 1, 4).reshape({}, PIXELS, CHANNELS, {})",
              folded[2], others);
  }

  const ConvStep& step_;
  const ConvTiling& tiling_;
  const ConvSchedule& schedule_;
  Writer& out_;
  Indices at_;
  ConvTerms terms_;
  TilePlace place_;
  Index filter_tile_;
  Indices starts_;  // of each lane's cell in the input
};

std::string descriptor(const std::string& tensor, const Extent& rows, int64_t columns,
                       const Shape& block) {
  return fmt::format("ok_descriptor({}, {}, {}, {})", tensor, python_tuple({rows, columns}),
                     python_tuple({columns, 1}), python_tuple(block));
}

}  // namespace

void emit_conv(TritonStep& triton, const ConvSchedule& schedule) {
  const Kernel& kernel = triton.kernel();
  const ConvStep step{kernel, kernel.conv, kernel.conv.geometry, schedule, {kernel.conv, schedule}};
  const ConvTiling& tiling = step.tiling;
  emit_filter_packing(triton, step);
  if (step.is_staged()) {
    emit_input_staging(triton, step);
    triton.add_argument("staged_tiles",
                        descriptor("ok_staged", step.for_batch(tiling.staged_rows), tiling.features,
                                   {schedule.block_pixels, schedule.block_k}));
    triton.add_argument("filter_tiles",
                        descriptor("ok_filters", tiling.filter_tiles * tiling.block_n, tiling.depth,
                                   {tiling.block_n, schedule.block_k}));
  }
  add_partial_results(triton, step);
  TritonStep::Launch launch{.programs = step.for_batch(tiling.programs),
                            .warps = schedule.warps,
                            .options = {fmt::format("num_stages={}", schedule.stages)},
                            .constants = {{"PIXELS", schedule.block_pixels},
                                          {"CHANNELS", schedule.block_channels},
                                          {"BLOCK_N", tiling.block_n},
                                          {"BLOCK_K", schedule.block_k}}};
  if (schedule.registers > 0)
    launch.options.push_back(fmt::format("maxnreg={}", schedule.registers));
  triton.add_launch(
      launch, [&](Writer& out, TritonPrinter& printer) { ConvBody(step, out).print(printer); });
  emit_partial_folds(triton, step);
}

}  // namespace ok
