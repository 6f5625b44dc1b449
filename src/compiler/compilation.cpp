#include "compiler/compilation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>

#include "compiler/conv_schedule.h"
#include "compiler/cuda_schedule.h"
#include "compiler/in_place.h"
#include "compiler/rewrites/masked_tiles.h"
#include "compiler/whole_node.h"
#include "support/error.h"

namespace ok {
namespace {

constexpr size_t kOperatorsInName = 3;

class UniqueNames {
 public:
  void reserve(const std::string& name) { last_number_.emplace(name, 1); }

  std::string take(const std::string& wanted) {
    std::string name = wanted;
    while (!last_number_.emplace(name, 1).second)
      name = fmt::format("{}_{}", wanted, ++last_number_.at(wanted));
    return name;
  }

 private:
  std::unordered_map<std::string, int> last_number_;
};

// A kernel that only readies a matmul's operand is named after what it writes.
std::string name_for(const Step& step, const std::vector<std::string>& operators, bool prepares) {
  if (prepares && step.kernel) {
    const std::string& written = step.kernel->buffers[step.kernel->stores[0].buffer].tensor.name;
    return "prepare_" + written.substr(0, written.rfind('_'));
  }
  std::string name;
  for (size_t i = 0; i < std::min(operators.size(), kOperatorsInName); ++i) {
    const std::string& op = operators[i];
    name += (i > 0 ? "_" : "") + op.substr(op.find_first_not_of('_', op.rfind('.') + 1));
  }
  return name.empty() ? "copy" : name;
}

}  // namespace

TensorsByName tensors_of(const Graph& graph) {
  TensorsByName tensors;
  for (const GraphInput& input : graph.inputs) tensors[input.tensor.name] = &input.tensor;
  for (const Node& node : graph.nodes) {
    for (const auto& result : node.results) {
      if (result) tensors[result->name] = &*result;
    }
  }
  return tensors;
}

Compilation::Compilation(const Graph& graph, const std::vector<NodeOptions>& options,
                         Methods methods, Precision precision)
    : graph_(&graph),
      options_(&options),
      methods_(std::move(methods)),
      precision_(precision),
      program_(lower(graph, methods_, precision)),
      fusion_(fuse(program_)) {
  const TensorsByName tensors = tensors_of(graph);
  const std::set<std::string> used = used_tensors(graph);
  name_tensors(tensors);
  UniqueNames step_names;
  for (size_t number = 0; number < fusion_.groups.size(); ++number) {
    const Group& group = fusion_.groups[number];
    Step step{.nodes = {program_[group.opener].node}, .group = number};
    if (group.family != Family::PyTorch) {
      if (group.stores.empty()) continue;
      step.kernel = build_kernel(program_, fusion_, number, names_);
      step.nodes = step.kernel->nodes;
      if (group.family == Family::Matmul && graph.nodes[opener_of(step)].skips_masked_tiles) {
        step.kernel->matmul.used = rewriting::used_diagonals(*step.kernel);
      }
    } else if (const int node = opener_of(step); methods_[node] == Method::Whole) {
      const auto lookup = [&](const std::string& name) -> const Tensor& {
        return *tensors.at(name);
      };
      step.kernel = whole_node_kernel(graph.nodes[node], lookup, used, precision);
    }
    const bool prepares =
        !group.stores.empty() && std::ranges::all_of(group.stores, [&](ValueId id) {
          const Value& value = program_[id];
          return value.kind == Kind::Export && !value.required && options[value.node].has_matmul;
        });
    step.name = step_names.take(name_for(step, operators_of(step), prepares));
    steps_.push_back(std::move(step));
  }
  write_mutations_in_place(graph, steps_);
  find_twins();
}

void Compilation::find_twins() {
  std::unordered_map<std::string, size_t> first;
  for (size_t i = 0; i < steps_.size(); ++i) {
    Step& step = steps_[i];
    step.twin = i;
    if (!step.kernel) continue;
    // The signature leaves out what only the launcher needs.
    std::string identity = step.kernel->signature();
    std::unordered_map<std::string, size_t> places{{"", 0}};
    for (const Buffer& buffer : step.kernel->buffers)
      places.emplace(buffer.tensor.name, places.size());
    for (const auto& [tensor, written, overwrites, scattered] : step.kernel->buffers) {
      identity +=
          fmt::format(" {} {} {} {}", written, tensor.shape, tensor.strides, places[overwrites]);
    }
    step.twin = first.emplace(identity, i).first->second;
  }
}

void Compilation::name_tensors(const TensorsByName& taken) {
  UniqueNames in_use;
  for (const auto& [name, tensor] : taken) in_use.reserve(name);
  for (size_t i = 0; i < program_.size(); ++i) {
    const auto id = static_cast<ValueId>(i);
    const Value& value = program_[id];
    if (value.kind == Kind::Source || value.required) {
      names_[id] = value.name;
    } else if (fusion_.stored_by.contains(id)) {
      names_[id] = in_use.take(taken.contains(value.name) ? value.name + "_saved" : value.name);
    }
  }
}

bool Compilation::has_kernels() const {
  return std::ranges::any_of(steps_, [](const Step& step) { return step.kernel.has_value(); });
}

bool Compilation::is_free(const Step& step) const {
  return !step.kernel && graph_->nodes[*step.nodes.begin()].is_view;
}

Kernel Compilation::tiled_kernel(const Step& step, int64_t columns) const {
  Kernel tiled = build_kernel(program_, fusion_, step.group, names_, columns);
  if (!step.kernel) return tiled;
  for (const Buffer& flat : step.kernel->buffers) {
    const auto same = std::ranges::find(tiled.buffers, flat.name(), &Buffer::name);
    if (same == tiled.buffers.end()) {
      tiled.buffers.push_back(flat);  // a tensor that it only overwrites
    } else {
      same->overwrites = flat.overwrites;
    }
  }
  return tiled;
}

std::vector<std::string> Compilation::operators_of(const Step& step) const {
  std::vector<std::string> operators;
  for (const int node : step.nodes) operators.push_back(graph_->nodes[node].op);
  return operators;
}

Plan Compilation::plan(const std::vector<Schedule>& schedules) const {
  Plan plan{
      .precision = precision_, .rewrites = graph_->rewrites, .dynamic = dynamic_labels(*graph_)};
  for (size_t node = 0; node < methods_.size(); ++node) {
    // Even a node that only PyTorch can run, so that the plan holds when a release gives it a
    // kernel.
    if (graph_->nodes[node].is_view && methods_[node] == Method::Kernel) continue;
    plan.methods[first_result_name(graph_->nodes[node])] = name_of(methods_[node]);
  }
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Step& step = steps_[i];
    if (is_free(step)) continue;
    PlanGroup group{.name = step.name, .operators = operators_of(step), .schedule = schedules[i]};
    if (step.kernel) {
      const Kernel& kernel = *step.kernel;
      group.family = name_of(kernel.family);
      group.backend = name_of(is_cuda(schedules[i]) ? Backend::Cuda : Backend::Triton);
      group.schedule = without_backend(group.schedule);
      if (kernel.family == Family::Matmul) group.arithmetic = name_of(kernel.matmul.arithmetic);
      if (kernel.family == Family::Conv)
        group.arithmetic = is_cuda(schedules[i]) ? cuda_conv_arithmetic(schedules[i])
                                                 : conv_arithmetic(kernel.conv, schedules[i]);
      if (kernel.whole) group.arithmetic = kernel.whole->family->arithmetic(kernel, schedules[i]);
      for (const Buffer& buffer : kernel.buffers) {
        if (buffer.written) group.layout.push_back(buffer.tensor.strides);
      }
    } else {
      const NodeOptions& options = (*options_)[*step.nodes.begin()];
      group.family = group.backend = name_of(Family::PyTorch);
      group.reason = options.refusal.empty() ? "the back end has no kernel for it, or no faster one"
                                             : options.refusal;
    }
    plan.groups.push_back(std::move(group));
  }
  return plan;
}

