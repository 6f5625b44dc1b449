#include "search/tuner.h"

#include <fmt/format.h>

#include <list>

#include "codegen/model_file.h"
#include "compiler/cuda_schedule.h"
#include "search/tuner_finalists.h"
#include "search/tuner_memory.h"
#include "search/tuner_ration.h"
#include "search/tuner_skills.h"
#include "search/tuner_trial.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/json_values.h"

namespace ok {
namespace {

constexpr int kRoundRepeats = 3;
// A round this many times slower than the best one is not repeated.
constexpr double kHopeless = 2;
// A step's time is within this ratio of the truth, even after one run.
constexpr double kBeyondNoise = 1.15;
// A network's trials are costly, so one this far behind after two rounds gets no more.
constexpr double kFarBehind = 1.25;
// Compiling and timing the other schedules, as a multiple of compiling the first ones.
constexpr double kCostOfOtherSchedules = 3;
// With more, a block runs out of registers, and each thread is allowed fewer.
constexpr int64_t kMostWarpsWithAllRegisters = 8;

bool is_rewritten(const Structure& structure) {
  return has_algebraic_rewrite(structure.compilation.graph().rewrites);
}

// Whoever asks for CUDA wants kernels, even where PyTorch's call is faster. A structure without
// algebraic rewrites competes only with its own kind.
void drop_avoidable_calls(std::list<Structure>& structures) {
  const auto calls = [](const Structure& structure) {
    return std::ranges::count_if(structure.compilation.steps(), [&](const Step& step) {
      return !step.kernel && !structure.compilation.is_free(step);
    });
  };
  structures.remove_if([&](const Structure& structure) {
    return std::ranges::any_of(structures, [&](const Structure& other) {
      return (is_rewritten(structure) || !is_rewritten(other)) && calls(other) < calls(structure);
    });
  });
}

}  // namespace

class Tuner::Search {
 public:
  Search(const Graph& graph, TunerSettings settings, TuningHost& host)
      : settings_(std::move(settings)),
        host_(host),
        forms_(candidate_forms(graph, settings_.rewrites, settings_.precision, settings_.gpu,
                               settings_.backend)),
        traced_(*std::ranges::find_if(
            forms_, [](const GraphForm& form) { return form.graph.rewrites.empty(); })),
        moves_(host.ledger, settings_.gpu) {}

  void compile() {
    Structure pytorch = structure_of(traced_, "PyTorch alone", pytorch_methods(traced_));
    model_hash_ =
        hash_text(model_file(pytorch.compilation, pytorch.best_schedules(), RunMode::Marked));
    if (!settings_.timed) {
      for (const GraphForm& form : forms_) {
        compile_first_choice(form);
        if (&form == &traced_) break;
      }
    } else if (!recall_plans()) {
      for (const GraphForm& form : forms_) {
        for (const auto& [label, methods] : candidate_methods(form))
          hold_back_variants(structures_.emplace_back(structure_of(form, label, methods)));
      }
      compile_within_budget();
    }
    // One without kernels would pass for PyTorch alone.
    structures_.remove_if([](const Structure& structure) {
      return !structure.is_runnable() || (!structure.compilation.has_kernels() &&
                                          !structure.compilation.graph().rewrites.empty());
    });
    if (settings_.backend == Backend::Cuda) drop_avoidable_calls(structures_);
    pytorch_ = &structures_.emplace_back(std::move(pytorch));
  }

