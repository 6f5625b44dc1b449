#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/dynamic_flag.h"
#include "cli/environment.h"
#include "cli/problem_flags.h"
#include "cli/search_flags.h"
#include "search/sweep.h"
#include "support/interrupt.h"

namespace ok {
namespace {

struct SweepArguments {
  SweepOptions options{.out = "openkernel-out", .each = {.timeout_s = 600}};
  std::optional<Path> only_from;
  bool summary = false;
};

int run_sweep(SweepArguments arguments, bool json) {
  SweepOptions& options = arguments.options;
  if (const std::optional<Path>& list = arguments.only_from) {
    const std::vector<std::string> names = parse_names(read_source(*list));
    if (names.empty()) throw InputError(list->string() + " names no problem. Write one a line.");
    options.selection.only.insert(options.selection.only.end(), names.begin(), names.end());
  }
  // Half is left for the final check, so that a slow search still ends with a kernel.
  TuningBudget& budget = options.each.budget;
  budget.max_time_s = std::min(budget.max_time_s, options.each.timeout_s / 2);

  Summary summary;
  const Connect workers = arguments.summary ? local_workers() : chosen_workers(options.gpu);
  if (arguments.summary) {
    summary = summarize_saved(options, print_progress);
  } else {
    check_dynamic(options.rules, options.each);
    choose_models(options.each);
    Store store = open_store();
    summary = sweep(options, workers, store, print_progress);
    if (summary.not_run > 0 && !options.replay) print_progress("Run it again to do the rest.");
  }
  if (json) {
    print_json(with_rent(summary_to_json(summary), *workers));
  } else {
    print(summary_to_text(summary));
  }
  if (stop_requested()) return kExitInterrupted;
  return options.each.models && options.each.models->failure() ? kExitCannotDo : kExitDone;
}

}  // namespace

Action declare_sweep(Flags& flags) {
  const auto arguments = std::make_shared<SweepArguments>();
  SweepOptions& options = arguments->options;
  Selection& selection = options.selection;
  flags.list("paths", "PATH", "Reference files, or folders of them", options.paths);
  flags.text("--out", "DIR", "Results go to DIR/<folder>/<stem> [openkernel-out]", options.out);
  flags.text("--state", "FILE", "The file to resume from [DIR/sweep.json]", options.state);
  flags.text("--export-kernelbench", "DIR", "Also write the kernels there, as a KernelBench run",
             options.kernelbench_run);
  flags.names("--only", "Take these problems", selection.only);
  flags.text("--only-from", "FILE", "Take the problems that it lists", arguments->only_from);
  flags.names("--skip", "Leave these out", selection.skip);
  flags.count("--sample", "Take a fixed sample, stratified by folder", selection.sample);
  flags.text("--slice", "START:STOP", "Take part of the selection", selection.slice);
  flags.names("--redo", "Run these again, though they have rows", options.redo);
  flags.toggle("--redo-failed", "Run the failed problems again", options.redo_failed);
  flags.toggle("--replay", "Time the saved plans again, without tuning", options.replay)
      .excludes({"--redo", "--redo-failed"});
  flags.toggle("--summary", "Score the saved rows; run nothing", arguments->summary)
      .excludes({"--redo", "--redo-failed", "--replay"});
  flags.toggle("--verbose", "Show each problem's own progress", options.verbose);
  add_rules(flags, options.rules, options.gpu);
  add_dynamic(flags, options.rules);
  add_backward(flags, options.rules);
  add_run_on(flags);
  add_cutlass(flags, options.cutlass_dir);
  add_search(flags, options.each);
  add_compile_modes(flags, options.each.compile_modes).excludes({"--eager-only"});
  flags.toggle("--compile-ahead", "torch.compile compiles while other problems have the GPU",
               options.each.compiles_ahead);
  flags.count("--jobs", "Workers in all [3 for each GPU]", options.jobs).setting();
  flags.duration("--max-time", "Start no problem after this long", options.max_time_s).setting();
  flags
      .duration("--max-tuning-time", "Stop tuning a problem after this long",
                options.each.budget.max_time_s)
      .setting();
  flags
      .duration("--problem-timeout", "Fail a problem after this long [600]", options.each.timeout_s)
      .setting();
  return [arguments](bool json) { return run_sweep(*arguments, json); };
}

}  // namespace ok
