#include "codegen/cuda_file.h"

#include <fmt/format.h>

#include "codegen/cuda_step.h"
#include "codegen/model_file.h"
#include "codegen/triton_step.h"
#include "compiler/backend.h"

namespace ok {
namespace {

constexpr int64_t kWorkspaceAlignment = 256;

int64_t bytes_spanned(const Tensor& tensor) {
  int64_t last = 0;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis)
    last += (tensor.shape[axis] - 1) * tensor.strides[axis];
  return (last + 1) * bytes_of(tensor.dtype);
}

// A whole node's kernels are launched by Python of their own.
bool has_launcher(const Step& step, const Schedule& schedule) {
  return step.kernel && !step.kernel->whole && is_cuda(schedule);
}

// Whether the CUDA kernels are the whole model, and read nothing but its inputs and each other.
bool is_whole_model(const Compilation& compilation, const std::vector<Schedule>& schedules) {
  std::set<std::string> in_memory;
  for (const GraphInput& input : compilation.graph().inputs) in_memory.insert(input.tensor.name);
  for (size_t i = 0; i < schedules.size(); ++i) {
    const Step& step = compilation.steps()[i];
    if (compilation.is_free(step)) continue;
    if (!has_launcher(step, schedules[i])) return false;
    for (const Buffer& buffer : step.kernel->buffers) {
      if (in_memory.insert(buffer.tensor.name).second && !buffer.written) return false;
    }
  }
  return true;
}

// What the caller gets of each tensor that it must provide memory for.
std::map<std::string, std::string> roles_of(const Compilation& compilation) {
  const Graph& graph = compilation.graph();
  std::map<std::string, std::string> roles;
  for (const GraphInput& input : graph.inputs) roles[input.tensor.name] = "reads " + input.source;
  for (const std::string& output : graph.outputs) roles.emplace(output, "a result");
  for (const Step& step : compilation.steps()) {
    if (!compilation.is_free(step)) continue;
    for (const std::string& name : graph.nodes[*step.nodes.begin()].reads)
      roles.emplace(name, "a result is a view of it, as model_new.py shows");
  }
  for (const Mutation& mutation : graph.mutations)
    roles[mutation.value] = "the next value of " + mutation.target;
  return roles;
}

// The oldest GPU that has all their instructions. Later ones compile its PTX, except for wgmma.
std::string_view target_of(const std::vector<CudaStep>& steps) {
  if (std::ranges::any_of(steps, &CudaStep::uses_wgmma))
    return "-gencode=arch=compute_90a,code=sm_90a";
  return std::ranges::any_of(steps, &CudaStep::uses_clusters) ? "-arch=sm_90" : "-arch=sm_80";
}

// What each scatter that adds gives, by the copy that it adds to.
std::map<std::string, std::string> sums_by_start(const Compilation& compilation) {
  std::map<std::string, std::string> sums;
  for (const Step& step : compilation.steps()) {
    if (!step.kernel) continue;
    for (const KernelStore& store : step.kernel->stores) {
      const Buffer& buffer = step.kernel->buffers[store.buffer];
      if (store.adds) sums[buffer.overwrites] = buffer.name();
    }
  }
  return sums;
}

std::string run_model(const Compilation& compilation, const std::vector<CudaStep>& steps) {
  std::map<std::string, std::string> roles = roles_of(compilation);
  const std::map<std::string, std::string> sums = sums_by_start(compilation);
  std::map<std::string, Buffer> given;
  Writer body(2);
  int64_t workspace_bytes = 0;
  std::map<std::string, std::string> pointers;
  body.indented([&] {
    for (const CudaStep& step : steps) {
      std::vector<std::string> arguments;
      for (const Buffer& buffer : step.host_parameters()) {
        const std::string& name = buffer.tensor.name;
        if (const auto sum = sums.find(name); sum != sums.end() && roles.contains(sum->second)) {
          // The sum starts as a copy in the caller's memory.
          Buffer result = buffer;
          result.tensor.name = sum->second;
          given.emplace(sum->second, result);
          pointers[name] = sum->second + "_ptr";
        } else if (buffer.scattered && sums.contains(buffer.overwrites)) {
          pointers[name] = pointers.at(buffer.overwrites);
        } else if (buffer.scattered) {
          given.at(buffer.overwrites).written = true;
          roles.at(buffer.overwrites) += ", and writes entries into it";
          roles.erase(name);
          pointers[name] = pointers.at(buffer.overwrites);
        } else if (roles.contains(name)) {
          given.emplace(name, buffer);
          pointers[name] = name + "_ptr";
        } else if (buffer.written) {
          pointers[name] = fmt::format("{}_at_{}", name, workspace_bytes);
          body.line("auto* const {} = reinterpret_cast<{}>(workspace + {});", pointers[name],
                    cuda_pointer_type(buffer), workspace_bytes);
          workspace_bytes +=
              ceil_divide(bytes_spanned(buffer.tensor), kWorkspaceAlignment) * kWorkspaceAlignment;
        }
        arguments.push_back(pointers.at(name));
      }
      arguments.emplace_back("stream");
      body.wrapped(fmt::format("OK_TRY(launch_{}(", step.name()), arguments, "));");
    }
    body.line("return cudaSuccess;");
  });
  Writer out(2);
  out.line("extern \"C\" size_t model_workspace_bytes() {{ return {}; }}\n", workspace_bytes);
  out.line("// The whole model.");
  std::vector<std::string> parameters;
  for (const bool written : {false, true}) {
    for (const auto& [name, buffer] : given) {
      if (buffer.written != written) continue;
      out.line("// {}_ptr: shape {}, strides {}; {}", name, python_tuple(buffer.tensor.shape),
               python_tuple(buffer.tensor.strides), roles.at(name));
      parameters.push_back(fmt::format("{} {}_ptr", cuda_pointer_type(buffer), name));
    }
  }
  parameters.insert(parameters.end(), {"unsigned char* workspace", "cudaStream_t stream"});
  out.wrapped("extern \"C\" cudaError_t run_model(", parameters, ") {");
  return out.text() + body.text() + "}\n";
}

}  // namespace

std::string cuda_file(const Compilation& compilation, const std::vector<Schedule>& schedules) {
  std::vector<CudaStep> steps;
  for (size_t i = 0; i < schedules.size(); ++i) {
    const Step& step = compilation.steps()[i];
    if (!has_launcher(step, schedules[i])) continue;
    steps.push_back(cuda_step(compilation, step, schedules[i],
                              describe_step(compilation.graph(), step, schedules[i])));
  }
  if (steps.empty()) return "";
  const bool is_whole = is_whole_model(compilation, schedules);
  std::string text = fmt::format(
      "// Written by openkernel: the CUDA kernels of model_new.py, each with a launcher.\n"
      "// {}\n"
      "// Every pointer is device memory that starts on a multiple of 16 bytes, and none overlap.\n"
      "//\n"
      "//   nvcc -std=c++17 -fmad=false {} -c kernels.cu\n",
      is_whole ? "`run_model`, at the end, runs them all."
               : "They are only a part of the model: model_new.py shows what runs between them.",
      target_of(steps));
  text += "\n" + cuda_library_text("ok_host.cuh");
  std::set<std::string> included;
  for (const CudaStep& step : steps) {
    for (const std::string& header : step.headers()) {
      if (included.insert(header).second) text += "\n" + cuda_library_text(header);
    }
  }
  for (const CudaStep& step : steps)
    text += "\n" + step.device_source() + "\n" + step.host_source();
  return is_whole ? text + "\n" + run_model(compilation, steps) : text;
}

}  // namespace ok
