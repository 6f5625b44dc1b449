#include "compiler/fusion.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <set>

#include "compiler/late_state.h"
#include "support/error.h"

namespace ok {
namespace {

constexpr int kBeforeAll = -1;
// How far back an independent value looks for a group that reads the same memory.
constexpr int kSiblingWindow = 8;
// A kernel takes a few pointers for each, and holds them all in registers.
constexpr size_t kMostExportsInBatch = 24;

// Writing a value and reading it back moves it twice. Recomputing it pays up to about there.
bool costly_to_recompute(const Value& value) {
  return 2 * value.elements_read() > 5 * element_count(value.shape);
}

// Walks an export in memory order, so that its stores are contiguous.
Indices in_memory_order(const Index& position, const Value& value) {
  std::vector<size_t> order(value.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t axis) { return value.steps[axis].most(); });
  Indices indices(order.size());
  Extent inner = 1;
  for (const size_t axis : order) {
    indices[axis] = position / inner % value.extents[axis];
    inner = inner * value.extents[axis];
  }
  return indices;
}

// The view's element that shows its operand's element at `position`, if the view only reorders.
std::optional<Indices> through_view(const Value& view, const Extents& from, const Index& position) {
  const Index read = flatten(view.indices, from);
  const Indices axes = axis_variables(view.extents);
  if (!read.is_affine() || view.extents.product() != from.product()) return {};
  Indices indices;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const Extent& extent = view.extents[axis];
    const Extent step = extent == 1 ? 1 : read.stride(axes[axis].text());
    const Extent length = step.starts_negative() ? step * -1 : step;
    if (length.least() < 1) return {};
    const Index digit = position / length % extent;
    indices.push_back(step == length ? digit : Index(extent - 1) - digit);
  }
  if (flatten(apply_view(view, indices), from) == position) return indices;
  return {};
}

class Partitioner {
 public:
  explicit Partitioner(const Program& program)
      : program_(program), ready_(program.size(), kBeforeAll) {}

  Fusion run() {
    for (const ValueId id : live_values()) assign(id);
    demands_.resize(groups_.size());
    for (size_t group = groups_.size(); group-- > 0;) choose_stores(static_cast<int>(group));
    Fusion fusion{std::move(groups_), {}};
    for (const ValueId id : stored_) {
      fusion.stored_by[id] = owner_.at(id);
      fusion.groups[owner_.at(id)].stores.push_back(id);
    }
    return fusion;
  }

 private:
  // The last group that must have started before the value can be computed.
  int& ready(ValueId id) { return ready_[static_cast<size_t>(id)]; }

  std::vector<ValueId> live_values() const {
    std::vector<bool> live(program_.size());
    std::vector<ValueId> ids;
    for (size_t i = program_.size(); i-- > 0;) {
      const Value& value = program_[static_cast<ValueId>(i)];
      if (!live[i] && !value.required && value.kind != Kind::Call) continue;
      for (const ValueId operand : value.operands) live[static_cast<size_t>(operand)] = true;
      ids.push_back(static_cast<ValueId>(i));
    }
    std::ranges::reverse(ids);
    return ids;
  }

  void assign(ValueId id) {
    const Value& value = program_[id];
    for (const ValueId operand : value.operands) ready(id) = std::max(ready(id), ready(operand));
    if (value.kind != Kind::Export) batch_ = kBeforeAll;
    switch (value.kind) {
      case Kind::Call:
        ready(id) = open({.family = Family::PyTorch, .opener = id});
        return;
      case Kind::Source:
        // What a scatter wrote can be read only once its whole kernel has ended.
        if (!value.operands.empty() && program_[value.operands[0]].is_scatter())
          ready(id) = open_pointwise(id);
        return;
      case Kind::Matmul:
        return assign_matmul(id);
      case Kind::Conv:
        return assign_conv(id);
      case Kind::Reduce:
      case Kind::Scan:
        if (!try_conv_tail(id)) assign_reduce(id);
        return;
      case Kind::Export:
        return assign_export(id);
      default:
        if (ready(id) != kBeforeAll) try_to_place(id, ready(id));
    }
  }

  int open(Group group) {
    groups_.push_back(std::move(group));
    return static_cast<int>(groups_.size()) - 1;
  }

