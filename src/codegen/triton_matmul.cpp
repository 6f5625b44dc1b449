// The matmul skeleton: a tile of the product, with the operands' producers fused into its loads and
// the epilogue into its stores.
//
// An fp32 product by three fp16 products checks its own tile afterwards, and computes it again from
// the fp32 operands in three TF32 products if the data was beyond what fp16 halves can hold.
#include <fmt/format.h>

#include <array>
#include <cmath>

#include "codegen/triton_step.h"

namespace ok {
namespace {

constexpr int64_t kDescriptorAlignment = 16;  // bytes
// A scaled term loses at most 2^-25 * 2^15, so a sum of this times sqrt(k) keeps about 22 bits.
constexpr double kEnoughPerRootK = 4096;
constexpr int64_t kSafeBlockK = 16;
// Chunks this short gain from one pipeline across them all.
constexpr int64_t kLongestFlattenedChunk = 256;
constexpr int64_t kFinishRows = 16;

// One operand, as the tensor cores take it: the first is [outer, k], the second [k, outer].
struct Side {
  std::string name;
  const MatmulOperand* operand;
  std::string outer;
  std::string block;
  Extent extent;
  int64_t block_size;
  int outer_axis;

  std::string k() const { return name + "_k"; }
  int k_axis() const { return 1 - outer_axis; }
};

std::array<Side, 2> sides_of(const MatmulCore& core, const MatmulSchedule& schedule) {
  const int swap = static_cast<int>(schedule.swap);
  const Side left{"left", &core.left, "m", "BLOCK_M", core.extents.m, schedule.block_m, swap};
  const Side right{"right",        &core.right,      "n",     "BLOCK_N",
                   core.extents.n, schedule.block_n, 1 - swap};
  return swap != 0 ? std::array{right, left} : std::array{left, right};
}

std::optional<ExprId> product_of(const Kernel& kernel) {
  for (size_t i = 0; i < kernel.exprs.size(); ++i) {
    if (kernel.exprs[static_cast<ExprId>(i)].kind == ExprKind::Product)
      return static_cast<ExprId>(i);
  }
  return {};
}

void emit_epilogue(const Kernel& kernel, TritonPrinter& printer) {
  if (const auto product = product_of(kernel)) printer.define(*product, "product");
  for (const KernelStore& store : kernel.stores) printer.store(store, {"m", "n"});
}

std::string partial_address(const MatmulExtents& size, int64_t parts) {
  const bool is_wide = (size.batch * size.m * size.n * parts).most() > kLargest32BitIndex;
  const std::string part = is_wide ? "tl.cast(part, tl.int64)" : "part";
  const std::string matrix =
      size.batch != 1 ? fmt::format("({} * {} + batch)", part, extent_text(size.batch)) : part;
  return fmt::format("ok_partials_ptr + (({} * {} + m) * {} + n)", matrix, extent_text(size.m),
                     extent_text(size.n));
}

class MatmulBody {
 public:
  MatmulBody(TritonStep& step, const MatmulSchedule& schedule, Writer& out, TritonPrinter& printer)
      : step_(step),
        kernel_(step.kernel()),
        core_(kernel_.matmul),
        size_(core_.extents),
        schedule_(schedule),
        sides_(sides_of(core_, schedule)),
        span_(schedule.span(size_.k)),
        parts_(schedule.parts(size_.k)),
        out_(out),
        printer_(printer) {}

  void print() {
    // A wide range alone must not slow every size. No dynamic side passes 2^30.
    if (kernel_.is_dynamic()) printer_.narrow_variables();
    locate_tile();
    if (core_.arithmetic == Arithmetic::Fp16Split) {
      split_product();
    } else {
      accumulate([&](const std::string& sum) { own_arithmetic_step(sum); });
    }
    if (parts_ == 1) return emit_epilogue(kernel_, printer_);
    std::vector<std::string> arguments{partial_address(size_, parts_), "product",
                                       printer_.mask({"m", "n"})};
    std::erase(arguments, "");
    out_.list("tl.store", arguments);
  }

