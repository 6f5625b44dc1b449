#include <gmock/gmock.h>

#include "ir/index.h"

namespace ok {
namespace {

using testing::ElementsAre;

std::vector<std::string> summands_of(const Index& index) {
  return index.summands([](const std::string& term) { return "wide(" + term + ")"; });
}

TEST(Summands, ASmallOffsetHasItsConstantLast) {
  const Index offset = Index::variable("row", 9) * 7 + Index::variable("col", 7) - 8;
  EXPECT_THAT(summands_of(offset), ElementsAre("(row * 7 + col)", "-8"));
  EXPECT_THAT(summands_of(0), ElementsAre("0"));
}

TEST(Summands, OnlyTheTermThatNeedsItIsWidened) {
  const Index row = Index::variable("row", 1 << 22);
  const Index offset = row / 1024 * (1 << 20) + row % 1024 * 2 + Index::variable("col", 2);
  EXPECT_THAT(summands_of(offset),
              ElementsAre("wide(row // 1024) * 1048576", "(row % 1024 * 2 + col)"));
}

TEST(Summands, ALargeConstantFollowsAWideTerm) {
  const Index offset = Index::variable("col", 8) + (int64_t{1} << 32);
  EXPECT_THAT(summands_of(offset), ElementsAre("wide(col)", "4294967296"));
}

TEST(Summands, ADigitOfALargeNumberIsTakenIn64Bits) {
  const Index position = Index::variable("row", 100003) * 70001 + Index::variable("col", 70001);
  EXPECT_THAT(summands_of(position % 1000003), ElementsAre("(wide(row) * 70001 + col) % 1000003"));
}

}  // namespace
}  // namespace ok
