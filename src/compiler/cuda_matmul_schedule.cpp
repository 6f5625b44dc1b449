#include "compiler/cuda_matmul_schedule.h"

#include <array>

namespace ok {
namespace {

constexpr int64_t kLongestChunk = 512;
constexpr int64_t kShortestSpan = 256;
constexpr int64_t kMostPartials = int64_t{1} << 30;

int64_t depth_of(Arithmetic arithmetic) {
  return arithmetic == Arithmetic::Ieee ? 16 : arithmetic == Arithmetic::Tf32 ? 32 : 64;
}

CudaMatmulSchedule fitted(CudaMatmulSchedule schedule, const MatmulCore& core, const Gpu& gpu) {
  schedule.block_m = std::clamp<int64_t>(power_of_two_above(core.m), 64, schedule.block_m);
  schedule.block_n = std::clamp<int64_t>(power_of_two_above(core.n), 64, schedule.block_n);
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

std::span<const Field<CudaMatmulSchedule>> CudaMatmulSchedule::fields() {
  using Self = CudaMatmulSchedule;
  static constexpr std::array<Field<Self>, 7> kFields{{
      {&Self::block_m, {"block_m", 64, 128, true}},
      {&Self::block_n, {"block_n", 64, 256, true}},
      {&Self::block_k, {"block_k", 16, 64, true}},
      {&Self::stages, {"stages", 2, 8, false}},
      {&Self::splits, {"splits", 1, 1024, false}},
      {&Self::chunk, {"chunk", 0, kLongestChunk, false}},
      {&Self::wgmma, {"wgmma", 0, 1, false}},
  }};
  return kFields;
}

void CudaMatmulSchedule::check(const MatmulCore& core) const {
  require_legal(block_k == depth_of(core.arithmetic),
                "\"block_k\" is 64 for 16-bit products, 32 for TF32 and 16 for IEEE");
  require_legal(splits == 1 || parts(core.k) * core.batch * core.m * core.n < kMostPartials,
                "its \"splits\" leave over 2^30 partial results");
  require_legal(chunk % block_k == 0, "\"chunk\" must be a multiple of \"block_k\"");
  require_legal(core.arithmetic != Arithmetic::Fp16Split || (chunk > 0 && block_n <= 128),
                "a split product needs a \"chunk\", and has at most 128 columns");
  require_legal(wgmma == 0 || (stages >= 3 && core.arithmetic != Arithmetic::Ieee),
                "wgmma needs three stages, and has no IEEE products");
}

// As ok_matmul_tile.cuh and ok_matmul.cuh lay it out.
int64_t CudaMatmulSchedule::shared_bytes(const MatmulCore& core) const {
  const int64_t ieee = 4 * (block_m * (block_n + 8) + 16 * (threads() / 4 + 72));
  if (core.arithmetic == Arithmetic::Ieee) return ieee;
  const int64_t lines = block_m + block_n;
  const int64_t stage = lines * (core.arithmetic == Arithmetic::Fp16Split ? 256 : 128);
  return std::max(stages_used(core.k) * stage, ieee) + 8 * lines + 64;
}

std::vector<CudaMatmulSchedule> cuda_matmul_schedules(const Kernel& kernel, const Gpu& gpu) {
  const MatmulCore& core = kernel.matmul;
  std::vector<CudaMatmulSchedule> schedules{{128, 256, 0, 4}, {128, 128, 0, 3}, {64, 128, 0, 4}};
  if (core.arithmetic == Arithmetic::Ieee) schedules = {{64, 64}, {128, 64}};
  if (core.arithmetic == Arithmetic::Tf32) schedules = {{128, 128}, {64, 128}};
  if (core.arithmetic == Arithmetic::Fp16Split) schedules = {{128, 128}, {128, 64}, {64, 128}};
  for (CudaMatmulSchedule& schedule : schedules) schedule = fitted(schedule, core, gpu);
  std::erase_if(schedules, [](const CudaMatmulSchedule& each) { return each.block_n < 64; });
  return schedules;
}

}  // namespace ok
