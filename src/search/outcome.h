// What optimizing one problem gave.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "eval/target.h"
#include "eval/verdict.h"
#include "search/problem.h"
#include "search/tuner.h"
#include "store/store.h"

namespace ok {

// Where the verdict on correctness comes from.
enum class Check : uint8_t { None, ReducedCpu, Cpu, Gpu };

struct Outcome {
  Problem problem;
  Target target;
  std::map<std::string, std::string> versions;
  RunId run{};

  Candidate best;
  Verdict verdict;
  Check check = Check::None;
  std::string reduced_sizes;
  std::vector<std::string> rejections;  // the feedback on each candidate that ranked higher
  bool unverified = false;              // saved at a second Ctrl-C, before its final check
  // On request, if `best` comes of an algebraic rewrite: the best correct plan without one.
  std::optional<Candidate> without_rewrites;
  std::optional<double> without_rewrites_ms;

  std::string author = "compiler";  // of `best`, as in an experiment's `generator`
  std::optional<double> start_ms;   // the compiler's best or the user's kernel, timed beside it
  std::optional<Path> kernel;       // the user's
  std::map<std::string, std::string> kernel_files;  // its improved files and their diff, by name

  std::optional<std::string> model;
  std::optional<std::string> model_error;
  Usage usage;
  double gpu_dollars = 0;  // its share of a rented GPU

  std::optional<int64_t> iterations_to_convergence;
  int64_t experiments = 0;
  int64_t worker_deaths = 0;
  std::optional<std::string> lack_of_memory;  // in an experiment
  std::optional<std::string> stopped_by;
  std::map<std::string, double> phase_seconds;
};

int64_t count_kernel_groups(const Plan& plan);
// False for a plan that makes the reference's own PyTorch calls.
bool changes_reference(const Candidate& candidate);
std::optional<double> speedup_over_start(const Outcome& outcome);
// Whether the plan's lead over eager is larger than the noise.
bool beats_eager(const Outcome& outcome);

// The content of result.json.
Json outcome_to_json(const Outcome& outcome);
// model_new.py, or the user's files and their diff, by name.
std::map<std::string, std::string> kernel_files_of(const Outcome& outcome);
// Writes those, report.md and result.json. Earlier ones move to `folder`/earlier/N.
void write_outcome(const Outcome& outcome, const Path& folder);

}  // namespace ok
