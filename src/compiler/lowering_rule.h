// What the rules that lower one ATen operator each have in common.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/method.h"
#include "ir/program.h"
#include "support/precision.h"

namespace ok {

// One node being lowered: its arguments by schema name, and the program to add to. Whatever
// returns plain numbers throws Refusal if they follow a dynamic size, so that no rule can build an
// example into a kernel.
struct Site {
  Program& program;
  const Node& node;
  const std::function<ValueId(const std::string&)>& value_of;
  Method method;
  Precision precision;

  const Tensor& result(size_t position = 0) const;
  bool has(const std::string& name) const;  // present and not None
  bool is_tensor(const std::string& name) const;
  ValueId tensor(const std::string& name) const;
  // A list of tensors, with an empty place for each None.
  std::vector<std::optional<ValueId>> tensors(const std::string& name) const;
  Shape shape(const std::string& name) const;
  Extents extents(const std::string& name) const { return program[tensor(name)].extents; }
  // Whether it is a number, and the same at every size.
  bool is_constant(const std::string& name) const;
  bool is_real(const std::string& name) const;
  // A tensor or a number, as `dtype`.
  ValueId operand(const std::string& name, DType dtype) const;
  Number number(const std::string& name) const;
  double real(const std::string& name) const;
  std::vector<double> reals(const std::string& name) const;
  int64_t integer(const std::string& name) const;
  std::vector<int64_t> integers(const std::string& name) const;
  // Whole numbers that may follow the sizes.
  Extent size(const std::string& name) const;
  Extents sizes(const std::string& name) const;
  std::string text(const std::string& name) const;
  // An axis of `self`, counted from the front.
  int axis(const std::string& name) const;
  // Axes of `self`. None or an empty list means all, as it does in PyTorch.
  Axes axes(const std::string& name) const;

  // Like Program::map, but refuses an operator that lacks the operands' type.
  ValueId map(std::string_view op, const std::vector<ValueId>& operands) const;
  // `number` in the type of `like`.
  ValueId constant_like(Number number, ValueId like) const;
  ValueId scaled(ValueId value, Number factor) const;
  // Indices into an axis of this extent, in 64 bits, with the negative ones counted from its end.
  ValueId from_the_front(ValueId indices, const Extent& extent) const;
  // The value of `index`, which is over `axis_variables(shape)` and never negative.
  ValueId positions(const Extents& shape, const Index& index, DType dtype) const;
};

using Rule = std::function<std::vector<ValueId>(const Site&)>;
using Rules = std::map<std::string, Rule>;

void add_elementwise_rules(Rules& rules);
void add_view_rules(Rules& rules);
void add_reduction_rules(Rules& rules);
void add_pooling_rules(Rules& rules);
void add_resampling_rules(Rules& rules);
void add_scan_rules(Rules& rules);
void add_indexing_rules(Rules& rules);
void add_scatter_rules(Rules& rules);
void add_matmul_rules(Rules& rules);
void add_convolution_rules(Rules& rules);

// Throws Refusal if it follows a dynamic size. `what` names it: "a pooled axis".
int64_t fixed(const Extent& extent, std::string_view what);

// The type in which elements of `dtype` are reduced.
DType accumulator_type(DType dtype);
// The element that leaves a Sum, Product, Max or Min in an accumulator's type unchanged.
Number identity_of(Reduction reduction, DType dtype);

// Registers a rule with one result under each of these ATen names.
void add_rule(Rules& rules, std::initializer_list<std::string_view> names,
              const std::function<ValueId(const Site&)>& rule);

}  // namespace ok
