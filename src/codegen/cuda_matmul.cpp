// Prints the hooks of ok_matmul.cuh: how to read each operand, and the epilogue.
#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "codegen/cuda_step.h"
#include "compiler/cuda_matmul_schedule.h"
#include "compiler/cuda_schedule.h"

namespace ok {
namespace {

// A scaled term loses at most 2^-25 * 2^15, so a sum of this times sqrt(k) keeps about 22 bits.
constexpr double kEnoughPerRootK = 4096;
constexpr int64_t kFinishThreads = 128;
constexpr int64_t kSharedBytesForTwoBlocks = int64_t{110} * 1024;

class OperandHooks {
 public:
  OperandHooks(CudaStep& step, const CudaMatmulSchedule& schedule, bool is_left)
      : step_(step),
        kernel_(step.kernel()),
        core_(kernel_.matmul),
        operand_(is_left ? core_.left : core_.right),
        side_(is_left ? "left" : "right"),
        line_(is_left ? "m" : "n"),
        k_(side_ + "_k"),
        lines_(is_left ? core_.m : core_.n),
        uses_boxes_(schedule.wgmma != 0),
        is_raw_(schedule.fragments != 0 && !operand_.split) {
    halves_ = operand_.split ? std::vector{operand_.split->high, operand_.split->low}
                             : std::vector{operand_.value};
    const bool is_sixteen_bit = operand_.split || is_half(operand_type(core_.arithmetic));
    const DType copied = operand_.split ? DType::F16 : operand_type(core_.arithmetic);
    is_copied_ = is_raw_ || (is_sixteen_bit && std::ranges::all_of(halves_, [&](ExprId id) {
                               return lies_in_rows(kernel_.exprs[id], copied, is_left);
                             }));
  }

  // Whether shared memory holds it with its lines contiguous, and not k.
  bool is_transposed() const { return is_copied_ && !along_k(); }

  std::string define(Writer& out, const std::string& name) {
    std::vector<std::pair<std::string, std::string>> maps;
    for (size_t half = 0; is_copied_ && uses_boxes_ && half < halves_.size(); ++half) {
      const std::string map = fmt::format("{}_{}_boxes", side_, half == 0 ? "high" : "low");
      step_.add_boxes(boxes(map, kernel_.exprs[halves_[half]]));
      maps.emplace_back("const ok::TensorMap* " + map, "&" + map);
    }
    return step_.define_hooks(
        out, name, [&](Writer& code, CudaPrinter& printer) { print(code, printer); }, maps);
  }

 private:
  bool along_k() const {
    int64_t balance = 0;
    const std::vector roots = is_copied_ ? halves_ : std::vector{operand_.value};
    for (const ExprId id : needed_by(kernel_.exprs, roots, [](ExprId) { return false; })) {
      const Expr& expr = kernel_.exprs[id];
      if (expr.kind != ExprKind::Load || !expr.varies_with.contains(line_) ||
          !expr.varies_with.contains(k_))
        continue;
      balance += std::abs(expr.index.step(k_)) == 1      ? 1
                 : std::abs(expr.index.step(line_)) == 1 ? -1
                                                         : 0;
    }
    return balance >= 0;
  }

  CudaStep::Boxes boxes(const std::string& name, const Expr& load) const {
    const int64_t bytes = bytes_of(load.dtype);
    const int64_t inner = (along_k() ? core_.k : lines_) * bytes / 2;
    const int64_t outer = bytes * load.index.step(along_k() ? line_ : k_);
    const int64_t batch = bytes * load.index.step("batch");
    return {name,
            kernel_.buffers[load.buffer].tensor.name,
            {inner, along_k() ? lines_ : core_.k, batch > 0 ? core_.batch : 1},
            {outer, batch > 0 ? batch : outer}};
  }

  void print(Writer& out, CudaPrinter& printer) const {
    const std::string at = fmt::format("int batch, int {}", line_);
    const auto hook = [&](const std::string& head, const CudaPrinter::Body& body) {
      out.line("");
      printer.braced("__device__ " + head + " const", body);
    };
    const auto returning = [&](ExprId id) {
      return [&, id] { out.line("return {};", printer.value(id)); };
    };
    out.line("static constexpr int LINES = {};", lines_);
    out.line("static constexpr bool ALONG_K = {}, COPIED = {}, BATCHED = {}, SPLIT_AHEAD = {};",
             along_k(), is_copied_,
             is_copied_ && kernel_.exprs[halves_[0]].index.step("batch") != 0,
             operand_.split.has_value());
    hook(fmt::format("float element({}, int {})", at, k_), returning(operand_.value));
    if (operand_.split) {
      hook(fmt::format("float scale({})", at), returning(operand_.split->scale));
      hook(fmt::format("float smallest({})", at), returning(operand_.split->smallest));
    }
    if (is_copied_ && uses_boxes_) {
      hook("const ok::TensorMap* map(int half)", [&] {
        out.line("return {}{}_high_boxes;",
                 halves_.size() > 1 ? "half ? " + side_ + "_low_boxes : " : "", side_);
      });
    } else if (is_copied_) {
      hook(fmt::format("const void* address(int half, {}, int {})", at, k_), [&] {
        for (size_t half = halves_.size(); half-- > 0;) {
          const Expr& load = kernel_.exprs[halves_[half]];
          out.line("{}return &{}_ptr[{}];", half > 0 ? "if (half) " : "",
                   kernel_.buffers[load.buffer].tensor.name, printer.text(load.index));
        }
      });
    } else if (const int64_t piece = core_.arithmetic == Arithmetic::Tf32 ? 4 : 8;
               core_.arithmetic != Arithmetic::Ieee && core_.k % piece == 0) {
      hook(fmt::format("void piece({}, int {}_vector, float* to)", at, k_), [&] {
        printer.use_lanes({k_, core_.k, piece});
        printer.each_lane({operand_.value},
                          [&] { out.line("to[lane] = {};", printer.value(operand_.value)); });
      });
    }
  }

