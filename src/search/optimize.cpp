#include "search/optimize.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <numeric>

#include "compiler/rewrites.h"
#include "search/knob_search.h"
#include "search/refinement.h"
#include "search/resume.h"
#include "support/interrupt.h"

namespace ok {
namespace {

constexpr int64_t kUsualModelIterations = 40;
constexpr int64_t kUsualPatience = 12;
constexpr size_t kMostRefinedFinalists = 2;
constexpr int64_t kMostBytesCompiledAhead = int64_t{1} << 30;

TuningBudget budget_for(TuningBudget budget, bool uses_model) {
  if (uses_model && budget.max_iterations == kNoCount)
    budget.max_iterations = kUsualModelIterations;
  if (uses_model && budget.patience == kNoCount) budget.patience = kUsualPatience;
  return budget;
}

SkillUse skill_use(const std::string& name) {
  return name == "learn" ? SkillUse::Learn : name == "read" ? SkillUse::Read : SkillUse::Off;
}

class Optimization {
 public:
  Optimization(const Bench& bench, const Problem& problem, const OptimizeOptions& options,
               const RunOrigin& origin, bool uses_model)
      : options_(options),
        uses_model_(uses_model),
        kernel_(options.kernel ? std::make_unique<UserKernel>(*options.kernel) : nullptr),
        run_(bench, options.replay ? "replay" : "optimize", problem, options.timeout_s, origin),
        ledger_(run_, budget_for(options.budget, uses_model), uses_model),
        skills_(bench.store, skill_use(options.skills), problem.reference.stem().string()),
        host_(run_, ledger_, skills_),
        settings_{.gpu = bench.target.gpu,
                  .precision = problem.rules.precision,
                  .timed = bench.target.card.has_value(),
                  .rewrites = options.rewrites,
                  .backend = parse_backend(options.choice.backend.value_or("auto"))},
        outcome_{.problem = problem,
                 .target = bench.target,
                 .versions = bench.worker.machine().versions,
                 .run = run_.id()},
        examiner_(run_, ledger_, outcome_.problem, settings_.gpu, graph_, kernel_.get()) {}

  Outcome run() {
    // The terminal app learns from this line which run is its own.
    run_.say(fmt::format("Run {} has begun.", static_cast<int64_t>(run_.id())));
    if (options_.on_start) options_.on_start(run_.id());
    if (times_torch_compile()) run_.expect_torch_compile();
    loaded_ = run_.load();
    trace();
    compile_baselines_ahead(/*wait=*/false);
    if (options_.replay) {
      replay(*options_.replay);
    } else {
      search();
    }
    if (options_.times_without_rewrites) time_without_rewrites();
    if (const std::optional<Baseline>& eager = outcome_.verdict.eager) {
      const std::optional<Baseline>& compiled = outcome_.verdict.compiled;
      ledger_.set_baselines(eager->time_ms,
                            compiled ? std::optional(compiled->time_ms) : std::nullopt);
    }
    if (kernel_) {
      outcome_.kernel = kernel_->source_path();
      outcome_.kernel_files = kernel_->result_files(outcome_.best);
    } else if (!outcome_.best.written && has_cuda_kernels(outcome_.best.plan)) {
      const std::string text = cuda_file_for(graph_, outcome_.best.plan, settings_.gpu);
      if (!text.empty()) outcome_.kernel_files["kernels.cu"] = text;
    }
    if (uses_model_) {
      outcome_.model = options_.models->generator->id;
      outcome_.model_error = model_error_;
    }
    ledger_.save([&] { ledger_.set_fact("source", outcome_.best.source); });
    outcome_.usage = run_.store().usage(run_.id());
    outcome_.gpu_dollars = run_.gpu_dollars();
    outcome_.experiments = std::ssize(ledger_.experiments());
    outcome_.iterations_to_convergence = ledger_.iterations_to_convergence();
    outcome_.worker_deaths = host_.worker_deaths();
    outcome_.lack_of_memory = ledger_.lack_of_memory();
    outcome_.stopped_by = stop_requested() ? "interrupt" : ledger_.stopped_by();
    outcome_.phase_seconds = run_.phase_seconds();
    run_.finish(outcome_to_json(outcome_));
    return outcome_;
  }

 private:
  // It gives every side a longer head start, so times that are compared must agree on it.
  bool times_torch_compile() const {
    return settings_.timed && !options_.eager_only && is_pytorch(outcome_.problem) &&
           !stop_requested();
  }

  std::vector<std::string> final_baselines() const {
    return times_torch_compile() ? compile_baselines(options_) : std::vector<std::string>();
  }