  std::vector<Candidate> tune() {
    if (!settings_.timed) return untimed_candidates();
    const Trigger trigger =
        trigger_of(traced_.graph, traced_.options, settings_.precision, settings_.gpu);
    if (!recalled_) advise_structures(all_structures(), trigger, host_.skills);
    for (Structure& structure : structures_) moves_.enroll(structure);
    time_rounds();
    for (const GraphForm& form : forms_) mix_regions(form);
    spend_where_slow();
    relieve_spills();
    std::vector<Structure*> ranked = timed_structures();
    std::ranges::stable_sort(ranked, {}, &Structure::best_time_ms);
    std::optional<Finalist> winner = choose_winner(ranked, settings_.gpu, host_, moves_, rejected_);
    if (Structure* lean = winner ? spare_memory(*winner) : nullptr) {
      winner = choose_winner({lean}, settings_.gpu, host_, moves_, rejected_, winner);
      ranked.push_back(lean);
      std::ranges::stable_sort(ranked, {}, &Structure::best_time_ms);
    }
    moves_.finish();

    std::vector<Candidate> candidates =
        with_runners_up(winner, ranked, *pytorch_, settings_.gpu, rejected_);
    // With the memory that another process held, a kernel might have won.
    const bool won_by_default =
        winner && winner->structure == pytorch_ && host_.ledger.lack_of_memory();
    if (winner && !won_by_default && !host_.should_stop()) {
      remember(candidates[0].plan, ranked);
      learn_from(ranked, trigger, settings_.gpu, host_.skills);
    }
    return candidates;
  }

 private:
  std::string cache_key(std::string_view kind, const std::string& subject) const {
    return fmt::format("{} {} {} {} {} {}", kind, kPlanVersion, settings_.gpu.name,
                       name_of(settings_.precision), name_of(settings_.backend), subject);
  }

  std::string plan_key(bool with_rewrites) const {
    return cache_key(with_rewrites ? "plan" : "plan without rewrites", model_hash_);
  }

  std::vector<Structure*> all_structures() {
    std::vector<Structure*> all;
    for (Structure& structure : structures_) all.push_back(&structure);
    return all;
  }

  void build(const std::vector<Structure*>& structures) {
    compile_variants(structures, settings_.gpu, host_);
    const auto lost = std::ranges::count_if(
        structures, [](Structure* each) { return replace_lost_variants(*each); });
    if (lost > 0) compile_variants(structures, settings_.gpu, host_);
  }

  // With a limit on time the first schedules go ahead, and the others follow if those were quick.
  void compile_within_budget() {
    if (const double limit_s = host_.ledger.budget().max_time_s; limit_s != kNoLimit) {
      const double began_s = host_.seconds_used();
      build(all_structures());
      const double used_s = host_.seconds_used();
      if (used_s + kCostOfOtherSchedules * (used_s - began_s) > limit_s) return;
    }
    for (Structure& structure : structures_) grant_spares_by_estimate(structure, settings_.gpu);
    build(all_structures());
  }

  std::vector<Structure*> timed_structures() {
    std::vector<Structure*> timed = all_structures();
    std::erase_if(timed, [](const Structure* s) { return s->best_time_ms() == kUntimed; });
    // With CUDA it is only the baseline, and the last resort.
    if (settings_.backend == Backend::Cuda && timed.size() > 1) std::erase(timed, pytorch_);
    return timed;
  }

  // A kernel that was tuned before, in any model, has only the schedule that won.
  std::vector<Schedule> schedules_for(const Kernel& kernel) const {
    // With nothing timed there is no faster one, and Triton's check on the CPU needs no g++.
    const bool is_blind = !settings_.timed && settings_.backend == Backend::Auto && !kernel.whole;
    std::vector<Schedule> schedules =
        candidate_schedules(kernel, settings_.gpu, is_blind ? Backend::Triton : settings_.backend);
    if (const auto saved = host_.cached(cache_key("schedule", kernel.signature()))) {
      const auto winner = std::ranges::find_if(
          schedules, [&](const Schedule& schedule) { return Json(schedule).dump() == *saved; });
      if (winner != schedules.end()) return {*winner};
    }
    return schedules;
  }

  Structure structure_of(const GraphForm& form, const std::string& label,
                         const Methods& methods) const {
    Structure structure{label, Compilation(form.graph, form.options, methods, settings_.precision)};
    for (const Step& step : structure.compilation.steps()) {
      if (step.twin < structure.variants.size()) {
        structure.variants.push_back(std::vector(structure.variants[step.twin]));
        continue;
      }
      structure.variants.push_back(step.kernel ? advised_variants(structure.compilation, step,
                                                                  schedules_for(*step.kernel),
                                                                  settings_.gpu, host_.skills)
                                               : std::vector<Variant>(1));
      std::erase_if(structure.variants.back(), [&](const Variant& advised) {
        return step.kernel && !allows(settings_.backend, advised.schedule);
      });
    }
    return structure;
  }

