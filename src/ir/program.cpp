#include "ir/program.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "support/error.h"

namespace ok {
namespace {

// Far past what one kernel takes. Only a survey of a deep network builds such chains, and following
// them whole would take quadratic time.
constexpr size_t kMostTrackedReads = 512;
constexpr int kLongestFollowedChain = 400;

Number number_as(Number number, DType dtype) {
  const double real = std::visit([](auto value) { return static_cast<double>(value); }, number);
  if (is_float(dtype)) return real;
  if (dtype == DType::Bool) return int64_t{real != 0 ? 1 : 0};
  const int64_t whole = std::visit([](auto value) { return static_cast<int64_t>(value); }, number);
  switch (dtype) {
    case DType::U8:
      return int64_t{static_cast<uint8_t>(whole)};
    case DType::I8:
      return int64_t{static_cast<int8_t>(whole)};
    case DType::I16:
      return int64_t{static_cast<int16_t>(whole)};
    case DType::I32:
      return int64_t{static_cast<int32_t>(whole)};
    default:
      return whole;
  }
}

bool starts_a_chain(const Value& value) {
  return value.kind == Kind::Source || value.kind == Kind::Export || value.is_anchor();
}

void require_agreement(bool holds, const Extents& left, const Extents& right,
                       std::string_view rule) {
  if (holds) return;
  require(!left.are_fixed() || !right.are_fixed(), rule);
  throw Refusal{fmt::format("the shapes {} and {} cannot be shown to agree at every size",
                            left.text(), right.text())};
}

Extents broadcast_extents(const Extents& left, const Extents& right) {
  if (left.size() < right.size()) return broadcast_extents(right, left);
  Extents shape = left;
  for (size_t axis = 0; axis < right.size(); ++axis) {
    Extent& extent = shape[left.size() - right.size() + axis];
    require_agreement(extent == right[axis] || extent == 1 || right[axis] == 1, left, right,
                      "shapes broadcast");
    if (extent == 1) extent = right[axis];
  }
  return shape;
}

}  // namespace

std::string_view name_of(Arithmetic arithmetic) {
  constexpr std::array<std::string_view, 5> kNames{"ieee", "tf32", "fp16", "bf16", "fp16x3"};
  return kNames.at(static_cast<size_t>(arithmetic));
}

DType operand_type(Arithmetic arithmetic) {
  if (arithmetic == Arithmetic::Fp16) return DType::F16;
  return arithmetic == Arithmetic::Bf16 ? DType::BF16 : DType::F32;
}

int64_t Value::elements_read() const {
  int64_t total = 0;
  for (const auto& [access, elements] : reads) total += elements;
  return total;
}

Indices axis_variables(const Extents& shape) {
  Indices indices;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    indices.push_back(Index::variable(fmt::format("i{}", axis), shape[axis]));
  }
  return indices;
}

Indices apply_view(const Value& view, const Indices& indices) {
  Indices applied;
  for (const Index& index : view.indices) {
    applied.push_back(index.substitute(
        [&](const std::string& axis) { return indices.at(std::stoul(axis.substr(1))); }));
  }
  return applied;
}

Shape broadcast_shape(const Shape& left, const Shape& right) {
  return broadcast_extents(left, right).examples();
}

void Program::begin_node(int node, const std::string& name) {
  node_ = node;
  hint_ = name;
}

ValueId Program::add(Value value, const std::string& attributes) {
  std::string key = fmt::format("{} {} {} {}", static_cast<int>(value.kind), name_of(value.dtype),
                                value.extents.text(), attributes);
  for (const ValueId operand : value.operands) key += fmt::format(" {}", static_cast<int>(operand));
  const auto [known, is_new] = interned_.emplace(key, static_cast<ValueId>(values_.size()));
  if (!is_new) return known->second;

  value.shape = value.extents.examples();
  value.strides = value.steps.examples();
  value.node = node_;
  value.attributes = attributes;
  if (value.name.empty()) value.name = hint_;
  const int64_t elements = element_count(value.shape);
  if (starts_a_chain(value)) {
    value.reads[values_.size()] = elements;
  } else {
    const bool moves = value.is_view() || value.kind == Kind::Gather;
    for (const ValueId operand : value.operands) {
      value.depth = std::max(value.depth, (*this)[operand].depth + 1);
      for (const auto& [access, count] : (*this)[operand].reads) {
        if (value.reads.size() == kMostTrackedReads) break;
        const size_t key =
            moves ? std::hash<std::string>()(fmt::format("{} {}", access, attributes)) : access;
        value.reads[key] = std::min(count, elements);
      }
    }
  }
  values_.push_back(std::move(value));
  return known->second;
}

