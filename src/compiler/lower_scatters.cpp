// Rules that write entries into a tensor where it lies, as a key-value cache is filled, or add them
// to a copy. The tracer gives the in-place forms only where nothing else reads the old tensor.
#include <algorithm>

#include "compiler/in_place.h"
#include "compiler/lowering_rule.h"

namespace ok {
namespace {

using Positions = std::map<int, ValueId>;  // by the axis of `self`

ValueId scattered(const Site& site, ValueId entries, Positions positions, Indices indices) {
  Program& program = site.program;
  const ValueId target = site.tensor("self");
  if (program[target].kind != Kind::Source || program[target].steps != site.result().steps())
    throw Refusal{"it writes into a tensor that is not in memory"};
  const Extents shape = program[entries].extents;
  for (auto& [axis, position] : positions) position = program.broadcast(position, shape);
  return program.scatter(entries, target, positions, std::move(indices), site.result(), false);
}

// Only for operators whose kernels in PyTorch add with atomics too, in no fixed order.
ValueId added(const Site& site, ValueId entries, ValueId position) {
  Program& program = site.program;
  const DType dtype = site.result().dtype;
  if (dtype != DType::F32 && dtype != DType::F64)
    throw Refusal{"a scatter that adds has a kernel only in fp32 and fp64"};
  if (repeats_elements(site.result())) throw Refusal{"its result's elements overlap"};
  const Extents shape = program[entries].extents;
  const ValueId start = program.private_copy(site.tensor("self"), site.result());
  return program.scatter(entries, start, {{site.axis("dim"), program.broadcast(position, shape)}},
                         axis_variables(shape), site.result(), true);
}

// The indices' axes stand where the indexed axes did if those are adjacent, and otherwise first.
ValueId lower_index_put(const Site& site) {
  Program& program = site.program;
  if (site.integer("accumulate") != 0) throw Refusal{"index_put that adds has no kernel"};
  const Extents into = site.extents("self");
  const auto given = site.tensors("indices");
  Positions positions;
  std::optional<ValueId> together;  // has the shape of all the indices
  for (int axis = 0; axis < std::ssize(given); ++axis) {
    const std::optional<ValueId>& index = given[axis];
    if (!index) continue;
    if (program[*index].dtype < DType::I32) throw Refusal{"indexing by a mask has no kernel"};
    const ValueId at = positions[axis] = site.from_the_front(*index, into[axis]);
    together = together ? site.map("add", {*together, at}) : at;
  }
  if (!together) throw Refusal{"it has no index"};
  const int lowest = positions.begin()->first;
  const int first = positions.rbegin()->first - lowest + 1 == std::ssize(positions) ? lowest : 0;

  Extents shape;
  for (int axis = 0; axis < first; ++axis) shape.push_back(into[axis]);
  for (const Extent& extent : program[*together].extents) shape.push_back(extent);
  const size_t leading = shape.size();
  std::map<int, size_t> axis_in_entries;
  for (int axis = 0; axis < std::ssize(into); ++axis) {
    if (positions.contains(axis)) continue;
    axis_in_entries[axis] = axis < first ? axis : shape.size();
    if (axis >= first) shape.push_back(into[axis]);
  }
  const Indices variables = axis_variables(shape);
  Indices indices(into.size());
  for (const auto& [axis, place] : axis_in_entries) indices[axis] = variables[place];
  for (auto& [axis, position] : positions) {
    Extents widened = program[position].extents;
    for (size_t later = leading; later < shape.size(); ++later) widened.push_back(1);
    position = program.reshape(position, widened);
  }
  const ValueId entries = site.operand("values", site.result().dtype);
  if (program[entries].shape.size() > shape.size())
    throw Refusal{"its values have more axes than what they replace"};
  return scattered(site, program.broadcast(entries, shape), positions, indices);
}

Extents shape_of_entries(const Site& site, const std::string& name) {
  Extents shape = site.extents(name);
  if (shape.size() == 0 || shape.size() != site.extents("self").size())
    throw Refusal{"a scatter of a tensor without axes has no kernel"};
  return shape;
}

// `index` has a place for each slice of `source`.
ValueId places_of_slices(const Site& site) {
  const Extents shape = shape_of_entries(site, "source");
  Extents along(shape.size(), 1);
  along[site.axis("dim")] = shape[site.axis("dim")];
  return site.program.reshape(site.operand("index", DType::I64), along);
}

ValueId lower_index_copy(const Site& site) {
  const ValueId entries = site.operand("source", site.result().dtype);
  const ValueId position = places_of_slices(site);
  return scattered(site, entries, {{site.axis("dim"), position}},
                   axis_variables(site.extents("source")));
}

ValueId lower_index_add(const Site& site) {
  const ValueId entries = site.operand("source", site.result().dtype);
  return added(site, site.scaled(entries, site.number("alpha")), places_of_slices(site));
}

// `src` may be larger than `index`.
ValueId lower_scatter_add(const Site& site) {
  const Extents shape = shape_of_entries(site, "index");
  shape_of_entries(site, "src");
  const ValueId all = site.operand("src", site.result().dtype);
  return added(site, site.program.view(all, shape, axis_variables(shape)),
               site.operand("index", DType::I64));
}

}  // namespace

void add_scatter_rules(Rules& rules) {
  add_rule(rules, {"index_put_"}, lower_index_put);
  add_rule(rules, {"index_copy_"}, lower_index_copy);
  add_rule(rules, {"index_add"}, lower_index_add);
  add_rule(rules, {"scatter_add"}, lower_scatter_add);
}

}  // namespace ok
