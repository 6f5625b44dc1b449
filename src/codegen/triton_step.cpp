#include "codegen/triton_step.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ok {
namespace {

std::vector<Tensor> tensors_where(const Kernel& kernel, bool written) {
  std::vector<Tensor> tensors;
  for (const Buffer& buffer : kernel.buffers) {
    if (buffer.written == written) tensors.push_back(buffer.tensor);
  }
  return tensors;
}

}  // namespace

std::vector<Tensor> tensors_read(const Kernel& kernel) { return tensors_where(kernel, false); }

std::vector<Tensor> tensors_written(const Kernel& kernel) { return tensors_where(kernel, true); }

std::vector<std::string> names_of(const std::vector<Tensor>& tensors) {
  std::vector<std::string> names(tensors.size());
  std::ranges::transform(tensors, names.begin(), &Tensor::name);
  return names;
}

void print_allocation(Writer& out, const Tensor& tensor) {
  out.list(tensor.name + " = ok_empty",
           {python_tuple(tensor.extents()), python_tuple(tensor.steps()),
            fmt::format("torch.{}", name_of(tensor.dtype)), "device"});
}

std::vector<std::string> size_parameters(const Kernel& kernel) {
  std::vector<std::string> parameters;
  for (const auto& [name, example] : kernel.sizes)
    parameters.push_back(fmt::format("{}={}", name, example));
  return parameters;
}

std::vector<std::string> size_names(const Kernel& kernel) {
  std::vector<std::string> names;
  for (const auto& [name, example] : kernel.sizes) names.push_back(name);
  return names;
}

TritonStep::TritonStep(const Kernel& kernel, std::string name)
    : kernel_(kernel), name_(std::move(name)) {
  for (const Buffer& buffer : kernel.buffers) {
    add_argument(buffer.tensor.name + "_ptr", buffer.tensor.name);
  }
}

void TritonStep::add_scratch(const std::string& name, DType dtype, const Extent& elements) {
  scratch_.push_back({.name = name, .dtype = dtype});
  scratch_.back().set_layout({elements}, {1});
  add_argument(name + "_ptr", name);
}

void TritonStep::add_argument(const std::string& name, const std::string& expression) {
  arguments_.emplace_back(name, expression);
}

void TritonStep::obtain(const std::string& tensor, std::function<void(Writer&)> print) {
  obtained_[tensor] = std::move(print);
}

void TritonStep::add_launch(const Launch& launch, const Body& body) {
  Writer code;
  TritonPrinter printer(kernel_, code);
  code.indented([&] {
    for (const auto& [name, value] : launch.constants)
      code.line("{}: tl.constexpr = {}", name, value);
    body(code, printer);
  });
  std::vector<std::string> parameters;
  std::vector<std::string> arguments;
  for (const auto& [name, expression] : arguments_) {
    if (!mentions(code.text(), name)) continue;
    parameters.push_back(name);
    arguments.push_back(expression);
  }
  // Triton would otherwise compile the kernel again for 1, and for multiples of 16.
  std::vector<std::string> unspecialized;
  for (const std::string& size : size_names(kernel_)) {
    if (!mentions(code.text(), size)) continue;
    parameters.push_back(size);
    arguments.push_back(size);
    unspecialized.push_back(fmt::format("\"{}\"", size));
  }
  const std::string name = fmt::format("{}{}_kernel", name_, launch.suffix);
  Writer head;
  head.line("@triton.jit{}",
            unspecialized.empty() ? "" : "(do_not_specialize=[" + joined(unspecialized) + "])");
  head.list("def " + name, parameters, ":");
  kernels_.push_back(head.text() + code.text());

  arguments.push_back(fmt::format("num_warps={}", launch.warps));
  arguments.insert(arguments.end(), launch.options.begin(), launch.options.end());
  if (mentions(code.text(), "device_assert"))
    arguments.insert(arguments.end(), {"debug=True", "sanitize_overflow=False"});
  // A fused multiply-add makes x * s - max(x * s) nonzero at the maximum, and its exp can overflow.
  arguments.emplace_back("enable_fp_fusion=False");
  // `ok_launch` would keep an entry for every size.
  if (!unspecialized.empty()) {
    launches_.emplace_back(fmt::format("{}[({},)]", name, launch.programs.text()),
                           std::move(arguments));
    return;
  }
  arguments.insert(arguments.begin(), {name, launch.programs.text(), "device"});
  launches_.emplace_back("ok_launch", std::move(arguments));
}

std::string TritonStep::source(const std::vector<std::string>& description) const {
  std::string header;
  for (const std::string& line : description) header += "# " + line + "\n";
  Writer out;
  for (const std::string& kernel : kernels_) out.block(std::exchange(header, "") + kernel);

  std::vector<std::string> parameters = names_of(tensors_read(kernel_));
  parameters.insert(parameters.begin(), "device");
  for (const std::string& size : size_parameters(kernel_)) parameters.push_back(size);
  Writer launcher;
  launcher.list("def launch_" + name_, parameters, ":");
  launcher.indented([&] {
    for (const Buffer& buffer : kernel_.buffers) {
      if (obtained_.contains(buffer.tensor.name)) {
        obtained_.at(buffer.tensor.name)(launcher);
      } else if (!buffer.overwrites.empty()) {
        launcher.line("{} = {}", buffer.tensor.name, buffer.overwrites);
      } else if (buffer.written) {
        print_allocation(launcher, buffer.tensor);
      }
    }
    for (const Tensor& tensor : scratch_) print_allocation(launcher, tensor);
    for (const auto& [callee, arguments] : launches_) launcher.list(callee, arguments);
    launcher.line("return {}", joined(names_of(tensors_written(kernel_))));
  });
  out.block(launcher.text());
  return out.text();
}

}  // namespace ok
