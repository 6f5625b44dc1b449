#include "search/sweep.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <set>

#include "search/sweep_crew.h"
#include "search/sweep_export.h"
#include "search/sweep_row.h"
#include "search/sweep_state.h"
#include "support/hash.h"
#include "support/json_values.h"

namespace ok {
namespace {
namespace fs = std::filesystem;

// One worker times while two compile. Each already compiles on all cores, so more only wait.
constexpr int kJobsPerGpu = 3;
constexpr int kCoresPerCpuJob = 2;
constexpr int kMostCpuJobs = 8;

Path state_path(const SweepOptions& options) {
  return options.state.value_or(options.out / "sweep.json");
}

std::vector<std::string> keys_of(const std::vector<ProblemFile>& files) {
  std::vector<std::string> keys;
  keys.reserve(files.size());
  for (const ProblemFile& file : files) keys.push_back(file.key);
  return keys;
}

// The lock has a file of its own, because each save replaces the state.
FileLock claim_state(const Path& state) {
  const Path folder = fs::absolute(state).parent_path();
  check_writable(folder);
  fs::create_directories(folder);
  FileLock lock(state.string() + ".lock");
  if (!lock.try_acquire()) {
    throw InputError(fmt::format("another sweep is using {}. Wait for it, or give another --out.",
                                 state.string()));
  }
  return lock;
}

void export_if_asked(const SweepOptions& options, const SweepState& state,
                     const std::vector<std::string>& keys, const Progress& progress) {
  if (!options.kernelbench_run) return;
  std::ranges::for_each(export_kernelbench(state, keys, options.out, *options.kernelbench_run),
                        progress);
}

void throw_if_stranded(const Worker& worker) {
  if (const auto& cause = worker.why_stranded()) throw NoWorker(*cause);
}

class Sweep {
 public:
  Sweep(const SweepOptions& options, const Connect& connect, Store& store, const Progress& progress)
      : options_(options),
        connect_(connect),
        store_(store),
        progress_(progress),
        files_(find_problems(options.paths)),
        keys_(select_keys(keys_of(files_), options.selection)),
        redo_(keys_named(keys_, options.redo)),
        claim_(claim_state(state_path(options))),
        state_(state_path(options)) {}

  Summary run() {
    check_writable(options_.out);
    if (options_.kernelbench_run) check_export(keys_, *options_.kernelbench_run);
    state_.check_rules(options_.rules);
    auto first = std::make_unique<Worker>(connect_);
    cores_ = first->machine().cores;
    target_ = target_of(*first);
    if (options_.replay && !target_.card) {
      throw EnvironmentError(
          fmt::format("--replay times plans, and {}. Run it on that GPU.", target_.why_untimed));
    }
    tasks_ = options_.replay ? saved_plans() : problems_left();

    state_.begin_sitting(options_.rules);
    progress_(fmt::format("{} of {} problems to {} for {}{}.", tasks_.size(), keys_.size(),
                          options_.replay ? "replay" : "optimize", target_.gpu.name,
                          target_.card ? "" : ", untimed because " + target_.why_untimed));
    const std::exception_ptr failure = run_crew(
        std::move(first), connect_,
        {.tasks = tasks_.size(),
         .workers_wanted = [this] { return workers_wanted(); },
         .is_over = [this] { return started_.seconds() >= options_.max_time_s; },
         .accepts = [this](Worker& worker) { return !target_.card || target_of(worker).card; },
         .run = [this](Worker& worker, size_t index) { return run_task(worker, tasks_[index]); },
         .abandon =
             [this](size_t index, const std::string& cause) {
               progress_(tasks_[index].key + " has no result, since " + cause);
             }});
    if (!kept_.empty()) {
      progress_(fmt::format("The scores use the earlier rows of {}.", fmt::join(kept_, ", ")));
    }
    write_file(options_.out / "rows.csv", state_.csv());
    export_if_asked(options_, state_, keys_, progress_);
    if (failure) std::rethrow_exception(failure);
    return state_.summary(keys_);
  }

 private:
  SweepTask task_for(const std::string& key) const {
    const Path& path = std::ranges::find(files_, key, &ProblemFile::key)->path;
    return {.key = key,
            .hash = hash_text(read_file(path)),
            .problem = {path, options_.rules, options_.cutlass_dir},
            .options = options_.each,
            .out = options_.out / key};
  }

  std::vector<SweepTask> problems_left() const {
    std::vector<SweepTask> tasks;
    for (const std::string& key : keys_) {
      SweepTask task = task_for(key);
      const Json* row = state_.find(key);
      const bool redo = std::ranges::binary_search(redo_, key) ||
                        (options_.redo_failed && row != nullptr && has_failed(*row));
      if (redo) task.options.budget.retune = true;
      if (redo || row == nullptr || !settles(*row, task, target_)) tasks.push_back(std::move(task));
    }
    return tasks;
  }