ValueId Program::call() { return add({.kind = Kind::Call}, std::to_string(node_)); }

ValueId Program::source(const Tensor& tensor, std::optional<ValueId> call) {
  Value value{.kind = Kind::Source,
              .dtype = tensor.dtype,
              .extents = tensor.extents(),
              .name = tensor.name,
              .steps = tensor.steps()};
  if (call) value.operands = {*call};
  return add(std::move(value), tensor.name);
}

ValueId Program::export_as(ValueId value, const Tensor& tensor) {
  return add({.kind = Kind::Export,
              .dtype = tensor.dtype,
              .extents = tensor.extents(),
              .operands = {value},
              .name = tensor.name,
              .steps = tensor.steps(),
              .required = true},
             tensor.name);
}

ValueId Program::stage(ValueId value, const Extents& strides, const std::string& role) {
  return add({.kind = Kind::Export,
              .dtype = (*this)[value].dtype,
              .extents = (*this)[value].extents,
              .operands = {value},
              .name = role,
              .steps = strides},
             strides.text());
}

ValueId Program::private_copy(ValueId value, const Tensor& result) {
  return add({.kind = Kind::Export,
              .dtype = result.dtype,
              .extents = result.extents(),
              .operands = {value},
              .name = result.name + "_start",
              .steps = result.steps()},
             "start of " + result.name);
}

ValueId Program::constant(Number number, DType dtype, const Extents& shape) {
  number = number_as(number, dtype);
  return add({.kind = Kind::Constant, .dtype = dtype, .extents = shape, .number = number},
             std::visit([](auto value) { return fmt::format("{}", value); }, number));
}

ValueId Program::number_of(const Extent& extent, DType dtype) {
  if (extent.is_fixed()) return constant(extent.example(), dtype);
  return convert(view(iota(extent.reach() + 1), {}, {extent}), dtype);
}

ValueId Program::iota(const Extent& extent) {
  return add({.kind = Kind::Iota, .dtype = DType::I64, .extents = {extent}}, "");
}

ValueId Program::map(std::string_view op, std::vector<ValueId> operands) {
  const Operator& row = scalar_operator(op);
  require(static_cast<size_t>(row.arity) == operands.size(), "an operator gets all its operands");
  Extents shape;
  for (const ValueId operand : operands) shape = broadcast_extents(shape, (*this)[operand].extents);
  for (ValueId& operand : operands) operand = broadcast(operand, shape);
  const DType operand_type = (*this)[operands.back()].dtype;
  require((*this)[operands[row.typing == Typing::Select ? 1 : 0]].dtype == operand_type,
          "an operator's operands have one type");
  return add({.kind = Kind::Map,
              .dtype = row.typing == Typing::Compare ? DType::Bool : operand_type,
              .extents = shape,
              .operands = std::move(operands),
              .op = &row},
             std::string(op));
}

ValueId Program::map_in_place_of(std::string_view op, ValueId operand,
                                 const std::vector<ValueId>& skipped) {
  const ValueId result = map(op, {operand});
  std::vector<int>& absorbed = values_.at(static_cast<size_t>(result)).absorbed_nodes;
  for (const ValueId id : skipped) absorbed.push_back((*this)[id].node);
  return result;
}

ValueId Program::convert(ValueId value, DType dtype) {
  const Value from = (*this)[value];
  if (from.dtype == dtype) return value;
  if (from.kind == Kind::Constant && is_float(from.dtype) == is_float(dtype) &&
      dtype != DType::F64) {
    return constant(from.number, dtype, from.extents);
  }
  return add({.kind = Kind::Cast, .dtype = dtype, .extents = from.extents, .operands = {value}},
             "convert");
}

