#include "compiler/compilation.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "codegen/model_file.h"
#include "compiler/schedule.h"
#include "support/error.h"

namespace ok {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Tensor tensor(const std::string& name, const Shape& shape) {
  return {
      .name = name, .shape = shape, .strides = contiguous_strides(shape), .dtype_name = "float32"};
}

Node node(const std::string& op, const std::map<std::string, std::string>& tensors,
          const Tensor& result) {
  Node made{.op = "aten." + op, .results = {result}};
  for (const auto& [parameter, name] : tensors) {
    made.arguments[parameter] = {TensorName{name}};
    made.reads.push_back(name);
  }
  return made;
}

// sigmoid(unknown(tanh(a @ b)))
Graph product_then_unknown(int64_t m, int64_t k, int64_t n) {
  return {.inputs = {{.tensor = tensor("a", {m, k})}, {.tensor = tensor("b", {k, n})}},
          .nodes = {node("mm", {{"self", "a"}, {"mat2", "b"}}, tensor("mm", {m, n})),
                    node("tanh", {{"self", "mm"}}, tensor("tanh", {m, n})),
                    node("unknown", {{"self", "tanh"}}, tensor("unknown", {m, n})),
                    node("sigmoid", {{"self", "unknown"}}, tensor("sigmoid", {m, n}))},
          .outputs = {"sigmoid"}};
}

class Plans : public testing::Test {
 protected:
  Compilation compile(const Plan& plan) const {
    return {graph, options, methods_of(plan, graph, options), plan.precision};
  }

  Plan first_plan(const std::string& method) const {
    const Compilation compilation = compile({.methods = {{"mm", method}}});
    std::vector<Schedule> schedules;
    for (const Step& step : compilation.steps()) {
      schedules.push_back(step.kernel ? candidate_schedules(*step.kernel, gpu)[0] : Schedule());
    }
    return compilation.plan(schedules);
  }

  std::string source_of(const Plan& plan) const {
    const Compilation compilation = compile(plan);
    return model_file(compilation, compilation.schedules_of(plan));
  }

  void expect_refused(const Plan& plan, const std::string& cause) const {
    EXPECT_THAT([&] { source_of(plan); }, ThrowsMessage<InputError>(HasSubstr(cause)));
  }

