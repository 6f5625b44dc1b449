#include "search/tuner_finalists.h"

#include <algorithm>

#include "compiler/matmul_schedule.h"
#include "compiler/recurrent_layer.h"
#include "search/tuner_memory.h"
#include "search/tuner_trial.h"

namespace ok {
namespace {

constexpr int kFinalistRepeats = 9;
// Step times leave out launching, so plans this close in either way are timed as whole calls.
constexpr double kFinalistRatio = 1.05;
// Within this ratio, a plan that also passes KernelBench's rule is preferred.
constexpr double kNearEqual = 1.03;
// Launching a step takes the host about this long. Where that is a good part of the steps' own
// time, a CUDA graph is tried. It holds memory, so it must win by `kNearEqual`.
constexpr double kLaunchMs = 0.02;
constexpr double kLaunchShareForGraph = 0.3;
constexpr int64_t kLeastLaunchesForGraph = 5;
constexpr size_t kMostFinalistsOfNetwork = 2;
// If capturing is itself the fault, each of these costs an evaluation in vain.
constexpr int kMostRunnersUpInGraph = 3;

double cost_of(const Finalist& finalist) {
  return finalist.time_ms * memory_charge(finalist.peak_ratio) *
         (finalist.passes_both_rules ? 1 : kNearEqual) *
         (finalist.mode == RunMode::Plain ? 1 : kNearEqual);
}

int64_t count_launches(const Compilation& compilation) {
  int64_t launches = 0;
  for (const Step& step : compilation.steps()) {
    if (compilation.is_free(step)) continue;
    const Node& node = compilation.graph().nodes[*step.nodes.begin()];
    // A recurrent layer allocates and packs first, and has four arguments for each cell.
    launches +=
        recurrent_family().takes(node) ? kLeastLaunchesForGraph + std::ssize(node.reads) / 2 : 1;
  }
  return launches;
}

bool is_launch_bound(const Structure& structure) {
  const int64_t launches = count_launches(structure.compilation);
  return launches >= kLeastLaunchesForGraph &&
         static_cast<double>(launches) * kLaunchMs >
             kLaunchShareForGraph * structure.best_time_ms() &&
         obstacle_to_capture(structure.compilation.graph()).empty();
}

// Its best schedules, made as accurate as they can be.
std::vector<Schedule> careful(const Structure& structure, const Gpu& gpu) {
  std::vector<Schedule> schedules = structure.best_schedules();
  for (size_t i = 0; i < schedules.size(); ++i) {
    const std::optional<Kernel>& kernel = structure.compilation.steps()[i].kernel;
    // A recurrent layer's first schedule is its most accurate.
    schedules[i] = kernel && kernel->family == Family::Recurrent
                       ? candidate_schedules(*kernel, gpu)[0]
                       : with_careful_sums(schedules[i]);
  }
  return schedules;
}

class Final {
 public:
  Final(const Gpu& gpu, TuningHost& host, Moves& moves, std::set<std::string>& rejected,
        std::optional<Finalist> holder)
      : gpu_(gpu), host_(host), moves_(moves), rejected_(rejected), winner_(std::move(holder)) {}

  std::optional<Finalist> run(const std::vector<Structure*>& ranked) {
    size_t checked = 0;
    for (Structure* structure : ranked) {
      if (winner_) {
        const Structure& leader = *winner_->structure;
        const size_t launches = winner_->mode == RunMode::Plain ? leader.variants.size() : 0;
        const double bar =
            leader.best_time_ms() * within_reach() + static_cast<double>(launches) * kLaunchMs;
        if (host_.should_stop() || structure->best_time_ms() > bar) break;
        if (leader.has_spares() && checked >= kMostFinalistsOfNetwork) break;
      }
      // One that differs from a correct one only in its schedules is slower, and has no more to
      // show.
      const Compilation& compilation = structure->compilation;
      if (winner_ && winner_->structure->has_spares() &&
          &compilation.graph() == &winner_->structure->compilation.graph() &&
          compilation.methods() == winner_->structure->compilation.methods())
        continue;
      ++checked;
      if (is_launch_bound(*structure)) challenge_with_care(*structure, RunMode::CudaGraph);
      challenge_with_care(*structure, RunMode::Plain);
    }
    return winner_;
  }

 private:
  // The multiple of the winner's time at which another plan may still take its place.
  double within_reach() const { return kFinalistRatio * memory_charge(winner_->peak_ratio); }

