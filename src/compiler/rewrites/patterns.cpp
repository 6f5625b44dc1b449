#include "compiler/rewrites/patterns.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

namespace ok::rewriting {
namespace {

constexpr size_t kMostSpatialAxes = 3;

template <typename T>
const T* find_argument(const Node& node, const std::string& name) {
  const auto found = node.arguments.find(name);
  return found == node.arguments.end() ? nullptr : std::get_if<T>(&found->second.value);
}

// All are floating-point tensors of one type.
bool agree(const Tensor& first, const Tensor& second, const std::optional<Tensor>& third) {
  return is_float(first.dtype) && second.dtype == first.dtype &&
         (!third || third->dtype == first.dtype);
}

// The 2 of "aten.avg_pool2d", or 0 if the name lacks `stem`.
size_t axes_in_name(const Node& node, const std::string& stem) {
  const size_t at = node.op.find(stem);
  if (!node.op.starts_with("aten.") || at == std::string::npos) return 0;
  const std::string rest = node.op.substr(at + stem.size());
  for (size_t axes = 1; axes <= kMostSpatialAxes; ++axes) {
    const std::string suffix = std::to_string(axes) + "d";
    if (rest == suffix || rest == suffix + "_with_indices") return axes;
  }
  return 0;
}

bool read_axes(const Node& node, Pooling& pooling) {
  const Shape& shape = pooling.input.shape;
  const auto rank = static_cast<int64_t>(shape.size());
  const Shape axes = integers_in(node, "dim");
  for (int64_t axis = 0; axis < rank; ++axis) {
    const auto names_it = [&](int64_t each) { return (each + rank) % rank == axis; };
    if (!axes.empty() && std::ranges::none_of(axes, names_it)) continue;
    pooling.windows[axis] = Window::all_of(shape[axis]);
    if (node.op == "aten.sum") pooling.factor *= static_cast<double>(shape[axis]);
  }
  return !has_argument(node, "other");
}

bool read_pool(const Node& node, size_t axes, Pooling& pooling) {
  const Shape& shape = pooling.input.shape;
  const Shape sizes = integers_in(node, "kernel_size", axes);
  const Shape strides = integers_in(node, "stride", axes);
  const Shape padding = integers_in(node, "padding", axes);
  const Shape dilation = integers_in(node, "dilation", axes);
  for (size_t i = 0; i < axes; ++i) {
    const size_t axis = shape.size() - axes + i;
    Window& window = pooling.windows[axis];
    window.count = result_of(node).shape[axis];
    if (sizes.empty()) {
      if (shape[axis] % window.count != 0) return false;
      window.size = window.stride = shape[axis] / window.count;
      continue;
    }
    window.size = sizes[i];
    window.stride = strides.empty() ? sizes[i] : strides[i];
    const bool padded = padding.at(i) > 0;
    const bool dilated = !dilation.empty() && dilation[i] > 1;
    if (padded && dilated) return false;  // a window could then hold padding alone
    pooling.ragged |=
        padded || dilated || (window.count - 1) * window.stride + window.size > shape[axis];
  }
  if (const auto divisor = number_in(node, "divisor_override")) {
    pooling.factor = static_cast<double>(element_count(sizes)) / *divisor;
  }
  return !pooling.ragged || (pooling.kind == Pooling::Kind::Max && node.results.size() == 1);
}

// One of PyTorch's pools, if the windows lie along the axes after the first two.
std::optional<Tensor> spatial_pool(GraphBuilder& builder, const std::string& name,
                                   const Tensor& tensor, const Windows& windows) {
  const size_t rank = tensor.shape.size();
  if (rank < 3 || rank - 2 > kMostSpatialAxes || !windows[0].keeps(tensor.shape[0]) ||
      !windows[1].keeps(tensor.shape[1])) {
    return {};
  }
  Shape sizes;
  Shape strides;
  for (size_t axis = 2; axis < rank; ++axis) {
    sizes.push_back(windows[axis].size);
    strides.push_back(windows[axis].stride);
  }
  Arguments arguments{{"self", argument_of(tensor)},
                      {"kernel_size", list_of(sizes)},
                      {"stride", list_of(strides)},
                      {"padding", list_of(Shape(rank - 2, 0))},
                      {"ceil_mode", {false}}};
  if (name == "max_pool") {
    arguments["dilation"] = list_of(Shape(rank - 2, 1));
  } else {
    arguments["count_include_pad"] = {true};
  }
  return builder.call(name + std::to_string(rank - 2) + "d", std::move(arguments),
                      pooled_shape(windows), tensor.dtype);
}

// The axes that the windows reduce, if they take each whole.
std::optional<Axes> whole_axes(const Windows& windows, const Shape& shape) {
  Axes axes;
  for (const int axis : axis_range(0, shape.size())) {
    if (windows[axis].keeps(shape[axis])) continue;
    if (windows[axis].size != shape[axis]) return {};
    axes.push_back(axis);
  }
  return axes;
}

Tensor average_along(GraphBuilder& builder, const Tensor& tensor, size_t axis,
                     const Window& window) {
  Shape shape = tensor.shape;
  const int64_t extent = std::exchange(shape[axis], window.count);
  const int64_t outer = element_count({shape.begin(), shape.begin() + static_cast<int>(axis)});
  const int64_t inner = element_count(shape) / outer / window.count;
  if (window.stride == window.size && window.size * window.count == extent) {
    const Tensor split = builder.reshape(tensor, {outer, window.count, window.size, inner});
    return builder.reshape(builder.reduce("mean", split, {2}), shape);
  }
  const Tensor planes = builder.reshape(tensor, {1, outer, extent, inner});
  Windows windows = each_of(planes.shape);
  windows[2] = window;
  return builder.reshape(*spatial_pool(builder, "avg_pool", planes, windows), shape);
}

}  // namespace

bool is_one_of(const Node& node, std::initializer_list<std::string_view> aten_names) {
  return node.op.starts_with("aten.") &&
         std::ranges::count(aten_names, std::string_view(node.op).substr(5)) > 0;
}

bool has_argument(const Node& node, const std::string& name) {
  return node.arguments.contains(name) && find_argument<std::monostate>(node, name) == nullptr;
}

std::optional<double> number_in(const Node& node, const std::string& name) {
  if (const auto* real = find_argument<double>(node, name)) return *real;
  if (const auto* whole = find_argument<int64_t>(node, name)) return static_cast<double>(*whole);
  if (const auto* flag = find_argument<bool>(node, name)) return *flag ? 1 : 0;
  return {};
}

Shape integers_in(const Node& node, const std::string& name, size_t count) {
  Shape values;
  if (const auto* one = find_argument<int64_t>(node, name)) values = {*one};
  if (const auto* items = find_argument<std::vector<Argument>>(node, name)) {
    for (const Argument& item : *items) {
      const auto* value = std::get_if<int64_t>(&item.value);
      if (value == nullptr) return {};
      values.push_back(*value);
    }
  }
  return values.size() == 1 ? Shape(count, values[0]) : values;
}

Axes axis_range(size_t first, size_t end) {
  Axes axes(end - first);
  std::iota(axes.begin(), axes.end(), static_cast<int>(first));
  return axes;
}

Shape ConvCall::result_shape() const {
  Shape shape{input.shape[0], transposed ? weight.shape[1] * groups : weight.shape[0]};
  for (size_t i = 0; i < stride.size(); ++i) {
    const int64_t extent = input.shape[i + 2];
    const int64_t reach = (weight.shape[i + 2] - 1) * dilation[i] + 1;
    shape.push_back(transposed
                        ? (extent - 1) * stride[i] + reach - 2 * padding[i] + output_padding[i]
                        : (extent + 2 * padding[i] - reach) / stride[i] + 1);
  }
  return shape;
}

double ConvCall::flops() const {
  const int64_t terms = element_count(weight.shape) / weight.shape[0];
  return 2.0 * static_cast<double>(terms) *
         static_cast<double>(element_count(transposed ? input.shape : result_shape()));
}

std::optional<ConvCall> convolution_of(const GraphIndex& graph, const Node& node) {
  const bool transposed = axes_in_name(node, ".conv_transpose") > 0;
  if (!transposed && axes_in_name(node, ".conv") == 0 && node.op != "aten.convolution") return {};
  const auto input = graph.operand(node, "input");
  const auto weight = graph.operand(node, "weight");
  const auto bias = graph.operand(node, "bias");
  if (!input || !weight || bias.has_value() != has_argument(node, "bias") ||
      !agree(*input, *weight, bias) || input->shape.size() != weight->shape.size()) {
    return {};
  }
  const size_t axes = input->shape.size() - 2;
  ConvCall found{*input,
                 *weight,
                 bias,
                 integers_in(node, "stride", axes),
                 integers_in(node, "padding", axes),
                 integers_in(node, "dilation", axes),
                 integers_in(node, "output_padding", axes),
                 integers_in(node, "groups").at(0),
                 transposed || number_in(node, "transposed") == 1};
  found.output_padding.resize(axes);
  if (const auto* mode = find_argument<std::string>(node, "padding")) {
    for (size_t i = 0; i < axes; ++i) {
      const int64_t both_sides = (weight->shape[i + 2] - 1) * found.dilation.at(i);
      found.padding.push_back(*mode == "same" ? both_sides / 2 : 0);
    }
  }
  // Uneven "same" padding gives another shape.
  if (found.result_shape() != result_of(node).shape) return {};
  return found;
}

Tensor convolve(GraphBuilder& builder, const ConvCall& convolution) {
  Arguments arguments{{"input", argument_of(convolution.input)},
                      {"weight", argument_of(convolution.weight)},
                      {"bias", convolution.bias ? argument_of(*convolution.bias) : Argument()},
                      {"stride", list_of(convolution.stride)},
                      {"padding", list_of(convolution.padding)},
                      {"dilation", list_of(convolution.dilation)},
                      {"groups", {convolution.groups}}};
  const size_t axes = convolution.stride.size();
  std::string op = "conv" + std::to_string(axes) + "d";
  if (convolution.transposed) {
    arguments["output_padding"] = list_of(convolution.output_padding);
    op = "conv_transpose" + std::to_string(axes) + (axes == 1 ? "d" : "d.input");
  }
  return builder.call(op, std::move(arguments), convolution.result_shape(),
                      convolution.input.dtype);
}

std::optional<Product> product_of(const GraphIndex& graph, const Node& node) {
  std::array<std::string, 3> names;
  if (node.op == "aten.linear") names = {"input", "weight", "bias"};
  if (node.op == "aten.matmul") names = {"self", "other", ""};
  if (is_one_of(node, {"mm", "bmm"})) names = {"self", "mat2", ""};
  if (node.op == "aten.addmm" && number_in(node, "alpha") == 1 && number_in(node, "beta") == 1) {
    names = {"mat1", "mat2", "self"};
  }
  const auto left = graph.operand(node, names[0]);
  const auto right = graph.operand(node, names[1]);
  const auto bias = graph.operand(node, names[2]);
  if (!left || !right || bias.has_value() != has_argument(node, names[2]) ||
      !agree(*left, *right, bias) || result_of(node).dtype != left->dtype ||
      left->shape.size() < 2 || right->shape.size() < 2) {
    return {};
  }
  return Product{*left, *right, bias, node.op == "aten.linear"};
}

Tensor multiply(GraphBuilder& builder, const Product& product) {
  const Tensor right =
      product.right_is_transposed ? builder.permute(product.right, {1, 0}) : product.right;
  const Tensor result = builder.multiply(product.left, right);
  return product.bias ? builder.binary("add", result, *product.bias) : result;
}

Windows each_of(const Shape& shape) {
  Windows windows(shape.size());
  std::ranges::transform(shape, windows.begin(), &Window::each_of);
  return windows;
}

bool keeps(const Windows& windows, const Shape& shape) {
  return std::ranges::equal(windows, shape, &Window::keeps);
}

Shape pooled_shape(const Windows& windows) {
  Shape shape(windows.size());
  std::ranges::transform(windows, shape.begin(), &Window::count);
  return shape;
}

std::optional<Pooling> pooling_of(const GraphIndex& graph, const Node& node) {
  using enum Pooling::Kind;
  const size_t averaged = axes_in_name(node, "avg_pool");
  const size_t axes = std::max(
      {averaged, axes_in_name(node, ".max_pool"), axes_in_name(node, ".adaptive_max_pool")});
  if (axes == 0 && !is_one_of(node, {"sum", "mean", "amax", "max", "amin", "min"})) return {};
  const auto input = graph.operand(node, "self");
  if (!input || input->shape.empty() || element_count(result_of(node).shape) == 0 ||
      !agree(*input, result_of(node), {}) ||
      (node.results.size() > 1 && graph.is_used(result_of(node, 1).name))) {
    return {};
  }
  Pooling pooling{.kind = Max, .input = *input, .windows = each_of(input->shape)};
  if (averaged > 0 || is_one_of(node, {"sum", "mean"})) pooling.kind = Average;
  if (is_one_of(node, {"amin", "min"})) pooling.kind = Min;
  if (axes > 0 ? !read_pool(node, axes, pooling) : !read_axes(node, pooling)) return {};
  return pooling;
}

std::optional<Windows> merged(const Pooling& first, const Windows& second) {
  if (first.ragged) return {};
  Windows windows;
  for (size_t axis = 0; axis < second.size(); ++axis) {
    const Window& inner = first.windows[axis];
    const Window& outer = second[axis];
    // An extreme may take an element twice. Neither may skip one.
    const bool adjoins = first.kind == Pooling::Kind::Average ? inner.stride == inner.size
                                                              : inner.stride <= inner.size;
    if (outer.size > 1 && !adjoins) return {};
    windows.push_back(
        {(outer.size - 1) * inner.stride + inner.size, outer.stride * inner.stride, outer.count});
  }
  return windows;
}

Tensor average(GraphBuilder& builder, const Tensor& tensor, const Windows& windows) {
  if (const auto axes = whole_axes(windows, tensor.shape)) {
    return builder.reduce("mean", tensor, *axes);
  }
  if (const auto pooled = spatial_pool(builder, "avg_pool", tensor, windows)) return *pooled;
  Tensor result = tensor;
  for (size_t axis = 0; axis < windows.size(); ++axis) {
    if (windows[axis].keeps(tensor.shape[axis])) continue;
    result = average_along(builder, result, axis, windows[axis]);
  }
  return result;
}

std::optional<Tensor> pool(GraphBuilder& builder, const Pooling& pooling) {
  const Tensor& input = pooling.input;
  if (pooling.kind == Pooling::Kind::Average) {
    return builder.binary("mul", average(builder, builder.widen(input), pooling.windows),
                          pooling.factor);
  }
  const bool largest = pooling.kind == Pooling::Kind::Max;
  if (const auto axes = whole_axes(pooling.windows, input.shape)) {
    return builder.reduce(largest ? "amax" : "amin", input, *axes);
  }
  return largest ? spatial_pool(builder, "max_pool", input, pooling.windows) : std::nullopt;
}

}  // namespace ok::rewriting
