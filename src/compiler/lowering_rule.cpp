#include "compiler/lowering_rule.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace ok {
namespace {

Refusal unsupported(const Node& node) {
  return {fmt::format("this form of {}.{} has no kernel", node.op, node.overload)};
}

template <typename T>
const T* argument_as(const Node& node, const std::string& name) {
  const auto found = node.arguments.find(name);
  return found == node.arguments.end() ? nullptr : std::get_if<T>(&found->second.value);
}

template <typename T>
const T& required(const Node& node, const std::string& name) {
  const T* value = argument_as<T>(node, name);
  if (value == nullptr) throw unsupported(node);
  return *value;
}

const Formula* formula_of(const Node& node, const std::string& name) {
  const auto found = node.arguments.find(name);
  return found == node.arguments.end() ? nullptr : found->second.formula.get();
}

Extent whole_number(const Node& node, const Argument& argument) {
  if (argument.formula && argument.formula->whole) return *argument.formula->whole;
  const auto* value = std::get_if<int64_t>(&argument.value);
  if (value == nullptr || argument.formula) throw unsupported(node);
  return *value;
}

ValueId computed(const Site& site, const Formula& formula, DType dtype) {
  if (formula.whole) return site.program.number_of(*formula.whole, dtype);
  if (formula.op.empty()) return site.program.constant(formula.real, dtype);
  if (std::ranges::count(scalar_operators(), formula.op, &Operator::name) == 0)
    throw Refusal{fmt::format("{} of a dynamic size has no kernel", formula.op)};
  std::vector<ValueId> operands;
  operands.reserve(formula.operands.size());
  for (const Formula& operand : formula.operands)
    operands.push_back(computed(site, operand, dtype));
  return site.map(formula.op, operands);
}

}  // namespace

int64_t fixed(const Extent& extent, std::string_view what) {
  if (!extent.is_fixed()) throw Refusal{fmt::format("{} follows a dynamic size", what)};
  return extent.example();
}

const Tensor& Site::result(size_t position) const {
  if (position >= node.results.size()) throw unsupported(node);
  const std::optional<Tensor>& tensor = node.results[position];
  if (!tensor) throw unsupported(node);
  return *tensor;
}

bool Site::has(const std::string& name) const {
  return node.arguments.contains(name) && argument_as<std::monostate>(node, name) == nullptr;
}

bool Site::is_tensor(const std::string& name) const {
  return argument_as<TensorName>(node, name) != nullptr;
}

ValueId Site::tensor(const std::string& name) const {
  return value_of(required<TensorName>(node, name).name);
}

std::vector<std::optional<ValueId>> Site::tensors(const std::string& name) const {
  std::vector<std::optional<ValueId>> values;
  for (const Argument& item : required<std::vector<Argument>>(node, name)) {
    const auto* tensor = std::get_if<TensorName>(&item.value);
    values.push_back(tensor == nullptr ? std::nullopt : std::optional(value_of(tensor->name)));
  }
  return values;
}

Shape Site::shape(const std::string& name) const {
  Shape shape;
  for (const Extent& extent : extents(name))
    shape.push_back(fixed(extent, "the shape of its " + name));
  return shape;
}

bool Site::is_constant(const std::string& name) const {
  return !is_tensor(name) && formula_of(node, name) == nullptr;
}

bool Site::is_real(const std::string& name) const {
  return argument_as<double>(node, name) != nullptr;
}

ValueId Site::operand(const std::string& name, DType dtype) const {
  if (is_tensor(name)) return program.convert(tensor(name), dtype);
  const Formula* formula = formula_of(node, name);
  if (formula == nullptr) return program.constant(number(name), dtype);
  // As Python does. In fp32, `arange(n) < n * 0.3` would keep one element more when n is 50.
  const DType wide = formula->whole ? DType::I64 : DType::F64;
  return program.convert(computed(*this, *formula, wide), dtype);
}

Number Site::number(const std::string& name) const {
  if (formula_of(node, name) != nullptr)
    throw Refusal{fmt::format("its {} follows a dynamic size", name)};
  if (const auto* real = argument_as<double>(node, name)) return *real;
  return integer(name);
}

double Site::real(const std::string& name) const {
  return std::visit([](auto value) { return static_cast<double>(value); }, number(name));
}

