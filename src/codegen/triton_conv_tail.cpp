// What follows a convolution inside its kernel: scalar work, pools, and reductions over channels or
// over whole images. The tile is (members of the width, pixels, channels, other members).
#include <fmt/format.h>

#include "codegen/triton_accumulators.h"
#include "codegen/triton_conv.h"

namespace ok {
namespace {

constexpr int kTileRank = 4;
constexpr int kChannelAxis = 2;
constexpr int64_t kWarpThreads = 32;
constexpr int64_t kPartialsAtOnce = 4096;

std::string lanes_along(int axis, int64_t count, int64_t step = 1) {
  std::vector<std::string> slices(kTileRank, "None");
  slices[axis] = ":";
  return fmt::format("tl.arange(0, {})[{}]{}", count, joined(slices),
                     step > 1 ? fmt::format(" * {}", step) : "");
}

struct Part {
  int64_t extent;
  bool reduced;
};

// The tile as (kept, reduced), which is what a fold takes. No element changes its thread.
std::string as_rows(std::string tile, const std::vector<Part>& parts) {
  Shape extents;
  std::array<Shape, 2> order;
  Shape result{1, 1};
  for (const Part& part : parts) {
    if (part.extent == 1) continue;
    order.at(part.reduced ? 1 : 0).push_back(std::ssize(extents));
    result[part.reduced ? 1 : 0] *= part.extent;
    extents.push_back(part.extent);
  }
  order[0].insert(order[0].end(), order[1].begin(), order[1].end());
  if (!std::ranges::is_sorted(order[0]))
    tile += fmt::format(".reshape{}.permute{}", python_tuple(extents), python_tuple(order[0]));
  return tile + ".reshape" + python_tuple(result);
}

const TileReduction& reduction_of(const ConvStep& step, const Accumulator& accumulator) {
  return step.core.reductions.at(accumulator.results.begin()->first);
}

void print_fold(Writer& out, const Accumulator& accumulator) {
  out.line(
      "{} = {}", accumulator.field_list(),
      fmt::format(fmt::runtime(accumulator.fold), fmt::arg("fields", accumulator.field_list())));
}

int64_t tiles_in_image(const ConvTiling& tiling) { return tiling.pixel_tiles * tiling.phases; }

// The tile before or after the pool.
struct Level {
  Shape shape;
  std::set<std::string> variables;  // that tell its pixels apart
};

class ConvTailBody {
 public:
  ConvTailBody(const ConvStep& step, const TilePlace& place, Writer& out, TritonPrinter& printer)
      : step_(step), tiling_(step.tiling), place_(place), out_(out), printer_(printer) {}

  void print(const std::function<void()>& product) {
    printer_.narrow_variables();
    define_channels();
    load_ahead();
    product();
    levels_[0] = define_pixels("out", {1, 1, 1});
    printer_.define(step_.core.product, "product");
    for (const Accumulator& accumulator : accumulators_of(step_.kernel)) reduce(accumulator);
    for (const KernelStore& store : step_.kernel.stores) {
      if (store.per_row) continue;
      std::set<std::string> used = store.offset.variables();
      used.merge(std::set(step_.kernel.exprs[store.value].varies_with));
      std::set<std::string> variables = levels_.at(used.contains("pool_w") ? 1 : 0).variables;
      if (used.contains("channel")) variables.insert("channel");
      printer_.store(store, variables);
    }
  }

 private:
  void define_channels() {
    const int64_t block = step_.schedule.block_channels;
    out_.line("filter = {}",
              offset_by(place_.channel_tile * block, lanes_along(kChannelAxis, block)));
    const Index filter =
        Index::variable("filter", std::max<int64_t>(tiling_.channel_tiles * block, 2));
    printer_.define_variable(
        "channel", (place_.group * step_.conv.filters + filter).text(),
        step_.conv.filters % block == 0 ? "" : bounds_check(filter, step_.conv.filters));
  }

  bool has_channel_per_thread() const {
    return step_.schedule.block_channels >= kWarpThreads * step_.schedule.warps;
  }

