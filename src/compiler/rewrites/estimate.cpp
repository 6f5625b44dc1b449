#include "compiler/rewrites/estimate.h"

#include <algorithm>
#include <unordered_map>

#include "compiler/rewrites/patterns.h"

namespace ok::rewriting {
namespace {

// Instructions for one element, against 1 for an addition.
constexpr double kDivision = 8;
constexpr double kTranscendental = 16;
constexpr double kProductsInSplit = 3;

double elements_of(const Tensor& tensor) {
  return static_cast<double>(element_count(tensor.shape));
}

double bytes_in(const Tensor& tensor) { return elements_of(tensor) * tensor.element_bytes; }

// Empty unless the node only maps and moves elements.
std::optional<double> pointwise_instructions(const Node& node) {
  if (!node.decomposed_as.empty()) {
    double total = 0;
    for (const Node& part : node.decomposition) {
      const auto instructions = pointwise_instructions(part);
      if (!instructions) return {};
      total += *instructions;
    }
    return total;
  }
  if (node.is_view || node.op.starts_with("prims.") ||
      is_one_of(node, {"clone", "_to_copy", "copy", "reshape", "flip", "arange", "zeros", "ones",
                       "full", "zeros_like", "ones_like", "full_like", "new_zeros", "new_ones",
                       "new_full", "scalar_tensor", "cat", "pad", "constant_pad_nd"})) {
    return 0;
  }
  const auto table = scalar_operators();
  const auto row = std::ranges::find_if(table, [&](const Operator& op) {
    return node.op.ends_with(op.name) && is_one_of(node, {op.name});
  });
  double each = 1;
  if (row == table.end()) {
    const bool is_pairwise = is_one_of(node, {"min", "max"}) && has_argument(node, "other");
    if (!is_pairwise &&
        !is_one_of(node, {"rsub", "relu", "clamp", "clamp_min", "clamp_max", "reciprocal"})) {
      return {};
    }
  } else if (row->name == "div") {
    each = number_in(node, "other") ? 1 : kDivision;
  } else if (row->typing == Typing::Same && row->integer.empty()) {
    each = kTranscendental;
  }
  return each * elements_of(result_of(node));
}

class Estimator {
 public:
  Estimator(const Graph& graph, const Gpu& gpu) : graph_(graph), gpu_(gpu) {
    for (const GraphInput& input : graph.inputs) store(input.tensor);
    for (const Node& node : graph.nodes) add(node);
  }

  double seconds() const {
    return product_seconds_ + 2 * instructions_ / gpu_.fp32_flops + bytes_ / gpu_.bandwidth_bytes;
  }

 private:
  // The largest tensor in memory that computing a value reads.
  struct Origin {
    std::string name;
    double bytes = 0;
    bool is_computed = false;  // from that tensor, and so not in memory itself
  };

  void store(const Tensor& tensor) { origins_[tensor.name] = {tensor.name, bytes_in(tensor)}; }

  // A scan's kernel writes the scan as it is, so whatever lengthens it is another pass.
  bool lengthens_scan(const Node& node) const {
    return is_one_of(node, {"cat", "pad", "constant_pad_nd"}) &&
           std::ranges::any_of(node.reads, [&](const std::string& name) {
             const Node* producer = graph_.producer(name);
             return producer != nullptr && is_one_of(*producer, {"cumsum", "cumprod"});
           });
  }

  void add(const Node& node) {
    const auto instructions = pointwise_instructions(node);
    if (instructions && !lengthens_scan(node)) {
      instructions_ += *instructions;
      return pass_origin_on(node);
    }
    const bool is_product = add_product(node);
    for (const std::string& name : node.reads) {
      const Origin& origin = origins_.at(name);
      // Sibling reductions share a pass. A product's operand is written out first.
      const Shape axes = integers_in(node, "dim");
      if (axes.empty() || passes_.emplace(origin.name, axes).second) bytes_ += origin.bytes;
      if (is_product && origin.is_computed) bytes_ += 2 * origin.bytes;
    }
    if (const auto input = graph_.operand(node, "self"); input && !is_product) {
      const Shape window = integers_in(node, "kernel_size");
      instructions_ += window.empty() ? elements_of(*input)
                                      : elements_of(result_of(node)) *
                                            static_cast<double>(element_count(window));
    }
    for (const auto& result : node.results) {
      if (!result) continue;
      bytes_ += bytes_in(*result);
      store(*result);
    }
  }

  void pass_origin_on(const Node& node) {
    Origin largest;
    for (const std::string& name : node.reads) {
      if (origins_.at(name).bytes > largest.bytes) largest = origins_.at(name);
    }
    largest.is_computed |= !node.is_view;
    for (const auto& result : node.results) {
      if (!result) continue;
      Origin& origin = origins_[result->name] = largest;
      if (node.is_view) origin.bytes = std::min(origin.bytes, bytes_in(*result));
    }
  }

  bool add_product(const Node& node) {
    const auto convolution = convolution_of(graph_, node);
    const auto product = product_of(graph_, node);
    if (!convolution && !product) return false;
    const Tensor& result = result_of(node);
    double rate = convolution ? gpu_.tf32_flops : gpu_.fp16_flops / kProductsInSplit;
    if (is_half(result.dtype)) rate = gpu_.fp16_flops;
    rate = result.dtype == DType::F64 ? gpu_.fp64_flops : std::max(rate, gpu_.fp32_flops);
    const double flops =
        convolution ? convolution->flops()
                    : 2 * elements_of(result) * static_cast<double>(product->left.shape.back());
    product_seconds_ += flops / rate;
    if (convolution ? convolution->bias : product->bias) instructions_ += elements_of(result);
    return true;
  }

  GraphIndex graph_;
  const Gpu& gpu_;
  std::unordered_map<std::string, Origin> origins_;
  std::set<std::pair<std::string, Shape>> passes_;
  double product_seconds_ = 0;
  double instructions_ = 0;
  double bytes_ = 0;
};

}  // namespace

double estimate_seconds(const Graph& graph, const Gpu& gpu) {
  return Estimator(graph, gpu).seconds();
}

}  // namespace ok::rewriting
