// One run's search, whichever generator drives it: its strategies, intents and experiments, its
// budget and its steering. All of it is in the store as it happens, and comes back on a resume.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "search/budget.h"
#include "search/experiment.h"
#include "search/frontier.h"
#include "search/intent_tree.h"
#include "search/run.h"

namespace ok {

// Of an error or a verdict's feedback.
bool tells_of_no_memory(std::string_view cause);

class Ledger {
 public:
  Ledger(Run& run, TuningBudget budget, bool has_model);

  Frontier frontier;
  IntentTree tree;
  // Writes what has changed in those two, and `also`, as one transaction.
  void save(const std::function<void()>& also = {});

  // Credits it to its intent and that intent's strategy, and saves. Returns its number.
  int64_t record(Experiment experiment, const std::function<void()>& also = {});
  void critique(int64_t number, std::optional<Profile> profile, const Diagnosis& diagnosis,
                const std::string& critic);

  const std::deque<Experiment>& experiments() const { return experiments_; }
  const Experiment& operator[](int64_t number) const { return experiments_.at(number - 1); }
  // The same experiment from before a resume.
  const Experiment* recall(const Experiment& experiment) const;
  // The first that tried the same text, if any.
  const Experiment* find(const Candidate& candidate) const;
  // The last that was kept, if any.
  const Experiment* best() const;
  // The feedback on the first that ran out of memory, if any did.
  std::optional<std::string> lack_of_memory() const;
  // Experiments until one was within 5% of the fastest. Empty if none was timed.
  std::optional<int64_t> iterations_to_convergence() const;

  void set_fact(const std::string& name, const Json& value);
  Json fact(const std::string& name) const;  // null if it was never set
  void set_roofline(const Roofline& roofline);
  const std::optional<Roofline>& roofline() const { return roofline_; }
  void set_baselines(double eager_ms, std::optional<double> compile_ms = {});
  // Whether no kernel could be much faster than this.
  bool is_near_roofline(double time_ms) const;

  // Every generator asks before each move. This is the one place where steering enters.
  bool should_stop();
  // The same, after waiting for the end of a pause.
  bool should_stop_after_pause();
  bool is_paused() const { return paused_; }
  void stop(const std::string& reason) { stopped_by_ = reason; }
  const std::optional<std::string>& stopped_by() const { return stopped_by_; }
  const TuningBudget& budget() const { return budget_; }
  int64_t iterations_left() const { return budget_.max_iterations - iterations_; }

 private:
  void restore();
  void count(const Experiment& experiment);
  void steer(const Steering& steering);
  std::optional<std::string> reason_to_stop() const;

  Run& run_;
  Store& store_;
  TuningBudget budget_;
  bool has_model_;
  std::deque<Experiment> experiments_;
  size_t restored_ = 0;
  std::vector<Strategy> saved_strategies_;
  std::vector<Intent> saved_intents_;
  std::optional<Roofline> roofline_;
  std::optional<double> eager_ms_;
  double fastest_ms_ = kNoLimit;
  int64_t iterations_ = 0;
  int64_t since_gain_ = 0;
  bool paused_ = false;
  bool told_to_stop_ = false;
  std::optional<std::string> stopped_by_;
};

}  // namespace ok
