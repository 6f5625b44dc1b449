// The last stage of tuning: the fastest structures are timed as whole calls, and checked.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "search/tuner_moves.h"

namespace ok {

struct Finalist {
  Structure* structure;
  std::vector<Schedule> schedules;
  RunMode mode = RunMode::Plain;
  double time_ms = kUntimed;
  bool passes_both_rules = false;
  double peak_ratio = 1;
};

// `ranked` has the fastest first. The sources that fail are added to `rejected`. After Ctrl-C it
// still checks plans until one is correct, so that the best so far is kept. A `holder` has won
// an earlier final.
std::optional<Finalist> choose_winner(const std::vector<Structure*>& ranked, const Gpu& gpu,
                                      TuningHost& host, Moves& moves,
                                      std::set<std::string>& rejected,
                                      std::optional<Finalist> holder = {});

// The final verdict checks more input families than a trial did, so it needs plans to fall back on.
// The winner is first and PyTorch alone is last. None has a source in `rejected`.
std::vector<Candidate> with_runners_up(const std::optional<Finalist>& winner,
                                       std::vector<Structure*> ranked, const Structure& pytorch,
                                       const Gpu& gpu, std::set<std::string> rejected);

}  // namespace ok
