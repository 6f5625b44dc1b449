// The one table of scalar operators. A row is all that an elementwise ATen operator needs.
#pragma once

#include <span>
#include <string_view>

#include "ir/dtype.h"

namespace ok {

enum class Typing {
  Same,     // operands are converted to the result's type
  Compare,  // operands are converted to their common type, and the result is bool
  Logical,  // operands and result are bool
  Select,   // a bool, then two operands of the result's type
};

struct Operator {
  std::string_view name;  // ATen's, unless `internal`
  int arity;
  Typing typing;
  // CUDA C++, whose overloads serve every type that Triton's column supports. `cuda_whole` is for
  // integers and bool, where they differ.
  std::string_view cuda_real;
  std::string_view cuda_whole;
  // Triton, by the operands' type. `integer` and `boolean` are empty where it is not supported;
  // `fp64` is empty where `real` serves.
  std::string_view real;
  std::string_view integer = {};
  std::string_view boolean = {};
  std::string_view fp64 = {};
  bool internal = false;  // reached only through a lowering rule

  std::string_view triton(DType operand_type) const;
  std::string_view cuda(DType operand_type) const;
};

std::span<const Operator> scalar_operators();
const Operator& scalar_operator(std::string_view name);

// Reductions in one family share a pass and a state: mean and squared deviations by Welford's
// method, peak and sum of exp(x - peak) by the online softmax.
enum class Reduction { Sum, Product, Max, Min, ArgMax, ArgMin, Mean, Deviations, Peak, ExpSum };

std::string_view name_of(Reduction reduction);

}  // namespace ok
