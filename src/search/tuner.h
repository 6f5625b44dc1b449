// Finds the fastest correct plan for one graph by compiling and timing its candidates.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/backend.h"
#include "compiler/plan.h"
#include "ir/graph.h"
#include "search/tuning_host.h"
#include "support/gpu.h"
#include "support/precision.h"

namespace ok {

struct TunerSettings {
  Gpu gpu;
  Precision precision = Precision::Default;
  bool timed = true;     // false without the target GPU: only the first choices are compiled
  bool rewrites = true;  // the algebraic ones
  Backend backend = Backend::Auto;
};

class Tuner {
 public:
  Tuner(const Graph& graph, TunerSettings settings, TuningHost& host);
  ~Tuner();

  // Compiles the variants. It needs no GPU, so a sweep runs it beside another problem's timing.
  void compile();
  // Times and checks them, best first. The last candidate is always PyTorch alone, and the first
  // without an algebraic rewrite is the best such.
  std::vector<Candidate> tune();

 private:
  class Search;
  std::unique_ptr<Search> search_;
};

// Throws InputError if the plan does not fit the graph.
Candidate candidate_for(const Graph& graph, const Plan& plan, const Gpu& gpu);

// The plan's CUDA kernels as a plain .cu file. Empty if it has none.
std::string cuda_file_for(const Graph& graph, const Plan& plan, const Gpu& gpu);

// Builds a saved plan again and compiles its kernels. Throws InputError if it does not fit.
Candidate replay_plan(const Graph& graph, const Plan& plan, const TunerSettings& settings,
                      TuningHost& host);

// The same methods on a smaller graph of the same operators, for the check on the CPU.
Candidate resize_plan(const Graph& smaller, const Plan& plan, const TunerSettings& settings);

}  // namespace ok
