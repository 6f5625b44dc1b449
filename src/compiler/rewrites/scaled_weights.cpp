// (x * w + b) * s + t = x * (w * s) + (b * s + t), where s and t vary only with the output channel.
// Half types are left alone: their scaled weights would be rounded again, and could underflow.
#include <algorithm>

#include "compiler/rewrites/affine.h"
#include "compiler/rewrites/rules.h"

namespace ok::rewriting {
namespace {

// From the site up, each read only by the one before.
std::vector<Affine> chain_before(const GraphIndex& graph, const Node& site) {
  std::vector<Affine> chain;
  for (const Node* node = &site; node != nullptr;) {
    const auto affine = affine_of(graph, *node);
    if (!affine || affine->measures_input) break;
    chain.push_back(*affine);
    node = graph.sole_producer(affine->input);
  }
  return chain;
}

bool varies_only_along(const std::vector<Affine>& chain, size_t axis) {
  return std::ranges::all_of(chain, [&](const Affine& affine) {
    return element_count(affine.scale_shape) == affine.scale_shape[axis] &&
           element_count(affine.shift_shape) == affine.shift_shape[axis];
  });
}

// Applies the chain to a weight, seen as [groups, outer, channels of a group, inner], and to a
// bias. False if nothing in it scales.
bool fold(GraphBuilder& builder, const std::vector<Affine>& chain, const Shape& by_channel,
          Tensor& weight, std::optional<Tensor>& bias) {
  const int64_t channels = by_channel[0] * by_channel[2];
  Tensor scaled = builder.reshape(weight, by_channel);
  bool scales = false;
  for (auto affine = chain.rbegin(); affine != chain.rend(); ++affine) {
    for (const Term& term : terms_of(builder, *affine)) {
      const auto shaped = [&](const Shape& shape) -> Operand {
        const auto* tensor = std::get_if<Tensor>(&term.operand);
        if (tensor == nullptr) return term.operand;
        return builder.reshape(builder.expand(builder.reshape(*tensor, {-1}), {channels}), shape);
      };
      if (term.scales()) {
        scaled = builder.binary(term.op, scaled, shaped({by_channel[0], 1, by_channel[2], 1}));
        scales = true;
      } else if (!bias) {
        bias = builder.zeros({channels}, weight.dtype);
      }
      if (bias) bias = builder.binary(term.op, *bias, shaped({channels}));
    }
  }
  weight = builder.reshape(scaled, weight.shape);
  return scales;
}

}  // namespace

bool scale_into_weights(GraphBuilder& builder, const Node& site) {
  const GraphIndex& graph = builder.graph();
  const std::vector<Affine> chain = chain_before(graph, site);
  const Node* source = chain.empty() ? nullptr : graph.sole_producer(chain.back().input);
  if (source == nullptr || is_half(result_of(site).dtype)) return false;
  const Shape& result = result_of(site).shape;

  if (auto convolution = convolution_of(graph, *source)) {
    const Shape& shape = convolution->weight.shape;
    const int64_t groups = convolution->groups;
    const Shape by_channel = convolution->transposed
                                 ? Shape{groups, shape[0] / groups, shape[1], -1}
                                 : Shape{1, 1, shape[0], -1};
    if (!varies_only_along(chain, 1) ||
        !fold(builder, chain, by_channel, convolution->weight, convolution->bias)) {
      return false;
    }
    builder.define(result_of(site), convolve(builder, *convolution));
    return true;
  }
  auto product = product_of(graph, *source);
  if (!product || !varies_only_along(chain, result.size() - 1)) return false;
  const Shape by_channel = product->right_is_transposed ? Shape{1, 1, result.back(), -1}
                                                        : Shape{1, -1, result.back(), 1};
  if (!fold(builder, chain, by_channel, product->right, product->bias)) return false;
  builder.define(result_of(site), multiply(builder, *product));
  return true;
}

}  // namespace ok::rewriting
