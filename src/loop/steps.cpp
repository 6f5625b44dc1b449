#include "loop/steps.h"

#include <fmt/format.h>

#include "agents/skill_install.h"
#include "compiler/lower.h"
#include "eval/work.h"
#include "knowledge/knowledge.h"
#include "llm/text.h"
#include "loop/report.h"
#include "search/benchmark.h"
#include "search/environment_check.h"
#include "search/profile_kernel.h"
#include "search/records.h"
#include "search/skill_library.h"
#include "support/interrupt.h"
#include "support/json_values.h"

namespace ok::loop {
namespace {

namespace fs = std::filesystem;

constexpr uintmax_t kLongestHypothesisBytes = 16'000;
constexpr size_t kLongestTemplateBytes = 16'000;

// One command's part of the loop's single run in the store.
class Sitting {
 public:
  Sitting(const Bench& bench, Loop& loop)
      : bench_(checked(bench, loop)),
        loop_(loop),
        run_(bench, "loop", loop.settings.problem, kNoLimit, origin_of(bench.store, loop)) {
    loop.run = static_cast<int64_t>(run_.id());
    run_.load();
  }

  void trace() {
    const Precision precision = loop_.settings.problem.rules.precision;
    const Gpu& gpu = bench_.target.gpu;
    try {
      const Graph graph = run_.trace();
      loop_.roofline = roofline_of(count_work(graph), gpu, precision);
      loop_.allowed_operands = allowed_operands(graph, precision);
      loop_.trigger = trigger_of(graph, survey(graph, precision, gpu), precision, gpu);
    } catch (const Interrupted&) {
      throw;
    } catch (const std::runtime_error& error) {
      run_.say(std::string("No roofline and no skills, as the reference was not traced: ") +
               error.what());
    }
  }

  // Leaves the next version's artifacts in its folder.
  Verdict measure(const std::string& main) {
    const FixedSettings& settings = loop_.settings;
    const Path folder = loop_.next_folder();
    const ProfileRequest request{
        .kernel = request_for(folder / main), .depth = settings.depth, .with_files = true};
    ProfiledKernel result{settings.problem, bench_.target, bench_.worker.machine().versions,
                          (folder / main).string()};
    run_.with_gpu([&] {
      run_.say(fmt::format("Judging {}.", result.kernel));
      result.verdict = run_.evaluate(request.kernel, loop_.roofline);
      if (loop_.allowed_operands && !loop_.versions.empty()) {
        reject_narrow_products(result.verdict, candidate_of(sources_in(folder)).source,
                               loop_.versions.front().measured, *loop_.allowed_operands);
      }
      if (result.verdict.rejected()) return;
      run_.say(fmt::format("Profiling {}.", result.kernel));
      const Profile& profile = result.profile.emplace(parse_profile(
          run_.call("profile", profile_arguments(request), worker_timeout_s(request))));
      result.diagnosis = diagnose(profile, result.verdict, bench_.target.gpu);
    });
    write_profile(result, folder);
    write_benchmark(benchmark_of({request.kernel}, {result.verdict}), folder);
    return result.verdict;
  }

  void measure_again(const std::vector<size_t>& numbers) {
    std::vector<EvaluationRequest> requests;
    std::vector<Verdict> verdicts;
    run_.with_gpu([&] {
      for (const size_t number : numbers) {
        run_.say(fmt::format("Final benchmark of {}.", name_of(number)));
        requests.push_back(
            request_for(loop_.folder_of(number) / loop_.versions[number].claim.main));
        verdicts.push_back(run_.evaluate(requests.back(), loop_.roofline));
      }
    });
    write_benchmark(benchmark_of(requests, verdicts), loop_.final_folder());
  }

  // A store that has not seen the earlier versions gets them too.
  void close() {
    loop_.save();
    Store& store = bench_.store;
    const auto floor_ms = loop_.roofline ? std::optional(loop_.roofline->t_min_ms) : std::nullopt;
    for (size_t number = store.run(run_.id()).experiments; number < loop_.versions.size();
         ++number) {
      ExperimentRecord record = record_of(loop_.versions[number].measured, "", floor_ms);
      record.change = name_of(number) + ": " + record.change;  // as experiments count from 1
      store.add_experiment(run_.id(), record);
    }
    const Json first = Json::parse(loop_.versions.front().measured.verdict);
    const Json baselines{{"eager_ms", first["t_ref_ms"]}, {"compile_ms", first["t_compile_ms"]}};
    if (!baselines["eager_ms"].is_null())
      store.set_state(run_.id(), "fact", "baselines", to_text(baselines));
    run_.finish(loop_to_json(loop_));
  }

