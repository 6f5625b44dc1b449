#include "ir/operators.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "support/error.h"

namespace ok {
namespace {

Operator real(std::string_view name, std::string_view cuda, std::string_view triton,
              int arity = 1) {
  return {name, arity, Typing::Same, cuda, "", triton};
}

Operator rounding(std::string_view name, std::string_view cuda, std::string_view triton) {
  return {name, 1, Typing::Same, cuda, "{0}", triton, "{0}"};
}

Operator comparison(std::string_view name, std::string_view both) {
  return {name, 2, Typing::Compare, both, "", both, both, both};
}

Operator internal(Operator row) {
  row.internal = true;
  return row;
}

}  // namespace

std::span<const Operator> scalar_operators() {
  using enum Typing;
  static const std::vector<Operator> table{
      internal({"add", 2, Same, "{0} + {1}", "", "{0} + {1}", "{0} + {1}", "{0} | {1}"}),
      internal({"sub", 2, Same, "{0} - {1}", "", "{0} - {1}", "{0} - {1}"}),
      {"mul", 2, Same, "{0} * {1}", "", "{0} * {1}", "{0} * {1}", "{0} & {1}"},
      internal(real("fma", "fma({0}, {1}, {2})", "tl.fma({0}, {1}, {2})", 3)),
      // Triton's own `/` is approximate: floor(6 / 3) could be 1.
      internal({"div", 2, Same, "{0} / {1}", "", "tl.div_rn({0}, {1})", "", "", "{0} / {1}"}),
      internal(real("sparse_div", "ok::sparse_divide({0}, {1})", "ok_sparse_divide({0}, {1})", 2)),
      internal({"trunc_divide", 2, Same, "", "ok::quotient({0}, {1})", "", "{0} // {1}"}),
      {"floor_divide", 2, Same, "", "ok::floor_divide({0}, {1})", "", "ok_floor_divide({0}, {1})"},
      {"remainder", 2, Same, "ok::python_remainder(fmod({0}, {1}), {1})",
       "ok::python_remainder(ok::rest({0}, {1}), {1})",
       "ok_remainder(libdevice.fmod({0}, {1}), {1})", "ok_remainder({0} % {1}, {1})"},
      {"fmod", 2, Same, "fmod({0}, {1})", "ok::rest({0}, {1})", "libdevice.fmod({0}, {1})",
       "{0} % {1}"},
      internal(real("pow", "pow({0}, {1})", "libdevice.pow({0}, {1})", 2)),
      // Triton's own `-x` is 0 - x, which loses the sign of zero.
      {"neg", 1, Same, "-{0}", "", "{0} * -1.0", "-{0}"},
      {"abs", 1, Same, "fabs({0})", "{0} < 0 ? -{0} : {0}", "tl.abs({0})", "tl.abs({0})"},
      {"sign", 1, Same, "({0} > 0) - ({0} < 0)", "", "ok_sign({0})", "ok_sign({0})", "{0}"},
      {"maximum", 2, Same, "ok::maximum({0}, {1})", "", "tl.maximum({0}, {1}, tl.PropagateNan.ALL)",
       "tl.maximum({0}, {1})", "{0} | {1}"},
      {"minimum", 2, Same, "ok::minimum({0}, {1})", "", "tl.minimum({0}, {1}, tl.PropagateNan.ALL)",
       "tl.minimum({0}, {1})", "{0} & {1}"},
      {"sqrt", 1, Same, "sqrt({0})", "", "tl.sqrt_rn({0})", "", "", "tl.sqrt({0})"},
      real("rsqrt", "rsqrt({0})", "tl.rsqrt({0})"),
      real("exp", "ok::exponential({0})", "tl.exp({0})"),
      real("exp2", "exp2({0})", "tl.exp2({0})"),
      real("expm1", "expm1({0})", "libdevice.expm1({0})"),
      real("log", "log({0})", "tl.log({0})"),
      real("log2", "log2({0})", "tl.log2({0})"),
      real("log10", "log10({0})", "libdevice.log10({0})"),
      real("log1p", "log1p({0})", "libdevice.log1p({0})"),
      real("sin", "sin({0})", "tl.sin({0})"),
      real("cos", "cos({0})", "tl.cos({0})"),
      real("tan", "tan({0})", "libdevice.tan({0})"),
      real("asin", "asin({0})", "libdevice.asin({0})"),
      real("acos", "acos({0})", "libdevice.acos({0})"),
      real("atan", "atan({0})", "libdevice.atan({0})"),
      real("atan2", "atan2({0}, {1})", "libdevice.atan2({0}, {1})", 2),
      real("sinh", "sinh({0})", "libdevice.sinh({0})"),
      real("cosh", "cosh({0})", "libdevice.cosh({0})"),
      {"tanh", 1, Same, "ok::hyperbolic_tangent({0})", "", "ok_tanh({0})", "", "",
       "libdevice.tanh({0})"},
      internal(real("one_plus_erf", "ok::one_plus_erf({0})", "ok_one_plus_erf({0})")),
      real("asinh", "asinh({0})", "libdevice.asinh({0})"),
      real("acosh", "acosh({0})", "libdevice.acosh({0})"),
      real("atanh", "atanh({0})", "libdevice.atanh({0})"),
      {"sigmoid", 1, Same, "ok::sigmoid({0})", "", "ok_sigmoid({0})", "", "",
       "1 / (1 + tl.exp(-{0}))"},
      internal(real("tanh_softplus", "ok::tanh_softplus({0})", "ok_tanh_softplus({0})")),
      real("erf", "erf({0})", "tl.erf({0})"),
      real("erfc", "erfc({0})", "libdevice.erfc({0})"),
      rounding("floor", "floor({0})", "tl.floor({0})"),
      rounding("ceil", "ceil({0})", "tl.ceil({0})"),
      rounding("trunc", "trunc({0})", "libdevice.trunc({0})"),
      rounding("round", "rint({0})", "libdevice.rint({0})"),
      comparison("eq", "{0} == {1}"),
      comparison("ne", "{0} != {1}"),
      comparison("lt", "{0} < {1}"),
      comparison("le", "{0} <= {1}"),
      comparison("gt", "{0} > {1}"),
      comparison("ge", "{0} >= {1}"),
      {"isnan", 1, Compare, "{0} != {0}", "", "{0} != {0}", "{0} != {0}", "{0} != {0}"},
      {"isinf", 1, Compare, "fabs({0}) == ok::infinity()", "false", "tl.abs({0}) == float(\"inf\")",
       "{0} != {0}", "{0} != {0}"},
      {"logical_and", 2, Logical, "", "{0} & {1}", "", "", "{0} & {1}"},
      {"logical_or", 2, Logical, "", "{0} | {1}", "", "", "{0} | {1}"},
      {"logical_xor", 2, Logical, "", "{0} ^ {1}", "", "", "{0} ^ {1}"},
      {"logical_not", 1, Logical, "", "!{0}", "", "", "{0} == 0"},
      {"bitwise_and", 2, Same, "", "{0} & {1}", "", "{0} & {1}", "{0} & {1}"},
      {"bitwise_or", 2, Same, "", "{0} | {1}", "", "{0} | {1}", "{0} | {1}"},
      {"bitwise_xor", 2, Same, "", "{0} ^ {1}", "", "{0} ^ {1}", "{0} ^ {1}"},
      {"bitwise_not", 1, Same, "", "ok::invert({0})", "", "-{0} - 1", "{0} == 0"},
      {"where", 3, Select, "{0} ? {1} : {2}", "", "tl.where({0}, {1}, {2})",
       "tl.where({0}, {1}, {2})", "tl.where({0}, {1}, {2})"},
      internal(real("split_scale", "ok::split_scale({0}, 14)", "ok_split_scale({0}, 14)")),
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

std::string_view Operator::cuda(DType operand_type) const {
  return is_float(operand_type) || cuda_whole.empty() ? cuda_real : cuda_whole;
}

std::string_view name_of(Reduction reduction) {
  constexpr std::array<std::string_view, 10> kNames{
      "sum", "product", "max", "min", "argmax", "argmin", "mean", "deviations", "peak", "exp_sum"};
  return kNames.at(static_cast<size_t>(reduction));
}

}  // namespace ok
