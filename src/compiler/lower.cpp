#include "compiler/lower.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "compiler/fusion.h"
#include "compiler/handover.h"
#include "compiler/late_state.h"
#include "compiler/lower_matmul.h"
#include "compiler/lowering_rule.h"
#include "compiler/plan.h"
#include "compiler/recompute.h"
#include "compiler/shared_operands.h"
#include "compiler/whole_node.h"
#include "support/error.h"

namespace ok {
namespace {

// Past either limit a value is written to memory. Recomputing it would make kernels that compile
// slowly or, as in a chain of x[::2] + x[1::2], double in size at every step.
constexpr size_t kMostFusedReads = 24;
constexpr int kLongestFusedChain = 200;
// A tail that needs a wider tile than this may slow its convolution by more than it saves.
constexpr int64_t kRoomyColumns = 256;
constexpr size_t kLeastStepsOfLoop = 17;     // more than one kernel would join again
constexpr int64_t kLargestInnerProduct = 4;  // times the elements of its node's own tensors

const Rules& rules() {
  static const Rules all = [] {
    Rules rules;
    add_elementwise_rules(rules);
    add_view_rules(rules);
    add_reduction_rules(rules);
    add_pooling_rules(rules);
    add_resampling_rules(rules);
    add_scan_rules(rules);
    add_indexing_rules(rules);
    add_scatter_rules(rules);
    add_matmul_rules(rules);
    add_convolution_rules(rules);
    return rules;
  }();
  return all;
}

void require_kernel_can_hold(const Tensor& tensor) {
  if (tensor.dtype == DType::Other) throw Refusal{"kernels do not handle its element type"};
  if (tensor.on_host) throw Refusal{"it uses a tensor on the CPU"};
  if (element_count(tensor.shape) == 0) throw Refusal{"it uses an empty tensor"};
  for (const Extent& extent : tensor.dynamic_shape) {
    if (extent.least() < 1) throw Refusal{"at some sizes it may use an empty tensor"};
  }
}

class NodeLowerer {
 public:
  NodeLowerer(Program& program, Precision precision) : program_(program), precision_(precision) {}

  void define(const std::string& name, ValueId value) { values_[name] = value; }

  // Defines every result that the node's rule or decomposition gives.
  void lower(const Node& node, Method method) {
    if (node.is_random) throw Refusal{"it draws random numbers, which must be PyTorch's own"};
    const auto rule = rules().find(node.op);
    if (rule == rules().end()) return lower_decomposition(node, method);
    const std::function<ValueId(const std::string&)> lookup = [this](const std::string& name) {
      return value_of(name);
    };
    const Site site{program_, node, lookup, method, precision_};
    for (size_t i = 0; i < node.results.size(); ++i) require_kernel_can_hold(site.result(i));
    const std::vector<ValueId> results = rule->second(site);
    require(results.size() == node.results.size(), "a rule gives every result");
    for (size_t i = 0; i < results.size(); ++i) {
      const Tensor& result = site.result(i);
      define(result.name,
             program_.broadcast(program_.convert(results[i], result.dtype), result.extents()));
    }
  }

  bool defines(const std::string& name) const { return values_.contains(name); }

  ValueId value_of(const std::string& name) const {
    const auto found = values_.find(name);
    require(found != values_.end(), "a tensor is defined before it is read: " + name);
    return found->second;
  }

 private:
  void lower_decomposition(const Node& node, Method method) {
    if (node.decomposed_as.empty()) throw Refusal{fmt::format("{} has no kernel family", node.op)};
    NodeLowerer inner(program_, precision_);
    for (const std::string& name : node.reads) inner.define(name, value_of(name));
    for (const Node& part : node.decomposition) inner.lower(part, method);
    for (size_t i = 0; i < node.results.size(); ++i) {
      const std::optional<Tensor>& result = node.results[i];
      if (!result || node.decomposed_as.at(i).empty()) continue;
      const ValueId value = inner.value_of(node.decomposed_as[i]);
      if (program_[value].extents != result->extents()) continue;
      define(result->name, program_.convert(value, result->dtype));
    }
  }