  // A load of an element for every thread has a layout of its own, and Triton gives the tail that
  // of whichever comes last, the load or the product. In the load's, reducing is many times slower.
  void load_ahead() {
    if (step_.core.reductions.empty() || !has_channel_per_thread()) return;
    const std::set<std::string> known = tiling_.spans_images
                                            ? std::set<std::string>{"channel"}
                                            : std::set<std::string>{"batch", "channel"};
    for (size_t i = 0; i < step_.kernel.exprs.size(); ++i) {
      const Expr& expr = step_.kernel.exprs[static_cast<ExprId>(i)];
      if (expr.kind == ExprKind::Load && expr.varies_with.contains("channel") &&
          std::ranges::includes(known, expr.varies_with)) {
        printer_.value(static_cast<ExprId>(i));
        loaded_ahead_ = true;
      }
    }
  }

  // Neighbouring lanes are then neighbours in the output, which lets Triton widen the stores.
  bool pixels_are_outputs() const {
    return std::ranges::equal(tiling_.axes, step_.conv.axes,
                              [](const AxisTiling& tiled, const ConvAxis& axis) {
                                return tiled.span() == 1 && tiled.pitch == axis.output;
                              });
  }

  Level define_pixels(const std::string& prefix, const ConvExtents& window) {
    const ConvSchedule& schedule = step_.schedule;
    const int64_t members = std::max<int64_t>(tiling_.folded[2] / window[2], 1);
    const int64_t skip = std::max<int64_t>(window[2] / tiling_.folded[2], 1);
    const Shape others{schedule.patch_d / window[0], schedule.patch_h / window[1]};
    Level level{
        {members, schedule.block_pixels / skip, schedule.block_channels, others[0] * others[1]}};
    const auto lanes = [&](const std::string& name, int axis) {
      if (level.shape[axis] > 1)
        out_.line("{}_{} = {}", prefix, name, lanes_along(axis, level.shape[axis]));
      return Index::variable(prefix + "_" + name, level.shape[axis]);
    };
    out_.line("{}_pixel = {}", prefix,
              offset_by(place_.pixel_tile * level.shape[1], lanes_along(1, level.shape[1])));
    const Index pixel = Index::variable(prefix + "_pixel",
                                        std::max<int64_t>(tiling_.pixel_tiles * level.shape[1], 2));
    const Indices cells = tiling_.locate(pixel * skip);
    Indices member = unflatten(lanes("member", 3), others);
    member.push_back(lanes("column", 0));

    const bool flat = prefix == "out" && pixels_are_outputs();
    std::map<std::string, Index> in_pixels;
    const auto define = [&](const std::string& name, const Index& index, const std::string& mask) {
      printer_.define_variable(name, index.text(),
                               flat ? bounds_check(pixel, tiling_.pixels) : mask);
      level.variables.insert(name);
      in_pixels[name] = index;
    };
    // Both levels have a `batch`, in their own shapes, so images share tiles only without a pool.
    if (tiling_.spans_images) define("batch", cells[0], bounds_check(cells[0], step_.conv.batch));
    for (int i = 0; i < kConvAxes; ++i) {
      const AxisTiling& axis = tiling_.axes[i];
      const Index output =
          (cells[i + 1] * axis.span() + place_.phases[i] - axis.origin) / window[i] + member[i];
      if (output.is_constant()) continue;
      define(axis_name(prefix, i), output,
             all_of({bounds_check(output, step_.conv.axes[i].output / window[i]),
                     bounds_check(member[i], axis.patch)}));
    }
    if (flat) printer_.spell_out(std::move(in_pixels));
    return level;
  }

  std::vector<Part> window_parts(const Shape& from, const Shape& to) const {
    const ConvExtents& window = step_.core.window;
    return {{to[0], false},
            {from[0] / to[0], true},
            {to[1], false},
            {from[1] / to[1], true},
            {from[kChannelAxis], false},
            {step_.schedule.patch_d / window[0], false},
            {window[0], true},
            {step_.schedule.patch_h / window[1], false},
            {window[1], true}};
  }

