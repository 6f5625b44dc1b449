// One group as scalar expressions over buffers: all that a back end needs besides a schedule.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/fusion.h"
#include "ir/scalar.h"

namespace ok {

struct Buffer {
  Tensor tensor;
  bool written = false;
  std::string overwrites;  // a tensor that the kernel reads, whose memory it takes
  bool scattered = false;  // only some elements are written, and the others must stay

  const std::string& name() const { return tensor.name; }
};

struct KernelStore {
  int buffer;
  Index offset;
  ExprId value;
  bool per_row = false;  // one element for each row of a reduction
  // Of a scatter: whether the places that `offset` takes from data are within their axes.
  std::optional<ExprId> in_range;
  bool adds = false;  // with atomics
};

// Over `batch`, `m` and `left_k`, or `batch`, `n` and `right_k`.
struct MatmulOperand {
  struct Halves {
    ExprId high, low, scale, smallest;
  };
  ExprId value{};
  std::optional<Halves> split;
};

// The elements of a matrix whose column less row is in this range.
struct Diagonals {
  int64_t least, most;
};

struct MatmulExtents {
  Extent batch, m, n, k;
};

struct MatmulCore {
  int64_t batch = 0, m = 0, n = 0, k = 0;  // at the example sizes
  Arithmetic arithmetic = Arithmetic::Ieee;
  MatmulOperand left, right;
  std::optional<Diagonals> used;  // tiles that lie outside them are not multiplied
  MatmulExtents extents;          // at any size
};

struct ConvCore {
  Convolution geometry;
  DType dtype = DType::F32;
  // The input's buffer, and its offsets by (image, channel, d, h, w). No stride is 0.
  int input = 0;
  Shape input_strides;
  int64_t input_start = 0;
  ExprId weight{};  // over `filter`, among all groups', `feature`, and `tap_d`, `tap_h`, `tap_w`
  ExprId product{};
  ConvExtents window{1, 1, 1};
  // The tail's reductions. A result over whole images is a `per_row` store of just that result.
  std::map<ExprId, TileReduction> reductions;

  bool has(TileScope scope) const;
};

struct WholeNode;

struct Kernel {
  Family family = Family::Pointwise;
  int64_t rows = 1;  // at the example sizes, as are the columns and the two shapes
  int64_t columns = 1;
  // The axes that a reduction's `row` and `col` count through, without those of extent 1.
  Shape row_shape;
  Shape column_shape;
  ExprPool exprs;
  std::vector<Buffer> buffers;
  std::vector<KernelStore> stores;
  MatmulCore matmul;
  ConvCore conv;
  std::shared_ptr<const WholeNode> whole;  // if its family takes a whole node
  std::set<int> nodes;                     // of the graph, wholly or partly computed here

  SizeExamples sizes;  // the dynamic ones that its launcher takes
  // Empty unless they follow those.
  std::optional<Extents> dynamic_row_shape;
  std::optional<Extent> dynamic_rows;
  std::optional<Extent> dynamic_columns;

  bool is_dynamic() const { return !sizes.empty(); }
  // At any size.
  Extents row_extents() const { return dynamic_row_shape.value_or(row_shape); }
  Extent row_count() const { return dynamic_rows.value_or(rows); }
  Extent column_count() const { return dynamic_columns.value_or(columns); }
  bool needs_64_bit_indices() const;
  // Each load's and store's offset, with the bytes that it moves.
  std::vector<std::pair<Index, int64_t>> accesses() const;
  int64_t bytes_moved() const;
  int passes() const;
  bool has_scan() const;
  bool adds_with_atomics() const;
  // Whether a reduction writes more than one value a row.
  bool stores_elements() const { return !std::ranges::all_of(stores, &KernelStore::per_row); }
  // Equal for kernels that differ only in their names.
  std::string signature() const;
};

using TensorNames = std::map<ValueId, std::string>;

// With `tile_columns`, a pointwise kernel runs over `row` and `col` instead of `index`.
Kernel build_kernel(const Program& program, const Fusion& fusion, size_t group,
                    const TensorNames& names, int64_t tile_columns = 0);

}  // namespace ok
