#include "search/refinement.h"

#include <fmt/format.h>

#include <deque>

#include "llm/text.h"
#include "search/knob_search.h"
#include "search/model_calls.h"
#include "search/planning.h"
#include "search/reading.h"
#include "search/text_edits.h"
#include "support/interrupt.h"
#include "support/json_values.h"

namespace ok {
namespace {

constexpr int kUsualParallelCalls = 4;
constexpr int64_t kAttemptsBetweenPlans = 4;
constexpr size_t kLongestChangeBytes = 200;
constexpr size_t kLongestReasoningBytes = 4000;
constexpr size_t kLongestTemplateBytes = 16'000;

class Refinement : Workshop {
 public:
  Refinement(const Workshop& workshop, const Problem& problem, const Gpu& gpu, const Graph& graph)
      : Workshop(workshop),
        plans_(graph, problem.rules.precision, gpu),
        trigger_(trigger_of(graph, plans_.options(), problem.rules.precision, gpu)),
        assignment_{problem,       gpu,
                    graph,         kernel != nullptr ? nullptr : &plans_,
                    models.choice, skills.for_model(trigger_)},
        briefing_(assignment_, ledger, models.home),
        calls_(run, models) {}

  void search() {
    const bool is_cuda = kernel != nullptr && kernel->is_cuda();
    for (Strategy& seed :
         seed_strategies(is_cuda ? "cuda" : models.choice.backend.value_or("auto"))) {
      ledger.frontier.add(std::move(seed));
    }
    ledger.save();
    if (run.store().usage(run.id()).calls == 0) {
      if (models.critic) to_critique_.push_back(ledger.best()->number);
      attempts_since_plan_ = kAttemptsBetweenPlans;
    }
    for (bool going = advance(); going;) {
      if (!has_candidate()) {
        run.in_phase(ledger.is_paused() ? kPaused : "wait_for_model", [&] { calls_.wait(); });
        going = advance();
        continue;
      }
      run.load();
      run.with_gpu([&] {
        do {
          try_candidate(calls_.take("generator").value());
          going = advance();
        } while (going && has_candidate());
      });
    }
  }

 private:
  bool has_candidate() { return !ledger.is_paused() && calls_.has_reply("generator"); }

  int64_t outstanding(const std::string& role) {
    return calls_.outstanding([&](const CallRecord& call) { return call.role == role; });
  }

  // Takes in the replies that need no GPU, and starts calls. False when the search is over.
  bool advance() {
    throw_if_interrupted();
    while (const auto call = calls_.take("critic")) take_critique(*call);
    while (const auto call = calls_.take("planner")) take_planning(*call);
    if (ledger.should_stop()) return false;
    if (ledger.is_paused()) return true;
    if (ledger.is_near_roofline(ledger.best()->time_ms.value_or(kNoLimit))) return end("roofline");
    if (models.failure()) return has_candidate() || end("model-error");
    affordable_ = true;
    const int64_t most = models.choice.parallel.value_or(kUsualParallelCalls);
    while (calls_.outstanding() < most && start_call()) continue;
    if (calls_.outstanding() > 0) return true;
    if (models.failure()) return end("model-error");
    if (affordable_) return end("exhausted");
    run.say(
        refused_usd_ > 0
            ? fmt::format(
                  "The next call could cost ${:.4f}, which --max-cost does not leave. Raise it, "
                  "or lower --max-tokens.",
                  refused_usd_)
            : "No further call is sure to stay within --max-cost.");
    return end("max-cost");
  }

  bool end(const std::string& reason) {
    ledger.stop(reason);
    return false;
  }

  bool start(CallRecord errand, Question question) {
    const double most_usd = greatest_cost_usd(models.endpoint_for(errand.role), question);
    affordable_ = calls_.start(std::move(errand), std::move(question),
                               ledger.budget().max_cost_usd - run.gpu_dollars());
    if (!affordable_) refused_usd_ = most_usd;
    return affordable_;
  }

  // An intent waits for its own Generator and Critic, and for no other's.
  int64_t next_intent() {
    return ledger.tree.next([&](const Intent& intent) {
      return intent.is_for_models() && calls_.outstanding([&](const CallRecord& call) {
        return call.intent == intent.id;
      }) == 0;
    });
  }

