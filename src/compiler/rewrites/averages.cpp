// Moves a sum, a mean or an average pool up through linear steps, until it has passed a product or
// a norm. It travels as a mean, so that a bias passes unchanged, and in at least fp32.
#include <algorithm>
#include <utility>

#include "compiler/rewrites/affine.h"
#include "compiler/rewrites/averaged_convolution.h"
#include "compiler/rewrites/rules.h"

namespace ok::rewriting {
namespace {

// The same windows over the tensor that was reshaped from `from` to `to`. Axes are matched in runs
// with equal products, and within a run all that are reduced must be whole and come last.
std::optional<Windows> before_reshape(const Windows& windows, const Shape& from, const Shape& to) {
  Windows before = each_of(from);
  size_t source = 0;
  for (size_t target = 0; target < to.size();) {
    if (to[target] == 1) {
      ++target;
      continue;
    }
    while (from[source] == 1) ++source;
    const size_t first_source = source;
    const size_t first_target = target;
    int64_t taken = from[source++];
    for (int64_t given = to[target++]; given != taken;) {
      if (given < taken) {
        given *= to[target++];
      } else {
        taken *= from[source++];
      }
    }
    if (source - first_source == 1 && target - first_target == 1) {
      before[first_source] = windows[first_target];
      continue;
    }
    int64_t size = 1;
    for (size_t axis = first_target; axis < target; ++axis) {
      const bool whole = windows[axis].size == to[axis];
      if (!whole && (size > 1 || !windows[axis].keeps(to[axis]))) return {};
      size *= windows[axis].size;
    }
    for (size_t axis = source; size > 1;) {
      --axis;
      const int64_t part = std::min(size, from[axis]);
      if (std::max(size, from[axis]) % part != 0) return {};
      before[axis] = {part, part, from[axis] / part};
      size /= part;
    }
  }
  return before;
}

// Result axis i is axis order[i] of the operand.
std::optional<Axes> order_of(const Node& node) {
  if (!is_one_of(node, {"permute", "transpose", "t"})) return {};
  const auto rank = static_cast<int64_t>(result_of(node).shape.size());
  Axes order = axis_range(0, rank);
  if (node.op == "aten.permute") {
    std::ranges::transform(integers_in(node, "dims"), order.begin(),
                           [&](int64_t axis) { return static_cast<int>((axis + rank) % rank); });
  } else if (node.op == "aten.transpose") {
    std::swap(order[(integers_in(node, "dim0").at(0) + rank) % rank],
              order[(integers_in(node, "dim1").at(0) + rank) % rank]);
  } else {
    std::ranges::reverse(order);
  }
  return order;
}

class Averager {
 public:
  Averager(GraphBuilder& builder, PoolForm form)
      : builder_(builder), graph_(builder.graph()), form_(form) {}

  bool passed_anything_costly() const { return passed_; }

  // It stops at a tensor that something else reads, since that is computed anyway.
  Tensor mean_of(const Tensor& tensor, const Windows& windows) {
    const Node* node = keeps(windows, tensor.shape) ? nullptr : graph_.sole_producer(tensor);
    if (const auto moved = node != nullptr ? through(*node, windows) : std::nullopt) return *moved;
    return average(builder_, builder_.widen(tensor), windows);
  }

 private:
  std::optional<Tensor> through(const Node& node, const Windows& windows) {
    if (const auto product = product_of(graph_, node)) {
      return through_product(*product, result_of(node).shape, windows);
    }
    if (const auto convolution = convolution_of(graph_, node)) {
      return through_convolution(*convolution, windows);
    }
    if (const auto affine = affine_of(graph_, node)) return through_affine(*affine, windows);
    if (const auto pooling = pooling_of(graph_, node)) {
      return through_pooling(*pooling, result_of(node).shape, windows);
    }
    return through_view(node, windows);
  }

  // Of a tensor that is broadcast along some of the axes. It is taken before the product, whose
  // kernel can then apply it.
  Tensor mean_of_term(const Tensor& term, Windows windows) {
    const Tensor aligned = builder_.with_rank(builder_.widen(term), windows.size());
    for (size_t axis = 0; axis < windows.size(); ++axis) {
      if (aligned.shape[axis] == 1) windows[axis] = {};
    }
    return average(builder_, aligned, windows);
  }

  std::optional<Tensor> through_view(const Node& node, const Windows& windows) {
    const auto base = graph_.operand(node, "self");
    if (!base || base->dtype != result_of(node).dtype) return {};
    if (const auto order = order_of(node)) {
      Windows before(windows.size());
      for (size_t axis = 0; axis < windows.size(); ++axis) before[(*order)[axis]] = windows[axis];
      return builder_.permute(mean_of(*base, before), *order);
    }
    if (!is_one_of(node, {"view", "_unsafe_view", "reshape", "flatten", "unflatten", "squeeze",
                          "unsqueeze", "alias", "detach"})) {
      return {};
    }
    const auto before = before_reshape(windows, base->shape, result_of(node).shape);
    if (!before) return {};
    return builder_.reshape(mean_of(*base, *before), pooled_shape(windows));
  }