std::vector<double> Site::reals(const std::string& name) const {
  std::vector<double> values;
  for (const Argument& item : required<std::vector<Argument>>(node, name)) {
    if (item.formula) throw Refusal{fmt::format("its {} follows a dynamic size", name)};
    const auto* real = std::get_if<double>(&item.value);
    values.push_back(real != nullptr ? *real
                                     : static_cast<double>(whole_number(node, item).example()));
  }
  return values;
}

int64_t Site::integer(const std::string& name) const {
  if (const auto* flag = argument_as<bool>(node, name)) return *flag ? 1 : 0;
  return fixed(size(name), "its " + name);
}

std::vector<int64_t> Site::integers(const std::string& name) const {
  std::vector<int64_t> values;
  for (const Extent& value : sizes(name)) values.push_back(fixed(value, "its " + name));
  return values;
}

Extent Site::size(const std::string& name) const {
  if (!has(name)) throw unsupported(node);
  return whole_number(node, node.arguments.at(name));
}

Extents Site::sizes(const std::string& name) const {
  const auto* items = argument_as<std::vector<Argument>>(node, name);
  if (items == nullptr) return {size(name)};
  Extents values;
  for (const Argument& item : *items) values.push_back(whole_number(node, item));
  return values;
}

std::string Site::text(const std::string& name) const { return required<std::string>(node, name); }

int Site::axis(const std::string& name) const {
  const auto rank = static_cast<int64_t>(extents("self").size());
  if (rank == 0) throw unsupported(node);
  return static_cast<int>((integer(name) + rank) % rank);
}

Axes Site::axes(const std::string& name) const {
  const auto rank = static_cast<int64_t>(extents("self").size());
  Axes chosen;
  if (rank == 0) return chosen;
  if (has(name)) {
    for (const int64_t axis : integers(name))
      chosen.push_back(static_cast<int>((axis + rank) % rank));
  }
  if (chosen.empty()) {
    chosen.resize(rank);
    std::iota(chosen.begin(), chosen.end(), 0);
  }
  return chosen;
}

ValueId Site::map(std::string_view op, const std::vector<ValueId>& operands) const {
  const DType dtype = program[operands.back()].dtype;
  if (scalar_operator(op).triton(dtype).empty()) {
    throw Refusal{fmt::format("{} has no kernel for {}", op, name_of(dtype))};
  }
  return program.map(op, operands);
}

ValueId Site::constant_like(Number number, ValueId like) const {
  return program.constant(number, program[like].dtype);
}

ValueId Site::scaled(ValueId value, Number factor) const {
  if (std::visit([](auto number) { return number == 1; }, factor)) return value;
  return map("mul", {value, constant_like(factor, value)});
}

ValueId Site::from_the_front(ValueId indices, const Extent& extent) const {
  const ValueId given = program.convert(indices, DType::I64);
  const ValueId negative = map("lt", {given, program.number_of(0, DType::I64)});
  return map("where",
             {negative, map("add", {given, program.number_of(extent, DType::I64)}), given});
}

ValueId Site::positions(const Extents& shape, const Index& index, DType dtype) const {
  return program.convert(program.view(program.iota(index.max() + 1), shape, {index}), dtype);
}

DType accumulator_type(DType dtype) {
  return is_float(dtype) ? compute_type(dtype) : std::max(dtype, DType::I32);
}

Number identity_of(Reduction reduction, DType dtype) {
  if (reduction == Reduction::Sum) return int64_t{0};
  if (reduction == Reduction::Product) return int64_t{1};
  if (is_float(dtype)) return reduction == Reduction::Max ? -HUGE_VAL : HUGE_VAL;
  const int64_t most = dtype == DType::I32 ? std::numeric_limits<int32_t>::max()
                                           : std::numeric_limits<int64_t>::max();
  return reduction == Reduction::Max ? -most - 1 : most;
}

void add_rule(Rules& rules, std::initializer_list<std::string_view> names,
              const std::function<ValueId(const Site&)>& rule) {
  for (const std::string_view name : names) {
    const bool qualified = name.find('.') != std::string_view::npos;
    rules[(qualified ? "" : "aten.") + std::string(name)] = [rule](const Site& site) {
      return std::vector{rule(site)};
    };
  }
}

}  // namespace ok