  int open_pointwise(ValueId id) {
    const Extent elements = program_[id].extents.product();
    return open({.family = Family::Pointwise,
                 .opener = id,
                 .columns = elements,
                 .position = Index::variable("index", elements)});
  }

  bool has_scatter(const Group& group) const {
    return std::ranges::any_of(group.placed,
                               [&](const auto& each) { return program_[each.first].is_scatter(); });
  }

  void place(ValueId id, int group, Indices indices) {
    groups_[group].placed[id] = std::move(indices);
    owner_[id] = group;
  }

  void assign_matmul(ValueId id) {
    const Extents& shape = program_[id].extents;
    const Indices at{Index::variable("batch", shape[0]), Index::variable("m", shape[1]),
                     Index::variable("n", shape[2])};
    ready(id) = open({.family = Family::Matmul,
                      .opener = id,
                      .rows = shape[0] * shape[1],
                      .columns = shape[2],
                      .position = flatten(at, shape)});
    place(id, ready(id), at);
  }

  void assign_conv(ValueId id) {
    const Extents& shape = program_[id].extents;
    const Indices at = conv_variables(shape, false);
    ready(id) = open({.family = Family::Conv,
                      .opener = id,
                      .rows = shape[0] * shape[2] * shape[3] * shape[4],
                      .columns = shape[1],
                      .position = flatten(at, shape)});
    place(id, ready(id), at);
  }

  bool try_conv_tail(ValueId id) {
    if (ready(id) == kBeforeAll) return false;
    Group& group = groups_[ready(id)];
    const Value& opener = program_[group.opener];
    if (group.family != Family::Conv || opener.fusion == ConvFusion::Pointwise ||
        !join_conv_tail(program_, opener.conv, group.placed, id, group.tail)) {
      return false;
    }
    place(id, ready(id), group.tail.reductions.at(id).result);
    return true;
  }

  void assign_reduce(ValueId id) {
    const Value& value = program_[id];
    const ValueId operand = value.operands[0];
    const Extents& domain = program_[operand].extents;
    const Indices at = reduced_indices(domain, value.axes);
    Group fresh{.family = Family::Reduction, .opener = id};
    for (int axis = 0; axis < std::ssize(domain); ++axis) {
      Extent& count = std::ranges::count(value.axes, axis) > 0 ? fresh.columns : fresh.rows;
      count = count * domain[axis];
    }
    fresh.position = flatten(at, domain);

    int group = find_group(id, [&](int candidate) {
      const Group& other = groups_[candidate];
      if (other.family == Family::Pointwise)
        return other.columns == domain.product() && !has_scatter(other);
      return other.family == Family::Reduction && other.rows == fresh.rows &&
             other.columns == fresh.columns &&
             (candidate == ready(id) ? has_in_hand(operand, at, candidate)
                                     : other.position == fresh.position);
    });
    if (group == kBeforeAll) {
      group = open(fresh);
    } else if (groups_[group].family == Family::Pointwise) {
      // A pointwise kernel can walk its elements in any order, so it becomes the reduction.
      for (const auto& [member, indices] : groups_[group].placed) {
        fresh.placed[member] = unflatten(fresh.position, program_[member].extents);
      }
      groups_[group] = fresh;
    }
    adopt(operand, group, at);
    Indices kept = at;
    if (value.kind == Kind::Reduce) {
      for (const int axis : value.axes) kept[axis] = 0;
    }
    place(id, group, kept);
    ready(id) = group;
  }

  void assign_export(ValueId id) {
    const Value& value = program_[id];
    const Extent elements = value.extents.product();
    // The copy that it adds to must be whole, so the kernel that writes it must have ended.
    int group = value.adds ? open_pointwise(id) : find_group(id, [&](int candidate) {
      const Group& other = groups_[candidate];
      if (other.family == Family::Pointwise) return other.columns == elements;
      return candidate == ready(id) && !value.is_scatter() && try_to_place(id, candidate);
    });
    if (group == kBeforeAll && !fits_batch(id)) batch_ = open_pointwise(id);
    if (group == kBeforeAll) group = batch_;
    if (groups_[group].family == Family::Pointwise) {
      place(id, group, in_memory_order(groups_[group].position, value));
    }
    adopt(value.operands[0], group, groups_[group].placed.at(id));
    ready(id) = group;
    stored_.insert(id);
  }

