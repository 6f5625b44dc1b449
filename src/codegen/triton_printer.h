// Prints a kernel's scalar expressions as Triton statements, each once per scope.
#pragma once

#include <map>
#include <set>
#include <string>

#include "codegen/writer.h"
#include "compiler/kernel.h"

namespace ok {

std::string triton_type(DType dtype);
std::string python_number(const Number& number);
// For 32-bit variables: it widens the terms that need it.
std::string index_text(const Index& index);
// The same for an extent, as an operand of any operator.
std::string extent_text(const Extent& extent);
// An extent as an operand, for those that have 32 bits whenever the tensors fit in memory.
inline std::string count_text(const Extent& extent) { return extent.divisor_text(); }

class TritonPrinter {
 public:
  TritonPrinter(const Kernel& kernel, Writer& out);

  // Defines a variable as `start` plus 0 to block - 1, along axis 0 or 1 of a tile, or along the
  // only axis for -1. `is_ragged` gives it a mask, which every access that it enters then carries.
  void define_range(const std::string& variable, const std::string& start, const std::string& block,
                    int axis, const Extent& extent, bool is_ragged);
  // Defines a variable by any text, with this mask unless it is empty.
  void define_variable(const std::string& variable, const std::string& text,
                       const std::string& mask);
  // Addresses use these indices in place of their variables, where that makes them simpler.
  void spell_out(std::map<std::string, Index> variables) { spelled_out_ = std::move(variables); }
  // From now on a variable has 64 bits only if its own extent needs them, which is faster. Loads
  // and stores widen what they must; any other product of variables is the caller's concern.
  void narrow_variables() { wide_ = false; }
  // Widens a 32-bit scalar if the kernel's indices need it.
  std::string widened(const std::string& scalar) const;
  // Empty if no lane is out of range.
  std::string mask(const std::set<std::string>& variables) const;

  // The expression's name, after printing whatever it needs. Half types come as fp32.
  std::string value(ExprId id);
  // Gives a reduction's, a scan's or the matmul's result its name.
  void define(ExprId id, const std::string& name) { names_[id] = name; }
  // Prints the parts of an expression that a loop over `variable` need not repeat.
  void hoist(ExprId id, const std::string& variable);
  // A load in its stored type.
  std::string raw_load(const Expr& load, const std::string& other = "0");
  // `variables` are those of the tile that is stored.
  void store(const KernelStore& store, const std::set<std::string>& variables,
             const std::string& condition = "");
  // Names printed in the body are forgotten after it.
  void scoped(const std::function<void()>& body);
  // Applies to loads that vary with `col`, until changed.
  void set_eviction(std::string policy) { eviction_ = std::move(policy); }

 private:
  std::string assign(std::string_view hint, const std::string& text);
  std::string apply(const Expr& expr);
  std::string cast(const Expr& expr);
  std::string inside(const Expr& expr);
  std::string widened_load(const Expr& load, const std::string& other);
  bool is_padded_load(const Expr& expr) const;
  std::string pointer(int buffer, const Index& offset) const;

  const Kernel& kernel_;
  Writer& out_;
  bool wide_;
  std::map<ExprId, std::string> names_;
  std::set<std::string> masked_;
  std::set<std::pair<ExprId, std::string>> hoisted_;
  std::map<std::string, Index> spelled_out_;
  std::string eviction_;
  int count_ = 0;
};

}  // namespace ok
