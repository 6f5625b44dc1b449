#include "compiler/reduction_schedule.h"

#include <array>

#include "compiler/unroll.h"

namespace ok {
namespace {

constexpr int64_t kLargestBlock = 1 << 16;
// 32 values a thread at 32 warps: half of a multiprocessor's registers.
constexpr int64_t kLargestResidentBlock = 1 << 15;
// Every program of a later pass reads all partial results of its rows.
constexpr int64_t kMostPartialsPerProgram = 4096;
// With fewer programs than this per multiprocessor, rows are split.
constexpr int64_t kLeastWaves = 2;
// Expressions of one lane in an unrolled kernel. Compile time grows faster than their number.
constexpr int64_t kMostUnrolledExpressions = 1 << 13;

int64_t unrolled_size(const Kernel& kernel, int64_t copies) {
  return static_cast<int64_t>(kernel.exprs.size()) * copies;
}

bool rows_are_contiguous(const Kernel& kernel) {
  int64_t balance = 0;
  for (const auto& [offset, bytes] : kernel.accesses()) {
    const int64_t along_columns = std::abs(offset.step("col"));
    if (along_columns == 1) balance -= bytes;
    if (along_columns > 1 && std::abs(offset.step("row")) == 1) balance += bytes;
  }
  return balance > 0;
}

int64_t warps_for(int64_t elements, int64_t per_thread) {
  return std::clamp<int64_t>(elements / (32 * per_thread), 1, 32);
}

class Chooser {
 public:
  Chooser(const Kernel& kernel, const Gpu& gpu)
      : kernel_(kernel),
        gpu_(gpu),
        all_rows_(power_of_two_above(kernel.rows)),
        all_columns_(power_of_two_above(kernel.columns)) {}

  void resident(int64_t block_rows, int64_t per_thread) {
    block_rows = std::clamp<int64_t>(block_rows, 1, all_rows_);
    const int64_t elements = block_rows * all_columns_;
    if (elements > kLargestResidentBlock) return;
    schedules.push_back({block_rows, all_columns_, warps_for(elements, per_thread), 1});
  }

  // Splits rows until there are `waves` programs for each multiprocessor.
  void looped(int64_t block_rows, int64_t elements, int64_t per_thread, int64_t waves) {
    ReductionSchedule schedule{.block_rows = std::min(block_rows, all_rows_)};
    schedule.block_cols = std::min(elements / schedule.block_rows, all_columns_);
    schedule.warps = warps_for(schedule.block_rows * schedule.block_cols, per_thread);
    const int64_t programs = ceil_divide(kernel_.rows, schedule.block_rows);
    if (programs < waves * gpu_.multiprocessors && kernel_.bytes_moved() >= kLaunchBoundBytes) {
      schedule.splits = std::min(ceil_divide(waves * gpu_.multiprocessors, programs),
                                 kMostPartialsPerProgram / schedule.block_rows);
      schedule.splits = schedule.parts(kernel_.columns);
    }
    schedules.push_back(schedule);
  }

  void along_contiguous_columns() {
    if (all_columns_ <= kLargestResidentBlock) {
      resident(2048 / all_columns_, 16);
      resident(4096 / all_columns_, 32);
      resident(1024 / all_columns_, 8);
      if (all_columns_ >= 8192) looped(1, 2048, 8, kLeastWaves);
      return;
    }
    looped(1, 4096, 8, 16);
    looped(1, 2048, 16, 32);
    looped(1, 2048, 8, 128);
    if (kernel_.rows < gpu_.multiprocessors) return;
    // One program to a multiprocessor keeps few rows in flight, so a second pass finds them in L2.
    looped(1, 8192, 8, kLeastWaves);
    if (kernel_.stores_elements()) looped(1, 16384, 16, 1);
  }

  void along_contiguous_rows() {
    if (all_columns_ <= 1024) {
      resident(std::max<int64_t>(4096 / all_columns_, 16), 16);
      resident(std::max<int64_t>(8192 / all_columns_, 32), 32);
      if (all_columns_ <= 128) {
        resident(2048 / all_columns_, 16);
        return;
      }
    }
    looped(64, 2048, 8, 8);
    looped(256, 2048, 8, 8);
    looped(32, 4096, 16, 1);
    looped(128, 4096, 16, 16);
    looped(128, 8192, 16, 16);
  }

  std::vector<ReductionSchedule> schedules;

 private:
  const Kernel& kernel_;
  const Gpu& gpu_;
  int64_t all_rows_;
  int64_t all_columns_;
};

}  // namespace

std::span<const Field<ReductionSchedule>> ReductionSchedule::fields() {
  static constexpr std::array<Field<ReductionSchedule>, 8> kFields{{
      {&ReductionSchedule::block_rows, {"block_rows", 1, kLargestBlock, true}},
      {&ReductionSchedule::block_cols, {"block_cols", 1, kLargestBlock, true}},
      {&ReductionSchedule::warps, {"warps", 1, 32, true}},
      {&ReductionSchedule::splits, {"splits", 1, kMostPartialsPerProgram, false}},
      {&ReductionSchedule::unroll, {"unroll", 1, 128, false}, true},
      {&ReductionSchedule::strip, {"strip", 1, 16, false}, true},
      {&ReductionSchedule::spread, {"spread", 0, 1, false}, true},
      {&ReductionSchedule::meet, {"meet", 0, 1, false}, true},
  }};
  return kFields;
}

void ReductionSchedule::check() const {
  require_legal(block_rows * std::max(block_cols, splits) <= kLargestBlock,
                "its block has over 65536 elements");
}

void ReductionSchedule::check(const Kernel& kernel) const {
  if (unroll == 1) return;
  require_legal(
      unroll == kernel.columns || (kernel.columns % unroll == 0 && can_unroll_partly(kernel)),
      "\"unroll\" must be the row's length or, for plain sums, products and extrema, divide it");
  require_legal(unrolled_size(kernel, unroll * strip) <= kMostUnrolledExpressions,
                "unrolled, its kernel would be too long");
}

bool ReductionSchedule::meets(const Kernel& kernel) const {
  for (size_t i = 0; i < kernel.exprs.size(); ++i) {
    const Expr& expr = kernel.exprs[static_cast<ExprId>(i)];
    // A partial result that has not arrived is told by a NaN that no arithmetic produces.
    if (expr.kind == ExprKind::Reduce && expr.dtype != DType::F32) return false;
  }
  return meet == 1 && block_rows == 1 && steps(kernel.columns) == 1 && kernel.passes() == 1 &&
         !kernel.has_scan();
}

std::vector<ReductionSchedule> reduction_schedules(const Kernel& kernel, const Gpu& gpu) {
  Chooser chooser(kernel, gpu);
  if (kernel.columns <= 64 &&
      unrolled_size(kernel, kernel.columns * 4) <= kMostUnrolledExpressions) {
    for (const int64_t strip : {1, 4})
      chooser.schedules.push_back(
          {.block_rows = 256, .block_cols = 1, .unroll = kernel.columns, .strip = strip});
    if (kernel.column_shape.size() > 1 && can_unroll_partly(kernel))
      chooser.schedules.push_back(
          {.block_rows = 32, .block_cols = 16, .unroll = kernel.column_shape[0]});
  }
  if (rows_are_contiguous(kernel)) {
    chooser.along_contiguous_rows();
  } else {
    chooser.along_contiguous_columns();
  }
  return chooser.schedules;
}

}  // namespace ok
