#include "compiler/recurrent_layer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "compiler/backend.h"
#include "compiler/recurrent_schedule.h"

namespace ok {
namespace {

constexpr std::array<std::string_view, 4> kOperators{"aten.lstm", "aten.gru", "aten.rnn_tanh",
                                                     "aten.rnn_relu"};
constexpr std::array<std::string_view, 4> kNames{"LSTM", "GRU", "Tanh RNN", "ReLU RNN"};
constexpr int kOldestArchitecture = 80;

template <class Type>
Type argument(const Kernel& kernel, const std::string& name) {
  return std::get<Type>(kernel.whole->node.arguments.at(name).value);
}

// An argument that is a tensor, or a list of them.
std::vector<Tensor> tensors(const Kernel& kernel, const std::string& name) {
  const Argument& given = kernel.whole->node.arguments.at(name);
  const auto* list = std::get_if<std::vector<Argument>>(&given.value);
  std::vector<Tensor> found;
  for (const Argument& item : list != nullptr ? *list : std::vector{given}) {
    found.push_back(
        std::ranges::find(kernel.buffers, std::get<TensorName>(item.value).name, &Buffer::name)
            ->tensor);
  }
  return found;
}

bool takes(const Node& node) { return std::ranges::count(kOperators, node.op) > 0; }

bool drops_out(const Kernel& kernel) {
  const auto& rate = kernel.whole->node.arguments.at("dropout").value;
  const auto* real = std::get_if<double>(&rate);
  const bool positive = real != nullptr ? *real > 0 : std::get<int64_t>(rate) > 0;
  return positive && argument<bool>(kernel, "train") && argument<int64_t>(kernel, "num_layers") > 1;
}

std::string refusal(const Kernel& kernel, const Gpu& gpu) {
  if (kernel.whole->node.overload != "input") return "its sequences are packed";
  if (gpu.architecture < kOldestArchitecture) return "its kernel needs an A100 or a later GPU";
  const RecurrentLayer layer = recurrent_layer(kernel);
  if (layer.states.back().shape != layer.states.front().shape) return "it projects its state";
  if (std::ranges::any_of(layer.parameters, &Tensor::is_dynamic)) return "its weights change size";
  if (drops_out(kernel)) return "it has dropout between its layers";
  for (const Buffer& buffer : kernel.buffers) {
    if (buffer.tensor.dtype != layer.dtype) return "its tensors are of several types";
    if (element_count(buffer.tensor.shape) == 0) return "it has an empty tensor";
  }
  if (layer.dtype != DType::F32 && !is_half(layer.dtype)) return "it is not fp32, fp16 or bf16";
  if (recurrent_schedules(kernel, gpu).empty())
    return fmt::format("the weights of {} hidden units do not fit on the chip", layer.hidden);
  return "";
}

std::vector<Schedule> schedules(const Kernel& kernel, const Gpu& gpu) {
  std::vector<Schedule> all = to_schedules(recurrent_schedules(kernel, gpu));
  std::ranges::transform(all, all.begin(), as_cuda);
  return all;
}

// The launcher reads the steps and the batch from its tensors.
SizeExamples sizes(const Kernel& /*kernel*/) { return {}; }

std::string describe(const Kernel& kernel) {
  const RecurrentLayer layer = recurrent_layer(kernel);
  return fmt::format("{} of {} {}layer{}, with {} inputs and {} hidden units.",
                     kNames.at(static_cast<size_t>(layer.kind)), layer.layers,
                     layer.directions == 2 ? "bidirectional " : "", layer.layers > 1 ? "s" : "",
                     layer.inputs, layer.hidden);
}

std::string arithmetic(const Kernel& kernel, const Schedule& schedule) {
  const RecurrentLayer layer = recurrent_layer(kernel);
  if (is_half(layer.dtype)) return layer.dtype == DType::F16 ? "fp16" : "bf16";
  if (parse_schedule<RecurrentSchedule>(without_backend(schedule)).pieces == 1) return "tf32";
  return layer.kind == RecurrentKind::Relu ? "tf32x3" : "fp16x3";
}

}  // namespace

int64_t RecurrentLayer::gates() const {
  return kind == RecurrentKind::Lstm ? 4 : kind == RecurrentKind::Gru ? 3 : 1;
}

RecurrentLayer recurrent_layer(const Kernel& kernel) {
  RecurrentLayer layer;
  layer.kind = static_cast<RecurrentKind>(std::ranges::find(kOperators, kernel.whole->node.op) -
                                          kOperators.begin());
  layer.input = tensors(kernel, "input").front();
  layer.states = tensors(kernel, "hx");
  layer.parameters = tensors(kernel, "params");
  layer.dtype = layer.input.dtype;
  layer.has_biases = argument<bool>(kernel, "has_biases");
  layer.batch_first = argument<bool>(kernel, "batch_first");
  layer.layers = argument<int64_t>(kernel, "num_layers");
  layer.directions = argument<bool>(kernel, "bidirectional") ? 2 : 1;
  layer.steps = layer.input.shape.at(layer.batch_first ? 1 : 0);
  layer.batch = layer.input.shape.at(layer.batch_first ? 0 : 1);
  layer.inputs = layer.input.shape.at(2);
  layer.hidden = layer.states.back().shape.at(2);
  return layer;
}

const WholeNodeFamily& recurrent_family() {
  static const WholeNodeFamily kFamily{.family = Family::Recurrent,
                                       .takes = takes,
                                       .refusal = refusal,
                                       .schedules = schedules,
                                       .fields = field_ranges<RecurrentSchedule>,
                                       .describe = describe,
                                       .arithmetic = arithmetic,
                                       .sizes = sizes};
  return kFamily;
}

}  // namespace ok
