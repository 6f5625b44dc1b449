#include "compiler/kernel.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "compiler/whole_node.h"
#include "support/error.h"
#include "support/hash.h"

namespace ok {
namespace {

class KernelBuilder {
 public:
  KernelBuilder(const Program& program, const Fusion& fusion, size_t group,
                const TensorNames& names)
      : program_(program), fusion_(fusion), group_(group), names_(names) {}

  Kernel build(int64_t tile_columns) {
    const Group& group = fusion_.groups[group_];
    kernel_.family = group.family;
    const Extent rows =
        tile_columns > 0 ? group.columns.exactly_over(tile_columns).value() : group.rows;
    const Extent columns = tile_columns > 0 ? tile_columns : group.columns;
    kernel_.rows = rows.example();
    kernel_.columns = columns.example();
    if (!rows.is_fixed()) kernel_.dynamic_rows = rows;
    if (!columns.is_fixed()) kernel_.dynamic_columns = columns;
    note_sizes({rows, columns});
    if (group.family == Family::Matmul) describe_matmul(program_[group.opener]);
    if (group.family == Family::Conv) describe_conv(group);
    if (group.family == Family::Reduction) describe_axes(program_[group.opener]);
    const Index tiled = Index::variable("row", rows) * columns + Index::variable("col", columns);
    for (const ValueId id : group.stores) {
      Indices at = group.placed.at(id);
      if (tile_columns > 0) {
        for (Index& index : at) index = index.substitute([&](const std::string&) { return tiled; });
      }
      const ExprId value = element(id, at);
      if (program_[id].is_scatter()) {
        kernel_.stores.push_back(scatter(id, at, value));
        continue;
      }
      const int buffer = buffer_of(id, true);
      const bool per_row =
          group.tail.is_deferred(id) ||
          (group.family == Family::Reduction && program_[id].extents.product() == group.rows);
      kernel_.stores.push_back(
          {buffer, offset_of(at, kernel_.buffers[buffer].tensor.steps()), value, per_row});
    }
    return std::move(kernel_);
  }

 private:
  void note_sizes(const Extents& extents) {
    for (const Extent& extent : extents) extent.add_sizes_to(kernel_.sizes);
  }

  void describe_axes(const Value& opener) {
    const Extents& domain = program_[opener.operands[0]].extents;
    Extents row_shape;
    Extents column_shape;
    for (int axis = 0; axis < std::ssize(domain); ++axis) {
      const bool reduced = std::ranges::count(opener.axes, axis) > 0;
      if (domain[axis] != 1) (reduced ? column_shape : row_shape).push_back(domain[axis]);
    }
    kernel_.row_shape = row_shape.examples();
    kernel_.column_shape = column_shape.examples();
    if (!row_shape.are_fixed()) kernel_.dynamic_row_shape = row_shape;
  }

  void describe_matmul(const Value& value) {
    MatmulCore& core = kernel_.matmul;
    const Extent k = program_[value.operands[0]].extents[2];
    core = {value.shape[0], value.shape[1], value.shape[2], k.example(), value.arithmetic};
    core.extents = {value.extents[0], value.extents[1], value.extents[2], k};
    const Index batch = Index::variable("batch", core.extents.batch);
    const Index m = Index::variable("m", core.extents.m);
    const Index n = Index::variable("n", core.extents.n);
    core.left = operand(value.operands[0], value.left_split,
                        {batch, m, Index::variable("left_k", k)}, {batch, m, 0});
    core.right = operand(value.operands[1], value.right_split,
                         {batch, Index::variable("right_k", k), n}, {batch, 0, n});
  }

  void describe_conv(const Group& group) {
    const Value& value = program_[group.opener];
    ConvCore& core = kernel_.conv;
    core = {.geometry = value.conv, .dtype = value.dtype, .window = group.tail.window};
    const Indices axes = axis_variables(program_[value.operands[0]].extents);
    const Expr input = kernel_.exprs[element(value.operands[0], axes)];
    require(input.kind == ExprKind::Load, "a convolution's input is in memory");
    core.input = input.buffer;
    core.input_start = input.index.constant();
    for (const Index& axis : axes)
      core.input_strides.push_back(axis.is_constant() ? 1 : input.index.step(axis.text()));
    const Shape& filters = program_[value.operands[1]].shape;
    Indices at{Index::variable("filter", filters[0]), Index::variable("feature", filters[1])};
    for (int axis = 0; axis < kConvAxes; ++axis)
      at.push_back(Index::variable(axis_name("tap", axis), filters[axis + 2]));
    core.weight = element(value.operands[1], at);
    core.product = kernel_.exprs.product(tile_variables(false, true));
  }

