#include "ir/operators.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "support/error.h"

namespace ok {
namespace {

Operator real(std::string_view name, std::string_view triton, int arity = 1) {
  return {name, arity, Typing::Same, triton};
}

Operator rounding(std::string_view name, std::string_view triton) {
  return {name, 1, Typing::Same, triton, "{0}"};
}

Operator comparison(std::string_view name, std::string_view triton) {
  return {name, 2, Typing::Compare, triton, triton, triton};
}

Operator internal(Operator row) {
  row.internal = true;
  return row;
}

}  // namespace

std::span<const Operator> scalar_operators() {
  using enum Typing;
  static const std::vector<Operator> table{
      internal({"add", 2, Same, "{0} + {1}", "{0} + {1}", "{0} | {1}"}),
      internal({"sub", 2, Same, "{0} - {1}", "{0} - {1}"}),
      {"mul", 2, Same, "{0} * {1}", "{0} * {1}", "{0} & {1}"},
      // Triton's own `/` is approximate: floor(6 / 3) could be 1.
      internal({"div", 2, Same, "tl.div_rn({0}, {1})", "", "", "{0} / {1}"}),
      internal({"trunc_divide", 2, Same, "", "{0} // {1}"}),
      {"floor_divide", 2, Same, "", "ok_floor_divide({0}, {1})"},
      {"remainder", 2, Same, "ok_remainder(libdevice.fmod({0}, {1}), {1})",
       "ok_remainder({0} % {1}, {1})"},
      {"fmod", 2, Same, "libdevice.fmod({0}, {1})", "{0} % {1}"},
      internal(real("pow", "libdevice.pow({0}, {1})", 2)),
      // Triton's own `-x` is 0 - x, which loses the sign of zero.
      {"neg", 1, Same, "{0} * -1.0", "-{0}"},
      {"abs", 1, Same, "tl.abs({0})", "tl.abs({0})"},
      {"sign", 1, Same, "ok_sign({0})", "ok_sign({0})", "{0}"},
      {"maximum", 2, Same, "tl.maximum({0}, {1}, tl.PropagateNan.ALL)", "tl.maximum({0}, {1})",
       "{0} | {1}"},
      {"minimum", 2, Same, "tl.minimum({0}, {1}, tl.PropagateNan.ALL)", "tl.minimum({0}, {1})",
       "{0} & {1}"},
      {"sqrt", 1, Same, "tl.sqrt_rn({0})", "", "", "tl.sqrt({0})"},
      real("rsqrt", "tl.rsqrt({0})"),
      real("exp", "tl.exp({0})"),
      real("exp2", "tl.exp2({0})"),
      real("expm1", "libdevice.expm1({0})"),
      real("log", "tl.log({0})"),
      real("log2", "tl.log2({0})"),
      real("log10", "libdevice.log10({0})"),
      real("log1p", "libdevice.log1p({0})"),
      real("sin", "tl.sin({0})"),
      real("cos", "tl.cos({0})"),
      real("tan", "libdevice.tan({0})"),
      real("asin", "libdevice.asin({0})"),
      real("acos", "libdevice.acos({0})"),
      real("atan", "libdevice.atan({0})"),
      real("atan2", "libdevice.atan2({0}, {1})", 2),
      real("sinh", "libdevice.sinh({0})"),
      real("cosh", "libdevice.cosh({0})"),
      {"tanh", 1, Same, "ok_tanh({0})", "", "", "libdevice.tanh({0})"},
      real("asinh", "libdevice.asinh({0})"),
      real("acosh", "libdevice.acosh({0})"),
      real("atanh", "libdevice.atanh({0})"),
      {"sigmoid", 1, Same, "ok_sigmoid({0})", "", "", "1 / (1 + tl.exp(-{0}))"},
      internal(real("tanh_softplus", "ok_tanh_softplus({0})")),
      real("erf", "tl.erf({0})"),
      internal(real("one_plus_erf", "ok_one_plus_erf({0})")),
      real("erfc", "libdevice.erfc({0})"),
      rounding("floor", "tl.floor({0})"),
      rounding("ceil", "tl.ceil({0})"),
      rounding("trunc", "libdevice.trunc({0})"),
      rounding("round", "libdevice.rint({0})"),
      comparison("eq", "{0} == {1}"),
      comparison("ne", "{0} != {1}"),
      comparison("lt", "{0} < {1}"),
      comparison("le", "{0} <= {1}"),
      comparison("gt", "{0} > {1}"),
      comparison("ge", "{0} >= {1}"),
      {"isnan", 1, Compare, "{0} != {0}", "{0} != {0}", "{0} != {0}"},
      {"isinf", 1, Compare, "tl.abs({0}) == float(\"inf\")", "{0} != {0}", "{0} != {0}"},
      {"logical_and", 2, Logical, "", "", "{0} & {1}"},
      {"logical_or", 2, Logical, "", "", "{0} | {1}"},
      {"logical_xor", 2, Logical, "", "", "{0} ^ {1}"},
      {"logical_not", 1, Logical, "", "", "{0} == 0"},
      {"bitwise_and", 2, Same, "", "{0} & {1}", "{0} & {1}"},
      {"bitwise_or", 2, Same, "", "{0} | {1}", "{0} | {1}"},
      {"bitwise_xor", 2, Same, "", "{0} ^ {1}", "{0} ^ {1}"},
      {"bitwise_not", 1, Same, "", "-{0} - 1", "{0} == 0"},
      {"where", 3, Select, "tl.where({0}, {1}, {2})", "tl.where({0}, {1}, {2})",
       "tl.where({0}, {1}, {2})"},
      internal(real("split_scale", "ok_split_scale({0}, 14)")),
  };
  return table;
}

const Operator& scalar_operator(std::string_view name) {
  const auto table = scalar_operators();
  const auto found = std::ranges::find(table, name, &Operator::name);
  require(found != table.end(), "no scalar operator is named " + std::string(name));
  return *found;
}

std::string_view Operator::triton(DType operand_type) const {
  if (operand_type == DType::Bool) return boolean;
  if (!is_float(operand_type)) return integer;
  return operand_type == DType::F64 && !fp64.empty() ? fp64 : real;
}

std::string_view name_of(Reduction reduction) {
  constexpr std::array<std::string_view, 10> kNames{
      "sum", "product", "max", "min", "argmax", "argmin", "mean", "deviations", "peak", "exp_sum"};
  return kNames.at(static_cast<size_t>(reduction));
}

}  // namespace ok