  Program& program_;
  Precision precision_;
  std::unordered_map<std::string, ValueId> values_;
};

// What the caller reads.
std::set<std::string> final_tensors(const Graph& graph) {
  std::set<std::string> names(graph.outputs.begin(), graph.outputs.end());
  for (const Mutation& mutation : graph.mutations) names.insert(mutation.value);
  return names;
}

// Such a node reads and writes memory, and fuses with nothing.
bool stands_alone(Method method) { return method == Method::PyTorch || method == Method::Whole; }

// Tensors that must exist in PyTorch's own layout. A view among them is taken by PyTorch, so that
// it costs nothing and aliases its base as it does in eager.
std::set<std::string> tensors_in_memory(const Graph& graph, const std::vector<Method>& methods) {
  std::set<std::string> names = final_tensors(graph);
  names.merge(shared_operands(graph, methods));
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    const Node& node = graph.nodes[i];
    if (stands_alone(methods[i]) || (node.is_view && gives_any(node, names))) {
      names.insert(node.reads.begin(), node.reads.end());
    }
  }
  return names;
}

// Attention over a long sequence would write all its scores, which PyTorch's kernel never does.
// Dynamic sizes count at the top of their ranges.
void refuse_large_products(const Program& program, int node, int64_t own_elements) {
  for (size_t i = program.size(); i-- > 0 && program[static_cast<ValueId>(i)].node == node;) {
    const Value& value = program[static_cast<ValueId>(i)];
    if (value.kind == Kind::Matmul &&
        value.extents.product().most() > saturating_product(kLargestInnerProduct, own_elements)) {
      throw Refusal{"a product inside it would be far larger than its operands and its result"};
    }
  }
}

std::vector<Method> methods_for_products(const Program& program, int node, Precision precision,
                                         const Gpu& gpu, NodeOptions& options) {
  std::optional<MatmulShape> largest;
  const auto work = [](const MatmulShape& shape) {
    return shape.batch * shape.m * shape.n * shape.k;
  };
  options.on_tensor_cores = true;
  for (size_t i = program.size(); i-- > 0 && program[static_cast<ValueId>(i)].node == node;) {
    const Value& value = program[static_cast<ValueId>(i)];
    options.has_conv |= value.kind == Kind::Conv;
    if (value.kind != Kind::Matmul) continue;
    const MatmulShape shape = matmul_shape(program, value);
    options.on_tensor_cores &= shape.dtype == DType::F32 || is_half(shape.dtype);
    if (!largest || work(shape) > work(*largest)) largest = shape;
  }
  if (options.has_conv) return {Method::Conv};
  options.has_matmul = largest.has_value();
  return largest ? matmul_methods(*largest, precision, gpu) : std::vector{Method::Kernel};
}

// Which other ways to run a convolution differ from the first shows only once the whole is fused.
void offer_conv_methods(const Graph& graph, Precision precision,
                        std::vector<NodeOptions>& options) {
  if (std::ranges::none_of(options, &NodeOptions::has_conv)) return;
  std::vector<Method> methods;
  methods.reserve(options.size());
  for (const NodeOptions& node : options) methods.push_back(node.methods[0]);
  const Program program = lower(graph, methods, precision);
  for (const Group& group : fuse(program).groups) {
    if (group.tail.reductions.empty()) continue;
    const Value& conv = program[group.opener];
    const bool stores_its_result = std::ranges::any_of(group.stores, [&](ValueId id) {
      return !program[id].required && element_count(program[id].shape) == element_count(conv.shape);
    });
    std::vector<Method>& offered = options[conv.node].methods;
    if (stores_its_result && group.tail.has(TileScope::Images) && is_cheap_to_repeat(conv.conv)) {
      offered.push_back(Method::ConvRecomputed);
    } else if (least_columns(conv.conv, group.tail.window, group.tail.reduces_channels) >
               kRoomyColumns) {
      offered.push_back(Method::ConvAlone);
    }
  }
}

// A loop over time reads another slice at each step. Were those fused, each step's kernels would
// differ by an offset. As PyTorch's views they cost nothing, and all steps share their kernels.
void leave_loop_slices_to_pytorch(const Graph& graph, std::vector<NodeOptions>& options) {
  std::map<std::pair<std::string, Shape>, std::vector<size_t>> slices;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    if (node.op == "aten.select" || node.op == "aten.slice" || node.op == "aten.unbind") {
      for (const auto& result : node.results) slices[{node.reads[0], result->shape}].push_back(i);
    }
  }
  for (const auto& [slice, nodes] : slices) {
    if (nodes.size() < kLeastStepsOfLoop) continue;
    for (const size_t node : nodes) options[node].methods = {Method::PyTorch};
  }
}

void offer_whole_method(const Kernel& kernel, const Gpu& gpu, NodeOptions& options) {
  std::string reason;
  try {
    for (const Buffer& buffer : kernel.buffers) require_kernel_can_hold(buffer.tensor);
    if (kernel.whole->node.is_dynamic && kernel.whole->family->sizes == nullptr)
      throw Refusal{"its kernel needs sizes that do not change"};
    reason = kernel.whole->family->refusal(kernel, gpu);
  } catch (const Refusal& refusal) {
    reason = refusal.reason;
  }
  const bool lowers = options.refusal.empty();
  if (!reason.empty()) {
    if (!lowers) options.refusal = reason;
    return;
  }
  if (!lowers) options = {.only_whole = true};
  options.whole_family = name_of(kernel.family);
  options.methods.insert(options.methods.begin(), Method::Whole);
}

}  // namespace

