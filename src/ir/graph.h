// The traced model: functional ATen operators in execution order. docs/protocol.md has its JSON.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/dtype.h"
#include "ir/extent.h"
#include "support/json.h"

namespace ok {

int64_t element_count(const Shape& shape);
Shape contiguous_strides(const Shape& shape);

struct Tensor {
  std::string name;
  DType dtype = DType::F32;
  int element_bytes = 4;
  Shape shape;  // at the example sizes, as are the strides
  Shape strides;
  bool on_host = false;    // stays on the CPU when the model is on the GPU
  std::string dtype_name;  // PyTorch's, which `Other` does not keep
  // Both are empty unless one of them follows a dynamic size.
  Extents dynamic_shape;
  Extents dynamic_strides;

  // The shape and the strides at any size.
  Extents extents() const { return is_dynamic() ? dynamic_shape : Extents(shape); }
  Extents steps() const { return is_dynamic() ? dynamic_strides : Extents(strides); }
  bool is_dynamic() const { return !dynamic_shape.empty(); }
  void set_layout(const Extents& extents, const Extents& steps);
};

struct TensorName {
  std::string name;
};

// A number that follows the dynamic sizes: `whole`, `real`, or a scalar operator over others.
struct Formula {
  std::optional<Extent> whole;
  double real = 0;
  std::string op;
  std::vector<Formula> operands;

  std::string text() const;
};

// Devices, layouts and memory formats are read as None.
struct Argument {
  std::variant<std::monostate, bool, int64_t, double, std::string, DType, TensorName,
               std::vector<Argument>>
      value;
  std::shared_ptr<const Formula> formula;  // if it has one, `value` is only its example
};

struct Node {
  std::string op;                             // "aten.add"
  std::string overload;                       // "Tensor"
  std::map<std::string, Argument> arguments;  // by schema name, defaults filled in
  std::vector<std::string> reads;             // every tensor among the arguments
  std::vector<std::optional<Tensor>> results;
  std::string statement;  // Python that assigns the results by calling PyTorch
  bool is_view = false;
  bool is_random = false;
  // The same results from operators that the compiler knows, under the names in `decomposed_as`.
  std::vector<Node> decomposition;
  std::vector<std::string> decomposed_as;
  // Set by rewrites.
  std::string kept_for_pytorch;     // why it must stay PyTorch's call, if it must
  bool skips_masked_tiles = false;  // its matmuls leave out what a triangular mask discards
  bool is_dynamic = false;          // one of its tensors or arguments follows a dynamic size
};

// What plans call the node.
std::string first_result_name(const Node& node);

struct GraphInput {
  Tensor tensor;
  std::string kind;    // "argument", "parameter", "buffer" or "constant"
  std::string source;  // Python that reads it inside `forward`
};

struct Mutation {
  std::string target;  // an input
  std::string value;
};

// The Python around the graph, which `model_new.py` repeats.
struct Host {
  std::string prelude;     // defines `Model` and `matches_trace`
  std::string parameters;  // of `forward`, after self
  std::string arguments;   // passes those parameters on
  std::string result;      // builds the return value from the outputs' names
};

// A number that `forward` works out at each call.
struct DynamicSize {
  std::string name;
  std::string source;  // Python over the inputs and the earlier sizes
  std::string label;   // the user's name for it; empty for one that follows from others
  int64_t least = 1;
  int64_t most = 1;
  int64_t example = 1;
};

struct Graph {
  std::vector<GraphInput> inputs;
  std::vector<Node> nodes;
  std::vector<std::string> outputs;
  std::vector<Mutation> mutations;
  Host host;
  std::vector<std::string> rewrites;    // that made it from the traced graph, as a plan lists them
  std::vector<DynamicSize> sizes;       // empty in a static graph
  std::vector<std::string> conditions;  // Python over those, which the trace relied on
};

Graph parse_graph(const Json& json);
// The user's names for the sizes that were marked.
std::vector<std::string> dynamic_labels(const Graph& graph);

}  // namespace ok
