#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/dynamic_flag.h"
#include "cli/environment.h"
#include "cli/problem_flags.h"
#include "cli/runs.h"
#include "cli/search_flags.h"
#include "search/resume.h"
#include "search/user_kernel.h"

namespace ok {
namespace {

constexpr size_t kMostGroupsShown = 20;

struct OptimizeArguments {
  Problem problem;
  std::optional<std::string> gpu;
  OptimizeOptions options;
  std::optional<std::string> resume;
  bool show_kernel = false;
};

void print_outcome(const Outcome& outcome, const Path& folder) {
  print(headline_of(outcome) + "\n");
  Facts verdict = facts_of(outcome.verdict);
  for (const auto& fact : facts_of_refinement(outcome)) {
    if (fact.second != outcome.model_error) verdict.push_back(fact);  // that was said already
  }
  if (outcome.model && outcome.stopped_by) verdict.emplace_back("Stopped by", *outcome.stopped_by);
  for (const std::string& feedback : outcome.rejections) {
    verdict.emplace_back("Rejected first", feedback);
  }
  print_facts(verdict);

  Facts plan = facts_of(outcome.best.plan);
  if (plan.size() > kMostGroupsShown) {
    const std::string rest = std::to_string(plan.size() - kMostGroupsShown);
    plan.resize(kMostGroupsShown);
    plan.emplace_back("...", rest + " more in the report");
  }
  if (!plan.empty()) print("\nPlan\n");
  print_facts(plan);

  print("\nFiles\n");
  Facts files;
  for (const auto& [name, text] : kernel_files_of(outcome)) {
    const char* label = name.ends_with(".diff")   ? "Diff"
                        : name.ends_with(".toml") ? "Spec"
                                                  : "Kernel";
    files.emplace_back(label, (folder / name).string());
  }
  files.emplace_back("Report", (folder / "report.md").string());
  files.emplace_back("Result", (folder / "result.json").string());
  print_facts(files);
  if (!outcome.target.card) print("\n" + how_to_get_timings(outcome.target) + "\n");
}

// A CUDA kernel is its own reference, and so is a Python file that holds both models.
Path reference_for(const Path& kernel) {
  const UserKernel given(kernel);
  if (given.is_cuda() || given.original().source.find("def get_inputs") != std::string::npos)
    return kernel;
  throw InputError(kernel.string() + " has no get_inputs, so --reference is required.");
}

// Returns the folder for the result.
Path settle(OptimizeArguments& arguments) {
  Problem& problem = arguments.problem;
  OptimizeOptions& options = arguments.options;
  options.gpu = arguments.gpu;
  if (arguments.resume) {
    Store store = open_store();
    restore_run(store, run_named(store, *arguments.resume), problem, options, print_progress);
    arguments.gpu = options.gpu;
  } else if (problem.reference.empty()) {
    if (!options.kernel) throw InputError("--reference is required. See --help.");
    problem.reference = reference_for(*options.kernel);
  }
  read_source(problem.reference);
  check_dynamic(problem.rules, options);
  const Path folder =
      options.out.value_or("openkernel-out" / options.kernel.value_or(problem.reference).stem());
  options.out = folder;
  check_writable(folder);
  if (options.kernel) {
    if (options.compile_only) throw InputError("--compile-only does not go with --kernel.");
    if (UserKernel(*options.kernel).has_file_in(folder)) {
      throw InputError(
          "--out is the kernel's own folder, where the result would take its place. Name another.");
    }
  }
  choose_models(options);
  return folder;
}

int run_optimize(OptimizeArguments arguments, bool json) {
  const Path folder = settle(arguments);
  const Problem& problem = arguments.problem;

  Store store = open_store();
  Worker worker(chosen_workers(arguments.gpu));
  const Target target =
      choose_target(arguments.gpu, arguments.options.compile_only, worker.machine().device);
  arguments.options.keep_best_on_interrupt = true;
  const Outcome outcome =
      optimize({worker, store, target, print_progress}, problem, arguments.options);
  write_outcome(outcome, folder);

  if (json) {
    Json result = outcome_to_json(outcome);
    result["out"] = folder.string();
    print_json(with_rent(result, worker.fleet()));
  } else {
    if (arguments.show_kernel) print(outcome.best.source + "\n");
    print_outcome(outcome, folder);
  }
  if (outcome.unverified) return kExitInterrupted;
  if (outcome.verdict.rejected()) return kExitRejected;
  return outcome.model_error ? kExitCannotDo : kExitDone;
}

}  // namespace

Action declare_optimize(Flags& flags) {
  const auto arguments = std::make_shared<OptimizeArguments>();
  Problem& problem = arguments->problem;
  flags.text("--reference", "FILE", "Defines Model and get_inputs()", problem.reference);
  flags.text("--kernel", "FILE", "Improve this kernel: Python, or CUDA with a spec",
             arguments->options.kernel);
  add_rules(flags, problem.rules, arguments->gpu);
  add_dynamic(flags, problem.rules);
  add_backward(flags, problem.rules);
  add_cutlass(flags, problem.cutlass_dir);
  add_run_on(flags);
  flags.text("--resume", "RUN", "Go on with a run: its number, or last", arguments->resume)
      .excludes({"--reference", "--kernel", "--gpu", "--precision", "--tolerance", "--mode",
                 "--dynamic", "--backward"});
  flags.text("--out", "DIR", "For the result [openkernel-out/<stem>]", arguments->options.out);
  flags.toggle("--show-kernel", "Print model_new.py first", arguments->show_kernel);
  add_search(flags, arguments->options);
  add_compile_modes(flags, arguments->options.compile_modes).excludes({"--eager-only"});
  flags
      .duration("--max-time", "Stop searching after this long",
                arguments->options.budget.max_time_s)
      .setting();
  return [arguments](bool json) { return run_optimize(*arguments, json); };
}

}  // namespace ok