bool NodeOptions::allows(Method method) const {
  if (method == Method::PyTorch) return true;
  if (method == Method::Whole) return !whole_family.empty();
  if (!refusal.empty() || only_whole) return false;
  if (has_conv != (method >= Method::Conv)) return false;
  if (has_conv) return true;
  if (!has_matmul) return method == Method::Kernel;
  return method == Method::Reduce || (method != Method::Kernel && on_tensor_cores);
}

bool gives_any(const Node& node, const std::set<std::string>& names) {
  return std::ranges::any_of(
      node.results, [&](const auto& result) { return result && names.contains(result->name); });
}

std::set<std::string> used_tensors(const Graph& graph) {
  std::set<std::string> used = final_tensors(graph);
  for (const Node& node : graph.nodes) used.insert(node.reads.begin(), node.reads.end());
  return used;
}

std::vector<NodeOptions> survey(const Graph& graph, Precision precision, const Gpu& gpu) {
  const std::set<std::string> used = used_tensors(graph);
  Program program;
  NodeLowerer lowerer(program, precision);
  std::unordered_map<std::string, const Tensor*> tensors;
  for (const GraphInput& input : graph.inputs) {
    tensors[input.tensor.name] = &input.tensor;
    lowerer.define(input.tensor.name, program.source(input.tensor, {}));
  }
  std::vector<NodeOptions> all;
  for (const Node& node : graph.nodes) {
    const auto position = static_cast<int>(all.size());
    NodeOptions& options = all.emplace_back();
    program.begin_node(position, "");
    try {
      int64_t own_elements = 0;
      for (const std::string& name : node.reads) {
        require_kernel_can_hold(*tensors.at(name));
        own_elements = saturating_sum(own_elements, tensors.at(name)->extents().product().most());
      }
      lowerer.lower(node, Method::Direct);
      for (const auto& result : node.results) {
        if (!result || !used.contains(result->name)) continue;
        require_kernel_can_hold(*result);
        own_elements = saturating_sum(own_elements, result->extents().product().most());
        if (!lowerer.defines(result->name)) throw Refusal{"its decomposition lacks a result"};
      }
      refuse_large_products(program, position, own_elements);
      options.methods = methods_for_products(program, position, precision, gpu, options);
    } catch (const Refusal& refusal) {
      options = {.methods = {Method::PyTorch}, .refusal = refusal.reason};
    }
    for (const auto& result : node.results) {
      if (!result) continue;
      tensors[result->name] = &*result;
      if (!options.refusal.empty()) lowerer.define(result->name, program.source(*result, {}));
    }
    const TensorLookup lookup = [&](const std::string& name) -> const Tensor& {
      return *tensors.at(name);
    };
    if (const auto kernel = whole_node_kernel(node, lookup, used, precision)) {
      offer_whole_method(*kernel, gpu, options);
    }
  }
  leave_loop_slices_to_pytorch(graph, all);
  offer_conv_methods(graph, precision, all);
  return all;
}

Program lower(const Graph& graph, const std::vector<Method>& methods, Precision precision) {
  const std::set<std::string> in_memory = tensors_in_memory(graph, methods);
  Program program;
  NodeLowerer lowerer(program, precision);
  for (const GraphInput& input : graph.inputs) {
    lowerer.define(input.tensor.name, program.source(input.tensor, {}));
  }
  LateState late_state(graph);
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    if (node.op == kHandover) late_state.write(program);
    program.begin_node(static_cast<int>(i), first_result_name(node));
    if (stands_alone(methods[i])) {
      const ValueId call = program.call();
      for (const auto& result : node.results) {
        if (result) lowerer.define(result->name, program.source(*result, call));
      }
      continue;
    }
    lowerer.lower(node, methods[i]);
    if (node.is_view) {
      if (gives_any(node, in_memory)) program.call();
      continue;
    }
    for (const auto& result : node.results) {
      if (!result || !lowerer.defines(result->name)) continue;
      const ValueId value = lowerer.value_of(result->name);
      if (program[value].kind == Kind::Source && program[value].name == result->name) continue;
      if (late_state.postpone(program, value, *result, static_cast<int>(i))) continue;
      if (in_memory.contains(result->name)) {
        lowerer.define(result->name, program.export_as(value, *result));
      } else if (program[value].reads.size() > kMostFusedReads ||
                 program[value].depth > kLongestFusedChain) {
        lowerer.define(result->name,
                       program.stage(value, result->extents().dense_strides(), result->name));
      }
    }
  }
  late_state.write(program);
  if (std::ranges::count(methods, Method::ConvRecomputed) == 0) return program;
  return with_recomputed_convolutions(program);
}

std::vector<std::string> known_operators() {
  std::vector<std::string> names;
  for (const auto& [name, rule] : rules()) names.push_back(name);
  return names;
}

}  // namespace ok
