#include "search/narrow_products.h"

#include <fmt/format.h>

#include "eval/work.h"
#include "llm/text.h"
#include "support/json_values.h"

namespace ok {
namespace {

bool is_product(const Node& node) {
  return node.op.ends_with("mm") || node.op.ends_with("mv") ||
         std::ranges::any_of(std::array{"matmul", "linear", "conv", "einsum", "attention", "dot"},
                             [&](const char* word) { return text::contains(node.op, word); });
}

// Whether a product's result passes through a sum, which averages its rounding errors away.
bool can_hide_rounding(const Graph& graph) {
  std::map<std::string, int64_t> after_product;  // with each tensor's elements
  for (const Node& node : graph.nodes) {
    int64_t elements_read = 0;
    for (const std::string& name : node.reads) {
      if (after_product.contains(name))
        elements_read = std::max(elements_read, after_product[name]);
    }
    if (elements_read == 0 && !is_product(node)) continue;
    for (const auto& result : node.results) {
      if (!result) continue;
      const int64_t elements = after_product[result->name] = element_count(result->shape);
      if (elements_read > 0 && !node.is_view && (is_product(node) || elements < elements_read))
        return true;
    }
  }
  return false;
}

OperandTypes allowed_types(const Graph& graph, Precision precision) {
  const Work work = count_work(graph);
  OperandTypes types{"f64"};
  if (precision != Precision::Default ||
      (work.matmul_flops.empty() && !work.convolution_flops.empty())) {
    types.insert("tf32");
  }
  const auto has = [&](DType dtype) {
    return work.matmul_flops.contains(dtype) || work.convolution_flops.contains(dtype);
  };
  if (precision == Precision::Fp16 || has(DType::F16)) types.insert({"tf32", "f16"});
  if (precision == Precision::Bf16 || has(DType::BF16)) types.insert({"tf32", "f16", "bf16"});
  return types;
}

std::multiset<std::string> product_lines(const std::string& source) {
  std::multiset<std::string> lines;
  for (const std::string_view line : text::lines_of(source)) {
    if (text::contains(line, "dot(") || text::contains(line, "mma"))
      lines.insert(text::trimmed(line));
  }
  return lines;
}

OperandTypes types_in(const Json& details) {
  return optional_at<OperandTypes>(details, "tensor_core_types").value_or(OperandTypes());
}

OperandTypes types_of(const Experiment& experiment) {
  OperandTypes types =
      types_in(optional_at<Json>(Json::parse(experiment.verdict), "details").value_or(Json()));
  for (const KernelProfile& kernel : experiment.profile.value_or(Profile()).kernels) {
    if (!kernel.compiled) continue;
    types.insert(kernel.compiled->tensor_core_types.begin(),
                 kernel.compiled->tensor_core_types.end());
  }
  return types;
}

}  // namespace

std::optional<OperandTypes> allowed_operands(const Graph& graph, Precision precision) {
  return can_hide_rounding(graph) ? std::optional(allowed_types(graph, precision)) : std::nullopt;
}

void reject_narrow_products(Verdict& verdict, const std::string& source, const Experiment& start,
                            const OperandTypes& allowed) {
  if (verdict.correct != true) return;
  const bool same_products = product_lines(source) == product_lines(start.candidate.source);
  for (const std::string& type : types_in(Json::parse(verdict.details))) {
    if (allowed.contains(type) || (same_products && types_of(start).contains(type))) continue;
    verdict = {.stage = "correctness",
               .feedback = fmt::format(
                   "it multiplies in {}, which is narrower than the precision rule allows, and a "
                   "later sum could hide the error. Leave the products as they are, or make them "
                   "in full precision.",
                   type),
               .correct = false,
               .details = verdict.details};
    return;
  }
}

}  // namespace ok