  // Small exports that follow one another share a kernel even if they share no operand.
  bool fits_batch(ValueId id) {
    const Extent elements = program_[id].extents.product();
    return batch_ != kBeforeAll && batch_ >= ready(id) && elements.most() <= kLargestLateState &&
           groups_[batch_].columns == elements &&
           groups_[batch_].placed.size() < kMostExportsInBatch;
  }

  // The group that the value depends on, or a later one that reads what it reads, if it `accepts`.
  int find_group(ValueId id, const std::function<bool(int)>& accepts) {
    if (ready(id) != kBeforeAll && accepts(ready(id))) return ready(id);
    const auto& reads = program_[program_[id].operands[0]].reads;
    const int last = static_cast<int>(groups_.size()) - 1;
    for (int group = last; group > std::max(ready(id), last - kSiblingWindow); --group) {
      const Value& opener = program_[groups_[group].opener];
      if (opener.operands.empty()) continue;
      const auto& theirs = program_[opener.operands[0]].reads;
      // Scatters, as of a layer's keys and values, are small enough for the launch to matter.
      const bool shares = (opener.is_scatter() && program_[id].is_scatter()) ||
                          std::ranges::any_of(reads, [&](const auto& access) {
                            return theirs.contains(access.first);
                          });
      if (shares && accepts(group)) return group;
    }
    return kBeforeAll;
  }

  bool try_to_place(ValueId id, int group_number) {
    const Group& group = groups_[group_number];
    if (group.family != Family::Reduction && !group.has_product()) return false;
    const Value& value = program_[id];
    std::vector<Indices> candidates;
    for (const ValueId operand : value.operands) {
      const auto placed = group.placed.find(operand);
      const bool scatters = value.kind == Kind::Gather || value.kind == Kind::Pad;
      if (placed == group.placed.end() || scatters) continue;
      const Extents& from = program_[operand].extents;
      if (value.kind != Kind::View) {
        candidates.push_back(placed->second);
      } else if (auto moved = through_view(value, from, flatten(placed->second, from))) {
        candidates.push_back(*moved);
      }
    }
    const Extent elements = value.extents.product();
    if (elements == group.rows * group.columns) {
      candidates.push_back(unflatten(group.position, value.extents));
    } else if (elements == group.rows && group.family == Family::Reduction) {
      candidates.push_back(unflatten(Index::variable("row", group.rows), value.extents));
    }
    const auto fitting = std::ranges::find_if(
        candidates, [&](const Indices& at) { return has_in_hand(id, at, group_number); });
    if (fitting == candidates.end()) return false;
    place(id, group_number, *fitting);
    return true;
  }

  // Whether this element needs the group's reductions and matmul only where the kernel has them.
  bool has_in_hand(ValueId id, const Indices& at, int group) {
    std::set<std::pair<ValueId, std::string>> seen;
    return has_in_hand(id, at, group, seen);
  }

  bool has_in_hand(ValueId id, const Indices& at, int group,
                   std::set<std::pair<ValueId, std::string>>& seen) {
    if (ready(id) < group || !seen.emplace(id, text_of(at)).second) return true;
    const Value& value = program_[id];
    if (groups_[group].tail.is_deferred(id)) return false;
    const auto placed = groups_[group].placed.find(id);
    if (placed != groups_[group].placed.end() &&
        flatten(placed->second, value.extents) == flatten(at, value.extents)) {
      return true;
    }
    if (value.is_anchor()) return false;
    if (value.is_view()) {
      return has_in_hand(value.operands[0], apply_view(value, at), group, seen);
    }
    if (value.kind == Kind::Gather) {
      return ready(value.operands[0]) < group && has_in_hand(value.operands[1], at, group, seen);
    }
    return std::ranges::all_of(
        value.operands, [&](ValueId operand) { return has_in_hand(operand, at, group, seen); });
  }

