// How a schedule divides a convolution.
//
// Each output axis is cut into cells. A member of a cell reads the input at the cell's start plus
// offsets that are the same in every cell. A transposed convolution's stride makes members differ
// in their taps: they are either members of one lane's patch, or phases with programs of their own.
#pragma once

#include "compiler/conv_schedule.h"

namespace ok {

struct TapUse {
  int64_t member;
  int64_t offset;
  int64_t tap;
};

struct AxisTiling {
  int64_t patch = 1;
  int64_t phases = 1;
  int64_t origin = 0;      // output = cell * span() + phase + member - origin
  int64_t cells = 1;       // that hold an output
  int64_t pitch = 1;       // cells that are walked: more, for a pool or a staged copy
  int64_t input_step = 1;  // from one cell to the next
  // A phase reads the offsets first + slide * offset_step, for `count` slides.
  std::vector<int64_t> first;
  std::vector<int64_t> count;
  int64_t offset_step = 1;
  int64_t lowest = 0;
  int64_t highest = 0;
  std::vector<TapUse> uses;  // of the first phase

  int64_t span() const { return patch * phases; }
  int64_t most_slides() const { return std::ranges::max(count); }
  bool slides_vary() const { return std::ranges::min(count) != most_slides(); }
};

struct ConvTiling {
  ConvTiling(const ConvCore& core, const ConvSchedule& schedule);

  std::array<AxisTiling, kConvAxes> axes;
  std::vector<int> sliding;  // the axes whose offsets are part of k; with a halo, not the height
  ConvExtents folded{};      // the members among one accumulator's columns, as powers of two
  int64_t accumulators = 1;
  int64_t filter_rows = 1;  // weight tiles of one step: with a halo, one for each tap of the height
  int64_t block_n = 1;
  bool has_zeros = false;  // whether a member is multiplied with inputs that it does not read

  // k runs over (features / unit, slides of each sliding axis, unit).
  int64_t features = 1;  // padded, if staged
  int64_t unit = 1;
  int64_t terms = 1;  // of the longest phase
  int64_t depth = 1;  // the same, in whole steps

  bool spans_images = false;  // small images share tiles
  int64_t image_cells = 1;
  int64_t pixels = 1;  // cells that tiles run over
  int64_t pixel_tiles = 1;
  int64_t channel_tiles = 1;
  int64_t phases = 1;
  int64_t planes = 1;  // of a staged copy: one for each remainder of the input steps
  int64_t programs = 1;
  int64_t filter_tiles = 1;
  int64_t staged_rows = 0;

  bool slides_vary() const;
  // The image, then the cell along each axis. The outermost that varies runs on past its end.
  Indices locate(const Index& pixel) const;
};

}  // namespace ok