  void compile_first_choice(const GraphForm& form) {
    for (const auto& [label, methods] : candidate_methods(form)) {
      for (const bool first_schedules_only : {true, false}) {
        Structure structure = structure_of(form, label, methods);
        for (std::vector<Variant>& variants : structure.variants) {
          if (first_schedules_only && !variants.empty()) variants.resize(1);
        }
        compile_variants({&structure}, settings_.gpu, host_);
        if (structure.is_runnable()) return structures_.push_back(std::move(structure));
      }
    }
  }

  std::vector<Candidate> untimed_candidates() const {
    std::vector<Candidate> candidates;
    for (const Structure& structure : structures_) {
      candidates.push_back(candidate_of(structure.compilation, structure.best_schedules()));
    }
    return candidates;
  }

  std::optional<Plan> recall_plan(bool with_rewrites, const std::string& label) {
    const std::optional<std::string> saved = host_.cached(plan_key(with_rewrites));
    if (!saved) return {};
    try {
      const Plan plan = plan_from_json(Json::parse(*saved));
      const GraphForm& form = recalled_forms_.emplace_back(
          form_of(traced_.graph, plan.rewrites, settings_.precision, settings_.gpu));
      Structure structure = fixed_structure(label, compile_plan(form, plan), plan);
      compile_variants({&structure}, settings_.gpu, host_);
      if (!structure.is_runnable()) return {};
      if (structure.compilation.has_kernels()) structures_.push_back(std::move(structure));
      return plan;
    } catch (const InputError& stale) {
      host_.progress(fmt::format("tuning again, since {}", stale.what()));
      return {};
    }
  }

  // A rewritten plan comes with the best that is not, as it does from a search.
  bool recall_plans() {
    const std::optional<Plan> plan = recall_plan(settings_.rewrites, "the cached plan");
    recalled_ = plan && (!has_algebraic_rewrite(plan->rewrites) ||
                         recall_plan(false, "the cached plan without rewrites"));
    if (recalled_) host_.progress("this model was tuned before: checking its cached plan");
    if (!recalled_) structures_.clear();
    return recalled_;
  }

  void remember(const Plan& plan, const std::vector<Structure*>& ranked) {
    if (settings_.rewrites) host_.cache(plan_key(true), plan_to_json(plan).dump());
    const auto plain = std::ranges::find_if(ranked, [](const Structure* structure) {
      return !structure->is_wrong && !is_rewritten(*structure);
    });
    if (!has_algebraic_rewrite(plan.rewrites)) {
      host_.cache(plan_key(false), plan_to_json(plan).dump());
    } else if (plain != ranked.end()) {
      host_.cache(plan_key(false),
                  plan_to_json((*plain)->compilation.plan((*plain)->best_schedules())).dump());
    }
    for (const Structure* structure : timed_structures()) {
      const std::vector<Step>& steps = structure->compilation.steps();
      for (size_t i = 0; i < steps.size(); ++i) {
        const std::optional<Kernel>& kernel = steps[i].kernel;
        // The leader alone stops short for a good reason: it is at the roofline.
        const bool tried_all =
            (structure->spares.empty() || structure->spares[i].empty()) &&
            (structure == ranked[0] ||
             std::ranges::count(structure->variants[i], kUntimed, &Variant::time_ms) == 0);
        if (!kernel || steps[i].twin != i || structure->variants[i].size() == 1 || !tried_all)
          continue;
        host_.cache(cache_key("schedule", kernel->signature()),
                    Json(structure->best_variant(i).schedule).dump());
      }
    }
  }

