// One problem on one worker: its requests, its clock, and its record in the store.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "eval/evaluation.h"
#include "eval/target.h"
#include "eval/worker.h"
#include "ir/graph.h"
#include "search/budget.h"
#include "search/problem.h"
#include "store/store.h"
#include "support/clock.h"

namespace ok {

// A phase that counts against no limit.
constexpr const char* kPaused = "paused";

using Progress = std::function<void(const std::string& line)>;

// What a run borrows from the command around it.
struct Bench {
  Worker& worker;
  Store& store;
  const Target& target;
  Progress progress;
};

Json rules_to_json(const Rules& rules);
double saved_rent(Store& store, RunId run);

struct RunOrigin {
  std::string settings = "{}";  // JSON: what a resume needs, beside the rules
  std::optional<RunId> resumes;
};

class Run {
 public:
  // Past `timeout_s`, every request throws. Time spent waiting for the GPU does not count.
  Run(const Bench& bench, const std::string& command, Problem problem, double timeout_s,
      const RunOrigin& origin = {});
  // Records a run that did not finish as failed or interrupted.
  ~Run();
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  void expect_torch_compile() { expects_torch_compile_ = true; }  // before `load`
  Loaded load(bool reduced = false);
  Graph trace();
  Verdict evaluate(const EvaluationRequest& request, const std::optional<Roofline>& roofline);
  Json call(const std::string& op, const Json& arguments, double timeout_s);

  // Holds the target's card, if there is one, and leaves its memory free for the next holder.
  void with_gpu(const std::function<void()>& work);
  // Adds the time that `work` takes to the named phase.
  void in_phase(const std::string& phase, const std::function<void()>& work);

  // Any thread may call it.
  void say(const std::string& line);
  void finish(const Json& result);

  RunId id() const { return id_; }
  Store& store() const { return bench_.store; }
  void add_earlier(double seconds) { earlier_s_ += seconds; }
  double seconds_used() const;
  // Its share of a rented GPU so far.
  double gpu_dollars() const { return bench_.worker.dollars() - dollars_before_; }
  const std::map<std::string, double>& phase_seconds() const { return phase_seconds_; }

 private:
  double allow(double timeout_s) const;

  Bench bench_;
  Problem problem_;
  double timeout_s_;
  RunId id_;
  Stopwatch started_;
  double earlier_s_ = 0;  // before a resume
  double dollars_before_ = bench_.worker.dollars();
  double lost_before_s_ = bench_.worker.seconds_lost();
  std::map<std::string, double> phase_seconds_;
  bool expects_torch_compile_ = false;
  bool finished_ = false;
};

}  // namespace ok
