// The schedules of a reduction or scan that are worth timing.
#include "compiler/reduction_schedule.h"
#include "compiler/unroll.h"

namespace ok {
namespace {

// 32 values a thread at 32 warps: half of a multiprocessor's registers.
constexpr int64_t kLargestResidentBlock = 1 << 15;
// With fewer programs than this per multiprocessor, rows are split.
constexpr int64_t kLeastWaves = 2;
// The longest row that one lane takes.
constexpr int64_t kLongestUnrolledRow = 64;
// Triton takes up to a minute over twice as many, and longer where stores depend on them all.
constexpr int64_t kMostUnrolledAccesses = 128;
// Loads that a thread of an unrolled kernel should have in flight.
constexpr int64_t kLoadsPerThread = 32;
// Registers that a meeting needs besides its block.
constexpr int64_t kMeetingRegisters = 32;
// A dynamic row gets at least this block, so that a short example does not make long rows crawl.
constexpr int64_t kLeastDynamicBlock = 64;

int64_t usual_length(const Kernel& kernel) {
  return std::max(kernel.columns, std::min(kernel.column_count().most(), kLeastDynamicBlock));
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
        all_columns_(power_of_two_above(usual_length(kernel))) {}

  std::vector<ReductionSchedule> run() {
    if (is_pool()) {
      windows();
    } else if (rows_are_contiguous(kernel_)) {
      along_contiguous_rows();
    } else if (all_columns_ <= 8192) {
      short_rows();
    } else if (kernel_.has_scan()) {
      long_scans();
    } else {
      long_rows();
    }
    return schedules_;
  }

 private:
  void resident(int64_t block_rows, int64_t per_thread) {
    block_rows = std::clamp<int64_t>(block_rows, 1, all_rows_);
    const int64_t elements = block_rows * all_columns_;
    if (elements > kLargestResidentBlock) return;
    schedules_.push_back({block_rows, all_columns_, warps_for(elements, per_thread), 1});
  }

  // Splits rows until there are `waves` programs for each multiprocessor.
  ReductionSchedule& looped(int64_t block_rows, int64_t elements, int64_t per_thread,
                            int64_t waves) {
    ReductionSchedule schedule{.block_rows = std::min(block_rows, all_rows_)};
    schedule.block_cols = std::min(elements / schedule.block_rows, all_columns_);
    schedule.warps = warps_for(schedule.block_rows * schedule.block_cols, per_thread);
    const int64_t programs = ceil_divide(kernel_.rows, schedule.block_rows);
    if (programs < waves * gpu_.multiprocessors && kernel_.bytes_moved() >= kLaunchBoundBytes) {
      schedule.splits = std::min(ceil_divide(waves * gpu_.multiprocessors, programs),
                                 kMostPartialsPerProgram / schedule.block_rows);
      schedule.splits = schedule.parts(kernel_.columns);
    }
    schedule.spread = schedule.splits > 1 && !kernel_.dynamic_columns &&
                      kernel_.stores_elements() && !kernel_.has_scan() &&
                      kernel_.bytes_moved() > gpu_.l2_bytes;
    return schedules_.emplace_back(schedule);
  }

  void unrolled(int64_t strip) {
    ReductionSchedule schedule{.block_cols = 1, .unroll = kernel_.columns, .strip = strip};
    if (kernel_.columns > kLongestUnrolledRow || !schedule.unrolls_briefly(kernel_)) return;
    const auto along_the_row = std::ranges::count_if(kernel_.accesses(), [](const auto& access) {
      return access.first.variables().contains("col");
    });
    const int64_t accesses =
        along_the_row * kernel_.columns * (strip > 1 && !rows_overlap() ? strip : 1);
    if (accesses > (kernel_.stores_elements() ? kMostUnrolledAccesses / 2 : kMostUnrolledAccesses))
      return;
    const int64_t per_thread = std::clamp<int64_t>(kLoadsPerThread / (all_columns_ * strip), 1, 4);
    schedule.block_rows = std::min(32 * schedule.warps * per_thread, all_rows_);
    schedules_.push_back(schedule);
  }

  // Lanes lie along a window's lines, and each adds up its column of the window.
  void across_lines(int64_t elements) {
    const int64_t line = kernel_.column_shape.back();
    ReductionSchedule schedule{.block_cols = power_of_two_above(line),
                               .unroll = kernel_.columns / line};
    if (line < 5 || line > 32 || schedule.unroll == 1 || !can_unroll_partly(kernel_) ||
        !schedule.unrolls_briefly(kernel_)) {
      return;
    }
    schedule.block_rows = std::min(elements / schedule.block_cols, all_rows_);
    schedules_.push_back(schedule);
  }

  // All programs of a row must fit on the GPU together. With `slack_bytes`, the row and that much
  // more must instead stay in L2, beside what is written meanwhile.
  void meeting(int64_t block, int64_t warps, int64_t slack_bytes = 0) {
    ReductionSchedule schedule{.block_cols = block,
                               .warps = warps,
                               .splits = ceil_divide(kernel_.columns, block),
                               .meet = 1};
    const int64_t elements = kernel_.rows * kernel_.columns;
    if (2 * elements_loaded() < 3 * elements) {
      schedule.registers = block / (32 * warps) + kMeetingRegisters;
    }
    bool fits = schedule.splits <= gpu_.multiprocessors;
    if (slack_bytes > 0) {
      const int64_t block_bytes =
          std::max<int64_t>(kernel_.bytes_moved() / 2 / elements, 1) * block;
      schedule.lag = schedule.splits + slack_bytes / block_bytes;
      fits =
          schedule.lag * block_bytes <= gpu_.l2_bytes / 3 && kernel_.bytes_moved() > gpu_.l2_bytes;
    }
    if (fits && schedule.meets(kernel_) && schedule.splits <= kMostPartialsPerProgram)
      schedules_.push_back(schedule);
  }

  int64_t elements_loaded() const {
    int64_t total = 0;
    for (const Buffer& buffer : kernel_.buffers) {
      if (!buffer.written) total += element_count(buffer.tensor.shape);
    }
    return total;
  }

  bool rows_overlap() const { return kernel_.rows * kernel_.columns > elements_loaded() * 3 / 2; }

  // Short rows that overlap, or that are several lines of their tensor.
  bool is_pool() const {
    if (kernel_.dynamic_columns) return false;
    if (kernel_.columns > 1024 || kernel_.has_scan() || kernel_.stores_elements()) return false;
    const auto in_lines = [](const auto& access) {
      const Index along = access.first.substitute([](const std::string& name) {
        return name == "col" ? Index::variable(name, 1 << 10) : Index(0);
      });
      return !along.is_affine();
    };
    return rows_overlap() || std::ranges::any_of(kernel_.accesses(), in_lines);
  }

  void windows() {
    if (kernel_.columns > 32) across_lines(512);
    unrolled(1);
    unrolled(4);
    if (rows_overlap()) unrolled(8);
    across_lines(256);
    resident(2048 / all_columns_, 16);
    if (schedules_.size() < 4) resident(std::max<int64_t>(4096 / all_columns_, 32), 32);
  }

  void short_rows() {
    resident(2048 / all_columns_, 16);
    resident(4096 / all_columns_, 32);
    resident(1024 / all_columns_, 8);
    if (kernel_.columns <= 8) unrolled(1);
    if (all_columns_ == 8192) looped(1, 2048, 8, kLeastWaves);
  }

  // Splitting a scan costs a second read, so it waits until multiprocessors would be idle.
  void long_scans() {
    const int64_t waves = kernel_.rows < gpu_.multiprocessors ? 8 : 0;
    looped(1, 4096, 16, waves);
    looped(1, 2048, 16, waves);
    if (waves > 0) looped(1, 8192, 16, 0);
    if (kernel_.rows >= 32 * gpu_.multiprocessors) looped(1, 512, 16, 0);
    resident(1, 32);
  }

  void long_rows() {
    const bool rereads = kernel_.stores_elements();
    if (all_columns_ <= kLargestResidentBlock) {
      resident(1, 16);
      resident(1, 32);
      looped(1, 2048, 8, kLeastWaves);
      if (rereads) meeting(8192, 4);
      return;
    }
    looped(1, 2048, 8, 128);
    looped(1, 2048, 16, 32);
    if (rereads) {
      meeting(8192, 8, gpu_.l2_bytes / 8);
      meeting(4096, 4, gpu_.l2_bytes / 16);
      meeting(16384, 4);
      meeting(16384, 8);
    }
    if (schedules_.size() < 4) looped(1, 4096, 8, 16);
    if (kernel_.rows < gpu_.multiprocessors) return;
    // One program to a multiprocessor keeps few rows in flight, so a second pass finds them in L2.
    if (rereads) looped(1, 16384, 16, 1);
    if (schedules_.size() < 7) looped(1, 8192, 8, kLeastWaves);
  }

  void along_contiguous_rows() {
    if (all_columns_ <= 1024) {
      resident(std::max<int64_t>(4096 / all_columns_, 16), 16);
      resident(std::max<int64_t>(8192 / all_columns_, 32), 32);
      unrolled(1);
      if (all_columns_ <= 128) return resident(2048 / all_columns_, 16);
    }
    if (kernel_.has_scan()) {
      looped(32, 2048, 16, 1);
      looped(64, 1024, 32, 1);
      looped(128, 1024, 32, 0);
      looped(256, 1024, 16, 8);
      return;
    }
    looped(64, 2048, 8, 8);
    looped(256, 8192, 32, 8);
    looped(32, 4096, 16, 1);
    looped(128, 4096, 16, 16);
    looped(128, 8192, 16, 16);
  }

  const Kernel& kernel_;
  const Gpu& gpu_;
  int64_t all_rows_;
  int64_t all_columns_;
  std::vector<ReductionSchedule> schedules_;
};

}  // namespace

bool rows_are_contiguous(const Kernel& kernel) {
  int64_t across_rows = 0;
  int64_t within_rows = 0;
  for (const auto& [offset, bytes] : kernel.accesses()) {
    const int64_t along_columns = std::abs(offset.step("col"));
    if (along_columns == 1) within_rows += bytes;
    if (along_columns > 1 && std::abs(offset.step("row")) == 1) across_rows += bytes;
  }
  // A kernel that transposes has as much of each, and a tile of several rows suits both.
  return across_rows > 0 && across_rows >= within_rows;
}

std::vector<ReductionSchedule> reduction_schedules(const Kernel& kernel, const Gpu& gpu) {
  return Chooser(kernel, gpu).run();
}

}  // namespace ok