 private:
  static const Bench& checked(const Bench& bench, const Loop& loop) {
    const Target& target = bench.target;
    if (target.gpu.name == loop.gpu && target.card.has_value() == loop.timed) return bench;
    const auto place = [](const std::string& gpu, bool timed) {
      return (timed ? "on " : "without a card, for ") + gpu;
    };
    throw InputError(fmt::format(
        "this loop is measured {}, and now would be {}. Go on where it began, or start another.",
        place(loop.gpu, loop.timed), place(target.gpu.name, target.card.has_value())));
  }

  // The run's number may be another's, in a store that was deleted or on another machine.
  static RunOrigin origin_of(Store& store, const Loop& loop) {
    const Json identity{{"out", fs::weakly_canonical(loop.folder).string()},
                        {"started_at", loop.started_at}};
    RunOrigin origin{.settings = to_text({{"loop", identity}})};
    for (const RunRecord& run : store.runs(1, RunId{loop.run})) {
      if (Json::parse(run.settings)["loop"] == identity &&
          run.experiments <= std::ssize(loop.versions)) {
        origin.resumes = run.id;
      }
    }
    return origin;
  }

  EvaluationRequest request_for(const Path& kernel) const {
    EvaluationRequest request = loop_.settings.request;
    request.source = read_source(kernel);
    request.path = kernel;
    return request;
  }

  Benchmark benchmark_of(const std::vector<EvaluationRequest>& kernels,
                         const std::vector<Verdict>& verdicts) const {
    const Problem& problem = loop_.settings.problem;
    return {problem,
            bench_.target,
            bench_.worker.machine().versions,
            kernels,
            {{problem.sizes, verdicts}}};
  }