 private:
  using ProductStep = std::function<void(const std::string& sum)>;

  void locate_tile() {
    const Extent tiles_m = size_.m.blocks_of(schedule_.block_m);
    const Extent tiles_n = size_.n.blocks_of(schedule_.block_n);
    const Extent tiles = tiles_m * tiles_n;
    out_.line("program = tl.program_id(0)");
    out_.line("tile_m, tile_n = ok_tile_of(program % {}, {}, {})", count_text(tiles),
              tiles_m.text(), tiles_n.text());
    if (parts_ > 1) out_.line("part = program // {} % {}", count_text(tiles), parts_);
    if (size_.batch != 1) {
      out_.line("matrix = program // {}", count_text(tiles * parts_));
      out_.line("batch = {}", printer_.widened("matrix"));
    }
    for (const Side& side : sides_) {
      printer_.define_range(side.outer, fmt::format("tile_{} * {}", side.outer, side.block),
                            side.block, side.outer_axis, side.extent,
                            !side.extent.is_multiple_of(side.block_size));
    }
    std::string end = size_.k.text();
    if (parts_ == 1) {
      out_.line("k_begin: tl.constexpr = 0");
    } else {
      out_.line("k_begin = part * {}", span_.text());
      end = fmt::format("tl.minimum(k_begin + {}, {})", span_.text(), end);
    }
    if (const std::optional<Diagonals>& used = core_.used) {
      out_.line("# The mask discards the other tiles, whatever their product is.");
      out_.line("diagonal = tile_n * BLOCK_N - tile_m * BLOCK_M");
      out_.line("used = (diagonal + BLOCK_N > {}) & (diagonal - BLOCK_M < {})", used->least,
                used->most);
      end = fmt::format("tl.where(used, {}, k_begin)", end);
    }
    out_.line("k_end{} = {}",
              parts_ == 1 && !core_.used && size_.k.is_fixed() ? ": tl.constexpr" : "", end);
  }

  std::string zeros() const {
    return fmt::format("tl.zeros(({}, {}), tl.float32)", sides_[0].block, sides_[1].block);
  }

  void loop(const std::string& header, const std::function<void()>& body) {
    out_.line("for {}:", header);
    out_.indented([&] { printer_.scoped(body); });
  }

  void accumulate(const ProductStep& product_step) {
    out_.line("product = {}", zeros());
    if (schedule_.chunk == 0 || span_.most() <= schedule_.chunk) {
      return loop("k in range(k_begin, k_end, BLOCK_K)", [&] { product_step("product"); });
    }
    const bool even = size_.k.is_multiple_of(schedule_.chunk) &&
                      (parts_ == 1 || span_.is_multiple_of(schedule_.chunk));
    const bool flatten = even && schedule_.chunk <= kLongestFlattenedChunk;
    out_.line("# Tensor cores truncate their running sum, so it is emptied after every chunk.");
    loop(fmt::format("chunk in tl.range(k_begin, k_end, {}{})", schedule_.chunk,
                     flatten ? ", flatten=True" : ""),
         [&] {
           out_.line("chunk_sum = {}", zeros());
           const std::string length =
               even ? std::to_string(schedule_.chunk)
                    : fmt::format("tl.minimum({}, k_end - chunk)", schedule_.chunk);
           loop(fmt::format("within in range(0, {}, BLOCK_K)", length), [&] {
             out_.line("k = chunk + within");
             product_step("chunk_sum");
           });
           out_.line("product += chunk_sum");
         });
  }

