#include "compiler/rewrites/affine.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace ok::rewriting {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

bool is_batch_norm(const Node& node) {
  return is_one_of(node, {"_native_batch_norm_legit_functional", "_native_batch_norm_legit",
                          "_native_batch_norm_legit_no_training"});
}

bool is_norm(const Node& node) {
  return is_batch_norm(node) || is_one_of(node, {"group_norm", "instance_norm"});
}

std::optional<Affine> norm_of(const GraphIndex& graph, const Node& node) {
  const auto input = graph.operand(node, "input");
  if (!input || !is_float(input->dtype)) return {};
  for (const char* name : {"weight", "bias", "running_mean", "running_var"}) {
    if (has_argument(node, name) && !graph.operand(node, name)) return {};
  }
  const bool measures = node.op == "aten.group_norm" || number_in(node, "training") == 1 ||
                        number_in(node, "use_input_stats") == 1;
  // Only the functional batch norm returns its running statistics, as results 3 and 4.
  const bool returns_running = node.results.size() == 5;
  if (has_argument(node, "running_mean") ? measures != returns_running : !measures) return {};
  for (size_t i = 1; i < node.results.size(); ++i) {
    const std::string& name = result_of(node, i).name;
    if (i < 3 ? graph.is_used(name) : graph.is_read_by_a_node(name)) return {};
  }
  Shape shape(input->shape.size(), 1);
  shape[1] = input->shape[1];
  if (measures && !is_batch_norm(node)) shape[0] = input->shape[0];
  if (element_count(shape) == element_count(input->shape)) return {};
  return Affine{&node, *input, shape, shape, measures};
}

void update_running(GraphBuilder& builder, const Node& node, const std::string& name, size_t result,
                    const Tensor& measured, double factor) {
  const double momentum = number_in(node, "momentum").value_or(0);
  const Tensor old = builder.widen(*builder.graph().operand(node, name));
  const Tensor kept = builder.binary("mul", old, 1 - momentum);
  const Tensor added =
      builder.binary("mul", builder.reshape(measured, old.shape), momentum * factor);
  builder.define(result_of(node, result), builder.binary("add", kept, added));
}

// In the shape of the norm's terms.
std::pair<Tensor, Tensor> variance_and_mean(GraphBuilder& builder, const Affine& norm) {
  const Node& node = *norm.node;
  const Shape& shape = norm.input.shape;
  if (!norm.measures_input) {
    const auto running = [&](const char* name) {
      return builder.reshape(builder.widen(*builder.graph().operand(node, name)), norm.scale_shape);
    };
    return {running("running_var"), running("running_mean")};
  }
  const Tensor input = builder.widen(norm.input);
  if (node.op == "aten.group_norm") {
    const int64_t groups = integers_in(node, "num_groups").at(0);
    const auto [variance, mean] =
        builder.variance_and_mean(builder.reshape(input, {shape[0], groups, -1}), {2});
    const auto by_channel = [&](const Tensor& by_group) {
      return builder.reshape(builder.expand(by_group, {shape[0], groups, shape[1] / groups}),
                             norm.scale_shape);
    };
    return {by_channel(variance), by_channel(mean)};
  }
  Axes axes = axis_range(2, shape.size());
  if (is_batch_norm(node)) axes.insert(axes.begin(), 0);
  const auto [variance, mean] = builder.variance_and_mean(input, axes);
  if (has_argument(node, "running_mean")) {
    const double count = static_cast<double>(element_count(shape)) / static_cast<double>(shape[1]);
    update_running(builder, node, "running_mean", 3, mean, 1);
    update_running(builder, node, "running_var", 4, variance, count / (count - 1));
  }
  return {variance, mean};
}