  static std::set<std::string> tile_variables(bool after_pool, bool has_channels) {
    std::set<std::string> names;
    if (has_channels) names.insert("channel");
    for (int axis = 0; axis < kConvAxes; ++axis)
      names.insert(axis_name(after_pool ? "pool" : "out", axis));
    return names;
  }

  ExprId reduce_in_tile(const Value& value, const TileReduction& reduction) {
    const ExprId body =
        guarded({}, reduction.source, fusion_.groups[group_].placed.at(reduction.source));
    std::set<std::string> kept{
        "row", fmt::format("of {} {} {}", reduction.line.text(), reduction.rows, reduction.lines)};
    if (reduction.scope == TileScope::Window)
      kept = tile_variables(
          true, kernel_.exprs[body].varies_with.contains("channel") || reduction.has_channels);
    if (reduction.scope == TileScope::Channels) kept = tile_variables(reduction.after_pool, false);
    const ExprId result = kernel_.exprs.reduce(value.reduction, body, value.dtype, kept);
    kernel_.conv.reductions[result] = reduction;
    return result;
  }

  MatmulOperand operand(ValueId id, const std::optional<SplitOperand>& split, const Indices& at,
                        const Indices& line) {
    MatmulOperand result{element(id, at), {}};
    if (split) {
      result.split = {element(split->high, at), element(split->low, at),
                      element(split->scale, line), element(split->smallest, line)};
    }
    return result;
  }

  int buffer_of(ValueId id, bool written) {
    const auto [known, is_new] = buffers_.emplace(id, static_cast<int>(kernel_.buffers.size()));
    if (is_new) {
      const Value& value = program_[id];
      const bool has_layout = value.kind == Kind::Source || value.kind == Kind::Export;
      Tensor tensor{
          .name = names_.at(id), .dtype = value.dtype, .element_bytes = bytes_of(value.dtype)};
      tensor.set_layout(value.extents, has_layout ? value.steps : value.extents.dense_strides());
      kernel_.buffers.push_back({std::move(tensor), written});
    }
    return known->second;
  }

  ExprId element(ValueId id, const Indices& at) {
    const std::tuple key{id, text_of(at), guard_};
    if (const auto known = elements_.find(key); known != elements_.end()) return known->second;
    note_sizes(program_[id].extents);
    note_sizes(program_[id].steps);
    for (const Index& index : program_[id].indices) index.add_sizes_to(kernel_.sizes);
    const auto stored = fusion_.stored_by.find(id);
    const bool in_memory = program_[id].kind == Kind::Source ||
                           (stored != fusion_.stored_by.end() && stored->second < group_);
    const ExprId expr = in_memory ? load(id, at) : compute(id, at);
    return elements_[key] = expr;
  }

  ExprId load(ValueId id, const Indices& at) {
    const int buffer = buffer_of(id, false);
    const Tensor& tensor = kernel_.buffers[buffer].tensor;
    const bool safe = std::ranges::equal(
        at, program_[id].extents,
        [](const Index& index, const Extent& extent) { return index.always_within(extent); });
    return kernel_.exprs.load(buffer, tensor.dtype, offset_of(at, tensor.steps()),
                              safe ? std::nullopt : guard_);
  }

  // The element, with every load behind it under this guard.
  ExprId guarded(std::optional<ExprId> guard, ValueId id, const Indices& at) {
    const std::optional<ExprId> outer = std::exchange(guard_, guard);
    const ExprId expr = element(id, at);
    guard_ = outer;
    return expr;
  }

