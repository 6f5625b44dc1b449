// The graph after lowering: a few kinds of tensor value, in execution order. Values are immutable,
// made by checking builders, and equal ones are shared. Most never reach memory.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "ir/convolution.h"
#include "ir/graph.h"
#include "ir/index.h"
#include "ir/operators.h"

namespace ok {

enum class ValueId : int32_t {};

// Thrown for a case that kernels do not cover. The node then stays a PyTorch call.
struct Refusal {
  std::string reason;
};

using Number = std::variant<int64_t, double>;
using Axes = std::vector<int>;

enum class Kind {
  Call,      // PyTorch runs the node; no tensor of its own
  Source,    // memory that an input or a call provides
  Export,    // its operand, written to memory under a name and in a layout; see `is_scatter`
  Constant,  // `number` everywhere
  Iota,      // its own position
  Map,       // a scalar operator over operands of one shape
  Cast,      // changes the type
  View,      // its operand at `indices`
  Pad,       // its operand at `indices`, and `number` where one of them is out of range
  Gather,    // the first operand, with the position along `axes[0]` read from the second
  Reduce,    // over `axes`, which stay with extent 1
  Scan,      // the reduction of each prefix along `axes[0]`: Sum, Product, Max or Min
  Matmul,    // [batch, m, k] by [batch, k, n]
  Conv,      // [batch, channels, d, h, w] by [channels, features, taps...]; the first is in memory
};

// How a matmul multiplies.
enum class Arithmetic { Ieee, Tf32, Fp16, Bf16, Fp16Split };

std::string_view name_of(Arithmetic arithmetic);
// The type of the operands before any splitting.
DType operand_type(Arithmetic arithmetic);

// What a convolution's kernel takes on besides scalar work.
enum class ConvFusion {
  Pointwise,   // nothing
  Reductions,  // pools, and reductions over channels or whole images
  Recomputed,  // the same, and it runs again for whatever needs those over whole images first
};

// An fp32 operand that an earlier kernel has split into two fp16 halves.
struct SplitOperand {
  ValueId high;
  ValueId low;
  ValueId scale;     // per line along k: the power of two that was multiplied in
  ValueId smallest;  // per line: its least nonzero magnitude after scaling, or 0 if it overflowed
};

struct Value {
  Kind kind = Kind::Constant;
  DType dtype = DType::F32;
  Shape shape;      // at the example sizes, as are the strides
  Extents extents;  // at any size
  std::vector<ValueId> operands;
  int node = -1;                    // the graph node that it came from
  std::vector<int> absorbed_nodes;  // others whose work it does in one step

  std::string name;       // Source, Export; otherwise a hint
  Shape strides;          // Source, Export
  Extents steps;          // those at any size
  bool required = false;  // an Export that PyTorch or the caller reads
  Number number;
  bool rounds = false;  // a Cast to a half type that really rounds
  bool adds = false;    // a scatter that adds to what is there
  bool checked = true;  // a Gather whose positions may be out of range
  const Operator* op = nullptr;
  Indices indices;  // over `axis_variables(extents)`
  Axes axes;
  Reduction reduction = Reduction::Sum;
  Arithmetic arithmetic = Arithmetic::Ieee;
  std::optional<SplitOperand> left_split;
  std::optional<SplitOperand> right_split;
  Convolution conv;
  ConvFusion fusion = ConvFusion::Pointwise;
  std::string attributes;  // what sets it apart from other values of the same operands

  // What computing it from memory takes: elements by distinct access, and the longest chain.
  std::map<size_t, int64_t> reads;
  int depth = 0;

  // Computed by one kernel and never repeated.
  bool is_anchor() const {
    return kind == Kind::Reduce || kind == Kind::Scan || kind == Kind::Matmul || kind == Kind::Conv;
  }
  // Reads its operand at `indices`.
  bool is_view() const { return kind == Kind::View || kind == Kind::Pad; }
  // Writes its first operand into its second, a source or a private copy. The place along each of
  // `axes` is read from a further operand, and along the others it is `indices`. Only a source of
  // its name reads it.
  bool is_scatter() const { return kind == Kind::Export && !axes.empty(); }
  int64_t elements_read() const;
};

// One variable per axis, for writing a view.
Indices axis_variables(const Extents& shape);
// Where a view reads its operand for the element at `indices`.
Indices apply_view(const Value& view, const Indices& indices);
Shape broadcast_shape(const Shape& left, const Shape& right);

// Where shapes must agree and cannot be shown to at every size, a builder throws Refusal.
class Program {
 public:
  const Value& operator[](ValueId id) const { return values_.at(static_cast<size_t>(id)); }
  size_t size() const { return values_.size(); }
  // Values made from now on come from this node, and take this name as their hint.
  void begin_node(int node, const std::string& name);

  ValueId call();
  ValueId source(const Tensor& tensor, std::optional<ValueId> call);
  ValueId export_as(ValueId value, const Tensor& tensor);
  // Puts an intermediate in memory, if a kernel turns out to use it.
  ValueId stage(ValueId value, const Extents& strides, const std::string& role);
  // `value` in the layout of `result`, in memory that only the scatter which gives `result` uses.
  ValueId private_copy(ValueId value, const Tensor& result);

  ValueId constant(Number number, DType dtype, const Extents& shape = {});
  ValueId iota(const Extent& extent);
  // The number itself, with no axes.
  ValueId number_of(const Extent& extent, DType dtype);
  // Broadcasts its operands, which must already have the right types.
  ValueId map(std::string_view op, std::vector<ValueId> operands);
  // The same, as a short form that stands for these values too.
  ValueId map_in_place_of(std::string_view op, ValueId operand,
                          const std::vector<ValueId>& skipped);
  // Changes the type. Half types stay unrounded in fp32, as they do between fused operators.
  ValueId convert(ValueId value, DType dtype);
  // Changes the type and rounds to it, as an explicit cast does.
  ValueId round_to(ValueId value, DType dtype);
  ValueId view(ValueId value, const Extents& shape, Indices indices);
  // A plain view if no index can leave its axis.
  ValueId pad(ValueId value, const Extents& shape, Indices indices, Number fill);
  // True where each index is within its extent.
  ValueId within(const Extents& shape, Indices indices, const Extents& extents);
  ValueId reshape(ValueId value, const Extents& shape);
  ValueId broadcast(ValueId value, const Extents& shape);
  ValueId gather(ValueId value, int axis, ValueId positions, bool checked = true);
  // Gives `target` after the write, as `result`. The positions have the shape of `entries`.
  ValueId scatter(ValueId entries, ValueId target, const std::map<int, ValueId>& positions,
                  Indices indices, const Tensor& result, bool adds);
  ValueId reduce(Reduction reduction, ValueId value, Axes axes);
  ValueId scan(Reduction reduction, ValueId value, int axis);
  ValueId matmul(ValueId left, ValueId right, Arithmetic arithmetic,
                 std::optional<SplitOperand> left_split, std::optional<SplitOperand> right_split);
  ValueId convolve(ValueId input, ValueId filters, const Convolution& conv, ConvFusion fusion);
  // Another program's value, over these operands. With `apart` it is not shared with its equal.
  ValueId copy(Value value, std::vector<ValueId> operands, bool apart = false);

  // The offset of the largest read behind `value`, to tell which axis is contiguous in memory.
  Index main_offset(ValueId value, const Indices& indices) const;

 private:
  ValueId add(Value value, const std::string& attributes);

  std::vector<Value> values_;
  std::unordered_map<std::string, ValueId> interned_;
  int node_ = -1;
  std::string hint_;
};

}  // namespace ok
