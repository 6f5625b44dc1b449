// The means of a convolution's result, without that result.
#pragma once

#include "compiler/rewrites/patterns.h"

namespace ok::rewriting {

// What becomes of an average pool: a wider kernel at a longer stride, or a pool of the input.
enum class PoolForm { SummedWeights, BoxSum };

// The convolution has no bias. Empty if no window can be moved before it, or, for `BoxSum`, no
// pool.
std::optional<Tensor> averaged_convolution(GraphBuilder& builder, const ConvCall& convolution,
                                           const Windows& windows, PoolForm form);

}  // namespace ok::rewriting
