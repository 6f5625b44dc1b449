#include "codegen/run_function.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "codegen/dynamic_sizes.h"
#include "codegen/training_function.h"
#include "codegen/triton_step.h"
#include "compiler/in_place.h"
#include "support/error.h"

namespace ok {
namespace {

// From this many, one call copies all new values of a type into their buffers.
constexpr size_t kLeastCopiesToBatch = 4;

std::vector<std::string> as_tuple(std::vector<std::string> items) {
  if (items.size() == 1) items[0] += ",";
  return items;
}

// These take the same arguments, and spare the host half the time of a call through `torch.ops`.
constexpr auto kQuickerCalls = std::to_array<std::pair<std::string_view, std::string_view>>({
    {" = aten.t.default(", " = torch.t("},
    {" = aten.transpose.int(", " = torch.transpose("},
    {" = aten.permute.default(", " = torch.permute("},
    {" = aten.reshape.default(", " = torch.reshape("},
    {" = aten.mm.default(", " = torch.mm("},
    {" = aten.addmm.default(", " = torch.addmm("},
    {" = aten.linear.default(", " = torch.nn.functional.linear("},
});

std::string with_quicker_call(std::string statement) {
  for (const auto& [slow, quick] : kQuickerCalls) {
    if (const size_t at = statement.find(slow); at != std::string::npos)
      return statement.replace(at, slow.size(), quick);
  }
  return statement;
}

class RunFunction {
 public:
  RunFunction(const Compilation& compilation, RunMode mode)
      : graph_(compilation.graph()), steps_(compilation.steps()), mode_(mode) {
    for (size_t i = 0; i < steps_.size(); ++i) {
      const Step& step = steps_[i];
      const bool needs_layout = step.kernel || compilation.is_free(step);
      for (const std::string& name :
           step.kernel ? names_of(tensors_read(*step.kernel)) : node_of(step).reads) {
        last_reader_[name] = i;
        if (needs_layout) needs_layout_.insert(name);
      }
    }
    for (const GraphInput& input : graph_.inputs) last_reader_.erase(input.tensor.name);
    for (const std::string& output : graph_.outputs) last_reader_.erase(output);
    for (const Mutation& mutation : graph_.mutations) last_reader_.erase(mutation.value);
  }

  std::string text() {
    if (const std::optional<Handover> handover = handover_of(graph_)) return passes(*handover);
    if (mode_ != RunMode::CudaGraph) {
      print_function("def ok_run", {"self", "device"}, graph_.host.result, steps_.size());
      return out_.text();
    }
    const std::string outputs = "(" + joined(as_tuple(graph_.outputs)) + ")";
    print_function("def ok_steps", {"device"}, outputs, steps_.size());
    std::vector<std::string> copied;
    for (size_t i = 0; i < graph_.inputs.size(); ++i) {
      if (graph_.inputs[i].kind == "argument") copied.push_back(std::to_string(i));
    }
    out_.block(
        fmt::format("ok_replay = OkReplay(ok_steps, arguments=({}))\n", joined(as_tuple(copied))));
    out_.block(fmt::format(
        "def ok_run(self, device, *ok_tensors):\n    {} = ok_replay(self, device, ok_tensors)\n"
        "    return {}\n",
        outputs, graph_.host.result));
    return out_.text();
  }

 private:
  const Node& node_of(const Step& step) const { return graph_.nodes[*step.nodes.begin()]; }

  void print_function(const std::string& head, std::vector<std::string> parameters,
                      const std::string& result, size_t end) {
    for (const GraphInput& input : graph_.inputs) parameters.push_back(input.tensor.name);
    out_.list(head, parameters, ":");
    out_.indented([&] {
      print_sizes(out_, graph_);
      print_steps(0, end);
      print_mutations();
      out_.line("return {}", result);
    });
  }

  void print_steps(size_t begin, size_t end) {
    std::vector<std::vector<std::string>> finished(steps_.size());
    for (const auto& [name, step] : last_reader_) finished[step].push_back(name);
    if (mode_ == RunMode::Marked) out_.line("mark_step()");
    for (size_t i = begin; i < end; ++i) {
      print_step(steps_[i]);
      if (!finished[i].empty()) out_.line("del {}", joined(finished[i]));
      if (mode_ == RunMode::Marked) out_.line("mark_step()");
    }
  }

  std::string passes(const Handover& handover) {
    size_t turn = 0;
    while (steps_.at(turn).kernel || node_of(steps_[turn]).op != kHandover) ++turn;
    print_function("def ok_forward", {"device"},
                   fmt::format("[{}], [{}]", joined(handover.outputs), joined(handover.saved)),
                   turn);
    std::vector<std::string> parameters = size_names(graph_);
    parameters.insert(parameters.begin(), {"device", "ok_tensors"});
    out_.block(fmt::format("def ok_backward({}):", joined(parameters)));
    out_.indented([&] {
      out_.wrapped("[", handover.received, "] = ok_tensors");
      out_.line("ok_tensors.clear()");
      print_layouts(node_of(steps_[turn]));
      print_steps(turn + 1, steps_.size());
      out_.wrapped("return [", handover.gradients, "]");
    });
    out_.block(training_function(graph_, handover));
    return out_.text();
  }

