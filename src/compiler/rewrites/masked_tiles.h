// Finds the part of a matmul's result that its own kernel discards with a triangular mask.
#pragma once

#include "compiler/kernel.h"

namespace ok::rewriting {

// The diagonals on which the product can reach any store. Empty if that is all of them.
std::optional<Diagonals> used_diagonals(const Kernel& kernel);
// Whether leaving out the other diagonals saves whole tiles, and a good share of them.
bool is_worth_skipping(const MatmulCore& core, const Diagonals& used);

}  // namespace ok::rewriting
