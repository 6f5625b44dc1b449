#include "codegen/triton_printer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "support/error.h"

namespace ok {
namespace {

// Triton gives a bare number the other operand's type in arithmetic, but fp32 or int32 in a call.
bool can_be_bare(const Expr& constant, std::string_view pattern) {
  if (const auto* real = std::get_if<double>(&constant.number)) {
    const bool fits = *real == 0 || std::isinf(*real) || std::isnormal(static_cast<float>(*real));
    return constant.dtype == DType::F32 && fits && !pattern.starts_with("libdevice") &&
           !pattern.starts_with("ok_");
  }
  return constant.dtype >= DType::I32 && pattern.find('(') == std::string_view::npos;
}

std::string in_64_bits(const std::string& term) {
  return fmt::format("tl.cast({}, tl.int64)", term);
}

}  // namespace

std::string index_text(const Index& index) { return joined(index.summands(in_64_bits), " + "); }

std::string extent_text(const Extent& extent) { return extent.divisor_text(in_64_bits); }

std::string triton_type(DType dtype) {
  return dtype == DType::Bool ? "tl.int1" : fmt::format("tl.{}", name_of(dtype));
}

std::string python_number(const Number& number) {
  if (const auto* whole = std::get_if<int64_t>(&number)) return std::to_string(*whole);
  const double real = std::get<double>(number);
  if (std::isnan(real)) return "float(\"nan\")";
  if (std::isinf(real)) return real > 0 ? "float(\"inf\")" : "float(\"-inf\")";
  const std::string text = fmt::format("{}", real);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

TritonPrinter::TritonPrinter(const Kernel& kernel, Writer& out)
    : kernel_(kernel), out_(out), wide_(kernel.needs_64_bit_indices()) {}

void TritonPrinter::define_range(const std::string& variable, const std::string& start,
                                 const std::string& block, int axis, const Extent& extent,
                                 bool is_ragged) {
  constexpr std::array<std::string_view, 3> kAxes{"", "[:, None]", "[None, :]"};
  out_.line("{} = {}tl.arange(0, {}){}{}", variable, start.empty() ? "" : start + " + ", block,
            wide_ || extent.most() > kLargest32BitIndex ? ".to(tl.int64)" : "", kAxes.at(axis + 1));
  masked_.erase(variable);
  if (!is_ragged) return;
  out_.line("{0}_mask = {0} < {1}", variable, extent.text(in_64_bits));
  masked_.insert(variable);
}

void TritonPrinter::define_variable(const std::string& variable, const std::string& text,
                                    const std::string& mask) {
  out_.line("{} = {}", variable, text);
  masked_.erase(variable);
  if (mask.empty()) return;
  out_.line("{}_mask = {}", variable, mask);
  masked_.insert(variable);
}

std::string TritonPrinter::widened(const std::string& scalar) const {
  return wide_ ? fmt::format("tl.cast({}, tl.int64)", scalar) : scalar;
}

std::string TritonPrinter::mask(const std::set<std::string>& variables) const {
  std::vector<std::string> masks;
  for (const std::string& variable : variables) {
    if (masked_.contains(variable)) masks.push_back(variable + "_mask");
  }
  return joined(masks, " & ");
}

std::string TritonPrinter::assign(std::string_view hint, const std::string& text) {
  std::string name = fmt::format("{}_{}", hint, count_++);
  out_.line("{} = {}", name, text);
  return name;
}

std::string TritonPrinter::pointer(int buffer, const Index& offset) const {
  const std::string base = kernel_.buffers[buffer].tensor.name + "_ptr";
  // The column and then the constant are added last and to the pointer, where they can become the
  // instruction's own offset. A sum in 32 bits might wrap, so the compiler would not take it apart.
  const Index row = offset.substitute([&](const std::string& name) {
    return name == "row" ? Index::variable(name, kernel_.row_count()) : Index(0);
  });
  const Index start = row - row.start();
  if (!start.is_constant() && (offset - start).variables() == std::set<std::string>{"col"}) {
    return fmt::format("{} + {} + {}", base, index_text(start), index_text(offset - start));
  }
  return offset == 0 ? base : base + " + " + index_text(offset.simplified(spelled_out_));
}

std::string TritonPrinter::raw_load(const Expr& load, const std::string& other) {
  for (const ExprId operand : load.operands) value(operand);
  std::vector<std::string> arguments{pointer(load.buffer, load.index)};
  std::vector<std::string> masks{mask(load.varies_with), load.guard ? value(*load.guard) : ""};
  std::erase(masks, "");
  if (!masks.empty()) arguments.insert(arguments.end(), {joined(masks, " & "), "other=" + other});
  if (load.guard && !std::ranges::includes(load.index.variables(), load.varies_with)) {
    arguments[0] += fmt::format(" + tl.where({}, 0, 0)", arguments[1]);  // takes the mask's shape
  }
  const bool streams = load.varies_with.contains("col") &&
                       (kernel_.row_count() == 1 || load.varies_with.contains("row"));
  if (streams && !eviction_.empty()) {
    arguments.push_back(fmt::format("eviction_policy=\"{}\"", eviction_));
  }
  return fmt::format("tl.load({})", joined(arguments));
}

std::string TritonPrinter::widened_load(const Expr& load, const std::string& other) {
  return raw_load(load, other) + (is_half(load.dtype) ? ".to(tl.float32)" : "");
}

std::string TritonPrinter::inside(const Expr& expr) {
  for (const ExprId bind : expr.operands) value(bind);
  // With the constant on the other side, a window's taps compare one value.
  const Extent shift = expr.index.reach() > kLargest32BitIndex ? 0 : expr.index.start();
  const std::string text = index_text(expr.index - shift);
  std::vector<std::string> bounds;
  if (expr.index.min() < 0)
    bounds.push_back(fmt::format("({} >= {})", text, extent_text(shift * -1)));
  if (!expr.index.highest().is_below(expr.bound)) {
    bounds.push_back(fmt::format("({} < {})", text, extent_text(expr.bound - shift)));
  }
  return joined(bounds, " & ");
}

// where(guard, a load under that guard, a number), which the load can do alone.
bool TritonPrinter::is_padded_load(const Expr& expr) const {
  if (expr.op->typing != Typing::Select) return false;
  const Expr& fill = kernel_.exprs[expr.operands[2]];
  return kernel_.exprs[expr.operands[1]].guard == expr.operands[0] &&
         fill.kind == ExprKind::Constant && can_be_bare(fill, "");
}

std::string TritonPrinter::apply(const Expr& expr) {
  const ExprPool& exprs = kernel_.exprs;
  if (is_padded_load(expr)) {
    return widened_load(exprs[expr.operands[1]], python_number(exprs[expr.operands[2]].number));
  }
  const std::string_view pattern = expr.op->triton(compute_type(exprs[expr.operands.back()].dtype));
  require(!pattern.empty(), "an operator supports its operands' type");
  const auto is_constant = [&](ExprId id) { return exprs[id].kind == ExprKind::Constant; };
  const auto values = std::span(expr.operands).subspan(expr.op->typing == Typing::Select ? 1 : 0);
  const bool has_tensor = !std::ranges::all_of(values, is_constant);
  std::array<std::string, 3> operands;
  for (size_t i = 0; i < expr.operands.size(); ++i) {
    const Expr& operand = exprs[expr.operands[i]];
    const bool bare = is_constant(expr.operands[i]) && has_tensor && can_be_bare(operand, pattern);
    operands.at(i) = bare ? python_number(operand.number) : value(expr.operands[i]);
  }
  return fmt::format(fmt::runtime(pattern), operands[0], operands[1], operands[2]);
}

std::string TritonPrinter::cast(const Expr& expr) {
  const std::string operand = value(expr.operands[0]);
  if (expr.dtype == DType::Bool) return operand + " != 0";
  const bool from_fp32 = compute_type(kernel_.exprs[expr.operands[0]].dtype) == DType::F32;
  if (!is_half(expr.dtype)) return fmt::format("{}.to({})", operand, triton_type(expr.dtype));
  return fmt::format("{}{}.to({}).to(tl.float32)", operand, from_fp32 ? "" : ".to(tl.float32)",
                     triton_type(expr.dtype));
}

std::string TritonPrinter::value(ExprId id) {
  if (const auto known = names_.find(id); known != names_.end()) return known->second;
  const Expr& expr = kernel_.exprs[id];
  std::string name;
  switch (expr.kind) {
    case ExprKind::Constant:
      name = assign("constant", fmt::format("tl.full((), {}, {})", python_number(expr.number),
                                            triton_type(expr.dtype)));
      break;
    case ExprKind::Position:
      for (const ExprId bind : expr.operands) value(bind);
      name = assign("position", fmt::format("({}).to(tl.int64)", index_text(expr.index)));
      break;
    case ExprKind::Inside:
      name = assign("inside", inside(expr));
      break;
    case ExprKind::Load:
      name = assign(kernel_.buffers[expr.buffer].tensor.name, widened_load(expr, "0"));
      break;
    case ExprKind::Apply:
      name = assign(expr.op->name, apply(expr));
      break;
    case ExprKind::Cast:
      name = assign("cast", cast(expr));
      break;
    case ExprKind::Bind:
      name = expr.variable;
      out_.line("{0} = tl.where(({1} >= 0) & ({1} < {2}), {1}, 0)", name, value(expr.operands[0]),
                extent_text(expr.bound));
      break;
    case ExprKind::Reduce:
    case ExprKind::Scan:
    case ExprKind::Product:
      throw InternalError("a reduction, scan or product is defined before it is used");
  }
  return names_[id] = name;
}

void TritonPrinter::hoist(ExprId id, const std::string& variable) {
  const Expr& expr = kernel_.exprs[id];
  if (expr.kind == ExprKind::Constant || !hoisted_.emplace(id, variable).second) return;
  if (!expr.varies_with.contains(variable)) {
    value(id);
    return;
  }
  for (const ExprId operand : expr.operands) hoist(operand, variable);
}

void TritonPrinter::store(const KernelStore& store, const std::set<std::string>& variables,
                          const std::string& condition) {
  const std::string name = value(store.value);
  const std::string live = mask(variables);
  std::vector<std::string> conditions{live, condition};
  if (store.in_range) {
    // A bad index stops the GPU, as it does in PyTorch.
    conditions.push_back(value(*store.in_range));
    out_.line("tl.device_assert({}{}, \"index out of range\")", conditions.back(),
              live.empty() ? "" : " | ~(" + live + ")");
  }
  std::string address = pointer(store.buffer, store.offset);
  // The offset must have the tile's shape. It lacks a variable of extent 1, and a scatter's may
  // lack any.
  for (const std::string& variable : variables) {
    if (!store.offset.variables().contains(variable))
      address += (store.in_range ? " + 0 * " : " + ") + variable;
  }
  std::erase(conditions, "");
  std::vector<std::string> arguments{address, name, joined(conditions, " & ")};
  std::erase(arguments, "");
  if (store.adds) arguments.emplace_back("sem=\"relaxed\"");
  out_.list(store.adds ? "tl.atomic_add" : "tl.store", arguments);
}

void TritonPrinter::scoped(const std::function<void()>& body) {
  const auto names = names_;
  const auto hoisted = hoisted_;
  body();
  names_ = names;
  hoisted_ = hoisted;
}

}  // namespace ok
