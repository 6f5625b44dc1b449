#include "compiler/rewrites.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "compiler/schedule.h"
#include "search/plan_editor.h"
#include "search/tuner_space.h"

namespace ok {
namespace {

using testing::ElementsAre, testing::HasSubstr, testing::IsEmpty;

Tensor dense(const std::string& name, const Shape& shape) {
  return {
      .name = name, .shape = shape, .strides = contiguous_strides(shape), .dtype_name = "float32"};
}

Argument list(int64_t first, int64_t second) { return {std::vector<Argument>{{first}, {second}}}; }

Graph mean_of_convolution(int64_t channels, int64_t size) {
  const Node convolution{.op = "aten.conv2d",
                         .arguments = {{"input", {TensorName{"x"}}},
                                       {"weight", {TensorName{"w"}}},
                                       {"stride", list(1, 1)},
                                       {"padding", list(1, 1)},
                                       {"dilation", list(1, 1)},
                                       {"groups", {int64_t{1}}}},
                         .reads = {"x", "w"},
                         .results = {dense("conv", {8, 64, size, size})}};
  const Node mean{.op = "aten.mean",
                  .arguments = {{"self", {TensorName{"conv"}}}, {"dim", list(2, 3)}},
                  .reads = {"conv"},
                  .results = {dense("mean", {8, 64})}};
  return {.inputs = {{.tensor = dense("x", {8, channels, size, size})},
                     {.tensor = dense("w", {64, channels, 3, 3})}},
          .nodes = {convolution, mean},
          .outputs = {"mean"}};
}

class Forms : public testing::Test {
 protected:
  std::vector<GraphForm> forms_of(const Graph& traced, bool algebraic = true) const {
    return candidate_forms(traced, algebraic, Precision::Default, gpu);
  }

  Plan first_plan(const GraphForm& form) const {
    const Compilation compilation = compile_plan(form, {});
    std::vector<Schedule> schedules;
    for (const Step& step : compilation.steps()) {
      schedules.push_back(step.kernel ? candidate_schedules(*step.kernel, gpu)[0] : Schedule());
    }
    return compilation.plan(schedules);
  }

  const Gpu gpu = *find_gpu("H100");
  const Graph graph = mean_of_convolution(32, 128);
};

TEST_F(Forms, TheTracedGraphStaysACandidate) {
  const std::vector<GraphForm> forms = forms_of(graph);
  ASSERT_EQ(forms.size(), 3);
  EXPECT_THAT(forms[0].graph.rewrites, ElementsAre("sum-before-product at mean"));
  EXPECT_THAT(forms[1].graph.rewrites, IsEmpty());
  EXPECT_THAT(forms[2].graph.rewrites, ElementsAre("channels-last at conv"));
}

TEST_F(Forms, ALayoutIsNotAlgebraicAndNeedsEnoughChannels) {
  EXPECT_EQ(forms_of(graph, false).size(), 2);
  EXPECT_EQ(forms_of(mean_of_convolution(3, 128), false).size(), 1);
}

TEST_F(Forms, InChannelsLastPyTorchRunsTheConvolutionBetweenKernels) {
  const Plan plan = first_plan(forms_of(graph).back());
  ASSERT_EQ(plan.groups.size(), 4);
  EXPECT_THAT(plan.groups[0].layout[0], ElementsAre(32 * 128 * 128, 1, 32 * 128, 32));
  EXPECT_EQ(plan.groups[2].reason, "cuDNN runs it in channels-last");
  EXPECT_EQ(plan.groups[3].family, "reduction");
}

TEST_F(Forms, EveryStructureHasALabelOfItsOwn) {
  std::vector<std::string> labels;
  for (const GraphForm& form : forms_of(graph)) {
    for (const auto& [label, methods] : candidate_methods(form)) labels.push_back(label);
  }
  EXPECT_THAT(labels, ElementsAre("rewritten, fused kernels", "convolution by conv",
                                  "convolution by PyTorch", "channels-last, fused kernels"));
}

TEST_F(Forms, APlanGivesItsGraphAgainOnAnyGpuAndAtAnySize) {
  for (const GraphForm& form : forms_of(graph)) {
    const Plan plan = plan_from_json(plan_to_json(first_plan(form)));
    EXPECT_EQ(candidate_for(graph, plan, *find_gpu("A100")).plan, plan);
    const Candidate smaller = resize_plan(mean_of_convolution(32, 4), plan, {.gpu = gpu});
    EXPECT_EQ(smaller.plan.rewrites, plan.rewrites);
  }
}

TEST_F(Forms, AnEditedPlanKeepsItsRewrites) {
  const Plan plan = first_plan(forms_of(graph).front());
  const PlanEditor editor(graph, Precision::Default, gpu);
  EXPECT_THAT(editor.describe(plan), HasSubstr("- rewrite sum-before-product at mean: "));
  const Json change{{"group", plan.groups[0].name}, {"field", "warps"}, {"value", 1}};
  const Candidate edited = editor.apply(plan, Json::array({change}));
  EXPECT_EQ(edited.plan.rewrites, plan.rewrites);
  EXPECT_EQ(edited.plan.groups[0].schedule.at("warps"), 1);
}

}  // namespace
}  // namespace ok
