#include "compiler/pointwise_schedule.h"

#include <array>
#include <limits>

namespace ok {
namespace {

constexpr int64_t kLargestBlock = 1 << 16;
constexpr int64_t kLeastPlacesToTile = 4;  // as in bilinear interpolation

// The row length at which the largest strided access is contiguous from row to row, or 0.
int64_t transposed_row_length(const Kernel& kernel) {
  const Tensor& output = kernel.buffers[kernel.stores[0].buffer].tensor;
  int64_t length = 0;
  int64_t most_bytes = kernel.bytes_moved() / 8;
  for (const auto& [offset, bytes] : kernel.accesses()) {
    if (std::abs(offset.step("index")) <= 1 || bytes <= most_bytes) continue;
    if (offset.variables().size() != 1) continue;
    for (const Extent& stride : output.steps()) {
      const int64_t columns = stride.example();
      if (!stride.is_fixed() || columns <= 1) continue;
      const std::optional<Extent> rows = kernel.column_count().exactly_over(columns);
      if (!rows) continue;
      const Index row_start = Index::variable("row", *rows) * columns;
      if (offset.substitute([&](const std::string&) { return row_start; }).step("row") == 1) {
        length = columns;
        most_bytes = bytes;
      }
    }
  }
  return length;
}

// The length of the output's lines if the kernel blends neighbours along them, or 0. In a tile, the
// places and weights of a column serve every row.
int64_t interpolated_row_length(const Kernel& kernel) {
  int64_t computed_places = 0;
  for (size_t i = 0; i < kernel.exprs.size(); ++i) {
    const Expr& expr = kernel.exprs[static_cast<ExprId>(i)];
    if (expr.kind == ExprKind::Bind && expr.dtype == DType::I32) ++computed_places;
  }
  if (computed_places < kLeastPlacesToTile) return 0;
  const Tensor& output = kernel.buffers[kernel.stores[0].buffer].tensor;
  const Extents extents = output.extents();
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (output.strides[axis] == 1 && extents[axis].is_fixed() && output.shape[axis] >= 32 &&
        kernel.column_count().is_multiple_of(output.shape[axis])) {
      return output.shape[axis];
    }
  }
  return 0;
}

}  // namespace

std::span<const Field<PointwiseSchedule>> PointwiseSchedule::fields() {
  static constexpr std::array<Field<PointwiseSchedule>, 4> kFields{{
      {&PointwiseSchedule::block_cols, {"block_cols", 1, kLargestBlock, true}},
      {&PointwiseSchedule::warps, {"warps", 1, 32, true}},
      {&PointwiseSchedule::block_rows, {"block_rows", 1, kLargestBlock, true}},
      {&PointwiseSchedule::columns, {"columns", 0, std::numeric_limits<int64_t>::max(), false}},
  }};
  return kFields;
}

void PointwiseSchedule::check(const Kernel& kernel) const {
  require_legal(block_rows * block_cols <= kLargestBlock, "its block has over 65536 elements");
  require_legal(columns > 0 ? kernel.column_count().is_multiple_of(columns) : block_rows == 1,
                "\"columns\" must divide the element count, or be 0 with one row to a block");
}

std::vector<PointwiseSchedule> pointwise_schedules(const Kernel& kernel) {
  std::vector<PointwiseSchedule> schedules;
  if (const int64_t columns = transposed_row_length(kernel)) {
    const int64_t rows = power_of_two_above(kernel.columns / columns);
    for (const auto& [elements, warps] : {std::pair<int64_t, int64_t>{4096, 8}, {1024, 4}}) {
      const int64_t wanted = std::max(elements / std::min<int64_t>(rows, 64), int64_t{32});
      const int64_t block_cols = std::min(wanted, power_of_two_above(columns));
      schedules.push_back({block_cols, warps, std::min(elements / block_cols, rows), columns});
    }
  }
  if (const int64_t columns = interpolated_row_length(kernel)) {
    const int64_t rows = power_of_two_above(kernel.columns / columns);
    for (const auto& [block_cols, block_rows] : {std::pair<int64_t, int64_t>{512, 4}, {128, 8}}) {
      schedules.push_back({std::min(block_cols, power_of_two_above(columns)), 4,
                           std::min(block_rows, rows), columns});
    }
  }
  const int64_t all = power_of_two_above(std::min(kernel.column_count().most(), kLargestBlock));
  for (const auto& [block, warps] : {std::pair<int64_t, int64_t>{1024, 4}, {512, 4}, {4096, 8}}) {
    schedules.push_back({std::min(block, all), warps});
  }
  return schedules;
}

}  // namespace ok