  bool start_call() {
    if (models.failure()) return false;
    if (!to_critique_.empty()) {
      const Experiment& experiment = ledger[to_critique_.front()];
      to_critique_.pop_front();
      start({.role = "critic", .intent = experiment.intent, .experiment = experiment.number},
            briefing_.for_critic(experiment));
      return true;
    }
    if (outstanding("generator") >= ledger.iterations_left()) return false;
    const bool any_open = ledger.tree.next(&Intent::is_for_models) > 0;
    if (!any_open && outstanding("critic") + outstanding("generator") > 0) return false;
    if (outstanding("planner") == 0 &&
        attempts_since_plan_ >= (any_open ? kAttemptsBetweenPlans : 1)) {
      ledger.frontier.breed(ledger.best()->diagnosis.value_or(Diagnosis()).bottleneck);
      ledger.save();
      if (!start({.role = "planner"}, briefing_.for_planner())) return false;
      attempts_since_plan_ = 0;
      return true;
    }
    if (!any_open && (outstanding("planner") > 0 || !plan_by_rule(ledger))) return false;
    const int64_t id = next_intent();
    if (id == 0) return false;
    const Experiment& base = base_for(ledger.tree[id]);
    return start({.role = "generator", .intent = id, .experiment = base.number},
                 briefing_.for_generator(ledger.tree[id], base));
  }

  // Buggy source is mended and slow source refined, not written again, until another is kept.
  const Experiment& base_for(const Intent& intent) const {
    const Experiment& best = *ledger.best();
    if (intent.last_experiment == 0) return best;
    const Experiment* last = &ledger[intent.last_experiment];
    if (last->candidate.source.empty()) last = &ledger[last->parent];  // an unreadable reply
    return last->candidate.written && (last->failed() || last->number > best.number) ? *last : best;
  }

  void take_planning(const CallRecord& call) {
    int64_t applied = 0;
    ledger.save([&] {
      applied = apply_planning(first_json_object(call.reply), ledger);
      run.store().mark_used(call.id);
    });
    if (call.truncated) briefing_.allow_longer_replies();
    run.say(applied > 0 ? fmt::format("The planner made {} change{} to the intents and strategies.",
                                      applied, applied == 1 ? "" : "s")
                        : "The planner changed nothing.");
  }

  void take_critique(const CallRecord& call) {
    const Json reply = first_json_object(call.reply);
    std::optional<Diagnosis> diagnosis =
        amended_diagnosis(ledger[call.experiment].diagnosis.value_or(Diagnosis()), reply);
    if (const auto cited = entries_cited(reply, call.prompt); diagnosis && !cited.empty()) {
      diagnosis->summary += " " + words_for_citations(cited);
    }
    run.store().atomically([&] {
      if (diagnosis) ledger.critique(call.experiment, std::nullopt, *diagnosis, call.model);
      run.store().mark_used(call.id);
    });
    run.say(diagnosis ? fmt::format("Critic on #{} ({}): {}", call.experiment,
                                    diagnosis->bottleneck, diagnosis->summary)
                      : fmt::format("The Critic gave no diagnosis of #{}, so the rules' stands.",
                                    call.experiment));
  }

  // What the edited kernel had in the other language may stay.
  void check_language(const Candidate& candidate, const Candidate& base) const {
    const std::string backend = assignment_.choice.backend.value_or("auto");
    if (backend == "auto" || !candidate.written) return;
    const char* other = backend == "cuda" ? "triton.jit" : "__global__";
    if (text::contains(candidate.source, other) && !text::contains(base.source, other))
      throw InputError(fmt::format("the kernels must be in {}, without {}", backend, other));
  }

  // Throws InputError, worded for the model.
  void read_candidate(const CallRecord& call, const Json& header, Experiment& experiment) {
    if (call.truncated) {
      briefing_.allow_longer_replies();
      throw InputError(
          "the reply was cut off at the token limit. Think less, and send a small edit");
    }
    std::optional<Candidate> candidate;
    if (assignment_.allows_source()) {
      candidate = with_source_edits(ledger[call.experiment].candidate, call.reply);
    }
    if (!candidate && assignment_.allows_plan_edits() && header.contains("changes") &&
        header["changes"].is_array()) {
      const Experiment& base = ledger[call.experiment];
      const Experiment& planned = base.candidate.written ? best_with_plan(ledger) : base;
      experiment.parent = planned.number;
      candidate = plans_.apply(planned.candidate.plan, header["changes"]);
    }
    if (!candidate)
      throw InputError("the reply holds no edit in any of the forms that were described");
    if (kernel != nullptr) kernel->check_interface(*candidate);
    check_language(*candidate, ledger[call.experiment].candidate);
    if (const Experiment* earlier = ledger.find(*candidate)) {
      throw InputError(fmt::format("this is the same kernel as #{}", earlier->number));
    }
    experiment.candidate = std::move(*candidate);
  }

