// cuDNN's tensor-core kernels work in channels-last, and convert other tensors on the way in and
// out. Here the copy in can fuse with what comes before, and what follows reads the result as it
// is. That includes the bias, which PyTorch would add in a pass of its own.
#include <utility>

#include "compiler/rewrites/patterns.h"
#include "compiler/rewrites/rules.h"

namespace ok::rewriting {
namespace {

Shape channels_last_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  int64_t stride = shape[1];
  for (size_t axis = shape.size() - 1; axis > 1; --axis) {
    strides[axis] = std::exchange(stride, stride * shape[axis]);
  }
  strides[0] = stride;
  return strides;
}

Tensor in_channels_last(GraphBuilder& builder, const Tensor& tensor) {
  const Shape strides = channels_last_strides(tensor.shape);
  return tensor.strides == strides ? tensor : builder.copy(tensor, strides);
}

}  // namespace

bool channels_last(GraphBuilder& builder, const Node& site) {
  auto convolution = convolution_of(builder.graph(), site);
  if (!convolution || convolution->stride.size() < 2 || !site.kept_for_pytorch.empty())
    return false;
  const std::optional<Tensor> bias = std::exchange(convolution->bias, std::nullopt);
  convolution->input = in_channels_last(builder, convolution->input);
  convolution->weight = in_channels_last(builder, convolution->weight);
  Tensor value = convolve(builder, *convolution);
  value.strides = channels_last_strides(value.shape);
  Node& call = builder.maker(value);
  call.results = {value};
  call.kept_for_pytorch = "cuDNN runs it in channels-last";
  if (bias) value = builder.binary("add", value, builder.along_channels(*bias, value.shape.size()));
  builder.define(result_of(site), value);
  return true;
}

}  // namespace ok::rewriting
