// Rules for elementwise operators, casts and tensors made from nothing.
#include <algorithm>
#include <cmath>

#include "compiler/lowering_rule.h"

namespace ok {
namespace {

// A whole exponent up to this is a few multiplications, each within half a unit in the last place.
constexpr double kLargestUnrolledPower = 8;
constexpr double kTanhIsOneFrom = 10;
constexpr int kFarthestRectifier = 6;  // in steps back from a dividend

// PyTorch's rule: numbers and 0-d tensors count only when they are of a higher category.
DType comparison_type(const Site& site, const std::vector<std::string>& names) {
  const auto category = [](DType dtype) {
    return dtype == DType::Bool ? 0 : is_float(dtype) ? 2 : 1;
  };
  std::map<int, DType, std::greater<>> by_priority;
  for (const std::string& name : names) {
    int priority = 0;
    DType dtype = DType::I64;
    if (site.is_tensor(name)) {
      priority = site.extents(name).empty() ? 1 : 2;
      dtype = site.program[site.tensor(name)].dtype;
    } else if (site.is_real(name)) {
      dtype = DType::F32;
    }
    DType& common = by_priority.try_emplace(priority, dtype).first->second;
    common = promote(common, dtype);
  }
  DType common = by_priority.begin()->second;
  for (const auto& [priority, dtype] : by_priority) {
    if (category(dtype) > category(common)) common = dtype;
  }
  return common;
}

ValueId lower_table_operator(const Site& site, const Operator& op) {
  if (site.has("decimals")) throw Refusal{"rounding to decimals has no kernel"};
  std::vector<std::string> names{"self", "other"};
  names.resize(std::min(op.arity, 2));
  DType dtype = site.result().dtype;
  if (op.typing == Typing::Compare) dtype = comparison_type(site, names);
  std::vector<ValueId> operands;
  if (op.typing == Typing::Select) operands.push_back(site.operand("condition", DType::Bool));
  for (const std::string& name : names) {
    const ValueId operand = site.operand(name, dtype);
    // A comparison must see what eager would have stored, or `x == 0.1` is never true.
    operands.push_back(op.typing == Typing::Compare ? site.program.round_to(operand, dtype)
                                                    : operand);
  }
  return site.map(op.name, operands);
}

ValueId self_of(const Site& site) { return site.operand("self", site.result().dtype); }

ValueId other_of(const Site& site) { return site.operand("other", site.result().dtype); }

ValueId reciprocal(const Site& site, ValueId value) {
  return site.map("div", {site.constant_like(1.0, value), value});
}

// Whether it is 0 wherever something was cut off there, as after a ReLU.
bool is_rectified(const Program& program, ValueId id, int depth = 0) {
  const Value& value = program[id];
  const auto follows = [&](ValueId operand) { return is_rectified(program, operand, depth + 1); };
  if (depth > kFarthestRectifier) return false;
  if (value.kind == Kind::View || value.kind == Kind::Cast) return follows(value.operands[0]);
  if (value.kind != Kind::Map) return false;
  if (value.op->name == "mul") return std::ranges::any_of(value.operands, follows);
  if (value.op->name == "minimum") return follows(value.operands[0]);
  if (value.op->name != "maximum") return false;
  const Value& floor = program[value.operands[1]];
  return floor.kind == Kind::Constant && floor.number == Number(0.0);
}

ValueId lower_divide(const Site& site) {
  const ValueId dividend = self_of(site);
  const ValueId divisor = other_of(site);
  if (site.has("rounding_mode")) {
    const bool floors = site.text("rounding_mode") == "floor";
    if (floors) return site.map("floor_divide", {dividend, divisor});
    if (!is_float(site.result().dtype)) return site.map("trunc_divide", {dividend, divisor});
    return site.map("trunc", {site.map("div", {dividend, divisor})});
  }
  // Eager on a GPU also multiplies by the reciprocal of a number.
  if (site.is_constant("other") && std::isnormal(static_cast<float>(1 / site.real("other")))) {
    return site.scaled(dividend, 1 / site.real("other"));
  }
  const bool is_sparse = site.result().dtype != DType::F64 && is_rectified(site.program, dividend);
  return site.map(is_sparse ? "sparse_div" : "div", {dividend, divisor});
}

ValueId whole_power(const Site& site, ValueId base, int exponent) {
  if (exponent == 1) return base;
  const ValueId half = whole_power(site, base, exponent / 2);
  const ValueId square = site.map("mul", {half, half});
  return exponent % 2 == 0 ? square : site.map("mul", {square, base});
}

ValueId lower_power(const Site& site) {
  const DType dtype = site.result().dtype;
  const ValueId base = self_of(site);
  if (site.is_constant("exponent")) {
    const double exponent = site.real("exponent");
    if (exponent == 0) return site.program.constant(1.0, dtype);
    if (exponent == 0.5) return site.map("sqrt", {base});
    if (exponent == -0.5) return site.map("rsqrt", {base});
    if (exponent == std::trunc(exponent) && exponent >= -2 && exponent <= kLargestUnrolledPower) {
      const ValueId power = whole_power(site, base, static_cast<int>(std::abs(exponent)));
      return exponent > 0 ? power : reciprocal(site, power);
    }
  }
  return site.map("pow", {base, site.operand("exponent", dtype)});
}

// The tanh of `where(x > threshold, x, log1p(exp(x)))` is Mish's. As written it takes six times the
// instructions, which a convolution's tail cannot hide.
ValueId lower_tanh(const Site& site) {
  Program& program = site.program;
  const ValueId self = self_of(site);
  const auto is = [&](ValueId value, std::string_view op) {
    return program[value].kind == Kind::Map && program[value].op->name == op;
  };
  const auto operand = [&](ValueId value, size_t i = 0) { return program[value].operands[i]; };
  if (program[self].dtype != DType::F32 || !is(self, "where")) return site.map("tanh", {self});
  const ValueId above = operand(self);
  const ValueId x = operand(self, 1);
  const ValueId smooth = operand(self, 2);
  const bool is_softplus = is(above, "gt") && operand(above) == x && is(smooth, "log1p") &&
                           is(operand(smooth), "exp") && operand(operand(smooth)) == x;
  if (!is_softplus || program[operand(above, 1)].kind != Kind::Constant ||
      std::get<double>(program[operand(above, 1)].number) < kTanhIsOneFrom) {
    return site.map("tanh", {self});
  }
  return program.map_in_place_of("tanh_softplus", x, {self, above, smooth, operand(smooth)});
}

// GELU's 1 + erf(x) needs no relative accuracy near x = 0, which is most of erf's cost.
ValueId lower_add(const Site& site) {
  const ValueId left = self_of(site);
  const ValueId right = site.scaled(other_of(site), site.number("alpha"));
  for (const auto& [first, second] : {std::pair{left, right}, {right, left}}) {
    const Value& erf = site.program[first];
    const Value& one = site.program[second];
    if (erf.kind == Kind::Map && erf.op->name == "erf" && erf.dtype == DType::F32 &&
        one.kind == Kind::Constant && one.number == Number(1.0)) {
      return site.program.map_in_place_of("one_plus_erf", erf.operands[0], {first});
    }
  }
  return site.map("add", {left, right});
}

ValueId lower_clamp(const Site& site) {
  const DType dtype = site.result().dtype;
  ValueId value = self_of(site);
  if (site.has("min")) value = site.map("maximum", {value, site.operand("min", dtype)});
  if (site.has("max")) value = site.map("minimum", {value, site.operand("max", dtype)});
  return value;
}

ValueId cast_to_result(const Site& site, const std::string& name) {
  const ValueId value = site.tensor(name);
  const DType from = site.program[value].dtype;
  const DType to = site.result().dtype;
  if (from == to) return value;
  // Truncating an unrounded half could land on another integer than eager's.
  return site.program.round_to(is_float(to) ? value : site.program.round_to(value, from), to);
}

ValueId filled(const Site& site, Number number) {
  const DType dtype = site.result().dtype;
  return site.program.round_to(site.program.constant(number, dtype), dtype);
}

ValueId filled_with(const Site& site, const std::string& name) {
  const DType dtype = site.result().dtype;
  return site.program.round_to(site.operand(name, dtype), dtype);
}

ValueId lower_range(const Site& site) {
  const DType dtype = site.result().dtype;
  const DType wide = is_float(dtype) ? compute_type(dtype) : DType::I64;
  ValueId value = site.program.convert(site.program.iota(site.result().extents().at(0)), wide);
  if (site.has("step")) value = site.scaled(value, site.number("step"));
  if (site.has("start") && (!site.is_constant("start") || site.real("start") != 0)) {
    value = site.map("add", {value, site.operand("start", wide)});
  }
  return site.program.round_to(value, dtype);
}

}  // namespace

void add_elementwise_rules(Rules& rules) {
  for (const Operator& op : scalar_operators()) {
    if (op.internal) continue;
    add_rule(rules, {op.name}, [&op](const Site& site) { return lower_table_operator(site, op); });
  }
  add_rule(rules, {"add"}, lower_add);
  add_rule(rules, {"sub"}, [](const Site& site) {
    return site.map("sub", {self_of(site), site.scaled(other_of(site), site.number("alpha"))});
  });
  add_rule(rules, {"rsub"}, [](const Site& site) {
    return site.map("sub", {other_of(site), site.scaled(self_of(site), site.number("alpha"))});
  });
  add_rule(rules, {"div", "true_divide"}, lower_divide);
  add_rule(rules, {"reciprocal"}, [](const Site& site) { return reciprocal(site, self_of(site)); });
  add_rule(rules, {"pow"}, lower_power);
  add_rule(rules, {"tanh"}, lower_tanh);
  add_rule(rules, {"clamp", "clamp_min", "clamp_max"}, lower_clamp);
  add_rule(rules, {"relu"}, [](const Site& site) {
    return site.map("maximum", {self_of(site), site.constant_like(0.0, self_of(site))});
  });

  add_rule(rules, {"_to_copy", "clone", "lift_fresh_copy"},
           [](const Site& site) { return cast_to_result(site, "self"); });
  add_rule(rules, {"copy"}, [](const Site& site) { return cast_to_result(site, "src"); });
  add_rule(rules, {"prims.convert_element_type"},
           [](const Site& site) { return cast_to_result(site, "a"); });

  add_rule(rules, {"zeros", "zeros_like", "new_zeros"},
           [](const Site& site) { return filled(site, 0.0); });
  add_rule(rules, {"ones", "ones_like", "new_ones"},
           [](const Site& site) { return filled(site, 1.0); });
  add_rule(rules, {"full", "full_like", "new_full"},
           [](const Site& site) { return filled_with(site, "fill_value"); });
  add_rule(rules, {"scalar_tensor"}, [](const Site& site) { return filled_with(site, "s"); });
  add_rule(rules, {"arange", "prims.iota"}, lower_range);
}

}  // namespace ok
