// Reductions that need not be, or not as they are written.
#include <algorithm>
#include <bit>

#include "compiler/rewrites/patterns.h"
#include "compiler/rewrites/rules.h"

namespace ok::rewriting {
namespace {

// The pools that the kernel before them can take, since its tiles hold whole windows.
bool fits_in_tiles(const Windows& windows, const Shape& shape) {
  return std::ranges::equal(windows, shape, [](const Window& window, int64_t extent) {
    return window.size == extent || (window.stride == window.size &&
                                     std::has_single_bit(static_cast<uint64_t>(window.size)));
  });
}

// Over the first pooling's result with all its axes, from windows over what is left of them.
Windows with_dropped_axes(const Windows& windows, const Shape& shape, const Shape& full) {
  Windows restored = each_of(full);
  size_t next = 0;
  for (size_t axis = 0; axis < full.size(); ++axis) {
    if (full[axis] == 1) continue;
    while (shape[next] == 1) ++next;
    restored[axis] = windows[next++];
  }
  return restored;
}

bool replace(GraphBuilder& builder, const Node& site, const Pooling& pooling) {
  const std::optional<Tensor> value = pool(builder, pooling);
  if (value) builder.define(result_of(site), *value);
  return value.has_value();
}

}  // namespace

bool merge_reductions(GraphBuilder& builder, const Node& site) {
  const GraphIndex& graph = builder.graph();
  const auto second = pooling_of(graph, site);
  const Node* before = second && !second->ragged ? graph.sole_producer(second->input) : nullptr;
  auto first = before != nullptr ? pooling_of(graph, *before) : std::nullopt;
  if (!first || first->kind != second->kind) return false;
  const auto both = merged(*first, with_dropped_axes(second->windows, second->input.shape,
                                                     pooled_shape(first->windows)));
  if (!both) return false;
  const Shape& shape = first->input.shape;
  const bool overlaps = std::ranges::any_of(
      *both, [](const Window& window) { return window.count > 1 && window.stride < window.size; });
  if (overlaps || (fits_in_tiles(first->windows, shape) && !fits_in_tiles(*both, shape))) {
    return false;
  }
  first->windows = *both;
  first->factor *= second->factor;
  return replace(builder, site, *first);
}

bool drop_unit_reduction(GraphBuilder& builder, const Node& site) {
  const auto pooling = pooling_of(builder.graph(), site);
  const auto input = builder.graph().operand(site, "self");
  if (!input || (!pooling && !is_one_of(site, {"logsumexp", "prod"}))) return false;
  const Tensor& result = result_of(site);
  if (result.dtype != input->dtype || element_count(result.shape) != element_count(input->shape) ||
      (pooling && (pooling->ragged || pooling->factor != 1))) {
    return false;
  }
  builder.define(result, *input);
  return true;
}

bool drop_unused_indices(GraphBuilder& builder, const Node& site) {
  const auto pooling = pooling_of(builder.graph(), site);
  return pooling && site.results.size() > 1 && replace(builder, site, *pooling);
}

}  // namespace ok::rewriting
