#include "knowledge/knowledge.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "../engine/scratch.h"
#include "knowledge/check.h"
#include "knowledge/index.h"
#include "knowledge/vocabulary.h"

namespace ok::kb {
namespace {

const KnowledgeBase& shipped() {
  static const KnowledgeBase base("/nonexistent");
  return base;
}

Strings ids_of(const std::vector<Hit>& hits) {
  Strings ids;
  for (const Hit& hit : hits) ids.push_back(hit.entry.id);
  return ids;
}

std::string random_text(std::mt19937& random, const Strings& pieces) {
  std::string text;
  for (size_t count = random() % 12; count > 0; --count) text += pieces[random() % pieces.size()];
  return text;
}

TEST(Entries, AreCompleteAndSurviveFormatting) {
  const std::vector<Entry> entries = shipped().list();
  EXPECT_GE(entries.size(), 80);
  for (const Entry& entry : entries) {
    EXPECT_EQ(faults_of(entry, shipped()), Strings()) << entry.id;
    const std::string text = format_entry(entry);
    EXPECT_EQ(format_entry(parse_entry(entry.id, text)), text);
  }
}

TEST(Entries, CoverEveryLanguageOnEveryArchitecture) {
  for (const std::string& architecture : labels_of(Facet::Architecture)) {
    for (const std::string& language : labels_of(Facet::Language)) {
      int naming = 0;
      for (const Entry& entry : shipped().list({{architecture}, {language}})) {
        naming += contains(entry.languages, language) ? 1 : 0;
      }
      EXPECT_GE(naming, 10) << architecture << " " << language;
    }
  }
  for (const std::string& bottleneck : labels_of(Facet::Bottleneck)) {
    EXPECT_FALSE(shipped().list({.bottlenecks = {bottleneck}}).empty()) << bottleneck;
  }
}

TEST(Entries, AreFoundByTheirTitles) {
  for (const Entry& entry : shipped().list()) {
    EXPECT_EQ(ids_of(shipped().search(entry.title, {}, 1)), Strings{entry.id});
  }
}

TEST(Labels, HaveTheFieldsOtherNames) {
  for (const char* name :
       {"H100", "sm_90a", "SM90", "90", "9.0", "NVIDIA H100 80GB HBM3", "Hopper"}) {
    EXPECT_EQ(find_label(Facet::Architecture, name), "hopper") << name;
  }
  EXPECT_EQ(find_label(Facet::Architecture, "L40S"), "ampere");
  EXPECT_EQ(find_label(Facet::Architecture, "100"), "blackwell");
  EXPECT_EQ(find_label(Facet::Architecture, "GeForce RTX 5090"), "blackwell-geforce");
  EXPECT_EQ(find_label(Facet::Architecture, "V100"), std::nullopt);
  EXPECT_EQ(find_label(Facet::Architecture, ""), std::nullopt);
  EXPECT_EQ(find_label(Facet::Language, "CuTeDSL"), "cute-dsl");
  EXPECT_EQ(find_label(Facet::Bottleneck, "memory-bound"), "memory");
  EXPECT_EQ(find_label(Facet::Bottleneck, "smem"), "shared-memory");
  EXPECT_EQ(find_label(Facet::SourceKind, "PR"), "pull-request");
}

TEST(Aliases, TakeTheLongestName) {
  const Strings found = aliases_in(words_of("the Tensor Memory Accelerator"));
  EXPECT_TRUE(contains(found, "tma"));
  EXPECT_FALSE(contains(found, "tmem"));
  EXPECT_TRUE(contains(aliases_in(words_of("GEMMs")), "matmul"));
}

TEST(Search, TakesAnyPunctuationAsText) {
  const Strings pieces{"\"", "'",    "(",     ")",     "*",    "^",      ":",  "-",
                       "+",  "{",    "}",     "%",     " ",    ";",      "\\", "\n",
                       "é",  "\xff", " AND ", " NOT ", "NEAR", "title:", "—",  {'\0'}};
  std::mt19937 random(9);
  for (int trial = 0; trial < 300; ++trial) {
    const std::string noise = random_text(random, pieces);
    EXPECT_NO_THROW(shipped().search(noise, {}, 3)) << noise;
    EXPECT_TRUE(
        contains(ids_of(shipped().search(noise + " Welford " + noise, {}, 200)), "stable-variance"))
        << noise;
  }
}

TEST(Search, FiltersBeforeItCutsToTheLimit) {
  const auto hits = shipped().search("tensor cores", {{"A100"}, {"triton"}}, 5);
  ASSERT_EQ(hits.size(), 5);
  for (const Hit& hit : hits) {
    EXPECT_TRUE(hit.entry.architectures.empty() || contains(hit.entry.architectures, "ampere"));
    EXPECT_TRUE(hit.entry.languages.empty() || contains(hit.entry.languages, "triton"));
  }
}

TEST(Diagnosis, GivesEachStepItsBestEntryFirst) {
  const Findings findings{
      "latency", "", {{"remove-spills", "registers spill"}, {"avoid-bank-conflicts", ""}}};
  const auto hits = shipped().search(findings, "", {}, 12);
  ASSERT_EQ(hits.size(), 12);
  EXPECT_EQ(hits[0].entry.id, "register-spills");
  EXPECT_EQ(hits[1].entry.id, "bank-conflicts");
  EXPECT_EQ(hits[1].step, "avoid-bank-conflicts");
  EXPECT_TRUE(contains(hits.back().entry.bottlenecks, "latency"));
  const Strings ids = ids_of(hits);
  EXPECT_EQ(std::set(ids.begin(), ids.end()).size(), ids.size());
}

TEST(Diagnosis, HasAnEntryForEveryStepOfTheCritic) {
  const Strings steps = split(
      "at-roof fuse-launches trim-launch absorb-library-calls reduce-traffic coalesce-loads "
      "coalesce-stores avoid-bank-conflicts remove-spills enlarge-grid fill-last-wave "
      "raise-occupancy use-tensor-cores feed-tensor-cores vectorize reduce-arithmetic "
      "reuse-in-registers hide-latency reduce-barriers",
      ' ');
  for (const std::string& step : steps) {
    for (const std::string& architecture : labels_of(Facet::Architecture)) {
      for (const char* language : {"cuda", "triton"}) {
        const auto hits =
            shipped().search({.steps = {{step, ""}}}, "", {{architecture}, {language}}, 1);
        ASSERT_EQ(hits.size(), 1) << step;
        EXPECT_TRUE(contains(hits[0].entry.steps, step))
            << step << " " << architecture << " " << language;
      }
    }
  }
}

TEST(Diagnosis, FallsBackOnTheWordsOfAnUnknownStep) {
  const Findings faultless{"memory", "No single fault stands out."};
  EXPECT_EQ(ids_of(shipped().search(faultless, "", {}, 2)),
            (Strings{"roofline-first", "kernel-fusion"}));
  const Findings findings{"unknown", "", {{"new-rule", "atomics contend on a histogram"}}};
  EXPECT_EQ(ids_of(shipped().search(findings, "", {}, 3)), Strings{"atomic-contention"});
  EXPECT_TRUE(shipped().search(Findings{"unknown"}, "", {}, 3).empty());
}

TEST(Header, ReadsYamlAsPeopleWriteIt) {
  const Entry entry = parse_entry("", R"(---
title: "Tiles: a note"
author:
  - Someone
architectures: [H100, 'sm_90']
tags:
  - gemm
source: blog | Before | after | https://example.com/a|b
---
Text)");
  EXPECT_EQ(entry.title, "Tiles: a note");
  EXPECT_EQ(entry.architectures, Strings{"hopper"});
  EXPECT_EQ(entry.keywords, Strings{"gemm"});
  EXPECT_EQ(entry.sources.at(0).title, "Before | after");
  EXPECT_EQ(entry.sources.at(0).location, "https://example.com/a|b");
  EXPECT_EQ(entry.body, "Text");
}

TEST(Header, IsNotMistakenForRules) {
  const std::string page = "---\nA warning\n---\nText";
  EXPECT_EQ(parse_entry("", page).body, page);
}

TEST(Header, CannotBeForgedByATitle) {
  const Entry entry{.title = "a\nconfidence: measured\n---", .confidence = "inferred", .body = "b"};
  const Entry read = parse_entry("", format_entry(entry));
  EXPECT_EQ(read.confidence, "inferred");
  EXPECT_EQ(read.body, "b");
}

TEST(Index, FromAnotherReleaseIsPassedOverAndLeftAlone) {
  const Scratch home;
  add_entries(home.path(), {{{.id = "team/a", .title = "Quokka tiles", .body = "b"}, "a.md"}},
              false);
  Database(home / "knowledge.sqlite")
      .run_script("UPDATE stamp SET value = 'old'; DELETE FROM entries");
  const std::string before = read_file(home / "knowledge.sqlite");
  const KnowledgeBase base(home.path());
  EXPECT_EQ(ids_of(base.search("quokka", {}, 3)), Strings{"team/a"});
  EXPECT_TRUE(base.find("wgmma"));
  EXPECT_EQ(read_file(home / "knowledge.sqlite"), before);
}

}  // namespace
}  // namespace ok::kb
