// Prints a kernel's scalar expressions as CUDA C++ statements, each once per scope.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "codegen/writer.h"
#include "compiler/kernel.h"

namespace ok {

// The type in memory.
std::string cuda_type(DType dtype);
// `int`, unless the values up to `reach` need more.
std::string cuda_index_type(int64_t reach);
// Its variables have 32 bits unless their own extent needs more.
std::string cuda_index(const Index& index);
// The expressions behind `roots`, in order, without looking behind those that `is_known`.
std::vector<ExprId> needed_by(const ExprPool& exprs, const std::vector<ExprId>& roots,
                              const std::function<bool(ExprId)>& is_known);
std::vector<ExprId> values_of(const std::vector<KernelStore>& stores);

// Neighbouring values of one variable, which a thread takes together.
struct Lanes {
  std::string variable;
  int64_t extent = 1;
  int64_t count = 1;

  // The C++ variable that counts them: the kernel's own if there is one lane.
  std::string counter() const { return count > 1 ? variable + "_vector" : variable; }
  int64_t vectors() const { return extent / count; }
  std::string lane() const { return count > 1 ? "lane" : "0"; }
};

class CudaPrinter {
 public:
  using Body = std::function<void()>;
  // Prints a loop around the body, which runs for each of a thread's items that is in range.
  using ItemLoop = std::function<void(const Body&)>;

  CudaPrinter(const Kernel& kernel, Writer& out) : kernel_(kernel), out_(out) {}

  // From now on indices are printed in the lanes' counter and `lane`.
  void use_lanes(const Lanes& lanes);
  void substitute(const std::string& variable, const Index& value) { values_[variable] = value; }
  // The counter of `along` is `first + item * stride`. The caller defines all three.
  void space_items(const Lanes& along, int64_t items, int64_t stride);
  std::string text(const Index& index) const { return cuda_index(index.with(values_)); }

  // The expression's name, after printing whatever it needs. Half types come as fp32.
  std::string value(ExprId id);
  void define(ExprId id, const std::string& name) { names_[id] = name; }
  bool is_defined(ExprId id) const { return names_.contains(id); }
  // Names printed in the body are forgotten after it.
  void scoped(const Body& body);
  void braced(const std::string& head, const Body& body);
  // `for (int variable = 0; variable < count; ++variable)`, unrolled.
  void unrolled(const std::string& variable, int64_t count, const Body& body);

  // Loads into registers, for all `items` at once, what `roots` read along these variables.
  void hold(const std::vector<ExprId>& roots, const std::set<std::string>& variables, int64_t items,
            const ItemLoop& loop);
  // Runs the body, which needs `roots`, for each lane. What can be is first loaded as vectors.
  void each_lane(const std::vector<ExprId>& roots, const Body& body);
  void load_lanes_with(std::string function) { lane_loader_ = std::move(function); }
  // For each lane, as vectors where they can be.
  void store(const std::vector<KernelStore>& stores);

 private:
  std::string assign(std::string_view hint, DType dtype, const std::string& text);
  std::string fresh(std::string_view hint) { return fmt::format("{}_{}", hint, count_++); }
  std::string element(int buffer, const Index& offset) const;
  std::string load(const Expr& expr);
  std::string vector_address(int buffer, const Index& offset) const;
  bool moves_as_vector(const Index& offset) const;
  bool is_uniform(ExprId guard) const;
  bool loads_as_vector(const Expr& expr) const;
  std::string first_lane_passes(ExprId guard) const;
  std::string vector_load(const Expr& expr, std::string_view loader) const;
  std::vector<ExprId> loads_behind(const std::vector<ExprId>& roots) const;
  std::string apply(const Expr& expr);
  std::string cast(const Expr& expr);

  const Kernel& kernel_;
  Writer& out_;
  Lanes lanes_;
  std::string lane_loader_ = "ok::load";
  std::map<std::string, Index> values_;
  std::map<std::string, Index> by_item_;
  std::map<ExprId, std::string> names_;
  int count_ = 0;
};

}  // namespace ok