  // A load through the copy engine, which fills the ragged edges with zeros.
  std::optional<std::string> descriptor_load(const Side& side, const Expr& load,
                                             const std::string& name) {
    if (schedule_.tma == 0 || load.kind != ExprKind::Load || !load.operands.empty()) return {};
    const Index& offset = load.index;
    if (!offset.is_affine() || offset.start() != 0) return {};
    const bool k_is_inner = offset.stride(side.k()) == 1;
    Extents shape{side.extent, size_.k};
    Extents strides{offset.stride(side.outer), offset.stride(side.k())};
    Extents block{side.block_size, schedule_.block_k};
    std::vector<std::string> at{fmt::format("tile_{} * {}", side.outer, side.block), "k"};
    if (!k_is_inner) {
      for (Extents* list : {&shape, &strides, &block}) std::ranges::reverse(*list);
      std::ranges::reverse(at);
    }
    std::string reshape;
    if (offset.stride("batch") != 0) {
      reshape = fmt::format(".reshape({}, {})", block[0].text(), block[1].text());
      shape.insert(shape.begin(), size_.batch);
      strides.insert(strides.begin(), offset.stride("batch"));
      block.insert(block.begin(), 1);
      at.insert(at.begin(), "matrix");
    }
    const auto aligned = [&](const Extent& stride) {
      return stride.least() > 0 &&
             (stride * bytes_of(load.dtype)).is_multiple_of(kDescriptorAlignment);
    };
    if (strides.back() != 1 || !std::all_of(strides.begin(), strides.end() - 1, aligned)) return {};
    step_.add_argument(
        name + "_tiles",
        fmt::format("ok_descriptor({}, {}, {}, {})", kernel_.buffers[load.buffer].tensor.name,
                    python_tuple(shape), python_tuple(strides), python_tuple(block)));
    return fmt::format("{}_tiles.load([{}]){}{}", name, joined(at), reshape,
                       k_is_inner == (side.k_axis() == 1) ? "" : ".T");
  }

  static std::string converted(const std::string& tile, DType from, DType to) {
    return from == to ? tile : fmt::format("{}.to({})", tile, triton_type(to));
  }

  // The tile of an operand at `k`, computed lane by lane, with zeros past its edges.
  std::string computed_tile(const Side& side, ExprId id, DType dtype, const std::string& depth) {
    const Expr& expr = kernel_.exprs[id];
    printer_.define_range(side.k(), "k", depth, side.k_axis(), size_.k,
                          !size_.k.is_multiple_of(schedule_.block_k));
    const bool full = expr.varies_with.contains(side.outer) && expr.varies_with.contains(side.k());
    if (full && expr.kind == ExprKind::Load)
      return converted(printer_.raw_load(expr), expr.dtype, dtype);
    std::string tile = printer_.value(id);
    const std::string mask = printer_.mask({side.outer, side.k()});
    if (!mask.empty()) tile = fmt::format("tl.where({}, {}, 0.0)", mask, tile);
    tile = converted(tile, DType::F32, dtype);
    if (full) return tile;
    return side.outer_axis == 0
               ? fmt::format("tl.broadcast_to({}, ({}, {}))", tile, side.block, depth)
               : fmt::format("tl.broadcast_to({}, ({}, {}))", tile, depth, side.block);
  }

  std::string tile(const Side& side, ExprId id, DType dtype, const std::string& name) {
    const Expr& expr = kernel_.exprs[id];
    if (auto load = descriptor_load(side, expr, name)) return converted(*load, expr.dtype, dtype);
    return computed_tile(side, id, dtype, "BLOCK_K");
  }

  void own_arithmetic_step(const std::string& sum) {
    const DType dtype = operand_type(core_.arithmetic);
    for (const Side& side : sides_) {
      std::string operand = tile(side, side.operand->value, dtype, side.name);
      if (core_.arithmetic == Arithmetic::Tf32) {
        operand = fmt::format("ok_round_to_tf32({})", operand);
      }
      out_.line("{} = {}", side.name, operand);
    }
    out_.line("{0} = tl.dot({1}, {2}, {0}{3})", sum, sides_[0].name, sides_[1].name,
              dtype == DType::F32
                  ? fmt::format(", input_precision=\"{}\"", name_of(core_.arithmetic))
                  : "");
    const Expr& first = kernel_.exprs[sides_[0].operand->value];
    if (first.kind != ExprKind::Load || first.dtype != dtype ||
        core_.arithmetic == Arithmetic::Tf32)
      finish(sum);
  }

