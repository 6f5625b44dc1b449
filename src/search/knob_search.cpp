#include "search/knob_search.h"

#include <fmt/format.h>

#include "llm/text.h"
#include "search/knobs.h"

namespace ok {
namespace {

// A knob's best value may change once the others have moved.
constexpr int kMostPasses = 2;
constexpr size_t kLongestLineBytes = 160;

// Returns whether any value gained.
bool turn(const std::string& knob, Run& run, Ledger& ledger, Examiner& examiner) {
  const bool is_geometry =
      knob == "block" || knob.starts_with("block.") || knob == "grid" || knob == "num_warps";
  const std::string strategy = is_geometry ? "launch geometry" : "constants";
  ledger.frontier.add(
      {.name = strategy, .description = "Try each value in turn.", .scope = "rules"});
  const int64_t intent = ledger.tree.insert({"Find the best " + knob, strategy, "", "constants"});
  const Experiment& base = *ledger.best();
  auto knobs = knobs_of(base.candidate);
  for (KnobSetting& setting : knobs[knob]) {
    if (ledger.should_stop_after_pause()) break;
    if (ledger.find(setting.candidate) != nullptr) continue;
    Experiment experiment{.change = setting.label,
                          .candidate = std::move(setting.candidate),
                          .parent = base.number,
                          .intent = intent,
                          .generator = "constants"};
    examiner.test(experiment);
    const int64_t number = ledger.record(std::move(experiment));
    if (!ledger[number].failed()) examiner.critique(number, std::nullopt);
    run.say(describe_experiment(ledger, number));
  }
  ledger.tree.finish(intent);
  return ledger.best() != &base;
}

}  // namespace

void tune_knobs(Run& run, Ledger& ledger, Examiner& examiner) {
  if (knobs_of(ledger.best()->candidate).empty()) {
    run.say("The kernel has no constants to tune. docs/search.md says how to declare them.");
  }
  bool gained = true;
  for (int pass = 0; pass < kMostPasses && std::exchange(gained, false); ++pass) {
    for (const auto& knob : knobs_of(ledger.best()->candidate)) {
      if (turn(knob.first, run, ledger, examiner)) gained = true;
    }
  }
  ledger.save();
}

std::string describe_experiment(const Ledger& ledger, int64_t number) {
  const Experiment& experiment = ledger[number];
  std::string result = experiment.correct == true ? "correct, not timed" : "compiled, not run";
  if (experiment.failed()) {
    result = fmt::format("rejected at stage {} ({})", experiment.stage,
                         text::one_line(experiment.feedback, kLongestLineBytes));
  } else if (experiment.time_ms) {
    result =
        fmt::format("{}, {:.4g} ms", experiment.kept ? "kept" : "discarded", *experiment.time_ms);
  }
  return fmt::format("#{} {}: {}", number, text::one_line(experiment.change, kLongestLineBytes),
                     result);
}

}  // namespace ok
