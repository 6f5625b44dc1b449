// How each reduction is spelled in Triton. An accumulator is a few fields, which start at their
// identities, are updated lane by lane, and are folded across a tile's columns. Partial results
// have the same fields, so folding them is the same call.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/kernel.h"

namespace ok {

struct AccumulatorField {
  std::string name;
  DType dtype;
  std::string identity;
  std::string of_one_element;
};

// The patterns may use {fields}, the element {x}, {present} (1, or 0 in a lane past the end of the
// row) and `col`.
struct Accumulator {
  ExprId element;
  DType dtype;
  int pass;
  // For a scan, its result within one tile. The fields then total a part of a split row.
  std::string scan;
  std::string absent;  // the element that changes nothing
  std::vector<AccumulatorField> fields;
  std::string update;
  std::string fold;
  // If not empty, a shorter way to fold one tile {x}, in whose {count} lanes {mask} is true.
  std::string fold_elements;
  std::map<ExprId, size_t> results;  // the field that holds each reduction

  std::string field_list() const;
};

// One for each reduction, but reductions that can share fields do.
std::vector<Accumulator> accumulators_of(const Kernel& kernel);

}  // namespace ok
