#include "codegen/model_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "codegen/cuda_step.h"
#include "codegen/dynamic_sizes.h"
#include "codegen/python_helpers.h"
#include "codegen/replay_class.h"
#include "codegen/training_function.h"
#include "codegen/triton_conv.h"
#include "codegen/triton_step.h"
#include "codegen/whole_node_source.h"
#include "compiler/backend.h"
#include "compiler/rewrites.h"
#include "support/error.h"

namespace ok {
namespace {

constexpr size_t kOperatorsPerLine = 6;

const Kernel& kernel_of(const Step& step) {
  if (!step.kernel) throw InternalError("a PyTorch call has no kernel");
  return *step.kernel;
}

}  // namespace

std::vector<std::string> describe_step(const Graph& graph, const Step& step,
                                       const Schedule& schedule) {
  const Kernel& kernel = kernel_of(step);
  const MatmulCore& core = kernel.matmul;
  std::vector<std::string> lines;
  if (kernel.whole) {
    lines.push_back(kernel.whole->family->describe(kernel));
  } else if (kernel.family == Family::Matmul) {
    lines.push_back(fmt::format("Matmul of {} x {} x {} (m, n, k), batch {}, in {}.", core.m,
                                core.n, core.k, core.batch, name_of(core.arithmetic)));
  } else if (kernel.family == Family::Conv) {
    lines.push_back(fmt::format("Convolution of {}.", kernel.conv.geometry.text()));
  } else if (kernel.family == Family::Reduction) {
    lines.push_back(fmt::format("Reduction of {} rows of {}.", kernel.rows, kernel.columns));
  } else {
    lines.push_back(fmt::format("Pointwise over {} elements.", kernel.columns));
  }
  if (kernel.is_dynamic()) lines.emplace_back("That is at the example's sizes; it takes any.");
  const auto add_list = [&](std::string head, const std::vector<std::string>& items) {
    for (size_t i = 0; i < items.size(); ++i) {
      if (i % kOperatorsPerLine == 0) lines.push_back(std::exchange(head, " "));
      lines.back() += " " + items[i] + (i + 1 < items.size() ? "," : ".");
    }
  };
  std::vector<std::string> operators;
  for (const int node : step.nodes) operators.push_back(first_result_name(graph.nodes[node]));
  add_list("Computes", operators);
  std::vector<std::string> settings;
  for (const auto& [name, value] : without_backend(schedule))
    settings.push_back(fmt::format("{}={}", name, value));
  add_list("Schedule:", settings);
  return lines;
}

namespace {

std::string step_source(const Compilation& compilation, const Step& step,
                        const Schedule& schedule) {
  const std::vector<std::string> description = describe_step(compilation.graph(), step, schedule);
  const Kernel& kernel = kernel_of(step);
  if (kernel.whole) return whole_node_source(kernel, step.name, schedule, description);
  require_legal(!is_cuda(schedule) || !kernel.is_dynamic(), "CUDA kernels take no dynamic sizes");
  if (is_cuda(schedule)) return cuda_step(compilation, step, schedule, description).python_source();
  const auto source = [&](const Kernel& printed, const auto& emit, const auto& parsed) {
    TritonStep triton(printed, step.name);
    emit(triton, parsed);
    return triton.source(description);
  };
  if (kernel.family == Family::Matmul) {
    const auto parsed = parse_schedule<MatmulSchedule>(schedule);
    parsed.check(kernel.matmul);
    return source(kernel, emit_matmul, parsed);
  }
  if (kernel.family == Family::Conv) {
    const auto parsed = parse_schedule<ConvSchedule>(schedule);
    parsed.check(kernel.conv);
    return source(kernel, emit_conv, parsed);
  }
  if (kernel.family == Family::Reduction) {
    const auto parsed = parse_schedule<ReductionSchedule>(schedule);
    parsed.check();
    return source(kernel, emit_reduction, parsed);
  }
  const auto parsed = parse_schedule<PointwiseSchedule>(schedule);
  parsed.check(kernel);
  return source(parsed.columns > 0 ? compilation.tiled_kernel(step, parsed.columns) : kernel,
                emit_pointwise, parsed);
}

// A step that repeats an earlier one, schedule and all, takes its launcher.
void print_steps(const Compilation& compilation, const std::vector<Schedule>& schedules,
                 Writer& out) {
  const std::vector<Step>& steps = compilation.steps();
  std::map<std::pair<size_t, Schedule>, size_t> printed;
  Writer repeats;
  for (size_t i = 0; i < steps.size(); ++i) {
    if (!steps[i].kernel) continue;
    const size_t first = printed.emplace(std::pair(steps[i].twin, schedules[i]), i).first->second;
    if (first == i) {
      out.block(step_source(compilation, steps[i], schedules[i]));
    } else {
      repeats.line("launch_{} = launch_{}", steps[i].name, steps[first].name);
    }
  }
  if (!repeats.text().empty()) out.block("# Steps that repeat another.\n" + repeats.text());
}

std::string built_for(const Graph& graph) {
  Writer out;
  out.line("# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.");
  out.line("OK_BUILT_FOR = (");
  out.indented([&] {
    for (const GraphInput& input : graph.inputs) {
      const Tensor& tensor = input.tensor;
      out.line("(\"{}\", torch.{}, {}, {}, {}),", tensor.name, tensor.dtype_name,
               python_tuple(tensor.shape), python_tuple(tensor.strides),
               tensor.on_host ? "True" : "False");
    }
  });
  out.line(")");
  return out.text();
}

std::string_view obstacle_function(const Graph& graph) {
  constexpr size_t kMostTensorsToCheckInPython = 12;
  if (handover_of(graph)) return "ok_training_obstacle";
  if (!graph.sizes.empty()) return "ok_size_obstacle";
  return graph.inputs.size() > kMostTensorsToCheckInPython ? "ok_quick_obstacle" : "ok_obstacle";
}

bool adds_with_atomics(const Compilation& compilation) {
  return std::ranges::any_of(compilation.steps(), [](const Step& step) {
    return step.kernel && step.kernel->adds_with_atomics();
  });
}

// Its locals start with `ok_`, since they share a scope with the reference's own parameters.
std::string model_class(const Compilation& compilation) {
  const Graph& graph = compilation.graph();
  const Host& host = graph.host;
  const auto after_self = [](const std::string& list) {
    return list.empty() ? "self" : "self, " + list;
  };
  const auto on_device = std::ranges::find(
      graph.inputs, false, [](const GraphInput& input) { return input.tensor.on_host; });
  std::vector<std::string> sources;
  for (const GraphInput& input : graph.inputs) sources.push_back(input.source);
  if (sources.size() == 1) sources[0] += ",";

  Writer out;
  out.line("class ModelNew(Model):");
  out.line(
      "    \"\"\"`Model`, run by the kernels above whenever a call is one they were built "
      "for.\"\"\"\n");
  out.indented([&] {
    out.line("def forward({}):", after_self(host.parameters));
    out.indented([&] {
      out.line(
          "ok_reason = \"its mode, settings or arguments differ from those it was built for\"");
      out.line("if matches_trace({}):", after_self(host.arguments));
      out.indented([&] {
        out.list("ok_tensors = ", sources);
        if (on_device == graph.inputs.end()) {
          out.line("ok_device = torch.device(\"cuda\" if torch.cuda.is_available() else \"cpu\")");
        } else {
          out.line("ok_device = getattr(ok_tensors[{}], \"device\", None)",
                   on_device - graph.inputs.begin());
        }
        out.line("ok_reason = {}(ok_tensors, ok_device)", obstacle_function(graph));
        if (adds_with_atomics(compilation)) {
          out.line("if torch.are_deterministic_algorithms_enabled():");
          out.line("    ok_reason = \"its kernels add with atomics, which are not deterministic\"");
        }
        out.line("if ok_reason is None:");
        out.line(
            "    with torch.cuda.device(ok_device.index if ok_device.type == \"cuda\" else -1):");
        out.line("        return ok_run(self, ok_device, *ok_tensors)");
      });
      out.line("ok_warn(ok_reason)");
      out.line("return super().forward({})", host.arguments);
    });
  });
  return out.text();
}

}  // namespace

StepModule step_module(const Compilation& compilation, const Step& step, const Schedule& schedule) {
  const std::string code = step_source(compilation, step, schedule);
  Writer out;
  out.block(python_preamble(code));
  out.block(cuda_preamble(code));
  out.block(code);
  return {out.text(), "launch_" + step.name, tensors_read(kernel_of(step))};
}

std::string model_file(const Compilation& compilation, const std::vector<Schedule>& schedules,
                       RunMode mode) {
  const Graph& graph = compilation.graph();
  Writer out;
  out.block("# Written by openkernel. First the reference, then its kernels, then `ModelNew`.\n" +
            graph.host.prelude);
  if (!compilation.has_kernels() && graph.rewrites.empty() && mode == RunMode::Plain) {
    out.block(
        "class ModelNew(Model):\n    \"\"\"The reference itself: no kernel was found to be "
        "faster.\"\"\"");
    return out.text();
  }
  Writer code;
  for (const std::string& each : graph.rewrites) code.line("# Rewrite {}.", describe_rewrite(each));
  print_steps(compilation, schedules, code);
  code.block(run_function(compilation, mode));
  code.block(built_for(graph));
  code.block(size_obstacle(graph));
  code.block(model_class(compilation));
  out.block(python_preamble(code.text()));
  out.block(cuda_preamble(code.text()));
  if (mode == RunMode::CudaGraph) out.block(std::string(replay_class()));
  out.block(code.text());
  return out.text();
}

}  // namespace ok