  // For a first operand that is computed, and so is multiplied from registers.
  void finish(const std::string& sum) {
    if (core_.arithmetic != Arithmetic::Ieee) out_.line("{0} = ok_finished({0})", sum);
  }

  // Defines the side's `_scale` and `_smallest`, one for each line of the tile.
  void describe_lines(const Side& side) {
    const std::string line_shape =
        fmt::format(fmt::runtime(side.outer_axis == 0 ? "({}, 1)" : "(1, {})"), side.block);
    std::string smallest = fmt::format("tl.zeros({}, tl.float32)", line_shape);
    if (const auto& split = side.operand->split) {
      out_.line("{}_scale = {}", side.name, printer_.raw_load(kernel_.exprs[split->scale]));
      smallest = printer_.raw_load(kernel_.exprs[split->smallest]);
      if (side.extent == 1) smallest = fmt::format("tl.broadcast_to({}, {})", smallest, line_shape);
    } else {
      out_.line("{}_scale = tl.zeros({}, tl.float32)", side.name, line_shape);
      // At some sizes a part of a dynamic k is empty, and begins past the operand's end.
      const std::string first =
          size_.k.is_fixed() || parts_ == 1 ? "k_begin" : "tl.where(k_begin < k_end, k_begin, 0)";
      // A loop of one turn keeps its names local: Triton would carry them into the loops below.
      loop(fmt::format("k in range({0}, {0} + 1)", first), [&] {
        out_.line("{}_scale = ok_sampled_scale({}, {})", side.name,
                  computed_tile(side, side.operand->value, DType::F32, "BLOCK_K"), side.k_axis());
      });
    }
    const std::string mask = printer_.mask({side.outer});
    if (!mask.empty()) smallest = fmt::format("tl.where({}, {}, float(\"inf\"))", mask, smallest);
    out_.line("{}_smallest = {}", side.name, smallest);
  }

  void split_step(const std::string& sum) {
    for (const Side& side : sides_) {
      if (const auto& split = side.operand->split) {
        out_.line("{}_high = {}", side.name,
                  tile(side, split->high, DType::F16, side.name + "_high"));
        out_.line("{}_low = {}", side.name, tile(side, split->low, DType::F16, side.name + "_low"));
      } else {
        out_.line("{0}_high, {0}_low = ok_split_halves({1} * {0}_scale)", side.name,
                  tile(side, side.operand->value, DType::F32, side.name));
      }
    }
    for (const auto& [first, second] :
         {std::pair{"low", "high"}, {"high", "low"}, {"high", "high"}}) {
      out_.line("{0} = tl.dot({1}_{2}, {3}_{4}, {0})", sum, sides_[0].name, first, sides_[1].name,
                second);
    }
    if (!sides_[0].operand->split) finish(sum);
  }

  std::string enough() const {
    if (!span_.is_fixed())
      return fmt::format("{:.1f} * tl.sqrt(tl.cast({}, tl.float32))", kEnoughPerRootK,
                         span_.text());
    return fmt::format("{:.1f}", kEnoughPerRootK * std::sqrt(static_cast<double>(span_.example())));
  }