ValueId Program::round_to(ValueId value, DType dtype) {
  if (!is_half(dtype)) return convert(value, dtype);
  return add({.kind = Kind::Cast,
              .dtype = dtype,
              .extents = (*this)[value].extents,
              .operands = {value},
              .rounds = true},
             "round");
}

ValueId Program::view(ValueId value, const Extents& shape, Indices indices) {
  const Value from = (*this)[value];
  require(indices.size() == from.extents.size(), "a view indexes every axis");
  if (from.kind == Kind::Constant) return constant(from.number, from.dtype, shape);
  if (from.kind == Kind::View) return view(from.operands[0], shape, apply_view(from, indices));
  if (from.kind == Kind::Pad) {
    return pad(from.operands[0], shape, apply_view(from, indices), from.number);
  }
  if (shape == from.extents && indices == axis_variables(shape)) return value;
  const std::string attributes = text_of(indices);
  return add({.kind = Kind::View,
              .dtype = from.dtype,
              .extents = shape,
              .operands = {value},
              .name = from.name,
              .indices = std::move(indices)},
             attributes);
}

ValueId Program::pad(ValueId value, const Extents& shape, Indices indices, Number fill) {
  const Value from = (*this)[value];
  require(indices.size() == from.extents.size(), "a padded view indexes every axis");
  fill = number_as(fill, from.dtype);
  bool can_leave = false;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    if (indices[axis].never_within(from.extents[axis])) return constant(fill, from.dtype, shape);
    can_leave |= !indices[axis].always_within(from.extents[axis]);
  }
  if (!can_leave) return view(value, shape, std::move(indices));
  const std::string attributes =
      text_of(indices) + std::visit([](auto number) { return fmt::format("{}", number); }, fill);
  return add({.kind = Kind::Pad,
              .dtype = from.dtype,
              .extents = shape,
              .operands = {value},
              .name = from.name,
              .number = fill,
              .indices = std::move(indices)},
             attributes);
}

ValueId Program::within(const Extents& shape, Indices indices, const Extents& extents) {
  return pad(constant(int64_t{1}, DType::Bool, extents), shape, std::move(indices), int64_t{0});
}

ValueId Program::reshape(ValueId value, const Extents& shape) {
  const Extents from = (*this)[value].extents;
  require_agreement(from.product() == shape.product(), from, shape,
                    "a reshape keeps the element count");
  return view(value, shape, unflatten(flatten(axis_variables(shape), shape), from));
}

ValueId Program::broadcast(ValueId value, const Extents& shape) {
  const Extents from = (*this)[value].extents;
  require_agreement(broadcast_extents(from, shape) == shape, from, shape,
                    "a broadcast only widens");
  const Indices axes = axis_variables(shape);
  Indices indices;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    indices.push_back(from[axis] == 1 ? Index(0) : axes[shape.size() - from.size() + axis]);
  }
  return view(value, shape, std::move(indices));
}

ValueId Program::scatter(ValueId entries, ValueId target, const std::map<int, ValueId>& positions,
                         Indices indices, const Tensor& result, bool adds) {
  Value value{.kind = Kind::Export,
              .dtype = result.dtype,
              .extents = (*this)[entries].extents,
              .operands = {entries, target},
              .name = result.name,
              .steps = (*this)[entries].extents.dense_strides(),
              .required = true,
              .adds = adds,
              .indices = std::move(indices)};
  for (const auto& [axis, position] : positions) {
    value.axes.push_back(axis);
    value.operands.push_back(position);
  }
  return source(result, add(std::move(value), result.name));
}

ValueId Program::gather(ValueId value, int axis, ValueId positions, bool checked) {
  return add({.kind = Kind::Gather,
              .dtype = (*this)[value].dtype,
              .extents = (*this)[positions].extents,
              .operands = {value, positions},
              .checked = checked,
              .axes = {axis}},
             fmt::format("{} {} {}", axis, static_cast<int>(positions), checked));
}

