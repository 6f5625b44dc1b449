// A sum after a product averages its rounding errors away, so no check of the output can see
// tensor-core operands that are narrower than the precision rule allows. Their types are read
// from the compiled code instead.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "eval/verdict.h"
#include "ir/graph.h"
#include "search/experiment.h"
#include "support/precision.h"

namespace ok {

using OperandTypes = std::set<std::string>;

// Nothing if the graph has no such sum, as the check of the output then decides.
std::optional<OperandTypes> allowed_operands(const Graph& graph, Precision precision);

// Rejects a correct source with other types, unless its products are those of `start`.
void reject_narrow_products(Verdict& verdict, const std::string& source, const Experiment& start,
                            const OperandTypes& allowed);

}  // namespace ok