  CudaStep& step_;
  const Kernel& kernel_;
  const MatmulCore& core_;
  const MatmulOperand& operand_;
  std::string side_;
  std::string line_;
  std::string k_;
  int64_t lines_;
  bool uses_boxes_;
  bool is_raw_;  // it is fp32 in shared memory
  std::vector<ExprId> halves_;
  bool is_copied_ = false;
};

void print_constants(Writer& out, const MatmulCore& core, const CudaMatmulSchedule& schedule,
                     int64_t lanes) {
  out.line("static constexpr int BATCH = {}, M = {}, N = {}, K = {}, SPAN = {};", core.batch,
           core.m, core.n, core.k, schedule.span(core.k));
  out.line(
      "static constexpr int TILE_M = {}, TILE_N = {}, WARPGROUPS = {}, LANES = {}, SHARED_BYTES = "
      "{};",
      schedule.block_m, schedule.block_n, schedule.block_m / 64, lanes,
      schedule.shared_bytes(core));
  if (core.used) out.line("// The mask discards the other tiles, whatever their product is.");
  out.line("static __device__ bool is_used(int diagonal) {{ return {}; }}",
           core.used ? fmt::format("diagonal + TILE_N > {} && diagonal - TILE_M < {}",
                                   core.used->least, core.used->most)
                     : "true");
  if (core.arithmetic == Arithmetic::Ieee) return;
  const bool is_split = core.arithmetic == Arithmetic::Fp16Split;
  out.line("static constexpr int STAGES = {}, CHUNK = {};", schedule.stages_used(core.k),
           schedule.chunk);
  out.line("static constexpr bool WGMMA = {}, SPLIT = {};", schedule.wgmma != 0, is_split);
  out.line("static constexpr auto OPERANDS = ok::Operands::{};",
           core.arithmetic == Arithmetic::Tf32   ? "Tf32"
           : core.arithmetic == Arithmetic::Bf16 ? "Bf16"
                                                 : "Fp16");
  if (schedule.pipelines > 0) {
    out.line("static constexpr int CLUSTER = {};", schedule.cluster);
    out.line("using Product = {};", cuda_type(operand_type(core.arithmetic)));
  }
  if (is_split) {
    out.line("static constexpr float ENOUGH = {:.1f}f;",
             kEnoughPerRootK * std::sqrt(static_cast<double>(schedule.span(core.k))));
  }
}

// The tensor cores' first operand is the one that was not split ahead.
void print_operand_order(Writer& out, const MatmulCore& core) {
  const bool swapped = core.left.split.has_value();
  out.line("");
  out.line("using First = {};", swapped ? "Right" : "Left");
  out.line("using Second = {};", swapped ? "Left" : "Right");
  out.line("__device__ const First& first() const {{ return {}; }}", swapped ? "right" : "left");
  out.line("__device__ const Second& second() const {{ return {}; }}", swapped ? "left" : "right");
}

// Of the epilogue's loads, those that walk the tile's rows.
void print_prefetch(Writer& out, CudaPrinter& printer, const Kernel& kernel) {
  out.line("");
  printer.braced("__device__ void prefetch(int batch, int m, int n) const", [&] {
    const auto is_product = [&](ExprId id) { return kernel.exprs[id].kind == ExprKind::Product; };
    for (const ExprId id : needed_by(kernel.exprs, values_of(kernel.stores), is_product)) {
      const Expr& load = kernel.exprs[id];
      if (load.kind != ExprKind::Load || !load.operands.empty() ||
          !load.varies_with.contains("m") || load.index.step("n") != 1)
        continue;
      out.line("ok::prefetch_to_l2(&{}_ptr[{}]);", kernel.buffers[load.buffer].tensor.name,
               printer.text(load.index));
    }
  });
}

void print_epilogue(Writer& out, CudaPrinter& printer, const Kernel& kernel, const Lanes& lanes) {
  out.line("");
  printer.braced(fmt::format("__device__ void store(int batch, int m, int {}, ok::Vector<float, "
                             "LANES> products) const",
                             lanes.counter()),
                 [&] {
                   printer.use_lanes(lanes);
                   for (size_t i = 0; i < kernel.exprs.size(); ++i) {
                     const auto id = static_cast<ExprId>(i);
                     if (kernel.exprs[id].kind == ExprKind::Product)
                       printer.define(id, "products[" + lanes.lane() + "]");
                   }
                   printer.store(kernel.stores);
                 });
}

// The header, and the template in it that runs the product.
std::pair<const char*, const char*> skeleton_of(const MatmulCore& core,
                                                const CudaMatmulSchedule& schedule) {
  if (core.arithmetic == Arithmetic::Ieee) return {"ok_matmul_tile.cuh", "MatmulTile"};
  if (schedule.fragments != 0) return {"ok_matmul_fragments.cuh", "FragmentMatmul"};
  if (schedule.pipelines > 0) return {"ok_matmul_pipeline.cuh", "PipelinedMatmul"};
  return {"ok_matmul.cuh", "TensorCoreMatmul"};
}

}  // namespace

void emit_cuda_matmul(CudaStep& step, const CudaMatmulSchedule& schedule) {
  const Kernel& kernel = step.kernel();
  const MatmulCore& core = kernel.matmul;
  const bool is_ieee = core.arithmetic == Arithmetic::Ieee;
  const int64_t parts = schedule.parts(core.k);
  const int64_t results = core.batch * core.m * core.n;
  const Lanes lanes{"n", core.n, std::gcd(core.n, int64_t{schedule.pipelines > 0 ? 8 : 4})};
  const auto [header, skeleton] = skeleton_of(core, schedule);
  step.include(header);
  if (parts > 1) step.add_scratch("ok_partials", DType::F32, parts * results);

  Writer definitions(2);
  OperandHooks left(step, schedule, true);
  OperandHooks right(step, schedule, false);
  const std::string left_values = left.define(definitions, step.name() + "_left");
  definitions.line("");
  const std::string right_values = right.define(definitions, step.name() + "_right");
  definitions.line("");
  const std::string problem = step.name() + "_problem";
  const std::string values = step.define_hooks(
      definitions, problem,
      [&](Writer& out, CudaPrinter& printer) {
        out.line("using Left = {}_left;", step.name());
        out.line("using Right = {}_right;", step.name());
        print_constants(out, core, schedule, lanes.count);
        if (parts > 1) out.line("__device__ float* partials() const {{ return ok_partials_ptr; }}");
        if (schedule.pipelines > 0) {
          print_prefetch(out, printer, kernel);
          printer.load_lanes_with("ok::load_unchanging");
        }
        print_epilogue(out, printer, kernel, lanes);
        if (schedule.wgmma == 0) return;
        if (schedule.fragments != 0) {
          print_operand_order(out, core);
          const bool is_transposed = (core.left.split ? left : right).is_transposed();
          return step.define_wgmma(out, schedule.block_n, "f16",
                                   fmt::format(", {:d}", is_transposed), /*from_registers=*/true);
        }
        if (core.arithmetic == Arithmetic::Tf32)
          return step.define_wgmma(out, schedule.block_n, "tf32", "");
        step.define_wgmma(out, schedule.block_n,
                          core.arithmetic == Arithmetic::Bf16 ? "bf16" : "f16",
                          fmt::format(", {:d}, {:d}", left.is_transposed(), right.is_transposed()));
      },
      {{step.name() + "_left left", left_values}, {step.name() + "_right right", right_values}});
  step.add_definition(definitions.text());

  const auto calling = [&](std::string_view type, std::string_view function) {
    return [=](Writer& out, CudaPrinter&) {
      out.line("ok::{}<{}>::{}({});", type, problem, function, values);
    };
  };
  if (schedule.pipelines > 0) {
    return step.add_launch({.blocks = schedule.pipelines,
                            .threads = schedule.threads(),
                            .resident = 1,
                            .shared_bytes = schedule.shared_bytes(core),
                            .cluster = schedule.cluster},
                           calling(skeleton, "run"));
  }
  // With one accumulator of 64 registers and no operand in any, two blocks fit a multiprocessor.
  const bool is_light = schedule.shared_bytes(core) <= kSharedBytesForTwoBlocks &&
                        schedule.block_n <= 128 && (schedule.wgmma != 0 || is_ieee) &&
                        schedule.fragments == 0 &&
                        (schedule.chunk == 0 || schedule.span(core.k) == schedule.block_k);
  step.add_launch({.blocks = core.batch * parts * ceil_divide(core.m, schedule.block_m) *
                             ceil_divide(core.n, schedule.block_n),
                   .threads = schedule.threads(),
                   .resident = is_light ? 2 : 1,
                   .shared_bytes = schedule.shared_bytes(core)},
                  calling(skeleton, "run"));
  if (parts == 1) return;
  step.add_launch({.suffix = "_finish",
                   .blocks = ceil_divide(results / lanes.count, kFinishThreads),
                   .threads = kFinishThreads},
                  calling("MatmulTile", "finish"));
}

}  // namespace ok
