// max f(x) = f(s * max(s * x)), where f is monotonic, the same over each window, and s is +1 where
// it rises and -1 where it falls. A parameter's sign is read at every call. The same holds for min.
#include <algorithm>
#include <cmath>
#include <limits>

#include "compiler/rewrites/affine.h"
#include "compiler/rewrites/rules.h"

namespace ok::rewriting {
namespace {

// They never fall, and give NaN only for NaN. So not log or sqrt, nor a slope of 0, which meets
// infinity.
bool never_falls(const Node& node) {
  const auto positive = [&](const char* name) {
    const double value = number_in(node, name).value_or(0);
    return value > 0 && std::isnormal(static_cast<float>(value));
  };
  if (node.op == "aten.leaky_relu") return positive("negative_slope");
  if (node.op == "aten.elu")
    return positive("alpha") && positive("scale") && positive("input_scale");
  return node.reads.size() == 1 &&
         is_one_of(node, {"relu", "relu6", "hardtanh", "clamp", "clamp_min", "clamp_max", "tanh",
                          "sigmoid", "hardsigmoid", "exp", "exp2", "expm1", "erf", "atan", "sinh",
                          "asinh", "floor", "ceil"});
}

bool is_same_over_windows(const Affine& affine, const Pooling& pooling) {
  for (size_t axis = 0; axis < pooling.windows.size(); ++axis) {
    const bool varies = affine.scale_shape[axis] > 1 || affine.shift_shape[axis] > 1;
    if (varies && !pooling.windows[axis].keeps(affine.input.shape[axis])) return false;
  }
  return true;
}

struct Link {
  const Node* node;
  Tensor input;
  std::optional<Affine> affine;  // otherwise it never falls
  std::vector<Term> terms;
};

// From the pooling up. It ends at a norm, which needs all of its input.
std::vector<Link> chain_before(GraphBuilder& builder, const Pooling& pooling) {
  const GraphIndex& graph = builder.graph();
  std::vector<Link> chain;
  for (const Node* node = graph.sole_producer(pooling.input); node != nullptr;) {
    const auto affine = affine_of(graph, *node);
    const auto input = graph.operand(*node, "self");
    if (affine && is_same_over_windows(*affine, pooling)) {
      chain.push_back({node, affine->input, affine, terms_of(builder, *affine)});
      if (affine->measures_input) break;
    } else if (never_falls(*node) && input && input->dtype == pooling.input.dtype) {
      chain.push_back({node, *input});
    } else {
      break;
    }
    node = graph.sole_producer(chain.back().input);
  }
  return chain;
}

// The direction of the steps that were passed so far. Where a scale is zero it is zero, so that an
// infinity in the window still gives NaN.
class Direction {
 public:
  explicit Direction(GraphBuilder& builder) : builder_(builder) {}

  void pass(const Term& term) {
    const auto* tensor = std::get_if<Tensor>(&term.sign);
    if (tensor == nullptr) {
      fixed_ *= std::copysign(1.0, std::get<double>(term.sign));
      return;
    }
    // Dividing by infinity is multiplying by zero.
    const Tensor sign =
        builder_.unary("sign", term.op == "div" ? builder_.unary("reciprocal", *tensor) : *tensor);
    varying_ = varying_ ? builder_.binary("mul", *varying_, sign) : sign;
  }

  Tensor times(const Tensor& tensor) const {
    if (!varying_) return builder_.binary("mul", tensor, fixed_);
    const Tensor sign = builder_.cast(builder_.binary("mul", *varying_, fixed_), tensor.dtype);
    return builder_.binary("mul", tensor, sign);
  }

  // A shift by infinity gives NaN at the opposite infinity. The pool keeps that element only if the
  // shift leads away from the extreme, as a mask of -inf before a maximum does.
  Operand guarded_shift(const Term& term, Pooling::Kind kind) const {
    const auto* shift = std::get_if<Tensor>(&term.operand);
    if (shift == nullptr) return term.operand;
    if (varying_) return infinities_as_nan(builder_, *shift);
    const bool upwards = ((kind == Pooling::Kind::Max) == (term.op == "add")) == (fixed_ > 0);
    return builder_.where(builder_.binary("eq", *shift, upwards ? HUGE_VAL : -HUGE_VAL),
                          std::numeric_limits<double>::quiet_NaN(), *shift);
  }

 private:
  GraphBuilder& builder_;
  double fixed_ = 1;
  std::optional<Tensor> varying_;
};

}  // namespace

bool extreme_before_monotonic(GraphBuilder& builder, const Node& site) {
  const auto pooling = pooling_of(builder.graph(), site);
  if (!pooling || pooling->kind == Pooling::Kind::Average) return false;
  std::vector<Link> chain = chain_before(builder, *pooling);
  if (chain.empty()) return false;

  Direction direction(builder);
  for (Link& link : chain) {
    for (auto term = link.terms.rbegin(); term != link.terms.rend(); ++term) {
      if (term->scales()) direction.pass(*term);
      term->operand = term->scales() ? guarded_scale(builder, *term)
                                     : direction.guarded_shift(*term, pooling->kind);
    }
  }
  Pooling moved = *pooling;
  moved.input = direction.times(chain.back().input);
  const std::optional<Tensor> extreme =
      pooling->ragged ? builder.repeat(site, pooling->input, moved.input, result_of(site).shape)
                      : pool(builder, moved);
  if (!extreme) return false;

  Tensor value = direction.times(*extreme);
  for (auto link = chain.rbegin(); link != chain.rend(); ++link) {
    if (!link->affine) value = builder.repeat(*link->node, link->input, value, value.shape);
    for (const Term& term : link->terms) value = builder.binary(term.op, value, term.operand);
    value = builder.cast(value, link->input.dtype);
  }
  builder.define(result_of(site), value);
  return true;
}

}  // namespace ok::rewriting