  // The baselines' process holds the model meanwhile, beside whichever problem has the GPU.
  void compile_baselines_ahead(bool wait) {
    if (!options_.compiles_ahead || !times_torch_compile() || outcome_.problem.rules.backward)
      return;
    int64_t bytes = 0;
    for (const GraphInput& input : graph_.inputs) {
      const Tensor& tensor = input.tensor;
      bytes += std::reduce(tensor.shape.begin(), tensor.shape.end(), int64_t{tensor.element_bytes},
                           std::multiplies());
    }
    if (graph_.inputs.empty() || bytes > kMostBytesCompiledAhead) return;
    run_.in_phase("compile_baselines", [&] {
      run_.call("compile_baselines", {{"baselines", final_baselines()}, {"wait", wait}},
                worker_timeout_s({.baselines = final_baselines()}));
    });
  }

  void trace() {
    try {
      graph_ = run_.trace();
    } catch (const InputError& error) {
      if (!kernel_) throw;
      return run_.say(std::string("No roofline, as the reference was not traced: ") + error.what());
    }
    Work work = count_work(graph_);
    ledger_.set_roofline(roofline_of(work, settings_.gpu, settings_.precision));
    work.bytes = 0;  // which leaves the roof of its arithmetic alone
    const double compute_ms = roofline_of(work, settings_.gpu, settings_.precision).t_min_ms;
    ledger_.set_fact("peaks", {{"bytes_per_s", settings_.gpu.bandwidth_bytes},
                               {"flops_per_s", 1e3 * work.flops() / compute_ms}});
    if (kernel_) return;
    run_.say(fmt::format("Traced {} operators. Compiling for {}.", graph_.nodes.size(),
                         settings_.gpu.name));
  }

  void replay(const Plan& plan) {
    run_.in_phase("compile", [&] { ranked_ = {replay_plan(graph_, plan, settings_, host_)}; });
    compile_baselines_ahead(/*wait=*/true);
    run_.with_gpu([&] { choose_first_accepted(); });
  }

  void search() {
    std::optional<Tuner> tuner;
    if (kernel_) {
      ranked_ = {kernel_->original()};
    } else if (!recall_ranking()) {
      run_.in_phase("compile", [&] { tuner.emplace(graph_, settings_, host_).compile(); });
    }
    compile_baselines_ahead(/*wait=*/true);
    try {
      std::optional<GracefulStop> graceful;
      bool model_comes_next = false;
      run_.with_gpu([&] {
        throw_if_interrupted();
        if (options_.keep_best_on_interrupt && (settings_.timed || uses_model_)) graceful.emplace();
        if (tuner) tune(*tuner);
        throw_if_interrupted();
        if (start() == nullptr && (kernel_ || uses_model_) && !choose_start()) return;
        if (kernel_ && settings_.timed)
          run_.in_phase("tune", [&] { tune_knobs(run_, ledger_, examiner_); });
        model_comes_next = uses_model_ && ready_for_model();
        if (!model_comes_next) conclude();
        if (!uses_model_) profile_if_asked();
      });
      if (!model_comes_next) return;
      refine({run_, ledger_, examiner_, skills_, *options_.models, kernel_.get()}, outcome_.problem,
             settings_.gpu, graph_);
      if (ledger_.stopped_by() == "model-error") model_error_ = options_.models->failure();
      run_.load();
      run_.with_gpu([&] { conclude(); });
    } catch (const Interrupted&) {
      if (!options_.keep_best_on_interrupt || !keep_unverified()) throw;
    }
  }

  // By the same judge as the result. PyTorch alone needs no timing.
  void time_without_rewrites() {
    const auto is_rewritten = [](const Candidate& candidate) {
      return has_algebraic_rewrite(candidate.plan.rewrites);
    };
    if (!outcome_.verdict.time_ms || ranked_.empty() || !is_rewritten(ranked_.front())) return;
    if (const std::optional<Plan>& plan = options_.replay_without_rewrites) {
      run_.in_phase("compile",
                    [&] { ranked_.push_back(replay_plan(graph_, *plan, settings_, host_)); });
    }
    for (const Candidate& candidate : ranked_) {
      if (is_rewritten(candidate)) continue;
      outcome_.without_rewrites = candidate;
      if (!changes_reference(candidate)) return;
      run_.say("Checking and timing the best plan without algebraic rewrites.");
      Verdict verdict;
      run_.with_gpu([&] { verdict = examiner_.judge(candidate); });
      if (verdict.rejected()) continue;
      outcome_.without_rewrites_ms = verdict.time_ms;
      return;
    }
  }