  ExprId pad(const Value& value, const Indices& at) {
    ExprPool& exprs = kernel_.exprs;
    const Extents& extents = program_[value.operands[0]].extents;
    Indices from = apply_view(value, at);
    ExprId inside = guard_ ? *guard_ : exprs.constant(int64_t{1}, DType::Bool);
    for (size_t axis = 0; axis < from.size(); ++axis) {
      inside = exprs.both(inside, exprs.inside(from[axis], extents[axis]));
      if (extents[axis] == 1) from[axis] = 0;
    }
    const ExprId fill = exprs.constant(value.number, value.dtype);
    if (exprs.is_always(inside, false)) return fill;
    return exprs.select(inside, guarded(inside, value.operands[0], from), fill);
  }

  ExprId compute(ValueId id, const Indices& at) {
    const Value& value = program_[id];
    ExprPool& exprs = kernel_.exprs;
    require(!value.is_anchor() || fusion_.groups[group_].placed.contains(id),
            "a reduction or matmul of another group is read from memory");
    // Equal constants and views are shared between nodes, so they belong to none.
    if (value.kind != Kind::Constant && value.kind != Kind::View) kernel_.nodes.insert(value.node);
    kernel_.nodes.insert(value.absorbed_nodes.begin(), value.absorbed_nodes.end());
    switch (value.kind) {
      case Kind::Export:
        return element(value.operands[0], at);
      case Kind::Constant:
        return exprs.constant(value.number, value.dtype);
      case Kind::Iota:
        return exprs.position(at[0]);
      case Kind::Map: {
        std::vector<ExprId> operands(value.operands.size());
        std::ranges::transform(value.operands, operands.begin(),
                               [&](ValueId operand) { return element(operand, at); });
        return exprs.apply(value.op->name, operands);
      }
      case Kind::Cast:
        return exprs.cast(element(value.operands[0], at),
                          value.rounds ? value.dtype : compute_type(value.dtype));
      case Kind::View:
        return element(value.operands[0], apply_view(value, at));
      case Kind::Pad:
        return pad(value, at);
      case Kind::Gather:
        return gather(value, at);
      case Kind::Reduce:
      case Kind::Scan: {
        if (kernel_.family == Family::Conv)
          return reduce_in_tile(value, fusion_.groups[group_].tail.reductions.at(id));
        const ValueId operand = value.operands[0];
        const ExprId body =
            guarded({}, operand, reduced_indices(program_[operand].extents, value.axes));
        if (value.kind == Kind::Scan) return exprs.scan(value.reduction, body);
        return exprs.reduce(value.reduction, body, value.dtype, {"row"});
      }
      case Kind::Conv:
        return kernel_.conv.product;
      case Kind::Matmul:
        return exprs.product({"m", "n"});
      default:
        throw InternalError("a call has no elements");
    }
  }

  // A position outside the axis gives NaN, where PyTorch would raise.
  ExprId gather(const Value& value, Indices at) {
    ExprPool& exprs = kernel_.exprs;
    const ExprId position = element(value.operands[1], at);
    const Extent& extent = program_[value.operands[0]].extents[value.axes[0]];
    at[value.axes[0]] = exprs.bind(position, extent);
    if (!value.checked) return element(value.operands[0], at);
    const ExprId inside = exprs.apply("eq", {position, exprs.position(at[value.axes[0]])});
    return exprs.apply("where",
                       {inside, element(value.operands[0], at), exprs.constant(NAN, value.dtype)});
  }

  KernelStore scatter(ValueId id, const Indices& at, ExprId entry) {
    ExprPool& exprs = kernel_.exprs;
    const Value& value = program_[id];
    const Value& target = program_[value.operands[1]];
    note_sizes(target.extents);
    note_sizes(target.steps);
    Indices place = apply_view(value, at);
    ExprId in_range = exprs.constant(int64_t{1}, DType::Bool);
    for (size_t i = 0; i < value.axes.size(); ++i) {
      const ExprId position = element(value.operands[2 + i], at);
      const Index& bound = place[value.axes[i]] =
          exprs.bind(position, target.extents[value.axes[i]]);
      in_range = exprs.both(in_range, exprs.apply("eq", {position, exprs.position(bound)}));
    }
    Tensor written = kernel_.buffers[buffer_of(value.operands[1], false)].tensor;
    const std::string overwrites = std::exchange(written.name, names_.at(id));
    kernel_.buffers.push_back({std::move(written), true, overwrites, true});
    return {.buffer = static_cast<int>(kernel_.buffers.size()) - 1,
            .offset = offset_of(place, target.steps),
            .value = entry,
            .in_range = in_range,
            .adds = value.adds};
  }

