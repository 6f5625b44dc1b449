#include "search/resume.h"

#include <fmt/format.h>

#include "search/records.h"
#include "search/user_kernel.h"
#include "support/hash.h"
#include "support/json_values.h"

namespace ok {
namespace {

constexpr int64_t kMostRunsSearched = 500;

Json path_to_json(const std::optional<Path>& path) {
  return path ? Json(std::filesystem::absolute(*path).string()) : Json();
}

std::string fingerprint(const Problem& problem, const std::optional<Path>& kernel) {
  std::string text = read_source(problem.reference);
  if (kernel) {
    const Candidate original = UserKernel(*kernel).original();
    text += original.source + original.spec;
  }
  return hash_text(text);
}

bool has_target(const Json& settings, const Target& target) {
  return settings.at("gpu") == target.gpu.name && settings.at("timed") == target.card.has_value();
}

}  // namespace

RunOrigin origin_of(const Problem& problem, const OptimizeOptions& options, bool uses_model) {
  const ModelChoice without_model{.model = "none",
                                  .backend = options.choice.backend,
                                  .profile_depth = options.choice.profile_depth};
  const Json settings{
      {"fingerprint", fingerprint(problem, options.kernel)},
      {"kernel", path_to_json(options.kernel)},
      {"out", path_to_json(options.out)},
      {"cutlass_dir", path_to_json(problem.cutlass_dir)},
      {"gpu_flag", or_null(options.gpu)},
      {"eager_only", options.eager_only},
      {"compile_only", options.compile_only},
      {"retune", options.budget.retune},
      {"rewrites", options.rewrites},
      {"skills", options.skills},
      {"models", choice_to_json(uses_model ? options.models->choice : without_model)}};
  return {to_text(settings), options.resumes};
}

void restore_run(Store& store, RunId id, Problem& problem, OptimizeOptions& options,
                 const Progress& say) {
  const RunRecord run = store.run(id);
  const auto number = static_cast<int64_t>(id);
  const Json settings = Json::parse(run.settings);
  if (run.command != "optimize" || !settings.contains("fingerprint")) {
    throw InputError(fmt::format("run {} is not a search that can be resumed.", number));
  }
  if (run.status == "running") {
    throw InputError(fmt::format("run {} is still going. Stop it first.", number));
  }
  const auto text = [&](const char* key) { return optional_at<std::string>(settings, key); };
  problem = {run.reference,
             {parse_precision(*text("precision")), *text("tolerance"), text("mode"),
              settings.value("backward", false)},
             text("cutlass_dir")};
  problem.rules.dynamic = settings.value("dynamic", "");
  options.kernel = text("kernel");
  if (fingerprint(problem, options.kernel) != text("fingerprint")) {
    throw InputError(fmt::format("{} has changed since run {}. Restore it, or start a new run.",
                                 options.kernel ? "the reference or the kernel" : run.reference,
                                 number));
  }
  const std::string backend =
      optional_at<std::string>(settings.at("models"), "backend").value_or("auto");
  for (const auto& [flag, is_new] :
       {std::pair{"--backend", options.choice.backend.value_or(backend) != backend},
        {"--rewrites", !options.rewrites && settings.value("rewrites", true)},
        {"--retune", options.budget.retune && settings.at("retune") == false},
        {"--compile-only", options.compile_only && settings.at("compile_only") == false}}) {
    if (is_new)
      say(fmt::format("Run {} began without this {}, and keeps its plans. Start a new run for it.",
                      number, flag));
  }
  options.resumes = id;
  if (!options.out) options.out = text("out");
  options.gpu = text("gpu_flag");
  options.eager_only = options.eager_only || settings.at("eager_only");
  options.compile_only = settings.at("compile_only");
  options.rewrites = settings.value("rewrites", true);
  if (options.skills == "learn") options.skills = *text("skills");
  inherit_choice(options.choice, settings.at("models"));

  const Json given = budget_to_json(options.budget);
  update_budget(options.budget, Json::parse(store.state(id, "fact", "budget").value_or("null")));
  update_budget(options.budget, given);
  options.budget.retune = settings.at("retune");
}

void check_same_target(Store& store, RunId run, const Target& target) {
  const Json settings = Json::parse(store.run(run).settings);
  if (has_target(settings, target)) return;
  throw InputError(fmt::format(
      "run {} was {} {}. Resume it on such a machine (see --run-on), or start a new run.",
      static_cast<int64_t>(run),
      settings["timed"] == true ? "timed on" : "made without the GPU, for",
      settings["gpu"].get<std::string>()));
}

std::optional<RunId> unfinished_run(Store& store, const Problem& problem, const RunOrigin& origin,
                                    const Target& target) {
  Json wanted = Json::parse(origin.settings);
  wanted.update(rules_to_json(problem.rules));
  for (const RunRecord& run : store.runs(kMostRunsSearched)) {
    if (run.command != "optimize" || run.reference != std::filesystem::absolute(problem.reference))
      continue;
    const Json settings = Json::parse(run.settings);
    Json merged = settings;
    merged.update(wanted);
    const bool unfinished = run.status == "killed" || run.status == "interrupted";
    if (settings.value("dynamic", "") != problem.rules.dynamic) break;
    if (settings.value("backward", false) != problem.rules.backward) break;
    if (unfinished && merged == settings && has_target(settings, target)) return run.id;
    break;
  }
  return std::nullopt;
}

}  // namespace ok
