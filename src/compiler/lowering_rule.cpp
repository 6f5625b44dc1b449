#include "compiler/lowering_rule.h"

#include <fmt/format.h>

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

}  // namespace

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

ValueId Site::operand(const std::string& name, DType dtype) const {
  return is_tensor(name) ? program.convert(tensor(name), dtype)
                         : program.constant(number(name), dtype);
}

Number Site::number(const std::string& name) const {
  if (const auto* real = argument_as<double>(node, name)) return *real;
  return integer(name);
}

double Site::real(const std::string& name) const {
  return std::visit([](auto value) { return static_cast<double>(value); }, number(name));
}

int64_t Site::integer(const std::string& name) const {
  if (const auto* flag = argument_as<bool>(node, name)) return *flag ? 1 : 0;
  return required<int64_t>(node, name);
}

std::vector<int64_t> Site::integers(const std::string& name) const {
  if (const auto* one = argument_as<int64_t>(node, name)) return {*one};
  std::vector<int64_t> values;
  for (const Argument& item : required<std::vector<Argument>>(node, name)) {
    const auto* value = std::get_if<int64_t>(&item.value);
    if (value == nullptr) throw unsupported(node);
    values.push_back(*value);
  }
  return values;
}

std::string Site::text(const std::string& name) const { return required<std::string>(node, name); }

int Site::axis(const std::string& name) const {
  const auto rank = static_cast<int64_t>(shape("self").size());
  if (rank == 0) throw unsupported(node);
  return static_cast<int>((integer(name) + rank) % rank);
}

Axes Site::axes(const std::string& name) const {
  const auto rank = static_cast<int64_t>(shape("self").size());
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

ValueId Site::positions(const Shape& shape, const Index& index, DType dtype) const {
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
