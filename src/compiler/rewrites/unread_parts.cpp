// A slice of a matmul's rows or columns, or of a convolution's images or channels, needs only that
// slice of one operand. It passes the scales and biases in between.
#include <algorithm>
#include <utility>

#include "compiler/rewrites/affine.h"
#include "compiler/rewrites/rules.h"

namespace ok::rewriting {
namespace {

class Slicer {
 public:
  // The axis is counted from the last, as 1, so that it means the same in a broadcast operand.
  Slicer(GraphBuilder& builder, size_t back, const Slice& slice)
      : builder_(builder), graph_(builder.graph()), back_(back), slice_(slice) {}

  std::optional<Tensor> part_of(const Tensor& tensor) {
    const Node* node = graph_.sole_producer(tensor);
    if (node == nullptr) return {};
    if (const auto product = product_of(graph_, *node)) return of_product(*product);
    if (const auto convolution = convolution_of(graph_, *node)) return of_convolution(*convolution);
    const auto affine = affine_of(graph_, *node);
    auto value = affine && !affine->measures_input ? part_of(affine->input) : std::nullopt;
    if (!value) return {};
    for (Term& term : terms_of(builder_, *affine)) {
      if (auto* operand = std::get_if<Tensor>(&term.operand)) *operand = cut(*operand, back_);
      value = builder_.binary(term.op, *value, term.operand);
    }
    return value;
  }

 private:
  Tensor cut(const Tensor& tensor, size_t back) {
    const size_t rank = tensor.shape.size();
    if (back > rank || tensor.shape[rank - back] == 1) return tensor;
    return builder_.slice(tensor, rank - back, slice_);
  }

  Tensor of_product(Product product) {
    if (back_ != 1) product.left = cut(product.left, back_);
    if (back_ != 2) {
      product.right = cut(product.right, back_ == 1 && product.right_is_transposed ? 2 : back_);
    }
    if (product.bias) product.bias = cut(*product.bias, back_);
    return multiply(builder_, product);
  }

  std::optional<Tensor> of_convolution(ConvCall call) {
    const size_t rank = call.input.shape.size();
    if (back_ == rank) {
      call.input = cut(call.input, back_);
    } else if (back_ == rank - 1 && call.groups == 1) {
      call.weight = cut(call.weight, call.transposed ? rank - 1 : rank);
      if (call.bias) call.bias = cut(*call.bias, 1);
    } else {
      return {};
    }
    return convolve(builder_, call);
  }

  GraphBuilder& builder_;
  const GraphIndex& graph_;
  size_t back_;
  Slice slice_;
};

}  // namespace

bool drop_unread_part(GraphBuilder& builder, const Node& site) {
  if (!is_one_of(site, {"slice", "select"}) || builder.graph().sees_storage()) return false;
  const auto whole = builder.graph().operand(site, "self");
  const Tensor& result = result_of(site);
  if (!whole || element_count(result.shape) == 0 ||
      element_count(result.shape) == element_count(whole->shape)) {
    return false;
  }
  const auto rank = std::ssize(whole->shape);
  const int64_t axis = (integers_in(site, "dim").at(0) + rank) % rank;
  const bool selects = site.op == "aten.select";
  const Shape given = integers_in(site, selects ? "index" : "start");
  const int64_t start = given.empty() ? 0 : given[0];
  const Slice slice{std::max<int64_t>(start < 0 ? start + whole->shape[axis] : start, 0),
                    selects ? 1 : result.shape[axis],
                    selects ? 1 : integers_in(site, "step").at(0)};
  const std::optional<Tensor> part = Slicer(builder, rank - axis, slice).part_of(*whole);
  if (part) builder.define(result, *part);
  return part.has_value();
}

}  // namespace ok::rewriting