ValueId Program::reduce(Reduction reduction, ValueId value, Axes axes) {
  Extents shape = (*this)[value].extents;
  std::erase_if(axes, [&](int axis) { return shape.at(axis) == 1; });
  std::ranges::sort(axes);
  const bool finds_position = reduction == Reduction::ArgMax || reduction == Reduction::ArgMin;
  const DType dtype = finds_position ? DType::I64 : (*this)[value].dtype;
  if (axes.empty()) {
    if (finds_position) return constant(int64_t{0}, dtype, shape);
    if (reduction == Reduction::ExpSum) {
      const ValueId present = map("ne", {value, constant(-HUGE_VAL, dtype)});
      return map("where", {map("isnan", {value}), value, convert(present, dtype)});
    }
    return reduction == Reduction::Deviations ? map("sub", {value, value}) : value;
  }
  for (const int axis : axes) shape[axis] = 1;
  const std::string attributes = fmt::format("{} {}", name_of(reduction), axes);
  return add({.kind = Kind::Reduce,
              .dtype = dtype,
              .extents = shape,
              .operands = {value},
              .name = fmt::format("{}_{}", hint_, name_of(reduction)),
              .axes = std::move(axes),
              .reduction = reduction},
             attributes);
}

ValueId Program::scan(Reduction reduction, ValueId value, int axis) {
  using enum Reduction;
  require(reduction == Sum || reduction == Product || reduction == Max || reduction == Min,
          "a scan's state is one value");
  if ((*this)[value].extents.at(axis) == 1) return value;
  return add({.kind = Kind::Scan,
              .dtype = (*this)[value].dtype,
              .extents = (*this)[value].extents,
              .operands = {value},
              .axes = {axis},
              .reduction = reduction},
             fmt::format("{} {}", name_of(reduction), axis));
}

ValueId Program::matmul(ValueId left, ValueId right, Arithmetic arithmetic,
                        std::optional<SplitOperand> left_split,
                        std::optional<SplitOperand> right_split) {
  const Extents a = (*this)[left].extents;
  const Extents b = (*this)[right].extents;
  require_agreement(a.size() == 3 && b.size() == 3 && a[0] == b[0] && a[2] == b[1], a, b,
                    "matmul shapes agree");
  std::vector<ValueId> operands{left, right};
  for (const auto& split : {left_split, right_split}) {
    if (split)
      operands.insert(operands.end(), {split->high, split->low, split->scale, split->smallest});
  }
  return add({.kind = Kind::Matmul,
              .dtype = (*this)[left].dtype,
              .extents = {a[0], a[1], b[2]},
              .operands = std::move(operands),
              .arithmetic = arithmetic,
              .left_split = left_split,
              .right_split = right_split},
             std::string(name_of(arithmetic)));
}

ValueId Program::convolve(ValueId input, ValueId filters, const Convolution& conv,
                          ConvFusion fusion) {
  const ConvExtents outputs = conv.each(&ConvAxis::output);
  return add({.kind = Kind::Conv,
              .dtype = (*this)[input].dtype,
              .extents = {conv.images(), conv.channels(), outputs[0], outputs[1], outputs[2]},
              .operands = {input, filters},
              .conv = conv,
              .fusion = fusion},
             conv.text());
}

ValueId Program::copy(Value value, std::vector<ValueId> operands, bool apart) {
  for (std::optional<SplitOperand>* split : {&value.left_split, &value.right_split}) {
    if (!*split) continue;
    for (ValueId* part : {&(*split)->high, &(*split)->low, &(*split)->scale, &(*split)->smallest}) {
      *part = operands[std::ranges::find(value.operands, *part) - value.operands.begin()];
    }
  }
  value.operands = std::move(operands);
  value.reads.clear();
  value.depth = 0;
  begin_node(value.node, value.name);
  const std::string attributes = value.attributes + (apart ? " apart" : "");
  return add(std::move(value), attributes);
}

Index Program::main_offset(ValueId id, const Indices& indices) const {
  const Value& value = (*this)[id];
  if (value.kind == Kind::Source || value.kind == Kind::Export) {
    return offset_of(indices, value.steps);
  }
  if (value.is_view()) return main_offset(value.operands[0], apply_view(value, indices));
  if ((value.kind != Kind::Map && value.kind != Kind::Cast) || value.depth > kLongestFollowedChain)
    return flatten(indices, value.extents);
  const ValueId largest = std::ranges::max(
      value.operands, {}, [&](ValueId operand) { return (*this)[operand].elements_read(); });
  return main_offset(largest, indices);
}

}  // namespace ok
