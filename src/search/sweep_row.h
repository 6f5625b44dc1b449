// One problem of a sweep. Its row is its result.json, with the file's hash in place of the path.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "search/optimize.h"
#include "support/clock.h"

namespace ok {

struct SweepTask {
  std::string key;
  std::string hash;
  Problem problem;
  OptimizeOptions options;
  Path out;
};

struct SweepAttempt {
  Stopwatch started;
  std::optional<Outcome> outcome;
  Json row;
  // Why it has no kernel, if the machine is to blame and no kernel was found wrong.
  std::optional<std::string> machine_fault;
};

// Optimizes the problem, and writes nothing to its folder.
SweepAttempt attempt_task(const Bench& bench, const SweepTask& task);
// Whether it lacked memory, which others may give back, and another try pays for no reply twice.
bool deserves_another_try(const SweepAttempt& attempt);
// Writes the result. Whatever went wrong with the problem is a row too.
Json make_row(const Bench& bench, const SweepTask& task, const SweepAttempt& attempt);

// Whether the row is for the same text, and went at least as far as this task could.
bool settles(const Json& row, const SweepTask& task, const Target& target);
// Whether the row should stay when the machine spoils this task.
bool outlasts_machine_fault(const Json& row, const SweepTask& task, const Target& target);
// What it took to find the row's plan. A replay does no tuning, and hands this on as `tuned`.
Json tuning_of(const Json& row);
bool has_failed(const Json& row);
std::string describe_row(const Json& row);

}  // namespace ok