  const Gpu gpu = *find_gpu("H100");
  const Graph graph = product_then_unknown(1024, 4096, 2048);
  const std::vector<NodeOptions> options = survey(graph, Precision::Default, gpu);
};

std::vector<std::string> families_of(const Plan& plan) {
  std::vector<std::string> families;
  for (const PlanGroup& group : plan.groups) families.push_back(group.family);
  return families;
}

TEST_F(Plans, AnUnknownOperatorStaysWithPyTorchBetweenKernels) {
  const Plan plan = first_plan("split_inline");
  EXPECT_THAT(families_of(plan), ElementsAre("matmul", "pytorch", "pointwise"));
  EXPECT_THAT(plan.groups[0].operators, ElementsAre("aten.mm", "aten.tanh"));
  EXPECT_EQ(plan.groups[1].reason, "aten.unknown has no kernel family");
  EXPECT_EQ(plan.methods.at("unknown"), "pytorch");
}

TEST_F(Plans, SplittingAheadAddsAKernelForEachOperand) {
  EXPECT_THAT(families_of(first_plan("split")),
              ElementsAre("reduction", "reduction", "matmul", "pytorch", "pointwise"));
}

TEST_F(Plans, JsonGivesTheSamePlanAndTheSameSource) {
  const Plan plan = first_plan("split");
  const Plan read = plan_from_json(Json::parse(plan_to_json(plan).dump()));
  EXPECT_EQ(read, plan);
  EXPECT_EQ(source_of(read), source_of(plan));
}

TEST_F(Plans, APlanOfVersionOneStillBuilds) {
  const Plan plan = plan_from_json(Json::parse(R"({
    "version": 1, "precision": "default", "rewrites": [],
    "methods": {"mm": "split_inline", "tanh": "kernel", "unknown": "pytorch", "sigmoid": "kernel"},
    "groups": [
      {"name": "mm_tanh", "operators": ["aten.mm", "aten.tanh"], "family": "matmul",
       "backend": "triton", "arithmetic": "fp16x3", "layout": [[2048, 1]],
       "schedule": {"block_m": 64, "block_n": 128, "block_k": 32, "warps": 4, "stages": 4,
                    "splits": 1, "chunk": 256, "swap": 0, "tma": 1, "registers": 0}},
      {"name": "unknown", "operators": ["aten.unknown"], "family": "pytorch", "backend": "pytorch"},
      {"name": "sigmoid", "operators": ["aten.sigmoid"], "family": "pointwise", "backend": "triton",
       "schedule": {"block_cols": 2048, "warps": 8, "block_rows": 1, "columns": 0}}]})"));
  EXPECT_THAT(source_of(plan), HasSubstr("chunk=256"));
}

TEST_F(Plans, ANewerOrMalformedPlanIsRefused) {
  Json json = plan_to_json(first_plan("split"));
  json["version"] = kPlanVersion + 1;
  EXPECT_THAT([&] { plan_from_json(json); }, ThrowsMessage<InputError>(HasSubstr("Upgrade")));
  json["version"] = kPlanVersion;
  json["groups"][0].erase("name");
  EXPECT_THAT([&] { plan_from_json(json); }, ThrowsMessage<InputError>(HasSubstr("malformed")));
}

TEST_F(Plans, APlanForAnotherModelIsRefused) {
  expect_refused({.methods = {{"conv", "kernel"}}}, "no node \"conv\"");
  expect_refused({.methods = {{"unknown", "kernel"}}}, "cannot use the method");
  expect_refused({.methods = {{"mm", "tf32"}}}, "Use one of");
  expect_refused({}, "group named");
}

TEST_F(Plans, AnIllegalScheduleNamesItsField) {
  const auto with = [&](const std::string& field, int64_t value) {
    Plan plan = first_plan("split_inline");
    plan.groups[0].schedule[field] = value;
    return plan;
  };
  expect_refused(with("block_m", 48), "block_m");
  expect_refused(with("chunk", 0), "as accurate as fp32");
  expect_refused(with("chunk", 4096), "chunk");
  expect_refused(with("unroll", 2), "a field that its family lacks");
}

TEST_F(Plans, NoMethodNarrowsAnFp32Product) {
  for (const char* method : {"direct", "staged", "split", "split_left_inline", "split_inline"}) {
    for (const PlanGroup& group : first_plan(method).groups) {
      EXPECT_THAT(group.arithmetic, testing::AnyOf("", "ieee", "fp16x3")) << method;
    }
  }
}

TEST(Methods, ATallOperandIsAlsoSplitAheadIfItsRowsAreNotAligned) {
  const auto methods = [](int64_t k) {
    const MatmulShape shape{DType::F32, 1, 300'000, 128, k, true, true, k % 4 == 0};
    return matmul_methods(shape, Precision::Default, *find_gpu("H100"));
  };
  EXPECT_THAT(methods(200), testing::Not(testing::Contains(Method::Split)));
  EXPECT_THAT(methods(201), testing::Contains(Method::Split));
}

TEST(Kernels, IndicesWidenOnlyPastTwoToThe31) {
  const auto widens = [](int64_t rows) {
    const Graph graph{.inputs = {{.tensor = tensor("x", {rows, 1 << 20})}},
                      .nodes = {node("tanh", {{"self", "x"}}, tensor("y", {rows, 1 << 20}))},
                      .outputs = {"y"}};
    const auto options = survey(graph, Precision::Default, *find_gpu("H100"));
    const Compilation compilation(graph, options, {Method::Kernel}, Precision::Default);
    return compilation.steps()[0].kernel->needs_64_bit_indices();
  };
  EXPECT_FALSE(widens(1024));
  EXPECT_TRUE(widens(2049));
}

}  // namespace
}  // namespace ok