  void time_rounds() {
    while (Structure* structure = moves_.next()) {
      if (time_round(*structure, /*may_stop=*/true)) continue;
      // Compiling may have taken all the time, and a first trial costs little beside it.
      for (Structure& each : structures_) {
        const bool is_out_of_time = host_.should_stop() && host_.ledger.stopped_by() == "max-time";
        if (is_out_of_time && each.round == 0) time_round(each, /*may_stop=*/false);
      }
      return;
    }
  }

  // False if the search is to stop.
  bool time_round(Structure& structure, bool may_stop) {
    if (structure.round == 0) drop_known_losers(structure, all_structures());
    const Compilation& compilation = structure.compilation;
    std::vector<Variant*> chosen;
    std::vector<Schedule> schedules;
    for (size_t step = 0; step < structure.variants.size(); ++step) {
      chosen.push_back(
          &structure.variants[step][structure.variant_in_round(step, structure.round)]);
      schedules.push_back(chosen.back()->schedule);
    }
    Experiment experiment{.change = fmt::format("{}, schedules {} of {}", structure.label,
                                                structure.round + 1, structure.rounds()),
                          .candidate = candidate_of(compilation, schedules)};
    if (may_stop && host_.ledger.recall(experiment) == nullptr && host_.should_stop()) return false;
    trial(host_, experiment, compilation, model_file(compilation, schedules, RunMode::Marked),
          kRoundRepeats, "none", kHopeless * fastest_round_ms_);
    fastest_round_ms_ = std::min(fastest_round_ms_, experiment.time_ms.value_or(kUntimed));
    std::vector<double> step_ms = step_times(compilation, experiment.candidate.steps);
    pool_repeated_steps(compilation, schedules, step_ms);
    moves_.record_round(structure, std::move(experiment), chosen, step_ms);
    if (cannot_win(structure)) structure.round = structure.rounds();
    return true;
  }

  // Whether its PyTorch calls alone, which no schedule changes, take longer than another structure.
  // One without algebraic rewrites must only beat the others of its kind.
  bool cannot_win(const Structure& structure) const {
    double calls_ms = 0;
    for (size_t i = 0; i < structure.variants.size(); ++i) {
      if (!structure.compilation.steps()[i].kernel) calls_ms += structure.best_variant(i).time_ms;
    }
    double to_beat_ms = calls_ms / kBeyondNoise;
    if (structure.has_spares() && structure.round > 1)
      to_beat_ms = std::max(to_beat_ms, structure.best_time_ms() / kFarBehind);
    return to_beat_ms != kUntimed && std::ranges::any_of(structures_, [&](const Structure& other) {
             return (is_rewritten(structure) || !is_rewritten(other)) &&
                    other.best_time_ms() < to_beat_ms;
           });
  }

  // Null if its kernels do not compile.
  Structure* try_offspring(Structure structure, std::vector<std::string> parents) {
    structure.is_derived = true;
    build({&structure});
    if (!structure.is_runnable()) return nullptr;
    Structure& offspring = structures_.emplace_back(std::move(structure));
    moves_.enroll(offspring, std::move(parents));
    time_rounds();
    return &offspring;
  }

  // Null if there is none, or the search is to stop.
  const Structure* fastest_to_improve() {
    const std::vector<Structure*> timed = timed_structures();
    if (timed.empty() || host_.should_stop()) return nullptr;
    return *std::ranges::min_element(timed, {}, &Structure::best_time_ms);
  }

  void spend_where_slow() {
    const Structure* best = fastest_to_improve();
    if (best == nullptr) return;
    if (auto next = with_spares_where_slow(*best)) try_offspring(std::move(*next), {best->label});
  }