  const Bench& bench_;
  Loop& loop_;
  Run run_;
};

void check_reference(const Loop& loop) {
  const Path& reference = loop.settings.problem.reference;
  if (hash_of_reference(reference) == loop.reference_hash) return;
  throw InputError(reference.string() +
                   " has changed since the loop began, but the problem and its sizes are fixed. "
                   "Restore it, or start another loop.");
}

void check_same_start(const Loop& loop, const FixedSettings& settings, const GivenKernel& kernel) {
  const Json fixed = settings_to_json(loop.settings, loop.folder);
  const Json given = settings_to_json(settings, loop.folder);
  std::string other =
      hash_of(kernel.sources) == loop.versions[0].claim.sources_hash ? "" : "another kernel";
  for (const auto& [key, value] : fixed.items()) {
    if (given[key] != value) other = fmt::format("{} {}", key, text::one_line(to_text(value), 80));
  }
  if (other.empty()) return check_reference(loop);
  throw InputError(
      fmt::format("{} holds a loop that began with {}. Go on with `openkernel loop status`, or "
                  "name another --out.",
                  loop.folder.string(), other));
}

size_t parent_named(const Loop& loop, const std::string& name) {
  for (size_t number = 0; number < loop.versions.size(); ++number) {
    if (name == name_of(number) && loop.versions[number].measured.correct != false) return number;
  }
  throw InputError(fmt::format("--parent: '{}' is not a version that passed, such as v0.", name));
}

void check_hypothesis(const Path& file, const std::string& text, const Metrics& before,
                      const Path& home) {
  try {
    const Hypothesis hypothesis = parse_hypothesis(text);
    check_prediction(hypothesis.prediction, before);
    for (const std::string& id : hypothesis.knowledge) {
      if (kb::KnowledgeBase(home).find(id)) continue;
      throw InputError(fmt::format("the knowledge base has no entry '{}'. Give only ids.", id));
    }
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", file.string(), error.what()));
  }
}

void learn_from_latest(Store& store, const Loop& loop, const std::string& diff) {
  const Version& version = loop.versions.back();
  const std::optional<double> time_ms = version.measured.time_ms;
  const std::optional<double> parent_ms = loop.versions[version.claim.parent].measured.time_ms;
  if (!version.measured.kept || !time_ms || !parent_ms || !loop.trigger || !version.hypothesis)
    return;
  SkillLibrary(store, SkillUse::Learn, loop.settings.problem.reference.stem())
      .add_win({.kind = "code",
                .trigger = *loop.trigger,
                .approach = version.measured.change,
                .pattern = text::shortened(diff, kLongestTemplateBytes),
                .author = version.hypothesis->author.empty()
                              ? "user"
                              : text::one_line(version.hypothesis->author, 80)},
               *time_ms, *parent_ms);
}

}  // namespace

FileLock lock_loop(const Path& folder) {
  FileLock lock(folder / ".lock");
  if (!lock.try_acquire())
    throw InputError("another command is at work in " + folder.string() + ". Wait for it.");
  return lock;
}

Loop open_new(const Path& folder, FixedSettings settings, const GivenKernel& kernel) {
  Path& reference = settings.problem.reference;
  if (reference.empty()) reference = folder / name_of(0) / kernel.main;
  if (has_loop(folder)) {
    if (Loop earlier = load_loop(folder); !earlier.versions.empty()) {
      check_same_start(earlier, settings, kernel);
      return earlier;
    }
  } else if (fs::exists(folder / name_of(0)) || fs::exists(folder / name_of(1)) ||
             fs::exists(folder / kReportFile)) {
    throw InputError(folder.string() +
                     " has versions or a report, but no loop. Name another --out.");
  }
  Loop loop{.folder = folder, .settings = settings, .started_at = utc_now()};
  loop.save();  // claims the folder
  write_sources(kernel.sources, loop.folder_of(0));
  loop.reference_hash = hash_of_reference(reference);
  return loop;
}

bool measure_start(const Bench& bench, Loop& loop, const GivenKernel& kernel, const Path& home,
                   const ModelKeys& keys) {
  loop.gpu = bench.target.gpu.name;
  loop.timed = bench.target.card.has_value();
  bench.progress("Checking the machine.");
  write_environment(check_environment(bench.worker, home, keys, loop.settings.problem.cutlass_dir),
                    loop.folder);
  Sitting sitting(bench, loop);
  sitting.trace();
  const bool passed = !sitting.measure(kernel.main).rejected();
  loop.add({.main = kernel.main,
            .sources_hash = hash_of(kernel.sources),
            .profile_hash = hash_of_file(loop.next_folder() / "profile.json")});
  if (passed) sitting.close();
  return passed;
}

void prepare_next(const Loop& loop) {
  if (loop.is_finished() || loop.iterations_left() == 0 || fs::exists(loop.next_folder())) return;
  const Path draft = loop.folder / ".next";
  write_sources(loop.versions[loop.best()].sources, draft);
  write_file(draft / kHypothesisFile,
             embedded_plugin_skills().at("kernel-loop/assets/hypothesis.md"));
  fs::rename(draft, loop.next_folder());
}

Claim accept(const Loop& loop, const Submission& submission, const Path& home) {
  if (loop.is_finished() || loop.iterations_left() == 0) {
    throw InputError(
        "this loop has no iteration left. See `openkernel loop finish`, or start another from its "
        "best version.");
  }
  check_reference(loop);
  const Path folder = loop.next_folder();
  Claim claim{.main = loop.versions[loop.best()].claim.main,
              .parent = submission.parent ? parent_named(loop, *submission.parent) : loop.best()};
  const Path file = submission.hypothesis.value_or(folder / kHypothesisFile);
  claim.hypothesis = read_file(file, kLongestHypothesisBytes);
  check_hypothesis(file, claim.hypothesis, loop.versions[claim.parent].metrics, home);

  Sources sources = sources_in(folder);
  if (submission.kernel) {
    const GivenKernel given = read_kernel(*submission.kernel);
    if (given.main != claim.main) {  // the copy of the best gives way, but nobody's work does
      for (const auto& [name, text] : loop.versions[loop.best()].sources) {
        if (Path(name).stem() == Path(claim.main).stem() && sources.contains(name) &&
            sources[name] == text)
          sources.erase(name);
      }
    }
    claim.main = given.main;
    for (const auto& [name, text] : given.sources) sources[name] = text;
  }
  if (!sources.contains(claim.main)) {
    throw InputError((folder / claim.main).string() + " is missing. Name another with --kernel.");
  }
  claim.sources_hash = hash_of(sources);
  for (size_t number = 0; number < loop.versions.size(); ++number) {
    if (loop.versions[number].claim.sources_hash != claim.sources_hash) continue;
    throw InputError(fmt::format("this is the same kernel as {}. Make the change in {}.",
                                 name_of(number), (folder / claim.main).string()));
  }
  check_same_sizes(loop.versions.front().sources, sources);

  if (submission.kernel) write_sources(sources, folder);
  if (submission.hypothesis) write_file(folder / kHypothesisFile, claim.hypothesis);
  return claim;
}

void measure_step(const Bench& bench, Loop& loop, const Claim& claim) {
  const Path folder = loop.next_folder();
  Sitting sitting(bench, loop);
  sitting.measure(claim.main);
  Claim measured = claim;
  measured.profile_hash = hash_of_file(folder / "profile.json");
  loop.add(measured);
  const std::string diff =
      diff_of(loop.versions[claim.parent].sources, loop.versions.back().sources);
  write_file(folder / "change.diff", diff);
  write_file(folder / "outcome.md", describe_iteration(loop, loop.versions.size() - 1));
  sitting.close();
  learn_from_latest(bench.store, loop, diff);
}

void measure_final(const Bench& bench, Loop& loop) {
  check_reference(loop);
  Sitting sitting(bench, loop);
  std::vector<size_t> numbers{0};
  if (loop.best() > 0) numbers.push_back(loop.best());
  sitting.measure_again(numbers);
  loop.final_hash = hash_of_file(loop.final_folder() / "benchmark.json");
  sitting.close();
}

}  // namespace ok::loop
