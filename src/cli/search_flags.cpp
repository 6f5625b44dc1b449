#include "cli/search_flags.h"

#include "cli/console.h"
#include "cli/environment.h"

namespace ok {
namespace {

constexpr int kMostParallelCalls = 64;

void add_choice(Flags& flags, const std::string& flag, const std::string& choices,
                const std::string& help, std::optional<std::string>& value) {
  flags.choice(flag, choices, help, [&value](const std::string& text) { value = text; }).setting();
}

void add_models(Flags& flags, ModelChoice& choice) {
  flags.text("--model", "ID|none", "The language model; see `openkernel models`", choice.model)
      .setting();
  flags.text("--base-url", "URL", "Of any OpenAI-compatible server", choice.base_url).setting();
  flags
      .text("--critic-model", "ID|none", "Another model as the Critic, or the rules alone",
            choice.critic_model)
      .setting();
  flags.text("--critic-base-url", "URL", "The Critic's server [--base-url]", choice.critic_base_url)
      .setting();
  add_choice(flags, "--edits", "both|plan|source", "What the model may change [both]",
             choice.edits);
  add_choice(flags, "--profile-depth", "compiler|timeline|counters", "For the Critic [counters]",
             choice.profile_depth);
  flags.count("--parallel", "Model calls at once [4]", choice.parallel).setting();
  flags.count("--max-tokens", "In one reply, thoughts included [16384]", choice.max_tokens)
      .setting();
  flags.duration("--model-timeout", "For one reply [600]", choice.timeout_s).setting();
}

}  // namespace

void add_limits(Flags& flags, TuningBudget& budget, bool as_settings) {
  for (Flag flag :
       {flags.count("--max-iterations", "Experiments; with a model, its attempts [40]",
                    budget.max_iterations),
        flags.number("--max-cost", "DOLLARS", "For a problem's model calls and GPU rent", 0,
                     kNoLimit, [&budget](double dollars) { budget.max_cost_usd = dollars; }),
        flags.number("--target-speedup", "X", "Stop at this speedup over the reference", 0,
                     kNoLimit, [&budget](double speedup) { budget.target_speedup = speedup; }),
        flags.count("--patience", "Stop after this many attempts with no gain [12]",
                    budget.patience)}) {
    if (as_settings) flag.setting();
  }
}

void add_search(Flags& flags, OptimizeOptions& options) {
  add_choice(flags, "--backend", "auto|triton|cuda", "The kernels' language",
             options.choice.backend);
  add_models(flags, options.choice);
  add_limits(flags, options.budget, /*as_settings=*/true);
  flags.choice("--skills", "learn|read|off", "The skill library [learn]", options.skills).setting();
  flags
      .choice("--rewrites", "on|off", "Algebraic rewrites [on]",
              [&options](const std::string& text) { options.rewrites = text == "on"; })
      .setting();
  flags.toggle("--retune", "Ignore cached plans and schedules", options.budget.retune);
  flags.toggle("--eager-only", "Do not time torch.compile", options.eager_only);
  flags.toggle("--compile-only", "Compile the first plan; run nothing", options.compile_only);
}

void choose_models(OptimizeOptions& options) {
  if (options.choice.parallel > kMostParallelCalls) {
    throw InputError("--parallel is at most " + std::to_string(kMostParallelCalls) + ".");
  }
  options.models = std::make_shared<Models>(
      options.choice, model_catalog(), options.budget.max_cost_usd != kNoLimit, print_progress);
  options.models->home = home_folder();
}

const ModelCatalog& model_catalog() {
  static const ModelCatalog kCatalog = load_catalog(home_folder() / "models.json");
  return kCatalog;
}

}  // namespace ok
