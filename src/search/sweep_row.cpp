#include "search/sweep_row.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "compiler/rewrites.h"
#include "llm/text.h"
#include "search/evaluate_kernels.h"
#include "search/ledger.h"
#include "search/records.h"
#include "support/interrupt.h"
#include "support/json_values.h"
#include "support/storage.h"
#include "support/version.h"

namespace ok {
namespace {

constexpr std::array<std::string_view, 3> kDepths{"compiled", "checked", "timed"};
constexpr double kBaselineSeconds = 120;

std::string_view depth_of(const SweepTask& task, const Target& target) {
  if (target.card) return "timed";
  return task.options.compile_only ? "compiled" : "checked";
}

// Whether the row is for the same text and flags, and went at least as far as this task could.
bool covers(const Json& row, const SweepTask& task, const Target& target) {
  const std::string depth = row.at("depth");
  if (!target.card && row.value("gpu", "") != target.gpu.name && depth != "timed") return false;
  if (row.value("rewrites", true) != task.options.rewrites) return false;
  if (row.value("backend", "auto") != task.options.choice.backend.value_or("auto")) return false;
  return row.value("hash", "") == task.hash &&
         std::ranges::find(kDepths, depth) >= std::ranges::find(kDepths, depth_of(task, target));
}

// The messages of WorkerDied. A kernel runs in another process, whose end is worded otherwise.
bool tells_of_dead_worker(std::string_view cause) {
  return cause.starts_with("the worker ") || text::contains(cause, " workers in a row ended ");
}

// The tuner and the judge drop a kernel for these faults too, and PyTorch alone may then take its
// place.
std::optional<std::string> machine_fault_in(const Outcome& outcome) {
  std::vector<std::string> causes = outcome.rejections;
  if (outcome.verdict.rejected()) {
    causes.push_back(outcome.verdict.feedback);
  } else if (changes_reference(outcome.best)) {
    return std::nullopt;
  }
  if (outcome.lack_of_memory) causes.push_back(*outcome.lack_of_memory);
  const auto is_machines = [](const std::string& cause) {
    return tells_of_no_memory(cause) || tells_of_dead_worker(cause);
  };
  if (causes.empty() || !std::ranges::all_of(causes, is_machines)) return std::nullopt;
  return causes.front();
}

// A problem that failed counts at eager's time, so its row still needs both baselines. They are
// measured beside the reference itself, posing as a candidate.
void add_baselines(const Bench& bench, const SweepTask& task, Json& row) {
  const Path& path = task.problem.reference;
  try {
    const Json verdict =
        verdict_to_json(evaluate_kernels(bench, task.problem,
                                         {{.source = read_source(path) + "\nModelNew = Model\n",
                                           .path = path,
                                           .trusted = true,
                                           .timeout_s = kBaselineSeconds,
                                           .baselines = compile_baselines(task.options)}},
                                         task.options.timeout_s)
                            .front());
    for (const char* field : {"t_ref_ms", "t_compile_ms", "t_reduce_overhead_ms",
                              "t_max_autotune_ms", "best_compile_mode", "t_best_compile_ms",
                              "ref_peak_bytes", "baseline_errors", "baseline_compile_s"}) {
      row[field] = verdict[field];
    }
  } catch (const Interrupted&) {
    throw;
  } catch (const StorageError&) {
    throw;
  } catch (const std::exception& error) {
    row["baseline_errors"] = {{"eager", error.what()}};
  }
}

Json failed_row(const Bench& bench, const SweepTask& task, const std::string& cause) {
  Json row{{"correct", false},
           {"feedback", cause},
           {"gpu", bench.target.gpu.name},
           {"commit", commit()},
           {"versions", bench.worker.machine().versions}};
  if (task.options.replay) row["plan"] = plan_to_json(*task.options.replay);
  if (const std::optional<Plan>& plain = task.options.replay_without_rewrites) {
    row["plan_without_rewrites"] = plan_to_json(*plain);
  }
  return row;
}

// Null where PyTorch alone is the best, or nothing was timed.
void add_time_without_rewrites(const Outcome& outcome, Json& row) {
  const std::optional<Candidate>& plain = outcome.without_rewrites;
  if (plain) row["plan_without_rewrites"] = plan_to_json(plain->plan);
  if (plain || has_algebraic_rewrite(outcome.best.plan.rewrites)) {
    row["t_without_rewrites_ms"] = or_null(outcome.without_rewrites_ms);
  } else {
    row["t_without_rewrites_ms"] = changes_reference(outcome.best) ? row["t_new_ms"] : Json();
  }
}

std::string describe_times(const Json& row) {
  std::string text = fmt::format("{:.4g} ms", row["t_new_ms"].get<double>());
  for (const auto& [label, time, speedup] :
       {std::array{"eager", "t_ref_ms", "speedup"},
        std::array{"compile", "t_compile_ms", "speedup_vs_compile"},
        std::array{"its best mode", "t_best_compile_ms", "speedup_vs_best_compile"}}) {
    if (row[time].is_null()) continue;
    text += fmt::format(", {} {:.4g} ms ({:.2f}x)", label, row[time].get<double>(),
                        row[speedup].get<double>());
  }
  if (const std::optional<double> ratio = optional_at<double>(row, "peak_ratio")) {
    text += fmt::format(", {:.2f}x eager's memory", *ratio);
  }
  return text;
}

}  // namespace

SweepAttempt attempt_task(const Bench& bench, const SweepTask& task) {
  SweepAttempt attempt;
  Json& row = attempt.row;
  std::optional<RunId> run;
  try {
    OptimizeOptions options = task.options;
    options.on_start = [&run](RunId id) { run = id; };
    options.resumes_unfinished = true;
    options.times_without_rewrites = true;
    const Outcome& outcome = attempt.outcome.emplace(optimize(bench, task.problem, options));
    row = outcome_to_json(outcome);
    row.erase("reference");
    add_time_without_rewrites(outcome, row);
    attempt.machine_fault = machine_fault_in(outcome);
  } catch (const Interrupted&) {
    throw;
  } catch (const StorageError&) {
    throw;  // a full disk is no failure of this problem
  } catch (const std::exception& error) {
    row = failed_row(bench, task, error.what());
    if (run) row.update(cost_to_json(bench.store.usage(*run), saved_rent(bench.store, *run)));
    if (dynamic_cast<const EnvironmentError*>(&error)) attempt.machine_fault = error.what();
  }
  throw_if_interrupted();
  return attempt;
}

bool deserves_another_try(const SweepAttempt& attempt) {
  return attempt.machine_fault && tells_of_no_memory(*attempt.machine_fault) &&
         attempt.row.value("model_calls", 0) == 0;
}

Json make_row(const Bench& bench, const SweepTask& task, const SweepAttempt& attempt) {
  Json row = attempt.row;
  if (attempt.outcome) write_outcome(*attempt.outcome, task.out);
  if (bench.target.card && has_failed(row)) add_baselines(bench, task, row);
  row["hash"] = task.hash;
  row["depth"] = depth_of(task, bench.target);
  row["rewrites"] = task.options.rewrites;
  row["backend"] = task.options.choice.backend.value_or("auto");
  row["replayed"] = task.options.replay.has_value();
  row["seconds"]["total"] = attempt.started.seconds();
  row["finished_at"] = utc_now();
  return row;
}

bool settles(const Json& row, const SweepTask& task, const Target& target) {
  const bool has_model = task.options.models && task.options.models->generator;
  if (has_model && optional_at<std::string>(row, "model_error")) return false;
  return covers(row, task, target);
}

bool outlasts_machine_fault(const Json& row, const SweepTask& task, const Target& target) {
  return task.options.replay || (!has_failed(row) && covers(row, task, target));
}

Json tuning_of(const Json& row) {
  if (row.value("replayed", false)) return row.value("tuned", Json());
  Json tuning = Json::object();
  for (const char* field : {"commit", "model", "experiments", "iterations_to_convergence",
                            "total_cost_usd", "seconds", "baseline_compile_s"}) {
    tuning[field] = row.value(field, Json());
  }
  return tuning;
}

bool has_failed(const Json& row) { return optional_at<bool>(row, "correct") == false; }

std::string describe_row(const Json& row) {
  const std::string feedback = row.value("feedback", "");
  if (has_failed(row)) return "FAILED: " + feedback.substr(0, feedback.find('\n'));
  std::string text = feedback;
  if (!row["t_new_ms"].is_null()) {
    text = describe_times(row);
  } else if (row["correct"] == true) {
    text = row["check"] == "reduced-cpu" ? "correct on the CPU at a reduced size" : "correct";
  }
  if (row["changes_reference"] == false) text += ", PyTorch alone";
  if (row["stopped_by"] == "max-time") text += ", out of time";
  if (!row["rejections"].empty()) text += fmt::format(", {} rejected", row["rejections"].size());
  if (row["model_error"].is_string()) text += ", cut short by the model's failure";
  if (const auto dollars = optional_at<double>(row, "total_cost_usd"); dollars > 0) {
    text += fmt::format(", ${:.4f}", *dollars);
  }
  const double own_s = row["seconds"]["total"].get<double>() -
                       row["seconds"].value("wait_for_gpu", 0.0) -
                       row["baseline_compile_s"].get<double>();
  return fmt::format("{} [{:.1f} s]", text, own_s);
}

}  // namespace ok
