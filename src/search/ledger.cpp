#include "search/ledger.h"

#include <thread>

#include "llm/text.h"
#include "search/records.h"
#include "support/interrupt.h"
#include "support/json_values.h"

namespace ok {
namespace {

constexpr double kConverged = 1.05;
// On an H100 a plain copy reaches 91% of the datasheet's bandwidth.
constexpr double kNearRoofline = 0.9;
constexpr size_t kLongestIntentBytes = 2000;

}  // namespace

Ledger::Ledger(Run& run, TuningBudget budget, bool has_model)
    : run_(run), store_(run.store()), budget_(budget), has_model_(has_model) {
  restore();
  set_fact("budget", budget_to_json(budget_));
}

void Ledger::restore() {
  for (const std::string& text : store_.states(run_.id(), "strategy")) {
    frontier.add(parse_strategy(Json::parse(text)));
  }
  for (const std::string& text : store_.states(run_.id(), "intent")) {
    tree.insert(parse_intent(Json::parse(text)));
  }
  saved_strategies_ = frontier.all();
  saved_intents_ = tree.all();
  for (const ExperimentRecord& record : store_.experiments(run_.id())) {
    experiments_.push_back(parse_experiment(record));
    experiments_.back().number = std::ssize(experiments_);
    count(experiments_.back());
  }
  restored_ = experiments_.size();
  if (const Json seconds = fact("seconds"); seconds.is_number()) run_.add_earlier(seconds);
  if (const Json baselines = fact("baselines"); baselines.is_object()) {
    eager_ms_ = baselines.at("eager_ms").get<double>();
  }
}

void Ledger::save(const std::function<void()>& also) {
  const auto write_changed = [&](const std::string& kind, const auto& items, auto& saved,
                                 const auto& to_json) {
    for (size_t i = 0; i < items.size(); ++i) {
      if (i < saved.size() && items[i] == saved[i]) continue;
      const std::string value = to_text(to_json(items[i]));
      store_.set_state(run_.id(), kind, std::to_string(i + 1), value);
      store_.add_event(run_.id(), kind, value);
    }
    saved = items;
  };
  store_.atomically([&] {
    if (also) also();
    frontier.prune(tree.strategies_in_use());
    write_changed("strategy", frontier.all(), saved_strategies_, strategy_to_json);
    write_changed("intent", tree.all(), saved_intents_, intent_to_json);
    set_fact("seconds", run_.seconds_used());
  });
}

int64_t Ledger::record(Experiment experiment, const std::function<void()>& also) {
  if (const Experiment* earlier = recall(experiment)) return earlier->number;
  const int64_t number = experiment.number = std::ssize(experiments_) + 1;
  const Experiment& added = experiments_.emplace_back(std::move(experiment));
  count(added);
  std::string strategy;
  if (added.intent > 0) {
    strategy = tree[added.intent].strategy;
    tree.record(added.intent, {number, added.failed(), added.kept, added.time_ms});
    frontier.record(strategy, added.failed(), added.time_ms);
  }
  save([&] {
    const auto floor_ms = roofline_ ? std::optional(roofline_->t_min_ms) : std::nullopt;
    store_.add_experiment(run_.id(), record_of(added, strategy, floor_ms));
    store_.add_event(run_.id(), "experiment", to_text({{"number", number}}));
    if (also) also();
  });
  return number;
}

void Ledger::count(const Experiment& experiment) {
  // A kept time was checked, and so overrules the faster ones that were not.
  if (experiment.time_ms && !experiment.failed() &&
      (experiment.kept || (!experiment.correct && *experiment.time_ms < fastest_ms_))) {
    fastest_ms_ = *experiment.time_ms;
  }
  if (has_model_ ? !experiment.is_a_models() : experiment.generator == "user") return;
  ++iterations_;
  if (experiment.generator != "compiler") since_gain_ = experiment.kept ? 0 : since_gain_ + 1;
}

void Ledger::critique(int64_t number, std::optional<Profile> profile, const Diagnosis& diagnosis,
                      const std::string& critic) {
  Experiment& experiment = experiments_.at(number - 1);
  if (profile) experiment.profile = std::move(profile);
  experiment.diagnosis = diagnosis;
  experiment.critic = critic;
  const ExperimentRecord record = record_of(experiment, "", {});
  store_.atomically([&] {
    store_.set_critique(run_.id(), number, record.profile, record.diagnosis);
    store_.add_event(run_.id(), "diagnosis",
                     to_text({{"number", number}, {"diagnosis", Json::parse(record.diagnosis)}}));
  });
}

const Experiment* Ledger::recall(const Experiment& experiment) const {
  if (experiment.generator != "compiler") return nullptr;
  for (size_t i = 0; i < restored_; ++i) {
    const Experiment& earlier = experiments_[i];
    if (earlier.change == experiment.change &&
        earlier.candidate.source == experiment.candidate.source) {
      return &earlier;
    }
  }
  return nullptr;
}

const Experiment* Ledger::find(const Candidate& candidate) const {
  for (const Experiment& each : experiments_) {
    if (each.candidate.source == candidate.source && each.candidate.spec == candidate.spec)
      return &each;
  }
  return nullptr;
}

bool tells_of_no_memory(std::string_view cause) {
  return text::contains(cause, "out of memory") || text::contains(cause, "OUT_OF_MEMORY") ||
         text::contains(cause, "not enough free memory");
}

std::optional<std::string> Ledger::lack_of_memory() const {
  for (const Experiment& each : experiments_) {
    if (each.failed() && tells_of_no_memory(each.feedback)) return each.feedback;
  }
  return std::nullopt;
}

const Experiment* Ledger::best() const {
  for (auto each = experiments_.rbegin(); each != experiments_.rend(); ++each) {
    if (each->kept) return &*each;
  }
  return nullptr;
}

std::optional<int64_t> Ledger::iterations_to_convergence() const {
  const Experiment* final = best();
  if (final == nullptr || !final->time_ms) return std::nullopt;
  // The tuner's clock and the evaluator's differ, so the compiler's best is found by the former.
  const bool refined = final->generator != "compiler";
  if (!refined && final->parent > 0 && final->verdict != "null") final = &(*this)[final->parent];
  for (const Experiment& each : experiments_) {
    if (each.failed() || (refined && !each.kept)) continue;
    if (each.time_ms.value_or(kNoLimit) <= kConverged * final->time_ms.value_or(0)) {
      return each.number;
    }
  }
  return std::nullopt;
}

void Ledger::set_fact(const std::string& name, const Json& value) {
  store_.set_state(run_.id(), "fact", name, to_text(value));
}

Json Ledger::fact(const std::string& name) const {
  return Json::parse(store_.state(run_.id(), "fact", name).value_or("null"));
}

void Ledger::set_roofline(const Roofline& roofline) {
  roofline_ = roofline;
  set_fact("roofline", {{"t_min_ms", roofline.t_min_ms},
                        {"bound", roofline.bound},
                        {"flops", roofline.flops},
                        {"bytes", roofline.bytes}});
}

void Ledger::set_baselines(double eager_ms, std::optional<double> compile_ms) {
  eager_ms_ = eager_ms;
  const Json baselines{{"eager_ms", eager_ms}, {"compile_ms", or_null(compile_ms)}};
  set_fact("baselines", baselines);
  store_.add_event(run_.id(), "baselines", to_text(baselines));
}

// Past the roofline, some of the work that it counts was spared, and it bounds nothing.
bool Ledger::is_near_roofline(double time_ms) const {
  const double reached = roofline_ ? roofline_->t_min_ms / time_ms : 0;
  return reached >= kNearRoofline && reached <= 1;
}

void Ledger::steer(const Steering& steering) {
  store_.add_event(run_.id(), "steering",
                   to_text({{"kind", steering.kind}, {"text", steering.text}}));
  if (steering.kind == "intent") {
    Intent intent{.text = text::shortened(steering.text, kLongestIntentBytes),
                  .origin = "user",
                  .priority = 1};
    // Asked for again after it closed, it goes below the earlier one.
    for (int64_t id = tree.insert(intent); !tree[id].is_open(); id = tree.insert(intent)) {
      intent.parent = id;
    }
    since_gain_ = 0;
    save();
    run_.say(has_model_ ? "Added your intent." : "Only a language model can act on an intent.");
  } else if (steering.kind == "budget") {
    update_budget(budget_, Json::parse(steering.text, nullptr, /*allow_exceptions=*/false));
    set_fact("budget", budget_to_json(budget_));
    run_.say("The budget has changed.");
  } else if (steering.kind == "stop") {
    told_to_stop_ = true;
  } else if (steering.kind == "pause" || steering.kind == "resume") {
    paused_ = steering.kind == "pause";
    run_.say(paused_ ? "Paused." : "Going on.");
  }
}

std::optional<std::string> Ledger::reason_to_stop() const {
  if (stop_requested()) return "interrupt";
  if (told_to_stop_) return "user";
  if (eager_ms_ && *eager_ms_ / fastest_ms_ >= budget_.target_speedup) return "target-speedup";
  if (iterations_left() <= 0) return "max-iterations";
  if (run_.seconds_used() >= budget_.max_time_s) return "max-time";
  // Model calls alone never pass the limit, as each is covered before it starts. Rent runs on.
  if (const double rent = run_.gpu_dollars();
      rent > 0 && rent + store_.usage(run_.id()).cost_usd.value_or(0) > budget_.max_cost_usd) {
    return "max-cost";
  }
  if (since_gain_ >= budget_.patience) return "stagnation";
  return std::nullopt;
}

bool Ledger::should_stop() {
  store_.take_steering(run_.id(), [&](const Steering& steering) { steer(steering); });
  stopped_by_ = reason_to_stop();
  return stopped_by_.has_value();
}

bool Ledger::should_stop_after_pause() {
  while (!should_stop() && paused_) {
    run_.in_phase(kPaused, [] { std::this_thread::sleep_for(std::chrono::milliseconds(50)); });
  }
  return stopped_by_.has_value();
}

}  // namespace ok
