#include "compiler/in_place.h"

#include <algorithm>
#include <unordered_set>

namespace ok {
namespace {

// Whether the store needs the old element at its own address, and the kernel reads no other.
bool reads_only_what_it_replaces(const Kernel& kernel, const KernelStore& store, int old_buffer) {
  std::vector<bool> needs_old(kernel.exprs.size());
  for (size_t i = 0; i < kernel.exprs.size(); ++i) {
    const Expr& expr = kernel.exprs[static_cast<ExprId>(i)];
    const bool is_old = expr.kind == ExprKind::Load && expr.buffer == old_buffer;
    if (is_old && !(expr.index == store.offset)) return false;
    needs_old[i] = is_old || std::ranges::any_of(expr.operands, [&](ExprId operand) {
                     return needs_old[static_cast<size_t>(operand)];
                   });
  }
  return needs_old[static_cast<size_t>(store.value)];
}

bool can_take_memory_of(const Tensor& old, const Tensor& fresh) {
  return old.dtype == fresh.dtype && old.shape == fresh.shape && old.strides == fresh.strides &&
         !repeats_elements(old);
}

// For a target that is no longer read at all.
void try_overwriting(Kernel& kernel, const Mutation& mutation, const Graph& graph) {
  const auto input = std::ranges::find(graph.inputs, mutation.target,
                                       [](const GraphInput& each) { return each.tensor.name; });
  if (input == graph.inputs.end()) return;
  const Tensor& target = input->tensor;
  const auto fresh = std::ranges::find(kernel.buffers, mutation.value, &Buffer::name);
  if (fresh->scattered || target.on_host || !can_take_memory_of(target, fresh->tensor)) return;
  fresh->overwrites = mutation.target;
  kernel.buffers.push_back({target});
}

void try_in_place(Kernel& kernel, const Mutation& mutation, const Owners& owners) {
  const auto old = std::ranges::find(kernel.buffers, mutation.target, &Buffer::name);
  const auto fresh = std::ranges::find(kernel.buffers, mutation.value, &Buffer::name);
  if (old == kernel.buffers.end() || fresh == kernel.buffers.end()) return;
  if (!fresh->written || fresh->scattered) return;
  const auto ways_in = std::ranges::count(kernel.buffers, mutation.target, [&](const Buffer& each) {
    return owners.of(each.tensor.name);
  });
  const auto store =
      std::ranges::find(kernel.stores, fresh - kernel.buffers.begin(), &KernelStore::buffer);
  if (ways_in == 1 && can_take_memory_of(old->tensor, fresh->tensor) &&
      reads_only_what_it_replaces(kernel, *store, static_cast<int>(old - kernel.buffers.begin()))) {
    fresh->overwrites = mutation.target;
  }
}

}  // namespace

Owners::Owners(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    if (!node.is_view || node.reads.empty()) continue;
    for (const auto& result : node.results) {
      if (result) owners_[result->name] = of(node.reads[0]);
    }
  }
}

std::string Owners::of(const std::string& name) const {
  const auto found = owners_.find(name);
  return found == owners_.end() ? name : found->second;
}

bool repeats_elements(const Tensor& tensor) {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.shape[axis] > 1) axes.emplace_back(tensor.strides[axis], tensor.shape[axis]);
  }
  std::ranges::sort(axes);
  int64_t span = 1;
  for (const auto& [stride, extent] : axes) {
    if (stride < span) return true;
    span += stride * (extent - 1);
  }
  return false;
}

void write_mutations_in_place(const Graph& graph, std::vector<Step>& steps) {
  if (graph.mutations.empty()) return;
  const Owners owners(graph);
  std::unordered_map<std::string, Step*> last_reader;
  std::unordered_map<std::string, Step*> writer;
  for (Step& step : steps) {
    if (step.kernel) {
      for (const Buffer& buffer : step.kernel->buffers) {
        last_reader[owners.of(buffer.tensor.name)] = &step;
        if (buffer.written) writer[buffer.tensor.name] = &step;
      }
    } else {
      for (const std::string& name : graph.nodes[*step.nodes.begin()].reads)
        last_reader[owners.of(name)] = &step;
    }
  }
  // What is read after the last step.
  std::unordered_multiset<std::string> kept;
  for (const std::string& output : graph.outputs) kept.insert(owners.of(output));
  for (const Mutation& mutation : graph.mutations) kept.insert(owners.of(mutation.value));
  for (const Mutation& mutation : graph.mutations) {
    Step* step = writer[mutation.value];
    const Step* reader = last_reader[mutation.target];
    const auto uses_of_value =
        static_cast<size_t>(1 + std::ranges::count(graph.outputs, mutation.value));
    if (step == nullptr || !step->kernel || step->kernel->family != Family::Pointwise ||
        kept.contains(mutation.target) || kept.count(mutation.value) != uses_of_value)
      continue;
    if (reader == step) {
      try_in_place(*step->kernel, mutation, owners);
    } else if (reader == nullptr || reader < step) {
      try_overwriting(*step->kernel, mutation, graph);
    }
  }
}

}  // namespace ok
