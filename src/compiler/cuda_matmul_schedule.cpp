#include "compiler/cuda_matmul_schedule.h"

#include <array>

namespace ok {
namespace {

constexpr int64_t kLongestChunk = 512;
constexpr int64_t kShortestSpan = 256;
constexpr int64_t kMostPartials = int64_t{1} << 30;
constexpr int64_t kRowAlignmentBytes = 16;
constexpr int64_t kPipelineRows = 128;

int64_t depth_of(Arithmetic arithmetic) {
  return arithmetic == Arithmetic::Ieee ? 16 : arithmetic == Arithmetic::Tf32 ? 32 : 64;
}

bool can_split_fragments(const Kernel& kernel) {
  const MatmulCore& core = kernel.matmul;
  const auto is_ready = [&](const MatmulOperand& operand, bool is_left) {
    const auto lies = [&](ExprId id, DType dtype) {
      return lies_in_rows(kernel.exprs[id], dtype, is_left);
    };
    if (!operand.split) return lies(operand.value, DType::F32);
    return lies(operand.split->high, DType::F16) && lies(operand.split->low, DType::F16);
  };
  return core.left.split.has_value() != core.right.split.has_value() && is_ready(core.left, true) &&
         is_ready(core.right, false);
}

bool can_pipeline(const Kernel& kernel) {
  const MatmulCore& core = kernel.matmul;
  const DType dtype = operand_type(core.arithmetic);
  return (core.arithmetic == Arithmetic::Fp16 || core.arithmetic == Arithmetic::Bf16) &&
         lies_in_rows(kernel.exprs[core.left.value], dtype, true) &&
         lies_in_rows(kernel.exprs[core.right.value], dtype, false);
}

// Only for products that keep nearly every multiprocessor busy, since k is never split.
std::optional<CudaMatmulSchedule> pipelined_schedule(const MatmulCore& core, const Gpu& gpu) {
  for (const auto& [block_n, stages] : {std::pair{256, 3}, {128, 5}}) {
    const int64_t cluster = ceil_divide(core.m, kPipelineRows) % 2 == 0 ? 2 : 1;
    const int64_t tiles =
        core.batch * ceil_divide(core.m, kPipelineRows) * ceil_divide(core.n, block_n);
    if (core.used || core.n < block_n || 10 * tiles < 9 * int64_t{gpu.multiprocessors}) continue;
    return CudaMatmulSchedule{
        .block_n = block_n,
        .stages = stages,
        .wgmma = 1,
        .pipelines = std::min<int64_t>(tiles, gpu.multiprocessors) / cluster * cluster,
        .cluster = cluster};
  }
  return {};
}

CudaMatmulSchedule fitted(CudaMatmulSchedule schedule, const MatmulCore& core, const Gpu& gpu) {
  schedule.block_m = std::clamp<int64_t>(power_of_two_above(core.m), 64, schedule.block_m);
  schedule.block_n = std::clamp<int64_t>(power_of_two_above(core.n), 64, schedule.block_n);
  if (schedule.fragments != 0 && core.left.split)
    schedule.block_m = schedule.block_n = std::min(schedule.block_m, schedule.block_n);
  schedule.block_k = depth_of(core.arithmetic);
  schedule.wgmma = gpu.architecture == 90 && core.arithmetic != Arithmetic::Ieee ? 1 : 0;
  if (core.arithmetic == Arithmetic::Fp16Split) schedule.chunk = kLongestChunk;
  while (schedule.shared_bytes(core) > gpu.shared_bytes_per_block && schedule.block_n >= 64) {
    if (schedule.stages > 2 + schedule.wgmma) {
      --schedule.stages;
    } else {
      schedule.block_n /= 2;
    }
  }
  const int64_t tiles =
      core.batch * ceil_divide(core.m, schedule.block_m) * ceil_divide(core.n, schedule.block_n);
  const int64_t resident = core.arithmetic == Arithmetic::Ieee ? 4 : 1;
  schedule.splits = std::max<int64_t>(
      std::min(resident * gpu.multiprocessors / tiles, core.k / kShortestSpan), 1);
  schedule.splits = schedule.parts(core.k);
  return schedule;
}

}  // namespace

bool lies_in_rows(const Expr& expr, DType dtype, bool is_left) {
  if (expr.kind != ExprKind::Load || expr.dtype != dtype || !expr.operands.empty() ||
      !expr.index.is_affine() || expr.index.constant() != 0) {
    return false;
  }
  const int64_t aligned = kRowAlignmentBytes / bytes_of(dtype);
  const int64_t along_k = expr.index.step(is_left ? "left_k" : "right_k");
  const int64_t along_line = expr.index.step(is_left ? "m" : "n");
  const int64_t along_batch = expr.index.step("batch");
  return std::min(along_k, along_line) == 1 && std::max(along_k, along_line) % aligned == 0 &&
         along_batch >= 0 && along_batch % aligned == 0;
}

std::span<const Field<CudaMatmulSchedule>> CudaMatmulSchedule::fields() {
  using Self = CudaMatmulSchedule;
  static constexpr std::array<Field<Self>, 10> kFields{{
      {&Self::block_m, {"block_m", 64, 128, true}},
      {&Self::block_n, {"block_n", 64, 256, true}},
      {&Self::block_k, {"block_k", 16, 64, true}},
      {&Self::stages, {"stages", 2, 8, false}},
      {&Self::splits, {"splits", 1, 1024, false}},
      {&Self::chunk, {"chunk", 0, kLongestChunk, false}},
      {&Self::wgmma, {"wgmma", 0, 1, false}},
      {&Self::fragments, {"fragments", 0, 1, false}, true},
      {&Self::pipelines, {"pipelines", 0, 1024, false}, true},
      {&Self::cluster, {"cluster", 1, 2, false}, true},
  }};
  return kFields;
}

void CudaMatmulSchedule::check(const Kernel& kernel) const {
  const MatmulCore& core = kernel.matmul;
  require_legal(block_k == depth_of(core.arithmetic),
                "\"block_k\" is 64 for 16-bit products, 32 for TF32 and 16 for IEEE");
  require_legal(splits == 1 || parts(core.k) * core.batch * core.m * core.n < kMostPartials,
                "its \"splits\" leave over 2^30 partial results");
  require_legal(chunk % block_k == 0, "\"chunk\" must be a multiple of \"block_k\"");
  require_legal(core.arithmetic != Arithmetic::Fp16Split || (chunk > 0 && block_n <= 128),
                "a split product needs a \"chunk\", and has at most 128 columns");
  require_legal(wgmma == 0 || (stages >= 3 && core.arithmetic != Arithmetic::Ieee),
                "wgmma needs three stages, and has no IEEE products");
  require_legal(pipelines == 0 || (wgmma == 1 && can_pipeline(kernel)),
                "\"pipelines\" need wgmma, and 16-bit operands that lie in memory in aligned rows");
  require_legal(
      pipelines == 0 || (block_m == kPipelineRows && block_n >= 128 && splits == 1 && chunk == 0),
      "\"pipelines\" take tiles of 128 by 128 or 256, with no splits and no chunk");
  require_legal(cluster == 1 || (pipelines > 0 && pipelines % cluster == 0),
                "a \"cluster\" must divide the \"pipelines\"");
  if (fragments == 0) return;
  require_legal(wgmma == 1 && can_split_fragments(kernel),
                "\"fragments\" needs wgmma, one operand that is split ahead, and another that "
                "lies in memory in aligned rows");
  require_legal(!core.left.split || block_m == block_n,
                "\"fragments\" of the right operand need a square tile");
}

// As the ok_matmul headers lay it out.
int64_t CudaMatmulSchedule::shared_bytes(const MatmulCore& core) const {
  const int64_t ieee = 4 * (block_m * (block_n + 8) + 16 * (threads() / 4 + 72));
  if (core.arithmetic == Arithmetic::Ieee) return ieee;
  const int64_t lines = block_m + block_n;
  const int64_t stage = lines * (core.arithmetic == Arithmetic::Fp16Split ? 256 : 128);
  if (pipelines > 0) return stages * (stage + 16) + 2 * block_m * (block_n + 8) + 16;
  return std::max(stages_used(core.k) * stage, ieee) + 8 * lines + 64;
}

std::vector<CudaMatmulSchedule> cuda_matmul_schedules(const Kernel& kernel, const Gpu& gpu) {
  const MatmulCore& core = kernel.matmul;
  std::vector<CudaMatmulSchedule> schedules{{128, 256, 0, 4}, {128, 128, 0, 3}, {64, 128, 0, 4}};
  if (core.arithmetic == Arithmetic::Ieee) schedules = {{64, 64}, {128, 64}};
  if (core.arithmetic == Arithmetic::Tf32) schedules = {{128, 128}, {64, 128}};
  if (core.arithmetic == Arithmetic::Fp16Split) schedules = {{128, 128}, {128, 64}, {64, 128}};
  // `auto` takes only the first.
  if (gpu.architecture == 90 && can_split_fragments(kernel))
    schedules.insert(schedules.begin(), {.fragments = 1});
  for (CudaMatmulSchedule& schedule : schedules) schedule = fitted(schedule, core, gpu);
  std::erase_if(schedules, [](const CudaMatmulSchedule& each) { return each.block_n < 64; });
  if (gpu.architecture == 90 && can_pipeline(kernel)) {
    if (const auto pipelined = pipelined_schedule(core, gpu))
      schedules.insert(schedules.begin(), *pipelined);
  }
  return schedules;
}

}  // namespace ok
