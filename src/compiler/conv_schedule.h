#pragma once

#include "compiler/schedule.h"

namespace ok {

// A lane computes a patch of neighbouring outputs, so that one load serves several of them. The
// tile's rows are `block_pixels` such patches; its columns are `block_channels` for each member.
struct ConvSchedule {
  // How the input reaches the product.
  static constexpr int64_t kPipelined = 0;  // from where it lies, `stages` steps ahead
  static constexpr int64_t kUnrolled = 1;   // from where it lies, at constant offsets
  static constexpr int64_t kStaged = 2;     // by the copy engine, from a channels-last copy
  // How it is multiplied.
  static constexpr int64_t kOneProduct = 0;     // on tensor cores, with fp32 rounded to TF32
  static constexpr int64_t kThreeProducts = 1;  // fp32's accuracy on tensor cores
  static constexpr int64_t kDirect = 2;         // IEEE multiply-adds, one term at a time

  int64_t block_pixels = 128;
  int64_t block_channels = 64;
  int64_t block_k = 32;
  int64_t warps = 4;
  int64_t stages = 3;
  int64_t patch_d = 1;
  int64_t patch_h = 1;
  int64_t patch_w = 1;
  // 1 gives each row of the patch its own accumulator, and loads an input row once for all taps.
  // Otherwise the patch is one wider product, whose weights are zero where a member has no tap.
  int64_t halo = 0;
  int64_t loading = kPipelined;
  int64_t products = kOneProduct;
  int64_t swap = 0;       // 1 computes the transposed product
  int64_t registers = 0;  // a cap per thread; 0 for none

  static std::span<const Field<ConvSchedule>> fields();
  ConvExtents patch() const { return {patch_d, patch_h, patch_w}; }
  // The first rule that it breaks, or nothing.
  std::string_view fault(const ConvCore& core) const;
  void check(const ConvCore& core) const { require_legal(fault(core).empty(), fault(core)); }
};

std::vector<ConvSchedule> conv_schedules(const Kernel& kernel, const Gpu& gpu);

// As plans name it.
std::string_view conv_arithmetic(const ConvCore& core, const Schedule& schedule);

}  // namespace ok