  const Program& program_;
  const Fusion& fusion_;
  size_t group_;
  const TensorNames& names_;
  Kernel kernel_;
  std::map<ValueId, int> buffers_;
  std::optional<ExprId> guard_;  // false where the element being built is padding
  std::map<std::tuple<ValueId, std::string, std::optional<ExprId>>, ExprId> elements_;
};

}  // namespace

bool ConvCore::has(TileScope scope) const {
  return std::ranges::any_of(reductions,
                             [&](const auto& entry) { return entry.second.scope == scope; });
}

std::vector<std::pair<Index, int64_t>> Kernel::accesses() const {
  std::vector<std::pair<Index, int64_t>> all;
  const auto add = [&](int buffer, const Index& offset) {
    const Tensor& tensor = buffers[buffer].tensor;
    const int64_t span = buffers[buffer].scattered
                             ? rows * columns
                             : (offset.highest() - offset.lowest()).example() + 1;
    const int64_t elements = std::min(element_count(tensor.shape), span);
    all.emplace_back(offset, elements * tensor.element_bytes);
  };
  for (size_t i = 0; i < exprs.size(); ++i) {
    const Expr& expr = exprs[static_cast<ExprId>(i)];
    if (expr.kind == ExprKind::Load) add(expr.buffer, expr.index);
  }
  for (const KernelStore& store : stores) add(store.buffer, store.offset);
  return all;
}

bool Kernel::needs_64_bit_indices() const {
  int64_t reach = std::max(row_count().most(), column_count().most());
  for (size_t i = 0; i < exprs.size(); ++i) {
    reach = std::max(reach, exprs[static_cast<ExprId>(i)].index.reach());
  }
  for (const KernelStore& store : stores) reach = std::max(reach, store.offset.reach());
  return reach > kLargest32BitIndex;
}

int64_t Kernel::bytes_moved() const {
  int64_t total = 0;
  for (const auto& [offset, bytes] : accesses()) total += bytes;
  if (!whole) return total;
  for (const Buffer& buffer : buffers)
    total += element_count(buffer.tensor.shape) * buffer.tensor.element_bytes;
  return total;
}

int Kernel::passes() const {
  int most = 0;
  for (const KernelStore& store : stores) most = std::max(most, exprs[store.value].passes);
  return most;
}

bool Kernel::has_scan() const {
  for (size_t i = 0; i < exprs.size(); ++i) {
    if (exprs[static_cast<ExprId>(i)].kind == ExprKind::Scan) return true;
  }
  return false;
}

bool Kernel::adds_with_atomics() const { return std::ranges::any_of(stores, &KernelStore::adds); }

std::string Kernel::signature() const {
  if (whole) return whole_node_signature(*this);
  std::string text =
      fmt::format("{} {} {} {} {} {}\n{}", name_of(family), rows, columns, matmul.batch, matmul.k,
                  name_of(matmul.arithmetic), exprs.signature());
  if (family == Family::Conv) text += fmt::format("{} {}\n", conv.geometry.text(), conv.window);
  if (is_dynamic()) {
    const Extents counts{row_count(), column_count(), matmul.extents.batch, matmul.extents.k};
    text +=
        fmt::format("{} {} up to {} {}", sizes, counts.text(), counts[0].most(), counts[1].most());
    for (const Buffer& buffer : buffers)
      text += buffer.tensor.extents().text() + buffer.tensor.steps().text();
  }
  for (const KernelStore& store : stores) {
    text += fmt::format("{} {} {}\n", name_of(buffers[store.buffer].tensor.dtype),
                        store.offset.text(), static_cast<int>(store.value));
    if (store.adds) text += "adds\n";
  }
  return hash_text(matmul.used ? text + "skips tiles" : text);
}

Kernel build_kernel(const Program& program, const Fusion& fusion, size_t group,
                    const TensorNames& names, int64_t tile_columns) {
  return KernelBuilder(program, fusion, group, names).build(tile_columns);
}

}  // namespace ok
