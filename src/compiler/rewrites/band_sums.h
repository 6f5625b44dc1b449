// Sums over the positions that a convolution's taps meet. Terms are selected, never multiplied by
// zero, so an infinity or a NaN reaches only the sums that hold it.
#pragma once

#include <vector>

#include "compiler/rewrites/graph_builder.h"

namespace ok::rewriting {

// Sum i of `count` takes element j of an axis if per_sum * i + per_element * j + offset lies in
// [0, limit) and is a multiple of `step`.
struct Band {
  int64_t count = 1;
  int64_t per_sum = 0;
  int64_t per_element = 0;
  int64_t offset = 0;
  int64_t limit = 1;
  int64_t step = 1;

  bool holds(int64_t sum, int64_t element) const;
};

// Each of these axes takes its band's `count` as its extent.
using Bands = std::map<size_t, Band>;

// One reduction, which reads the tensor once for each sum: for weights.
Tensor band_sums(GraphBuilder& builder, const Tensor& tensor, const Bands& bands);
// Sibling reductions, which share one pass over a large tensor.
Tensor band_sums_in_one_pass(GraphBuilder& builder, const Tensor& tensor, const Bands& bands);

}  // namespace ok::rewriting