  void tune(Tuner& tuner) {
    run_.in_phase("tune", [&] { ranked_ = tuner.tune(); });
    if (ledger_.stopped_by() && !uses_model_) return;  // a resume tunes on
    Json plans = Json::array();
    for (const Candidate& candidate : ranked_) plans.push_back(plan_to_json(candidate.plan));
    ledger_.set_fact("ranking", plans);
  }

  bool recall_ranking() {
    for (const Json& plan : ledger_.fact("ranking")) {
      ranked_.push_back(candidate_for(graph_, plan_from_json(plan), settings_.gpu));
    }
    return !ranked_.empty();
  }

  // The experiment that refinement starts from, once there is one.
  const Experiment* start() const {
    const Json number = ledger_.fact("start");
    return number.is_null() ? nullptr : &ledger_[number];
  }

  // Judges it as every later candidate will be judged. False if it is rejected.
  bool choose_start() {
    choose_first_accepted(/*is_final=*/false);
    if (outcome_.verdict.rejected()) return false;
    const Experiment* tuned = ledger_.best();
    Experiment experiment{.change = kernel_ ? "your kernel" : "the compiler's best, judged afresh",
                          .candidate = outcome_.best,
                          .parent = tuned != nullptr ? tuned->number : 0,
                          .generator = kernel_ ? "user" : "compiler",
                          .kept = true};
    take_verdict(experiment, outcome_.verdict);
    if (outcome_.verdict.eager) ledger_.set_baselines(outcome_.verdict.eager->time_ms);
    ledger_.record(std::move(experiment),
                   [&] { ledger_.set_fact("start", ledger_.experiments().size()); });
    run_.say(describe_experiment(ledger_, start()->number));
    return true;
  }

  // Profiles the best kernel for the model, unless the search is over already.
  bool ready_for_model() {
    const Experiment& best = *ledger_.best();
    if (ledger_.should_stop()) return false;
    model_error_ = options_.models->failure();
    if (model_error_ || ledger_.is_near_roofline(best.time_ms.value_or(kNoLimit))) {
      ledger_.stop(model_error_ ? "model-error" : "roofline");
      return false;
    }
    if (!best.profile && settings_.timed) run_.say("Profiling it.");
    if (!best.profile) {
      examiner_.critique(best.number, settings_.timed
                                          ? std::optional(profile_depth(options_.models->choice))
                                          : std::nullopt);
    }
    run_.say(fmt::format("Run {0} goes on with the model. If it is killed: --resume {0}.",
                         static_cast<int64_t>(run_.id())));
    return true;
  }

  // Without a model nothing needs a profile, so the best kernel gets one only on request.
  void profile_if_asked() {
    const Experiment* best = ledger_.best();
    if (!options_.choice.profile_depth || best == nullptr || !settings_.timed || stop_requested())
      return;
    run_.say("Profiling it.");
    try {
      examiner_.critique(best->number, profile_depth(options_.choice));
    } catch (const EnvironmentError& error) {  // which must not cost the result
      run_.say(std::string("No profile: ") + error.what());
    }
  }

  // A refined kernel must beat its start again, on fresh inputs and side by side in time.
  void conclude() {
    const Experiment* first = start();
    if (first != nullptr && !settings_.timed && !outcome_.verdict.stage.empty()) return;
    std::vector<const Experiment*> refined;
    for (const Experiment& each : ledger_.experiments()) {
      if (first != nullptr && each.kept && each.number > first->number)
        refined.insert(refined.begin(), &each);
    }
    refined.resize(std::min(refined.size(), kMostRefinedFinalists));
    const std::optional<double> start_ms =
        refined.empty() ? std::nullopt
                        : examiner_.judge(first->candidate, final_baselines()).time_ms;
    for (const Experiment* each : refined) {
      outcome_.best = each->candidate;
      judge(each->candidate, /*is_final=*/true);
      const Verdict& verdict = outcome_.verdict;
      if (verdict.time_ms.value_or(kNoLimit) < start_ms.value_or(kNoLimit)) {
        outcome_.author = each->generator;
        outcome_.start_ms = start_ms;
        return;
      }
      reject(verdict.rejected() ? verdict.feedback
                                : fmt::format("the gain of #{} did not repeat", each->number));
    }
    while (first != nullptr && ranked_.size() > 1 && ranked_[0].source != first->candidate.source) {
      ranked_.erase(ranked_.begin());
    }
    choose_first_accepted();
    if (first != nullptr) outcome_.start_ms = outcome_.verdict.time_ms;
  }

  void reject(const std::string& feedback) {
    outcome_.rejections.push_back(feedback);
    run_.say("Rejected, so trying the next candidate: " + feedback);
  }