  void print_step(const Step& step) {
    if (step.kernel) {
      std::vector<std::string> arguments = names_of(tensors_read(*step.kernel));
      arguments.insert(arguments.begin(), "device");
      for (const std::string& size : size_names(*step.kernel)) arguments.push_back(size);
      return out_.list(
          fmt::format("{} = launch_{}", joined(names_of(tensors_written(*step.kernel))), step.name),
          arguments);
    }
    out_.raw_line(with_quicker_call(node_of(step).statement));
    print_layouts(node_of(step));
  }

  void print_layouts(const Node& node) {
    // These views may only mark their values as negated, which a kernel would not see.
    const bool negates = node.op == "aten._neg_view" || node.op == "aten.imag";
    for (const auto& result : node.results) {
      if (result && (negates || (!node.is_view && !result->shape.empty())) &&
          needs_layout_.contains(result->name)) {
        out_.line("{0} = ok_in_layout({0}, {1})", result->name, python_tuple(result->steps()));
      }
    }
  }

  // A mutated input that is also returned is returned itself, as in eager.
  void print_mutations() {
    const TensorsByName tensors = tensors_of(graph_);
    const Owners owners(graph_);
    std::unordered_set<std::string> targets;
    for (const Mutation& mutation : graph_.mutations) targets.insert(mutation.target);
    // A value that lies in a target must be copied in its turn.
    const bool in_any_order = std::ranges::none_of(graph_.mutations, [&](const Mutation& each) {
      return targets.contains(owners.of(each.value));
    });
    // Copying a tensor onto itself costs nothing, except in a batch.
    std::unordered_set<std::string> in_place;
    for (const Step& step : steps_) {
      if (!step.kernel) continue;
      for (const Buffer& buffer : step.kernel->buffers) in_place.insert(buffer.overwrites);
    }
    std::map<std::string, std::vector<Mutation>> batches;
    for (const Mutation& mutation : graph_.mutations) {
      const Tensor& target = *tensors.at(mutation.target);
      const bool batched = in_any_order && !target.on_host && !in_place.contains(target.name);
      batches[batched ? target.dtype_name : ""].push_back(mutation);
    }
    for (const auto& [dtype, batch] : batches) print_copies(batch, !dtype.empty());
    for (const Mutation& mutation : graph_.mutations) {
      if (std::ranges::count(graph_.outputs, mutation.value) > 0) {
        out_.line("{} = {}", mutation.value, mutation.target);
      }
    }
  }

  void print_copies(const std::vector<Mutation>& mutations, bool at_once) {
    if (!at_once || mutations.size() < kLeastCopiesToBatch) {
      for (const Mutation& each : mutations) out_.line("{}.copy_({})", each.target, each.value);
      return;
    }
    out_.line("torch._foreach_copy_(");
    out_.indented([&] {
      for (const auto side : {&Mutation::target, &Mutation::value}) {
        std::vector<std::string> names(mutations.size());
        std::ranges::transform(mutations, names.begin(), side);
        out_.wrapped("[", names, "],");
      }
    });
    out_.line(")");
  }

  const Graph& graph_;
  const std::vector<Step>& steps_;
  RunMode mode_;
  std::map<std::string, size_t> last_reader_;
  std::set<std::string> needs_layout_;
  Writer out_;
};

}  // namespace

std::string obstacle_to_capture(const Graph& graph) {
  if (!graph.sizes.empty()) return "its sizes are dynamic";
  if (handover_of(graph)) return "it has a backward pass";
  const TensorsByName tensors = tensors_of(graph);
  if (std::ranges::any_of(tensors, [](const auto& entry) { return entry.second->on_host; }))
    return "it uses a tensor on the CPU";
  // The new tensor has a new address at each call.
  if (graph.host.result.starts_with("after_assigning(")) return "it assigns to an attribute";
  const Owners owners(graph);
  // A replay works on copies of the arguments, and returns copies of the results.
  std::unordered_set<std::string> shared, arguments;
  for (const GraphInput& input : graph.inputs) {
    shared.insert(input.tensor.name);
    if (input.kind != "argument") continue;
    arguments.insert(input.tensor.name);
    if (repeats_elements(input.tensor)) return "an argument is a broadcast";
  }
  for (const Mutation& mutation : graph.mutations) {
    if (arguments.contains(mutation.target)) return "it writes to an argument";
    shared.insert(owners.of(mutation.value));
  }
  for (const std::string& output : graph.outputs) {
    if (!shared.insert(owners.of(output)).second || repeats_elements(*tensors.at(output)))
      return "a result shares its memory";
  }
  return "";
}

std::string run_function(const Compilation& compilation, RunMode mode) {
  if (mode == RunMode::CudaGraph) {
    if (const std::string obstacle = obstacle_to_capture(compilation.graph()); !obstacle.empty())
      throw InputError("the plan asks for a CUDA graph, but " + obstacle +
                       ". Tune the model again.");
  }
  return RunFunction(compilation, mode).text();
}

}  // namespace ok
