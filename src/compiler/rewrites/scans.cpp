// cat(0, cumsum(x)) = cumsum(cat(0, x)), and the same with 1 for cumprod. The scan then reads the
// identity as it reads x, so an exclusive scan is one kernel.
#include <algorithm>

#include "compiler/rewrites/patterns.h"
#include "compiler/rewrites/rules.h"

namespace ok::rewriting {
namespace {

std::optional<double> filling_of(const Node* node) {
  if (node == nullptr) return {};
  if (is_one_of(*node, {"zeros", "zeros_like", "new_zeros"})) return 0;
  if (is_one_of(*node, {"ones", "ones_like", "new_ones"})) return 1;
  if (!is_one_of(*node, {"full", "full_like", "new_full"})) return {};
  return number_in(*node, "fill_value");
}

// A tensor with one number put in front of it along one axis.
struct Prefixed {
  Tensor tensor;
  double number;
};

std::optional<Prefixed> prefixed_by(const GraphIndex& graph, const Node& node) {
  if (is_one_of(node, {"pad", "constant_pad_nd"})) {
    const auto tensor = graph.operand(node, "self");
    const Shape amounts = integers_in(node, "pad");
    const auto mode = node.arguments.find("mode");
    if (mode != node.arguments.end() && std::get<std::string>(mode->second.value) != "constant") {
      return {};
    }
    for (size_t i = 0; i < amounts.size(); ++i) {
      if (i % 2 == 0 ? amounts[i] < 0 : amounts[i] != 0) return {};
    }
    if (tensor) return Prefixed{*tensor, number_in(node, "value").value_or(0)};
  }
  if (node.op != "aten.cat" || node.reads.size() != 2) return {};
  const auto& parts = std::get<std::vector<Argument>>(node.arguments.at("tensors").value);
  const auto number = filling_of(graph.producer(node.reads[0]));
  const Node* last = graph.producer(node.reads[1]);
  if (parts.size() != 2 || !number || last == nullptr || last->results.size() != 1) return {};
  return Prefixed{result_of(*last), *number};
}

}  // namespace

bool identity_into_scan(GraphBuilder& builder, const Node& site) {
  const GraphIndex& graph = builder.graph();
  const auto prefixed = prefixed_by(graph, site);
  const Node* scan = prefixed ? graph.sole_producer(prefixed->tensor) : nullptr;
  if (scan == nullptr || scan->op != (prefixed->number == 0 ? "aten.cumsum" : "aten.cumprod") ||
      (prefixed->number != 0 && prefixed->number != 1)) {
    return false;
  }
  const Tensor& result = result_of(site);
  const auto input = graph.operand(*scan, "self");
  if (!input || input->dtype != result.dtype || prefixed->tensor.dtype != result.dtype ||
      input->shape.empty()) {
    return false;
  }
  const auto rank = std::ssize(result.shape);
  const int64_t axis = (integers_in(*scan, "dim").at(0) + rank) % rank;
  Shape others = result.shape;
  others[axis] = input->shape[axis];
  if (others != input->shape) return false;
  const Tensor longer = builder.repeat(site, prefixed->tensor, *input, result.shape);
  builder.define(result, builder.repeat(*scan, *input, longer, result.shape));
  return true;
}

}  // namespace ok::rewriting
