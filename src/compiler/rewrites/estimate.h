// A rough time for a graph, from FLOPs and bytes. It only decides which rewrites are worth timing.
#pragma once

#include <vector>

#include "ir/graph.h"
#include "support/gpu.h"

namespace ok::rewriting {

// Pointwise work is taken to be fused, and so costs only its arithmetic. Any other node reads its
// operands from memory and writes its results.
double estimate_seconds(const Graph& graph, const Gpu& gpu);

}  // namespace ok::rewriting