std::vector<Schedule> Compilation::schedules_of(const Plan& plan) const {
  if (plan.dynamic != dynamic_labels(*graph_)) {
    throw InputError(
        "the plan was tuned with another choice of --dynamic. Give that, or tune again.");
  }
  std::unordered_map<std::string, const PlanGroup*> groups;
  for (const PlanGroup& group : plan.groups) groups.emplace(group.name, &group);
  std::vector<Schedule> schedules;
  for (const Step& step : steps_) {
    schedules.emplace_back();
    if (!step.kernel) continue;
    const PlanGroup* group = groups[step.name];
    if (group == nullptr || group->family != name_of(step.kernel->family)) {
      throw InputError(
          fmt::format("the plan does not fit this model: it has no {} group named \"{}\". Tune the "
                      "model again.",
                      name_of(step.kernel->family), step.name));
    }
    schedules.back() =
        parse_backend(group->backend) == Backend::Cuda ? as_cuda(group->schedule) : group->schedule;
  }
  return schedules;
}

Method unnamed_method(const Plan& plan, const Node& node, const NodeOptions& options) {
  const bool is_fused_view =
      node.is_view && !plan.methods.empty() && options.allows(Method::Kernel);
  return is_fused_view ? Method::Kernel : options.methods[0];
}

Methods methods_of(const Plan& plan, const Graph& graph, const std::vector<NodeOptions>& options) {
  Methods methods;
  std::map<std::string, std::string> unused = plan.methods;
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    const auto named = unused.extract(first_result_name(graph.nodes[node]));
    methods.push_back(named ? parse_method(named.mapped())
                            : unnamed_method(plan, graph.nodes[node], options[node]));
    if (named && !options[node].allows(methods.back())) {
      throw InputError(
          fmt::format("the plan does not fit this model: {} cannot use the method \"{}\". Tune the "
                      "model again.",
                      named.key(), named.mapped()));
    }
  }
  if (!unused.empty()) {
    throw InputError(fmt::format(
        "the plan does not fit this model, which has no node \"{}\". Tune the model again.",
        unused.begin()->first));
  }
  return methods;
}

}  // namespace ok