  // Times and checks a plan as a whole call, and lets it replace the winner. Returns whether it is
  // correct, if it came to a check.
  std::optional<bool> challenge(Finalist finalist, const std::string& change, int64_t intent) {
    const Structure& structure = *finalist.structure;
    Experiment experiment{
        .change = structure.label + ", " + change +
                  (finalist.mode == RunMode::Plain ? "" : ", in a CUDA graph"),
        .candidate = best_candidate(structure, finalist.schedules, finalist.mode),
        .parent = structure.last_experiment,
        .intent = intent,
        .reasoning = "Its steps add up to a time near the best, so it is checked.",
        .diagnosis = moves_.diagnose_best(structure)};
    const std::string source = experiment.candidate.source;
    const double to_beat = winner_ ? winner_->time_ms * within_reach() : kUntimed;
    trial(host_, experiment, structure.compilation, source, kFinalistRepeats, "quick", to_beat);
    if (experiment.failed()) rejected_.insert(source);
    if (experiment.correct == true) {
      finalist.time_ms = experiment.time_ms.value_or(kUntimed);
      finalist.passes_both_rules = experiment.passes_kernelbench != false;
      finalist.peak_ratio = experiment.peak_ratio.value_or(1);
      experiment.kept = !winner_ || cost_of(finalist) < cost_of(*winner_);
      if (experiment.kept) winner_ = finalist;
    }
    finalist.structure->is_wrong = experiment.failed();
    host_.ledger.record(experiment);
    return experiment.correct;
  }

  void challenge_with_care(Structure& structure, RunMode mode) {
    const std::vector<Schedule> schedules = structure.best_schedules();
    const std::optional<bool> correct =
        challenge({&structure, schedules, mode}, "best schedules", structure.intent);
    const std::vector<Schedule> accurate = careful(structure, gpu_);
    if (correct != false || accurate == schedules) return;
    const std::string change = "more accurate sums";
    challenge({&structure, accurate, mode}, change,
              moves_.mutate(structure, change, "Reach the accuracy of the rule"));
  }

  const Gpu& gpu_;
  TuningHost& host_;
  Moves& moves_;
  std::set<std::string>& rejected_;
  std::optional<Finalist> winner_;
};

}  // namespace

std::optional<Finalist> choose_winner(const std::vector<Structure*>& ranked, const Gpu& gpu,
                                      TuningHost& host, Moves& moves,
                                      std::set<std::string>& rejected,
                                      std::optional<Finalist> holder) {
  return Final(gpu, host, moves, rejected, std::move(holder)).run(ranked);
}

std::vector<Candidate> with_runners_up(const std::optional<Finalist>& winner,
                                       std::vector<Structure*> ranked, const Structure& pytorch,
                                       const Gpu& gpu, std::set<std::string> rejected) {
  std::vector<Candidate> candidates;
  const auto offer = [&](const Structure& structure, const std::vector<Schedule>& schedules,
                         RunMode mode) {
    Candidate candidate = best_candidate(structure, schedules, mode);
    const bool is_new = rejected.insert(candidate.source).second;
    if (is_new) candidates.push_back(std::move(candidate));
    return is_new;
  };
  if (winner) {
    offer(*winner->structure, winner->schedules, winner->mode);
    offer(*winner->structure, careful(*winner->structure, gpu), winner->mode);
    std::stable_partition(ranked.begin(), ranked.end(),
                          [&](const Structure* each) { return each == winner->structure; });
  }
  ranked.erase(std::ranges::find(ranked, &pytorch), ranked.end());
  int graphs_left = winner && winner->mode == RunMode::CudaGraph ? kMostRunnersUpInGraph : 0;
  for (const Structure* structure : ranked) {
    if (graphs_left > 0 && is_launch_bound(*structure) &&
        offer(*structure, structure->best_schedules(), RunMode::CudaGraph))
      --graphs_left;
  }
  for (const Structure* structure : ranked) {
    offer(*structure, structure->best_schedules(), RunMode::Plain);
    offer(*structure, careful(*structure, gpu), RunMode::Plain);
  }
  if (!winner || winner->structure != &pytorch || winner->mode != RunMode::Plain)
    candidates.push_back(candidate_of(pytorch.compilation, pytorch.best_schedules()));
  return candidates;
}

}  // namespace ok