  Experiment experiment_from(const CallRecord& call, const Json& header) const {
    Experiment experiment{
        .change = text::one_line(string_in(header, "change"), kLongestChangeBytes),
        .parent = call.experiment,
        .intent = call.intent,
        .generator = call.model,
        .cost_usd = call.cost_usd};
    if (experiment.change.empty())
      experiment.change = text::one_line(ledger.tree[call.intent].text, kLongestChangeBytes);
    const std::string prose =
        call.reply.substr(0, std::min(call.reply.find("```"), call.reply.find("<<<<<<<")));
    for (const std::string& words : {string_in(header, "reasoning"), call.thoughts, prose}) {
      if (experiment.reasoning.empty())
        experiment.reasoning = text::shortened(text::trimmed(words), kLongestReasoningBytes);
    }
    if (const auto cited = entries_cited(header, call.prompt); !cited.empty()) {
      experiment.reasoning += "\n" + words_for_citations(cited);
    }
    return experiment;
  }

  void try_candidate(const CallRecord& call) {
    const Json header = first_json_object(call.reply);
    Experiment experiment = experiment_from(call, header);
    try {
      read_candidate(call, header, experiment);
      examiner.test(experiment);
    } catch (const InputError& error) {
      take_verdict(experiment, {.stage = "format", .feedback = error.what(), .correct = false});
    }
    const bool was_open = ledger.tree[call.intent].is_open();
    std::string successor;
    const int64_t number = ledger.record(std::move(experiment), [&] {
      run.store().mark_used(call.id);
      learn(ledger.experiments().back(), header);
      if (was_open && ledger.tree[call.intent].status == IntentStatus::Escalated) {
        warn_of(ledger.tree[call.intent]);
        successor = escalate(call.intent, ledger);
      }
    });
    ++attempts_since_plan_;
    run.say(describe_experiment(ledger, number));
    if (!successor.empty())
      run.say(fmt::format("Intent {} keeps failing, and goes to the strategy \"{}\".", call.intent,
                          successor));
    if (ledger[number].failed() || ledger.should_stop()) return;
    const Depth depth = profile_depth(models.choice);
    examiner.critique(number, ledger[number].kept ? depth : std::min(depth, Depth::Timeline));
    if (models.critic) to_critique_.push_back(number);
  }

  void learn(const Experiment& experiment, const Json& header) {
    const std::string cited = string_in(header, "skill");
    if (std::ranges::count(assignment_.skills, cited, &Skill::id) > 0 &&
        (experiment.time_ms || experiment.failed())) {
      skills.score(cited, experiment.kept);
    }
    if (!experiment.kept) return;
    const Experiment* origin = &ledger[experiment.parent];
    while (!origin->kept) origin = &ledger[origin->parent];
    const Candidate& before = origin->candidate;
    const Candidate& after = experiment.candidate;
    const std::string diff = unified_diff("kernel", before.source, after.source) +
                             unified_diff("spec", before.spec, after.spec);
    skills.add_win(
        {.kind = after.written ? "code" : "plan",
         .trigger = trigger_,
         .approach = fmt::format("{} ({})", ledger.tree[experiment.intent].text, experiment.change),
         .pattern = after.written ? text::shortened(diff, kLongestTemplateBytes)
                                  : to_text(header["changes"]),
         .author = experiment.generator},
        experiment.time_ms.value_or(0), origin->time_ms.value_or(0));
    if (!after.written) plans_.teach(*origin, experiment, skills);
  }

  // A reply that could not be read says nothing about the approach.
  void warn_of(const Intent& intent) {
    const Experiment& last = ledger[intent.last_experiment];
    if (last.stage == "format") return;
    skills.add_failures(
        {.kind = "code",
         .trigger = trigger_,
         .approach = fmt::format("{} (by the strategy \"{}\")", intent.text, intent.strategy),
         .author = last.generator},
        intent.failures);
  }

  PlanEditor plans_;
  Trigger trigger_;
  Assignment assignment_;
  Briefing briefing_;
  ModelCalls calls_;
  std::deque<int64_t> to_critique_;
  int64_t attempts_since_plan_ = 1;
  bool affordable_ = true;
  double refused_usd_ = 0;
};

}  // namespace

Depth profile_depth(const ModelChoice& choice) {
  return parse_depth(choice.profile_depth.value_or("counters"));
}

void refine(const Workshop& workshop, const Problem& problem, const Gpu& gpu, const Graph& graph) {
  Refinement(workshop, problem, gpu, graph).search();
}

}  // namespace ok