  void reduce(const Accumulator& accumulator) {
    const TileReduction& reduction = reduction_of(step_, accumulator);
    const Level& level = levels_.at(reduction.after_pool ? 1 : 0);
    const bool over_channels = reduction.scope == TileScope::Channels;
    const bool has_channels =
        step_.kernel.exprs[accumulator.element].varies_with.contains("channel") ||
        reduction.has_channels;
    Shape shape = level.shape;
    if (!has_channels) shape[kChannelAxis] = 1;
    Shape result = shape;
    std::vector<Part> parts;
    std::string mask;
    if (reduction.scope == TileScope::Window) {
      if (levels_[1].shape.empty()) levels_[1] = define_pixels("pool", step_.core.window);
      result = levels_[1].shape;
      result[kChannelAxis] = shape[kChannelAxis];
      parts = window_parts(shape, result);
    } else {
      for (int axis = 0; axis < kTileRank; ++axis) {
        parts.push_back({shape[axis], (axis == kChannelAxis) == over_channels});
        if (parts.back().reduced) result[axis] = 1;
      }
      mask = printer_.mask(over_channels ? std::set<std::string>{"channel"} : level.variables);
    }
    fold(accumulator, shape, parts, mask);
    if (reduction.scope == TileScope::Images) return store_partials(accumulator, reduction, result);
    // With no load to follow, Triton would give the whole tile the reshaped result's layout, which
    // holds each element many times, and take minutes to compile that.
    const std::string reshaped =
        over_channels && has_channel_per_thread() && !loaded_ahead_
            ? python_tuple({result[0], result[1], result[3]}) + "[:, :, None, :]"
            : python_tuple(result);
    for (const auto& [id, field] : accumulator.results) {
      out_.line("{0} = {0}.reshape{1}", accumulator.fields[field].name, reshaped);
      printer_.define(id, accumulator.fields[field].name);
    }
  }

  void fold(const Accumulator& accumulator, const Shape& shape, std::vector<Part> parts,
            const std::string& mask) {
    const auto whole = [](const std::string& tile, const Shape& extents) {
      return fmt::format("tl.broadcast_to({}, {})", tile, python_tuple(extents));
    };
    std::string x = printer_.value(accumulator.element);
    if (!mask.empty()) x = fmt::format("tl.where({}, {}, {})", mask, x, accumulator.absent);
    x = as_rows(whole(x, shape), parts);
    // Every row has the same lanes, so they are counted once.
    Shape reduced;
    for (Part& part : parts) reduced.push_back(part.extent = part.reduced ? part.extent : 1);
    const std::string type = triton_type(accumulator.dtype);
    const std::string present =
        mask.empty() ? fmt::format("tl.full((1, {}), 1, {})", element_count(reduced), type)
                     : as_rows(whole(fmt::format("({}).to({})", mask, type), reduced), parts);
    for (const AccumulatorField& field : accumulator.fields) {
      out_.line("{} = {}", field.name,
                fmt::format(fmt::runtime(field.of_one_element), fmt::arg("x", x),
                            fmt::arg("present", present)));
    }
    print_fold(out_, accumulator);
  }

  void store_partials(const Accumulator& accumulator, const TileReduction& reduction,
                      const Shape& shape) {
    const int64_t channels = reduction.has_channels ? step_.conv.channels() : 1;
    const Index line = place_.image * channels + Index::variable("channel", channels);
    const Index at =
        line * tiles_in_image(tiling_) + place_.pixel_tile * tiling_.phases + place_.phase;
    const bool has_lanes = shape[kChannelAxis] > 1;
    for (const AccumulatorField& field : accumulator.fields) {
      std::vector<std::string> arguments{
          fmt::format("ok_{}_ptr + {} + {}", field.name, index_text(at),
                      has_lanes && channels == 1 ? "channel" : "tl.zeros((1, 1, 1, 1), tl.int32)"),
          fmt::format("{0}.reshape(1, 1, {0}.shape[0], 1)", field.name),
          has_lanes ? printer_.mask({"channel"}) : ""};
      std::erase(arguments, "");
      out_.list("tl.store", arguments);
    }
  }