  // Drops from the ranking those that it rejects, except the last.
  void choose_first_accepted(bool is_final = true) {
    require(!ranked_.empty(), "the tuner returns at least PyTorch alone");
    outcome_.author = kernel_ ? "user" : "compiler";
    for (;; ranked_.erase(ranked_.begin())) {
      outcome_.best = ranked_.front();
      judge(outcome_.best, is_final);
      if (!outcome_.verdict.rejected() || ranked_.size() == 1) return;
      reject(outcome_.verdict.feedback);
    }
  }

  // False if tuning had found nothing yet.
  bool keep_unverified() {
    if (ranked_.empty() || start() != nullptr) {
      const Experiment* kept = ledger_.best();
      if (kept == nullptr) return false;
      outcome_.best = kept->candidate;
      outcome_.author = kept->generator;
    } else {
      outcome_.best = ranked_.front();
    }
    outcome_.unverified = true;
    leave_unchecked("the run was interrupted before the final check");
    return true;
  }

  void judge(const Candidate& candidate, bool is_final) {
    if (options_.compile_only) {
      leave_unchecked("--compile-only was given");
    } else if (settings_.timed) {
      run_.say(fmt::format("Checking and timing {} in a fresh process.",
                           kernel_ && !is_final ? "your kernel" : "the best candidate"));
      evaluate(candidate, Check::Gpu, is_final ? final_baselines() : std::vector<std::string>());
    } else if (loaded_.fits_cpu_check || candidate.written) {
      run_.say("Checking the kernels on the CPU.");
      evaluate(candidate, loaded_.fits_cpu_check ? Check::Cpu : Check::ReducedCpu);
      if (!loaded_.fits_cpu_check) outcome_.reduced_sizes = "as the evaluator chose it";
    } else if (const std::optional<std::string> smaller = reduce(candidate.plan)) {
      run_.say("Checking the kernels on the CPU, with " + outcome_.reduced_sizes + ".");
      evaluate({.source = *smaller}, Check::ReducedCpu);
    }
  }

  // The plan's source for sizes that the CPU can check. Without one, the verdict says why.
  std::optional<std::string> reduce(const Plan& plan) {
    const std::string too_large = "the problem is too large for the CPU, and ";
    try {
      const Loaded smaller = run_.load(/*reduced=*/true);
      outcome_.reduced_sizes = smaller.sizes;
      if (smaller.fits_cpu_check) return resize_plan(run_.trace(), plan, settings_).source;
      leave_unchecked(too_large + "cutting its module-level sizes did not make it fit");
    } catch (const InputError& error) {
      leave_unchecked(too_large + "it did not work at a smaller size: " + error.what());
    }
    return std::nullopt;
  }

  void evaluate(const Candidate& candidate, Check check,
                const std::vector<std::string>& baselines = {}) {
    outcome_.check = check;
    outcome_.verdict = examiner_.judge(candidate, baselines);
    if (check != Check::Gpu && outcome_.verdict.stage == "timeout") {
      leave_unchecked(fmt::format("the check on the CPU took over {} s", kCheckSeconds));
    }
    if (!outcome_.verdict.correct.has_value()) outcome_.check = Check::None;
  }

  void leave_unchecked(const std::string& reason) {
    outcome_.check = Check::None;
    const char* state = outcome_.unverified ? "Unverified" : "Compiled but not run";
    outcome_.verdict = {.stage = "compile",
                        .feedback = fmt::format("{}: {}.", state, reason),
                        .roofline = ledger_.roofline()};
  }

  const OptimizeOptions& options_;
  bool uses_model_;
  std::unique_ptr<UserKernel> kernel_;
  Run run_;
  Ledger ledger_;
  SkillLibrary skills_;
  TuningHost host_;
  TunerSettings settings_;
  Outcome outcome_;
  Graph graph_;
  Examiner examiner_;
  Loaded loaded_;
  std::optional<std::string> model_error_;
  std::vector<Candidate> ranked_;
};

}  // namespace

std::vector<std::string> compile_baselines(const OptimizeOptions& options) {
  if (options.eager_only) return {};
  std::vector<std::string> names = options.compile_modes;
  names.insert(names.begin(), "compile");
  return names;
}

Outcome optimize(const Bench& bench, const Problem& problem, const OptimizeOptions& options) {
  const bool uses_model = options.models && !options.replay && !options.compile_only &&
                          options.models->introduce(bench.target);
  RunOrigin origin = origin_of(problem, options, uses_model);
  if (origin.resumes) {
    check_same_target(bench.store, *origin.resumes, bench.target);
  } else if (uses_model && options.resumes_unfinished) {
    origin.resumes = unfinished_run(bench.store, problem, origin, bench.target);
  }
  return Optimization(bench, problem, options, origin, uses_model).run();
}

}  // namespace ok