  std::optional<Tensor> through_pooling(const Pooling& first, const Shape& shape,
                                        const Windows& windows) {
    if (first.kind != Pooling::Kind::Average) return {};
    const auto second = before_reshape(windows, pooled_shape(first.windows), shape);
    const auto both = second ? merged(first, *second) : std::nullopt;
    if (!both) return {};
    return builder_.reshape(builder_.binary("mul", mean_of(first.input, *both), first.factor),
                            pooled_shape(windows));
  }

  // Along an axis where the scale varies, the mean is taken after it.
  std::optional<Tensor> through_affine(const Affine& affine, const Windows& windows) {
    Windows inner = windows;
    Windows outer = each_of(pooled_shape(windows));
    for (size_t axis = 0; axis < windows.size(); ++axis) {
      if (affine.scale_shape[axis] == 1) continue;
      outer[axis] = windows[axis];
      inner[axis] = Window::each_of(affine.input.shape[axis]);
    }
    if (keeps(inner, affine.input.shape)) return {};
    std::vector<Term> terms = terms_of(builder_, affine);
    for (Term& term : terms) {
      if (term.scales()) term.operand = guarded_scale(builder_, term);
      if (auto* tensor = std::get_if<Tensor>(&term.operand)) *tensor = mean_of_term(*tensor, inner);
    }
    // A norm subtracts its mean from this one. Both must come from the same rounded values.
    passed_ |= affine.measures_input;
    Tensor value = affine.measures_input ? average(builder_, builder_.widen(affine.input), inner)
                                         : mean_of(affine.input, inner);
    for (const Term& term : terms) value = builder_.binary(term.op, value, term.operand);
    return average(builder_, value, outer);
  }

  // The operand that varies along an axis takes its window. Where both do, it comes after.
  std::optional<Tensor> through_product(Product product, const Shape& shape,
                                        const Windows& windows) {
    const size_t rank = shape.size();
    Windows left = each_of(product.left.shape);
    Windows right = each_of(product.right.shape);
    Windows after = each_of(pooled_shape(windows));
    left.end()[-2] = windows[rank - 2];
    right.end()[product.right_is_transposed ? -2 : -1] = windows[rank - 1];
    for (int back = 3; back <= static_cast<int>(rank); ++back) {
      const auto varying = [&](Windows& side) {
        return back <= std::ssize(side) && side.end()[-back].count > 1 ? &side.end()[-back]
                                                                       : nullptr;
      };
      Window* taker = varying(left) != nullptr ? varying(left) : varying(right);
      if (varying(left) != nullptr && varying(right) != nullptr) taker = &after.end()[-back];
      if (taker != nullptr) *taker = windows.end()[-back];
    }
    const bool sums_left = !keeps(left, product.left.shape);
    const bool sums_right = !keeps(right, product.right.shape);
    if (!sums_left && !sums_right) return {};
    passed_ = true;
    std::optional<Tensor> bias = std::exchange(product.bias, std::nullopt);
    if (bias) bias = mean_of_term(*bias, windows);
    product.left = mean_of(product.left, left);
    product.right = mean_of(product.right, right);
    if (!sums_right) product.right = infinities_as_nan(builder_, product.right);
    Tensor value = multiply(builder_, product);
    if (sums_right) value = infinities_as_nan(builder_, value);
    value = average(builder_, value, after);
    return bias ? builder_.binary("add", value, *bias) : value;
  }

  std::optional<Tensor> through_convolution(ConvCall convolution, const Windows& windows) {
    std::optional<Tensor> bias = std::exchange(convolution.bias, std::nullopt);
    if (bias) bias = mean_of_term(builder_.along_channels(*bias, windows.size()), windows);
    std::optional<Tensor> value = averaged_convolution(builder_, convolution, windows, form_);
    if (!value) return {};
    passed_ = true;
    return bias ? builder_.binary("add", *value, *bias) : value;
  }

  GraphBuilder& builder_;
  const GraphIndex& graph_;
  PoolForm form_;
  bool passed_ = false;
};

bool move_average(GraphBuilder& builder, const Node& site, PoolForm form) {
  const auto pooling = pooling_of(builder.graph(), site);
  if (!pooling || pooling->kind != Pooling::Kind::Average) return false;
  Averager averager(builder, form);
  const Tensor mean = averager.mean_of(pooling->input, pooling->windows);
  builder.define(result_of(site), builder.binary("mul", mean, pooling->factor));
  return averager.passed_anything_costly();
}

}  // namespace

bool sum_before_product(GraphBuilder& builder, const Node& site) {
  return move_average(builder, site, PoolForm::SummedWeights);
}

bool box_sum_before_convolution(GraphBuilder& builder, const Node& site) {
  return move_average(builder, site, PoolForm::BoxSum);
}

}  // namespace ok::rewriting