  const ConvStep& step_;
  const ConvTiling& tiling_;
  const TilePlace& place_;
  Writer& out_;
  TritonPrinter& printer_;
  std::array<Level, 2> levels_;
  bool loaded_ahead_ = false;
};

// Folds a block at a time, and then the blocks' results, in a fixed order so that results repeat.
void emit_partial_fold(TritonStep& triton, const ConvStep& step, const Accumulator& accumulator) {
  const TileReduction& reduction = reduction_of(step, accumulator);
  const int64_t tiles = tiles_in_image(step.tiling);
  const int64_t partials = reduction.lines * tiles;
  const int64_t block = std::min(power_of_two_above(partials), kPartialsAtOnce);
  const int64_t steps = ceil_divide(partials, block);
  const Index part = Index::variable("part", std::max<int64_t>(steps * block, 2));
  const Index line = reduction.line.substitute([&](const std::string& name) {
    return name == "row" ? Index::variable(name, reduction.rows) : part / tiles;
  });
  triton.add_launch(
      {.suffix = "_" + accumulator.fields.back().name,
       .programs = reduction.rows,
       .warps = std::clamp<int64_t>(block / 256, 1, 16),
       .constants = {{"BLOCK", block}, {"STEPS", power_of_two_above(steps)}}},
      [&](Writer& out, TritonPrinter& printer) {
        printer.narrow_variables();
        printer.define_range("row", "tl.program_id(0)", "1", 0, reduction.rows, false);
        out.line("slot = tl.arange(0, STEPS)[None, :]");
        for (const AccumulatorField& field : accumulator.fields) {
          out.line("{}s = tl.full((1, STEPS), {}, {})", field.name, field.identity,
                   triton_type(field.dtype));
        }
        out.line("for step in range({}):", steps);
        out.indented([&] {
          out.line("part = step * BLOCK + tl.arange(0, BLOCK)[None, :]");
          for (const AccumulatorField& field : accumulator.fields) {
            out.list(field.name + " = tl.load",
                     {fmt::format(
                          "ok_{}_ptr + {}", field.name,
                          index_text(line * tiles + (reduction.lines == 1 ? part : part % tiles))),
                      fmt::format("part < {}", partials), "other=" + field.identity});
          }
          print_fold(out, accumulator);
          for (const AccumulatorField& field : accumulator.fields)
            out.line("{0}s = tl.where(slot == step, {0}, {0}s)", field.name);
        });
        for (const AccumulatorField& field : accumulator.fields) out.line("{0} = {0}s", field.name);
        print_fold(out, accumulator);
        for (const KernelStore& store : step.kernel.stores) {
          const auto result = accumulator.results.find(store.value);
          if (result == accumulator.results.end()) continue;
          printer.define(store.value, accumulator.fields[result->second].name);
          printer.store(store, {"row"});
        }
      });
}

std::vector<Accumulator> over_images(const ConvStep& step) {
  std::vector<Accumulator> accumulators = accumulators_of(step.kernel);
  std::erase_if(accumulators, [&](const Accumulator& accumulator) {
    return reduction_of(step, accumulator).scope != TileScope::Images;
  });
  return accumulators;
}

}  // namespace

void print_with_tail(const ConvStep& step, const TilePlace& place, Writer& out,
                     TritonPrinter& printer, const std::function<void()>& product) {
  ConvTailBody(step, place, out, printer).print(product);
}

void add_partial_results(TritonStep& triton, const ConvStep& step) {
  for (const Accumulator& accumulator : over_images(step)) {
    const TileReduction& reduction = reduction_of(step, accumulator);
    for (const AccumulatorField& field : accumulator.fields) {
      triton.add_scratch("ok_" + field.name, field.dtype,
                         reduction.rows * reduction.lines * tiles_in_image(step.tiling));
    }
  }
}

void emit_partial_folds(TritonStep& triton, const ConvStep& step) {
  for (const Accumulator& accumulator : over_images(step))
    emit_partial_fold(triton, step, accumulator);
}

}  // namespace ok
