// Nodes that scale and shift one tensor by smaller ones: arithmetic with a number or a broadcast
// tensor, and the norms whose statistics are the same all over a channel.
#pragma once

#include <optional>
#include <vector>

#include "compiler/rewrites/patterns.h"

namespace ok::rewriting {

struct Affine {
  const Node* node = nullptr;
  Tensor input;
  // Of the input's rank, with extent 1 where they are the same all along an axis.
  Shape scale_shape;
  Shape shift_shape;
  bool measures_input = false;  // a norm that takes its statistics from the input
};

struct Term {
  std::string op;   // add, sub, mul or div
  Operand operand;  // a finite number, nonzero in a scale, or a tensor of the input's rank
  // A number or a tensor with the sign of a scale, which is known before any statistics.
  Operand sign = 1.0;

  bool scales() const { return op == "mul" || op == "div"; }
};

std::optional<Affine> affine_of(const GraphIndex& graph, const Node& node);
// In order. This also takes over a norm's running statistics, so the node must then be replaced.
std::vector<Term> terms_of(GraphBuilder& builder, const Affine& affine);

// An identity that holds for finite values can give an infinity where PyTorch gives NaN, which a
// later tanh or clamp would hide. Such infinities therefore become NaN.
Tensor infinities_as_nan(GraphBuilder& builder, const Tensor& tensor);
// The same for a scale: an infinite factor, or a divisor of zero.
Operand guarded_scale(GraphBuilder& builder, const Term& term);

}  // namespace ok::rewriting
