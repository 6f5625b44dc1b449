#include "codegen/cuda_printer.h"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <limits>

#include "compiler/cuda_schedule.h"
#include "support/error.h"

namespace ok {
namespace {

std::string real_literal(double number, DType dtype) {
  const double rounded = dtype == DType::F64 ? number : static_cast<float>(number);
  if (!std::isfinite(rounded)) {
    const char* text = std::isnan(rounded) ? "ok::nan()"
                       : rounded > 0       ? "ok::infinity()"
                                           : "(-ok::infinity())";
    return dtype == DType::F64 ? fmt::format("double({})", text) : text;
  }
  std::string text = dtype == DType::F64 ? fmt::format("{}", number)
                                         : fmt::format("{}", static_cast<float>(number));
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  if (dtype != DType::F64) text += "f";
  return std::signbit(number) ? "(" + text + ")" : text;
}

// Of exactly this type, so that templates and overloads see what the IR does.
std::string literal(const Number& number, DType dtype) {
  const double real = std::visit([](auto value) { return static_cast<double>(value); }, number);
  if (is_float(dtype)) return real_literal(real, dtype);
  if (dtype == DType::Bool) return real != 0 ? "true" : "false";
  const auto* exact = std::get_if<int64_t>(&number);
  const int64_t whole = exact != nullptr      ? *exact
                        : std::isfinite(real) ? static_cast<int64_t>(real)
                                              : 0;
  if (whole == std::numeric_limits<int64_t>::min()) return fmt::format("({}LL - 1)", whole + 1);
  if (whole >= 0 && dtype == DType::I64) return fmt::format("{}LL", whole);
  if (whole >= 0 && whole <= INT32_MAX && dtype == DType::I32) return std::to_string(whole);
  return fmt::format("static_cast<{}>({})", cuda_type(dtype), whole);
}

// Converts a value to the type in memory.
std::string stored(const std::string& name, DType dtype) {
  return is_half(dtype) ? fmt::format("{}({})", cuda_type(dtype), name) : name;
}

// The bounds that `whole` can pass, tested at `place`.
std::string inside(const Expr& whole, const Index& place) {
  std::vector<std::string> bounds;
  if (whole.index.min() < 0) bounds.push_back(cuda_index(place) + " >= 0");
  if (whole.index.max() >= whole.extent)
    bounds.push_back(fmt::format("{} < {}", cuda_index(place), whole.extent));
  return joined(bounds, " && ");
}

}  // namespace

std::string cuda_type(DType dtype) {
  constexpr std::array<std::string_view, 10> kNames{
      "bool",      "unsigned char", "signed char",  "short", "int",
      "long long", "ok::Half",      "ok::BFloat16", "float", "double"};
  return std::string(kNames.at(static_cast<size_t>(dtype)));
}

std::string cuda_index_type(int64_t reach) {
  return reach > kLargest32BitIndex ? "long long" : "int";
}

std::string cuda_index(const Index& index) {
  const auto widen = [](const std::string& term) { return "static_cast<long long>(" + term + ")"; };
  std::string text =
      index.reach() > kLargest32BitIndex ? joined(index.summands(widen), " + ") : index.text();
  for (size_t at = text.find("//"); at != std::string::npos; at = text.find("//"))
    text.erase(at, 1);
  return text;
}

std::vector<ExprId> needed_by(const ExprPool& exprs, const std::vector<ExprId>& roots,
                              const std::function<bool(ExprId)>& is_known) {
  std::set<ExprId> needed;
  for (std::vector<ExprId> waiting = roots; !waiting.empty();) {
    const ExprId id = waiting.back();
    waiting.pop_back();
    if (is_known(id) || !needed.insert(id).second) continue;
    waiting.insert(waiting.end(), exprs[id].operands.begin(), exprs[id].operands.end());
  }
  return {needed.begin(), needed.end()};
}

std::vector<ExprId> values_of(const std::vector<KernelStore>& stores) {
  std::vector<ExprId> values(stores.size());
  std::ranges::transform(stores, values.begin(), &KernelStore::value);
  return values;
}

void CudaPrinter::use_lanes(const Lanes& lanes) {
  lanes_ = lanes;
  values_ = in_vectors(lanes.variable, lanes.extent, lanes.count);
}

void CudaPrinter::space_items(const Lanes& along, int64_t items, int64_t stride) {
  by_item_ = {{along.counter(), Index::variable("first", along.vectors()) +
                                    Index::variable("item", items) * stride}};
}

void CudaPrinter::scoped(const Body& body) {
  const auto names = names_;
  body();
  names_ = names;
}

void CudaPrinter::braced(const std::string& head, const Body& body) {
  out_.braced(head, [&] { scoped(body); });
}

void CudaPrinter::unrolled(const std::string& variable, int64_t count, const Body& body) {
  out_.line("#pragma unroll");
  braced(fmt::format("for (int {0} = 0; {0} < {1}; ++{0})", variable, count), body);
}

std::string CudaPrinter::assign(std::string_view hint, DType dtype, const std::string& text) {
  std::string name = fresh(hint);
  out_.line("const {} {} = {};", cuda_type(compute_type(dtype)), name, text);
  return name;
}

// What unrolling makes constant is added to the pointer last, so that it becomes a part of the
// instruction. NVRTC would otherwise compute, and hold, an address for each access.
std::string CudaPrinter::element(int buffer, const Index& offset) const {
  const std::string pointer = kernel_.buffers[buffer].tensor.name + "_ptr";
  const Index whole = offset.with(values_).with(by_item_);
  const Index first = whole.with({{"item", 0}, {"lane", 0}});
  const Index base = first - first.constant();
  const Index ahead = whole - base;
  if (!ahead.is_affine() || ahead == 0 || base == 0)
    return fmt::format("{}[{}]", pointer, text(offset));
  return fmt::format("({} + ({}))[{}]", pointer, cuda_index(base), cuda_index(ahead));
}

bool CudaPrinter::moves_as_vector(const Index& offset) const {
  return lanes_.count > 1 && is_vector(offset.with(values_), lanes_.count);
}

std::string CudaPrinter::vector_address(int buffer, const Index& offset) const {
  return "&" + element(buffer, offset.with(values_).with({{"lane", 0}}));
}

// Whether a guard is the same for all of a vector's lanes.
bool CudaPrinter::is_uniform(ExprId guard) const {
  const Expr& expr = kernel_.exprs[guard];
  if (expr.kind == ExprKind::Apply && expr.op->name == "logical_and")
    return std::ranges::all_of(expr.operands, [&](ExprId part) { return is_uniform(part); });
  if (expr.kind != ExprKind::Inside || !expr.operands.empty()) return false;
  return !expr.index.with(values_).variables().contains("lane") ||
         (moves_as_vector(expr.index) && expr.extent % lanes_.count == 0);
}

bool CudaPrinter::loads_as_vector(const Expr& expr) const {
  const auto is_uniform_guard = [&](ExprId id) { return id == expr.guard && is_uniform(id); };
  return moves_as_vector(expr.index) && std::ranges::all_of(expr.operands, is_uniform_guard);
}

std::string CudaPrinter::first_lane_passes(ExprId guard) const {
  const Expr& expr = kernel_.exprs[guard];
  if (expr.kind == ExprKind::Inside)
    return inside(expr, expr.index.with(values_).with({{"lane", 0}}));
  return first_lane_passes(expr.operands[0]) + " && " + first_lane_passes(expr.operands[1]);
}

std::string CudaPrinter::vector_load(const Expr& expr, std::string_view loader) const {
  const std::string text =
      fmt::format("{}<{}>({})", loader, lanes_.count, vector_address(expr.buffer, expr.index));
  if (!expr.guard) return text;
  return fmt::format("{} ? {} : ok::zeros<{}, {}>()", first_lane_passes(*expr.guard), text,
                     cuda_type(expr.dtype), lanes_.count);
}

std::string CudaPrinter::load(const Expr& expr) {
  for (const ExprId operand : expr.operands) value(operand);
  const std::string text = element(expr.buffer, expr.index);
  if (!expr.guard) return text;
  return fmt::format("{} ? {} : {}", value(*expr.guard), text, stored("0", expr.dtype));
}

std::string CudaPrinter::apply(const Expr& expr) {
  const DType operand_type = compute_type(kernel_.exprs[expr.operands.back()].dtype);
  const std::string_view pattern = expr.op->cuda(operand_type);
  require(!pattern.empty(), "an operator supports its operands' type");
  std::array<std::string, 3> operands;
  for (size_t i = 0; i < expr.operands.size(); ++i) operands.at(i) = value(expr.operands[i]);
  return fmt::format(fmt::runtime(pattern), operands[0], operands[1], operands[2]);
}

// As in PyTorch, a negative float wraps around in uint8. A GPU's own conversion would give 0.
std::string CudaPrinter::cast(const Expr& expr) {
  const bool wraps = expr.dtype == DType::U8 && is_float(kernel_.exprs[expr.operands[0]].dtype);
  const std::string operand = value(expr.operands[0]);
  if (expr.dtype == DType::BF16) return fmt::format("ok::round_to_bf16({})", operand);
  return fmt::format("static_cast<{}>({})", cuda_type(expr.dtype),
                     wraps ? "static_cast<long long>(" + operand + ")" : operand);
}

std::string CudaPrinter::value(ExprId id) {
  const Expr& expr = kernel_.exprs[id];
  if (const auto known = names_.find(id); known != names_.end()) {
    const bool is_narrow = is_half(expr.dtype) && known->second.ends_with(']');
    return is_narrow ? "float(" + known->second + ")" : known->second;
  }
  if (expr.kind == ExprKind::Position || expr.kind == ExprKind::Inside) {
    for (const ExprId bind : expr.operands) value(bind);
  }
  std::string name;
  switch (expr.kind) {
    case ExprKind::Constant:
      return literal(expr.number, expr.dtype);
    case ExprKind::Position:
      name = assign("position", expr.dtype, text(expr.index));
      break;
    case ExprKind::Inside:
      name = assign("inside", expr.dtype, inside(expr, expr.index.with(values_)));
      break;
    case ExprKind::Load:
      name = assign(kernel_.buffers[expr.buffer].tensor.name, expr.dtype, load(expr));
      break;
    case ExprKind::Apply:
      name = assign(expr.op->name, expr.dtype, apply(expr));
      break;
    case ExprKind::Cast:
      name = assign("cast", expr.dtype, cast(expr));
      break;
    case ExprKind::Bind:
      name = expr.variable;
      out_.line("const {0} {1} = {2} >= 0 && {2} < {3} ? {2} : 0;", cuda_index_type(expr.extent),
                name, value(expr.operands[0]), expr.extent);
      break;
    default:
      throw InternalError("a reduction, scan or product is defined before it is used");
  }
  return names_[id] = name;
}

std::vector<ExprId> CudaPrinter::loads_behind(const std::vector<ExprId>& roots) const {
  std::vector<ExprId> loads =
      needed_by(kernel_.exprs, roots, [&](ExprId id) { return is_defined(id); });
  std::erase_if(loads, [&](ExprId id) { return kernel_.exprs[id].kind != ExprKind::Load; });
  return loads;
}

void CudaPrinter::hold(const std::vector<ExprId>& roots, const std::set<std::string>& variables,
                       int64_t items, const ItemLoop& loop) {
  std::map<ExprId, std::string> vectors;
  std::map<ExprId, std::string> scalars;
  for (const ExprId id : loads_behind(roots)) {
    const Expr& expr = kernel_.exprs[id];
    const bool has_lanes = !expr.operands.empty() || lanes_.count == 1 ||
                           expr.index.with(values_).variables().contains("lane");
    if (expr.passes > 0 || !has_lanes || !std::ranges::includes(expr.varies_with, variables))
      continue;
    const std::string name = fresh(kernel_.buffers[expr.buffer].tensor.name);
    (loads_as_vector(expr) ? vectors : scalars)[id] = name;
    out_.line("ok::Vector<{}, {}> {}[{}];", cuda_type(expr.dtype), lanes_.count, name, items);
  }
  if (vectors.empty() && scalars.empty()) return;
  const auto define_all = [&](const std::map<ExprId, std::string>& held) {
    for (const auto& [id, name] : held)
      define(id, fmt::format("{}[item][{}]", name, lanes_.lane()));
  };
  loop([&] {
    for (const auto& [id, name] : vectors)
      out_.line("{}[item] = {};", name, vector_load(kernel_.exprs[id], "ok::load"));
    if (scalars.empty()) return;
    define_all(vectors);
    each_lane({}, [&] {
      for (const auto& [id, name] : scalars) {
        out_.line("{}[item][{}] = {};", name, lanes_.lane(), load(kernel_.exprs[id]));
        define_all({{id, name}});
      }
    });
  });
  define_all(vectors);
  define_all(scalars);
}

void CudaPrinter::each_lane(const std::vector<ExprId>& roots, const Body& body) {
  if (lanes_.count == 1) return body();
  scoped([&] {
    for (const ExprId id : loads_behind(roots)) {
      const Expr& expr = kernel_.exprs[id];
      if (!loads_as_vector(expr)) continue;
      const std::string name = fresh(kernel_.buffers[expr.buffer].tensor.name);
      out_.line("const auto {} = {};", name, vector_load(expr, lane_loader_));
      define(id, name + "[lane]");
    }
    unrolled("lane", lanes_.count, body);
  });
}

void CudaPrinter::store(const std::vector<KernelStore>& stores) {
  std::vector<std::string> vectors(stores.size());
  for (size_t i = 0; i < stores.size(); ++i) {
    if (stores[i].in_range || !moves_as_vector(stores[i].offset)) continue;
    const Tensor& tensor = kernel_.buffers[stores[i].buffer].tensor;
    vectors[i] = fresh(tensor.name);
    out_.line("ok::Vector<{}, {}> {};", cuda_type(tensor.dtype), lanes_.count, vectors[i]);
  }
  each_lane(values_of(stores), [&] {
    for (size_t i = 0; i < stores.size(); ++i) {
      const KernelStore& store = stores[i];
      if (store.in_range)
        out_.line("if (!{}) __trap();  // an index is out of range", value(*store.in_range));
      const std::string result =
          stored(value(store.value), kernel_.buffers[store.buffer].tensor.dtype);
      if (store.adds) {
        out_.line("atomicAdd(&{}, {});", element(store.buffer, store.offset), result);
        continue;
      }
      out_.line("{} = {};",
                vectors[i].empty() ? element(store.buffer, store.offset) : vectors[i] + "[lane]",
                result);
    }
  });
  for (size_t i = 0; i < stores.size(); ++i) {
    if (vectors[i].empty()) continue;
    out_.line("ok::store({}, {});", vector_address(stores[i].buffer, stores[i].offset), vectors[i]);
  }
}

}  // namespace ok