  // The oldest first, so that replays cut short by --max-time still come round to every row.
  std::vector<SweepTask> saved_plans() const {
    std::vector<SweepTask> tasks;
    for (const std::string& key : keys_) {
      SweepTask task = task_for(key);
      const Json* row = state_.find(key);
      if (row == nullptr || row->value("hash", "") != task.hash || !row->contains("plan")) {
        progress_(key + " has no saved plan for this file, so it is not replayed.");
        continue;
      }
      task.options.replay = plan_from_json(row->at("plan"));
      task.options.rewrites = row->value("rewrites", true);
      task.options.choice.backend = row->value("backend", "auto");
      if (row->contains("plan_without_rewrites")) {
        task.options.replay_without_rewrites = plan_from_json(row->at("plan_without_rewrites"));
      }
      tasks.push_back(std::move(task));
    }
    std::ranges::stable_sort(tasks, {}, [&](const SweepTask& task) {
      return state_.find(task.key)->at("sitting").get<size_t>();
    });
    return tasks;
  }

  Target target_of(Worker& worker) const {
    return choose_target(options_.gpu, options_.each.compile_only, worker.machine().device);
  }

  // It grows as sites say how many cards they have, and shrinks as they are given up. Workers for
  // the cards that are only expected are held back, or they would crowd those that are known.
  size_t workers_wanted() {
    const bool timed = target_.card.has_value();
    const size_t known = timed ? connect_->cards() : connect_->sites();
    const size_t expected = std::max<size_t>(timed ? connect_->cards_expected() : known, 1);
    const int each = timed ? kJobsPerGpu : std::clamp(cores_ / kCoresPerCpuJob, 1, kMostCpuJobs);
    const size_t all = std::min<size_t>(options_.jobs.value_or(each * expected), tasks_.size());
    const size_t wanted = std::min(all, (all * known + expected - 1) / expected);
    if (wanted > most_jobs_) most_jobs_ = wanted;
    return wanted;
  }

  // Each row is for its own worker's card, which need not be like the others.
  TaskEnd run_task(Worker& worker, const SweepTask& task) {
    const Target target = target_.card ? target_of(worker) : target_;
    const Progress detail = [&](const std::string& line) {
      if (options_.verbose) progress_(task.key + ": " + line);
    };
    const Bench bench{worker, store_, target, detail};
    const SweepAttempt attempt = attempt_task(bench, task);
    throw_if_stranded(worker);
    if (deserves_another_try(attempt) && put_off(task)) return TaskEnd::PutOff;
    if (attempt.machine_fault && keep_earlier_row(task, target, *attempt.machine_fault)) {
      return TaskEnd::Done;
    }
    Json row = make_row(bench, task, attempt);
    throw_if_stranded(worker);
    save(task, std::move(row));
    return TaskEnd::Done;
  }

  // False if it was put off before.
  bool put_off(const SweepTask& task) {
    const std::scoped_lock lock(mutex_);
    if (!put_off_.insert(task.key).second) return false;
    progress_(task.key + " ran out of memory, so it is tried again at the end.");
    return true;
  }

  // False if there is none that should stay.
  bool keep_earlier_row(const SweepTask& task, const Target& target, const std::string& fault) {
    const std::scoped_lock lock(mutex_);
    const Json* row = state_.find(task.key);
    if (row == nullptr || !outlasts_machine_fault(*row, task, target)) return false;
    kept_.push_back(task.key);
    announce_end(task, "keeps its earlier row and files, since this try failed: " +
                           fault.substr(0, fault.find('\n')));
    return true;
  }

  void save(const SweepTask& task, Json row) {
    const std::scoped_lock lock(mutex_);
    if (task.options.replay) row["tuned"] = tuning_of(*state_.find(task.key));
    state_.put(task.key, row, {started_.seconds(), most_jobs_, connect_->rent()});
    if (row.contains("run")) {  // which is how the dashboard finds the sweep
      store_.set_state(row["run"], "fact", "sweep",
                       to_text(fs::absolute(state_path(options_)).string()));
    }
    announce_end(task, describe_row(row));
  }

  void announce_end(const SweepTask& task, const std::string& how) {
    progress_(fmt::format("[{}/{}] {}: {}", ++ended_, tasks_.size(), task.key, how));
  }

  const SweepOptions& options_;
  const Connect& connect_;
  Store& store_;
  const Progress& progress_;
  Stopwatch started_;
  std::vector<ProblemFile> files_;
  std::vector<std::string> keys_;
  std::vector<std::string> redo_;
  FileLock claim_;
  Target target_;
  std::vector<SweepTask> tasks_;
  int cores_ = 1;
  std::atomic<size_t> most_jobs_ = 0;

  std::mutex mutex_;  // guards what follows
  SweepState state_;
  size_t ended_ = 0;
  std::set<std::string> put_off_;
  std::vector<std::string> kept_;  // the problems whose earlier rows stay
};

}  // namespace

Summary sweep(const SweepOptions& options, const Connect& connect, Store& store,
              const Progress& progress) {
  if (options.paths.empty()) throw InputError("sweep needs files or folders of problems.");
  return Sweep(options, connect, store, progress).run();
}

Summary summarize_saved(const SweepOptions& options, const Progress& progress) {
  const Path path = state_path(options);
  if (!fs::exists(path)) {
    throw InputError(
        fmt::format("{} does not exist. Give the --out or --state of a sweep.", path.string()));
  }
  const SweepState state(path);
  const auto keys =
      select_keys(options.paths.empty() ? state.keys() : keys_of(find_problems(options.paths)),
                  options.selection);
  if (options.kernelbench_run) check_export(keys, *options.kernelbench_run);
  export_if_asked(options, state, keys, progress);
  return state.summary(keys);
}

}  // namespace ok
