#include <gtest/gtest.h>

#include "scratch.h"
#include "search/sweep_selection.h"
#include "search/sweep_summary.h"

namespace ok {
namespace {

using Keys = std::vector<std::string>;

Keys numbered(const std::string& folder, int count, Keys keys = {}) {
  for (int number = 1; number <= count; ++number) {
    keys.push_back(folder + "/" + std::to_string(number) + "_p");
  }
  return keys;
}

TEST(Selection, ANumberNamesOneProblemAndNotThoseThatStartWithIt) {
  EXPECT_EQ(select_keys(numbered("a", 12), {.only = {"a/1", "12_p.py"}}),
            (Keys{"a/1_p", "a/12_p"}));
  EXPECT_THROW(select_keys(numbered("a", 12), {.skip = {"a/13"}}), InputError);
}

TEST(Selection, AnExactNameIsNotAlsoAPrefix) {
  EXPECT_EQ(select_keys({"a/norm", "a/norm_relu"}, {.only = {"norm"}}), Keys{"a/norm"});
}

TEST(Selection, ASampleSpreadsOverEveryFolderInProportion) {
  const Keys keys = numbered("a", 30, numbered("b", 10, numbered("c", 1)));
  EXPECT_EQ(select_keys(keys, {.sample = 5}),
            (Keys{"a/6_p", "a/16_p", "a/26_p", "b/6_p", "c/1_p"}));
  EXPECT_EQ(select_keys(keys, {.sample = 99}), select_keys(keys, {}));
}

TEST(Selection, SlicesReadAsInPython) {
  EXPECT_EQ(select_keys(numbered("a", 11), {.slice = "8:10"}), (Keys{"a/9_p", "a/10_p"}));
  EXPECT_EQ(select_keys(numbered("a", 11), {.slice = "-1:"}), Keys{"a/11_p"});
  for (const char* bad : {"3", "a:b", "1:2:3", "5:2", "99999999999999999999:"}) {
    EXPECT_THROW(select_keys(numbered("a", 11), {.slice = bad}), InputError) << bad;
  }
}

TEST(Selection, TwoFilesMayNotShareAKey) {
  const Scratch scratch;
  write_file(scratch / "x/set/a.py", "get_inputs");
  write_file(scratch / "y/set/a.py", "get_inputs");
  EXPECT_EQ(find_problems({scratch / "x", scratch / "x/set/a.py"}).size(), 1);
  EXPECT_THROW(find_problems({scratch.path()}), InputError);
}

RowScore row(bool correct, bool changes_reference, std::optional<double> compile_ms) {
  return {.key = "a/p",
          .correct = correct,
          .changes_reference = changes_reference,
          .timed = true,
          .ours_ms = 1,
          .eager_ms = 4,
          .compile_ms = compile_ms};
}

TEST(Scores, UnderKernelBenchsRuleAKernelThatFailsItCountsAtEagersTime) {
  std::vector<RowScore> rows(2, row(true, true, 2));
  rows[0].passes_kernelbench = true;
  const GroupScore score = summarize(rows).overall;
  EXPECT_DOUBLE_EQ(score.compile->geometric_mean, 2);
  EXPECT_DOUBLE_EQ(score.by_kernelbench->geometric_mean, 1);
}

TEST(Summary, OnlyACorrectKernelCountsAtItsOwnTime) {
  const GroupScore score =
      summarize({row(true, true, 8), row(false, true, 8), row(true, false, 8)}).overall;
  EXPECT_DOUBLE_EQ(score.eager.value().median, 1);
  EXPECT_DOUBLE_EQ(score.compile.value().median, 2);
  EXPECT_DOUBLE_EQ(score.compile.value().fast[0], 1.0 / 3);
  EXPECT_DOUBLE_EQ(score.faster.value().geometric_mean, score.eager.value().geometric_mean);
}

TEST(Summary, AMissingBaselineShowsInTheCountOfProblems) {
  const RowScore unloadable{.key = "a/q", .correct = false, .timed = true};
  const GroupScore score =
      summarize({row(true, true, 2), row(true, true, std::nullopt), unloadable}).overall;
  EXPECT_EQ(score.eager.value().problems, 3);
  EXPECT_EQ(score.compile.value().problems, 1);
  EXPECT_DOUBLE_EQ(score.faster.value().median, 2);
}

TEST(Summary, UntimedRowsGiveNoSpeedup) {
  EXPECT_FALSE(summarize({{.key = "a/p", .correct = true}}).overall.eager);
}

}  // namespace
}  // namespace ok