  void split_product() {
    for (const Side& side : sides_) describe_lines(side);
    accumulate([&](const std::string& sum) { split_step(sum); });
    out_.line("failed = ok_split_failed(product, {}_smallest, {}_smallest, {})", sides_[0].name,
              sides_[1].name, enough());
    out_.line("product *= ok_inverse_scale(left_scale) * ok_inverse_scale(right_scale)");
    out_.line("if failed:  # infinities, or values too far apart for fp16: use fp32's range");
    out_.indented([&] {
      out_.line("product = {}", zeros());
      loop(fmt::format("k in tl.range(k_begin, k_end, {}, num_stages=1)", kSafeBlockK), [&] {
        for (const Side& side : sides_) {
          out_.line(
              "{} = {}", side.name,
              computed_tile(side, side.operand->value, DType::F32, std::to_string(kSafeBlockK)));
        }
        out_.line("product = tl.dot({}, {}, product, input_precision=\"tf32x3\")", sides_[0].name,
                  sides_[1].name);
      });
    });
  }

  TritonStep& step_;
  const Kernel& kernel_;
  const MatmulCore& core_;
  const MatmulExtents& size_;
  const MatmulSchedule& schedule_;
  std::array<Side, 2> sides_;
  Extent span_;
  int64_t parts_;
  Writer& out_;
  TritonPrinter& printer_;
};

// Adds the parts of a split k, in a fixed order so that results repeat, and runs the epilogue.
void emit_finish(TritonStep& step, int64_t parts) {
  const Kernel& kernel = step.kernel();
  const MatmulExtents& size = kernel.matmul.extents;
  const int64_t block_n = std::min<int64_t>(power_of_two_above(size.n.most()), 32);
  const Extent tiles_m = size.m.blocks_of(kFinishRows);
  const Extent tiles_n = size.n.blocks_of(block_n);
  step.add_launch(
      {.suffix = "_finish",
       .programs = size.batch * tiles_m * tiles_n,
       .constants = {{"BLOCK_M", kFinishRows}, {"BLOCK_N", block_n}}},
      [&](Writer& out, TritonPrinter& printer) {
        out.line("program = {}", printer.widened("tl.program_id(0)"));
        if (size.batch != 1) out.line("batch = program // {}", count_text(tiles_m * tiles_n));
        printer.define_range(
            "m",
            fmt::format("program // {} % {} * BLOCK_M", count_text(tiles_n), count_text(tiles_m)),
            "BLOCK_M", 0, size.m, !size.m.is_multiple_of(kFinishRows));
        printer.define_range("n", fmt::format("program % {} * BLOCK_N", count_text(tiles_n)),
                             "BLOCK_N", 1, size.n, !size.n.is_multiple_of(block_n));
        const std::string mask = printer.mask({"m", "n"});
        out.line("product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)");
        out.line("for part in range({}):", parts);
        out.indented([&] {
          out.line("product += tl.load({}{})", partial_address(size, parts),
                   mask.empty() ? "" : ", " + mask + ", other=0");
        });
        emit_epilogue(kernel, printer);
      });
}

}  // namespace

void emit_matmul(TritonStep& step, const MatmulSchedule& schedule) {
  const MatmulExtents& size = step.kernel().matmul.extents;
  const int64_t parts = schedule.parts(size.k);
  if (parts > 1) step.add_scratch("ok_partials", DType::F32, size.batch * size.m * size.n * parts);
  TritonStep::Launch launch{.programs = size.batch * parts * size.m.blocks_of(schedule.block_m) *
                                        size.n.blocks_of(schedule.block_n),
                            .warps = schedule.warps,
                            .options = {fmt::format("num_stages={}", schedule.stages)},
                            .constants = {{"BLOCK_M", schedule.block_m},
                                          {"BLOCK_N", schedule.block_n},
                                          {"BLOCK_K", schedule.block_k}}};
  if (schedule.registers > 0)
    launch.options.push_back(fmt::format("maxnreg={}", schedule.registers));
  step.add_launch(launch, [&](Writer& out, TritonPrinter& printer) {
    MatmulBody(step, schedule, out, printer).print();
  });
  if (parts > 1) emit_finish(step, parts);
}

}  // namespace ok