  // Follows the critic's first advice, if it is about spills: more threads hold fewer values each.
  void relieve_spills() {
    const Structure* best = recalled_ ? nullptr : fastest_to_improve();
    if (best == nullptr) return;
    const std::vector<NextStep> advice = moves_.diagnose_best(*best).steps;
    if (advice.empty() || advice[0].id != "remove-spills") return;
    const std::vector<Step>& steps = best->compilation.steps();
    const size_t step = std::ranges::find(steps, advice[0].kernel, &Step::name) - steps.begin();
    std::vector<Schedule> schedules = best->best_schedules();
    int64_t& warps = schedules.at(step)["warps"];
    warps *= 2;
    if (warps > kMostWarpsWithAllRegisters ||
        !is_valid(best->compilation, steps[step], schedules[step]))
      return;
    try_offspring(fixed_structure(best->label + ", more warps", best->compilation,
                                  best->compilation.plan(schedules)),
                  {best->label});
  }

  std::vector<const Structure*> timed_in(const GraphForm& form) {
    std::vector<const Structure*> timed;
    std::ranges::copy_if(timed_structures(), std::back_inserter(timed), [&](const Structure* s) {
      return &s->compilation.graph() == &form.graph;
    });
    return timed;
  }

  // Adds a structure with these methods, if the form has none. A kernel that one of its others has
  // too gets only the schedule that won there.
  Structure* try_methods(const GraphForm& form, const std::string& label, const Methods& methods,
                         std::vector<std::string> parents) {
    std::map<std::string, Schedule> winners;
    for (const Structure* structure : timed_in(form)) {
      if (structure->compilation.methods() == methods) return nullptr;
      for (size_t i = 0; i < structure->variants.size(); ++i) {
        const std::optional<Kernel>& kernel = structure->compilation.steps()[i].kernel;
        if (kernel) winners[kernel->signature()] = structure->best_variant(i).schedule;
      }
    }
    Structure fresh = structure_of(form, label, methods);
    hold_back_variants(fresh);
    grant_spares_by_estimate(fresh, settings_.gpu);
    for (size_t i = 0; i < fresh.variants.size(); ++i) {
      const std::optional<Kernel>& kernel = fresh.compilation.steps()[i].kernel;
      const auto winner = kernel ? winners.find(kernel->signature()) : winners.end();
      if (winner != winners.end()) fresh.variants[i] = {{winner->second}};
    }
    return try_offspring(std::move(fresh), std::move(parents));
  }

  // Tries the structure that is fastest in every region.
  void mix_regions(const GraphForm& form) {
    const std::vector<const Structure*> timed = timed_in(form);
    if (timed.size() < 2 || host_.should_stop()) return;
    std::vector<std::string> parents(timed.size());
    std::ranges::transform(timed, parents.begin(), &Structure::label);
    try_methods(form, label_in(form, "the fastest method for each part"), fastest_by_region(timed),
                std::move(parents));
  }

  // A timed structure like the winner's that needs less memory, if the winner is charged for its.
  Structure* spare_memory(const Finalist& winner) {
    if (memory_charge(winner.peak_ratio) == 1 || recalled_ || host_.should_stop()) return nullptr;
    const Structure& greedy = *winner.structure;
    const GraphForm& form = *std::ranges::find(forms_, &greedy.compilation.graph(),
                                               [](const GraphForm& each) { return &each.graph; });
    Structure* lean = try_methods(form, greedy.label + ", with less memory",
                                  leaner_methods(greedy.compilation), {greedy.label});
    return lean != nullptr && lean->best_time_ms() != kUntimed ? lean : nullptr;
  }

  TunerSettings settings_;
  TuningHost& host_;
  // Structures point into these.
  const std::vector<GraphForm> forms_;
  std::list<GraphForm> recalled_forms_;
  const GraphForm& traced_;
  Moves moves_;
  std::list<Structure> structures_;
  Structure* pytorch_ = nullptr;
  std::string model_hash_;
  bool recalled_ = false;
  double fastest_round_ms_ = kUntimed;
  std::set<std::string> rejected_;  // sources that a trial found wrong
};

Tuner::Tuner(const Graph& graph, TunerSettings settings, TuningHost& host)
    : search_(std::make_unique<Search>(graph, std::move(settings), host)) {}

Tuner::~Tuner() = default;

void Tuner::compile() { search_->compile(); }

std::vector<Candidate> Tuner::tune() { return search_->tune(); }

}  // namespace ok