  // A costly value that the group computes anyway can be stored by it for later groups.
  void adopt(ValueId id, int group, const Indices& at) {
    const Value& value = program_[id];
    const bool elementwise = value.kind == Kind::Map || value.kind == Kind::Cast;
    if (!elementwise || owner_.contains(id) || !costly_to_recompute(value)) return;
    place(id, group, at);
    for (const ValueId operand : value.operands) adopt(operand, group, at);
  }

  // Notes which values of earlier groups are needed to compute this one in a group before `limit`.
  void demand_operands(ValueId id, int limit, std::set<ValueId>& seen) {
    for (const ValueId operand : program_[id].operands) {
      if (program_[operand].kind == Kind::Source || !seen.insert(operand).second) continue;
      const auto owner = owner_.find(operand);
      if (owner != owner_.end() && owner->second < limit) {
        demands_[owner->second].insert(operand);
      } else {
        demand_operands(operand, limit, seen);
      }
    }
  }

  // Stores one value of the epilogue: the last through which all that is demanded passes.
  void store_epilogue(int group) {
    std::set<ValueId> frontier = demands_[group];
    std::optional<ValueId> cut;
    const auto is_reduced = [&](ValueId id) {
      const Value& value = program_[id];
      return !value.is_view() && groups_[group].placed.contains(id) &&
             value.extents.product().is_below(groups_[group].rows * groups_[group].columns);
    };
    while (true) {
      // What a convolution's tail has reduced is small, and cannot be computed again elsewhere.
      for (const ValueId id : frontier) {
        if (is_reduced(id)) stored_.insert(id);
      }
      std::erase_if(frontier,
                    [&](ValueId id) { return ready(id) < group || stored_.contains(id); });
      if (frontier.empty()) return;
      const ValueId latest = frontier.extract(std::prev(frontier.end())).value();
      const Value& value = program_[latest];
      if (!cut && frontier.empty() && !value.is_view() && groups_[group].placed.contains(latest)) {
        cut = latest;
      }
      if (latest == groups_[group].opener || (cut && !groups_[group].tail.reductions.empty()))
        break;
      frontier.insert(value.operands.begin(), value.operands.end());
    }
    stored_.insert(cut.value_or(groups_[group].opener));
  }

  bool worth_storing(const Value& value, const Group& group) const {
    if (value.is_anchor()) return true;
    if (value.is_view() || group.has_product()) return false;
    const bool per_row = group.family == Family::Reduction && value.extents.product() == group.rows;
    return per_row || costly_to_recompute(value);
  }

  // Groups are visited last first, so that all demands on this one are known.
  void choose_stores(int group) {
    if (groups_[group].has_product()) store_epilogue(group);
    std::set<ValueId> seen;
    std::set<ValueId>& demanded = demands_[group];
    while (!demanded.empty()) {
      const ValueId id = demanded.extract(std::prev(demanded.end())).value();
      if (worth_storing(program_[id], groups_[group])) stored_.insert(id);
      if (!stored_.contains(id)) demand_operands(id, group + 1, seen);
    }
    seen.clear();
    for (const auto& [id, indices] : groups_[group].placed) {
      if (stored_.contains(id)) demand_operands(id, group, seen);
    }
  }

  const Program& program_;
  std::vector<int> ready_;
  std::vector<Group> groups_;
  std::map<ValueId, int> owner_;
  std::vector<std::set<ValueId>> demands_;
  std::set<ValueId> stored_;
  int batch_ = kBeforeAll;  // the last group to open, if only exports have come since
};

}  // namespace

std::string_view name_of(Family family) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"pytorch", "pointwise", "reduction", "matmul", "conv", "attention", "recurrent"});
  return kNames.at(static_cast<size_t>(family));
}

Indices reduced_indices(const Extents& shape, const Axes& axes) {
  Extents kept = shape;
  Extents reduced(shape.size(), 1);
  for (const int axis : axes) std::swap(kept[axis], reduced[axis]);
  Indices indices = unflatten(Index::variable("row", kept.product()), kept);
  const Indices along = unflatten(Index::variable("col", reduced.product()), reduced);
  for (const int axis : axes) indices[axis] = along[axis];
  return indices;
}

Fusion fuse(const Program& program) { return Partitioner(program).run(); }

}  // namespace ok
