// Reads nodes as what they mean, whichever of ATen's spellings they have, and writes them back.
// Each reader gives nothing for a node of another kind, or in a form that no rewrite covers.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/rewrites/graph_builder.h"

namespace ok::rewriting {

bool is_one_of(const Node& node, std::initializer_list<std::string_view> aten_names);
bool has_argument(const Node& node, const std::string& name);  // and it is not None
std::optional<double> number_in(const Node& node, const std::string& name);
// One integer stands for `count` of them. Empty if the argument is anything else.
Shape integers_in(const Node& node, const std::string& name, size_t count = 1);
// Axes `first` to `end` - 1.
Axes axis_range(size_t first, size_t end);

// Batched, with one to three spatial axes.
struct ConvCall {
  Tensor input;
  Tensor weight;
  std::optional<Tensor> bias;
  Shape stride, padding, dilation, output_padding;
  int64_t groups = 1;
  bool transposed = false;

  Shape result_shape() const;
  double flops() const;
};

std::optional<ConvCall> convolution_of(const GraphIndex& graph, const Node& node);
Tensor convolve(GraphBuilder& builder, const ConvCall& convolution);

// Both operands have two axes or more.
struct Product {
  Tensor left;
  Tensor right;
  std::optional<Tensor> bias;
  bool right_is_transposed = false;  // [n, k], as a linear layer keeps it
};

std::optional<Product> product_of(const GraphIndex& graph, const Node& node);
Tensor multiply(GraphBuilder& builder, const Product& product);

// Result i of an axis takes the `size` elements from i * stride on. A whole axis is one window.
struct Window {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t count = 1;

  static Window each_of(int64_t extent) { return {1, 1, extent}; }
  static Window all_of(int64_t extent) { return {extent, extent, 1}; }
  bool keeps(int64_t extent) const { return size == 1 && count == extent; }
};

using Windows = std::vector<Window>;  // one for each axis

Windows each_of(const Shape& shape);
bool keeps(const Windows& windows, const Shape& shape);
Shape pooled_shape(const Windows& windows);

// A floating-point sum, mean, maximum or minimum, over axes or in a pool. No index is used.
struct Pooling {
  enum class Kind { Average, Max, Min };
  Kind kind = Kind::Average;
  Tensor input;
  Windows windows;
  double factor = 1;    // times the average
  bool ragged = false;  // a max pool with padding, dilation or a short last window
};

std::optional<Pooling> pooling_of(const GraphIndex& graph, const Node& node);
// The windows that do both poolings at once, if there are such.
std::optional<Windows> merged(const Pooling& first, const Windows& second);
// Keeps the rank.
Tensor average(GraphBuilder& builder, const Tensor& tensor, const Windows& windows);
// Not for a ragged pooling. Empty if no one operator does it.
std::optional<Tensor> pool(GraphBuilder& builder, const Pooling& pooling);

}  // namespace ok::rewriting