std::vector<Term> norm_terms(GraphBuilder& builder, const Affine& norm) {
  const Node& node = *norm.node;
  const size_t rank = norm.input.shape.size();
  const auto [variance, mean] = variance_and_mean(builder, norm);
  const Tensor inverse =
      builder.unary("rsqrt", builder.binary("add", variance, number_in(node, "eps").value_or(0)));
  std::vector<Term> terms{{"sub", mean}, {"mul", inverse}};
  if (const auto weight = builder.graph().operand(node, "weight")) {
    const Tensor factor = builder.along_channels(*weight, rank);
    terms.back() = {"mul", builder.binary("mul", inverse, factor), factor};
  }
  if (const auto bias = builder.graph().operand(node, "bias")) {
    terms.push_back({"add", builder.along_channels(*bias, rank)});
  }
  return terms;
}

// The argument that holds the large operand, and then the other.
std::pair<std::string, std::string> roles_in(const GraphIndex& graph, const Node& node) {
  const auto other = graph.operand(node, "other");
  if (other && other->shape == result_of(node).shape) return {"other", "self"};
  return {"self", "other"};
}

}  // namespace

std::optional<Affine> affine_of(const GraphIndex& graph, const Node& node) {
  if (is_norm(node)) return norm_of(graph, node);
  const bool is_binary = is_one_of(node, {"add", "sub", "rsub", "mul", "div"});
  if (!is_binary && !is_one_of(node, {"neg", "clone"})) return {};
  const auto [large, small] = roles_in(graph, node);
  const Tensor& result = result_of(node);
  const auto input = graph.operand(node, large);
  if (!input || input->shape != result.shape || input->dtype != result.dtype ||
      !is_float(result.dtype) || result.shape.empty()) {
    return {};
  }
  const Shape constant(result.shape.size(), 1);
  Affine affine{&node, *input, constant, constant};
  if (!is_binary) return affine;
  const bool scales = is_one_of(node, {"mul", "div"});
  if (number_in(node, "alpha").value_or(1) != 1 || has_argument(node, "rounding_mode") ||
      (node.op == "aten.div" && large == "other")) {
    return {};
  }
  if (const auto number = number_in(node, small)) {
    const auto single = static_cast<float>(*number);
    return (scales ? std::isnormal(single) : std::isfinite(single)) ? std::optional(affine)
                                                                    : std::nullopt;
  }
  const auto term = graph.operand(node, small);
  if (!term || term->dtype != result.dtype ||
      element_count(term->shape) == element_count(result.shape)) {
    return {};
  }
  (scales ? affine.scale_shape : affine.shift_shape) = broadcast_shape(constant, term->shape);
  return affine;
}

std::vector<Term> terms_of(GraphBuilder& builder, const Affine& affine) {
  const Node& node = *affine.node;
  if (is_norm(node)) return norm_terms(builder, affine);
  const Term negation{"mul", -1.0, -1.0};
  if (node.op == "aten.clone") return {};
  if (node.op == "aten.neg") return {negation};
  const auto [large, small] = roles_in(builder.graph(), node);
  Operand operand = number_in(node, small).value_or(0);
  if (const auto tensor = builder.graph().operand(node, small)) {
    operand = builder.with_rank(*tensor, affine.input.shape.size());
  }
  if (!is_one_of(node, {"sub", "rsub"})) return {{node.op.substr(5), operand, operand}};
  if ((node.op == "aten.sub") == (large == "self")) return {{"sub", operand}};
  return {negation, {"add", operand}};
}

Tensor infinities_as_nan(GraphBuilder& builder, const Tensor& tensor) {
  return builder.where(builder.unary("isinf", tensor), kNan, tensor);
}

Operand guarded_scale(GraphBuilder& builder, const Term& term) {
  const auto* tensor = std::get_if<Tensor>(&term.operand);
  if (tensor == nullptr) return term.operand;
  if (term.op == "mul") return infinities_as_nan(builder, *tensor);
  return builder.where(builder.binary("eq", *tensor, 0.0), kNan, *tensor);
}

}  // namespace ok::rewriting
