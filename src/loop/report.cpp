#include "loop/report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "agents/skill_install.h"
#include "llm/text.h"
#include "search/forms.h"
#include "search/pages.h"
#include "support/json_values.h"

namespace ok::loop {
namespace {

constexpr size_t kLongestFeedbackBytes = 2000;

std::string cell(const Metrics& metrics, const char* name, const char* form, double scale = 1) {
  return metrics.contains(name) ? fmt::format(fmt::runtime(form), scale * metrics.at(name)) : "-";
}

// A CUDA file may be its own reference.
const char* eager_of(const Loop& loop) {
  return is_pytorch(loop.settings.problem) ? "PyTorch eager" : "the reference's kernel";
}

std::string outcome_of(const Experiment& measured) {
  if (measured.correct == false) return "rejected at stage " + measured.stage;
  if (!measured.correct.has_value()) return "compiled but not run";
  if (!measured.time_ms) return "correct, not timed";
  return !measured.kept ? "correct, no gain" : measured.parent > 0 ? "correct, faster" : "correct";
}

// "blocks up: held (64 to 2048)".
std::string prediction_of(const Loop& loop, const Version& version) {
  if (!version.hypothesis) return "-";
  const Prediction& prediction = version.hypothesis->prediction;
  if (!version.held) return words_for(prediction) + ": not measured";
  return fmt::format("{}: {} (was {}, is {})", words_for(prediction),
                     *version.held ? "held" : "missed",
                     figure(loop.versions[version.claim.parent].metrics.at(prediction.metric)),
                     figure(version.metrics.at(prediction.metric)));
}

Table versions_of(const Loop& loop) {
  const char* speedup = is_pytorch(loop.settings.problem) ? "vs eager" : "vs reference";
  Table table{{"Version", "From", "Outcome", "Median ms", speedup, "Of roofline", "Prediction"}};
  for (const Version& version : loop.versions) {
    table.push_back(
        {name_of(table.size() - 1), version.hypothesis ? name_of(version.claim.parent) : "-",
         outcome_of(version.measured), cell(version.metrics, "time_ms", "{:.4f}"),
         cell(version.metrics, "speedup", "{:.2f}x"),
         cell(version.metrics, "roofline_frac", "{:.0f}%", 100), prediction_of(loop, version)});
  }
  return table;
}

std::string diagnosis_of(const Experiment& measured) {
  if (!measured.diagnosis) return text::shortened(measured.feedback, kLongestFeedbackBytes);
  const Diagnosis& diagnosis = *measured.diagnosis;
  return fmt::format("{} ({} confidence). {}", diagnosis.bottleneck, diagnosis.confidence,
                     diagnosis.summary);
}

// What a reader must know before trusting its figures.
std::vector<std::string> caveats_of(const Experiment& measured) {
  const Json verdict = Json::parse(measured.verdict);
  std::vector<std::string> caveats = verdict.at("warnings");
  const auto types = optional_at<Row>(verdict.at("details"), "tensor_core_types").value_or(Row());
  if (!types.empty())
    caveats.push_back(fmt::format("Its tensor cores multiply in {}.", fmt::join(types, ", ")));
  if (!measured.profile) return caveats;
  for (const Gap& gap : measured.profile->gaps) {
    caveats.push_back(fmt::format("No {} evidence: {}", gap.part, gap.reason));
  }
  return caveats;
}

// v0, and then the best if that is another.
Json final_kernels(const Loop& loop) { return loop.final_benchmark()["cases"][0]["kernels"]; }

std::string headline_of(const Loop& loop) {
  const std::string best = name_of(loop.best());
  if (!loop.is_finished()) {
    return fmt::format("{} of {} iterations are done. The {} is {}.", loop.versions.size() - 1,
                       loop.settings.iterations, loop.timed ? "best" : "latest sound version",
                       best);
  }
  const Json kernels = final_kernels(loop);
  const Json& first = kernels.front()["verdict"];
  const Json& last = kernels.back()["verdict"];
  if (last["correct"] == false) {
    return fmt::format("{} passed once, but the final benchmark rejected it. Do not use it.", best);
  }
  if (last["t_new_ms"].is_null()) {
    return fmt::format("Nothing was timed, so no version is known to be faster. {} is {}.", best,
                       last["correct"] == true ? "correct on the CPU" : "compiled but not run");
  }
  const double time_ms = last["t_new_ms"];
  const double speedup = last["speedup"];
  std::string text;
  for (const auto& [name, baseline] : kernels.back()["baselines"].items()) {
    if (baseline["speedup"].is_null() || baseline["speedup"] > kLeastMove) continue;
    text += fmt::format("No version beats {}. ",
                        name == "eager" ? eager_of(loop) : "the baseline " + name);
  }
  text += fmt::format("{} takes {:.4f} ms on {}, which is {:.2f}x the speed of {}", best, time_ms,
                      loop.gpu, speedup, eager_of(loop));
  if (loop.best() == 0) return text + ". No iteration improved on it.";
  if (first["t_new_ms"].is_null()) return text + ".";
  const double gain = first["t_new_ms"].get<double>() / time_ms;
  return text + fmt::format(" and {:.2f}x that of v0.{}", gain,
                            gain > kLeastMove ? "" : " Its gain over v0 did not repeat.");
}

Row baseline_row(const std::string& version, const std::string& name, const Json& baseline) {
  if (baseline["speedup"].is_null()) {
    return {version, "-", name, "-",
            optional_at<std::string>(baseline, "error").value_or("not timed")};
  }
  std::string speedup = fmt::format("{:.2f}x", baseline["speedup"].get<double>());
  if (const Json& interval = baseline["speedup_interval"]; !interval.is_null()) {
    speedup +=
        fmt::format(" ({:.2f} to {:.2f})", interval[0].get<double>(), interval[1].get<double>());
  }
  return {version, "-", name, fmt::format("{:.4f}", baseline["timing"]["median_ms"].get<double>()),
          speedup};
}

std::string describe_benchmark(const Loop& loop) {
  Table table{{"Version", "Median ms", "Baseline", "Its median ms", "Speedup over it (95%)"}};
  std::string notes;
  size_t number = 0;
  for (const Json& kernel : final_kernels(loop)) {
    const std::string version = name_of(std::exchange(number, loop.best()));
    for (const auto& [name, baseline] : kernel["baselines"].items()) {
      const bool is_own = name == "eager" && !is_pytorch(loop.settings.problem);
      Row& row = table.emplace_back(baseline_row(version, is_own ? "reference" : name, baseline));
      if (!kernel["timing"].is_null())
        row[1] = fmt::format("{:.4f}", kernel["timing"]["median_ms"].get<double>());
    }
    std::vector<std::string> remarks = kernel["verdict"]["warnings"];
    if (kernel["correct"] == false) remarks.push_back(kernel["verdict"]["feedback"]);
    for (const std::string& remark : remarks)
      notes += fmt::format("\n- {}: {}", version, escape_markdown(remark));
  }
  return markdown_table(table) +
         "\nEach was checked and timed again in a fresh process, taking turns with its baselines.\n"
         "`final/benchmark.md` has the distributions.\n" +
         notes;
}

std::string describe_remaining(const Experiment& best) {
  if (!best.diagnosis) return "";
  std::string text;
  for (const std::string& fact : best.diagnosis->evidence)
    text += "- " + escape_markdown(fact) + "\n";
  for (const NextStep& step : best.diagnosis->steps) {
    text += fmt::format("- {}: {}\n", escape_markdown(step.id), escape_markdown(sentence_of(step)));
  }
  return text;
}

Facts facts_of_loop(const Loop& loop) {
  const FixedSettings& settings = loop.settings;
  const Json benchmark = loop.final_benchmark();
  std::string versions = "commit " + benchmark["commit"].get<std::string>();
  for (const auto& [name, number] : benchmark["versions"].items()) {
    versions += fmt::format(", {} {}", name, number.get<std::string>());
  }
  const Rules& rules = settings.problem.rules;
  return {{"Best kernel", name_of(loop.best()) + "/" + loop.versions[loop.best()].claim.main},
          {"Reference", benchmark["reference"]},
          {"Sizes", settings.problem.sizes.empty() ? "the reference's own"
                                                   : describe_sizes(settings.problem.sizes)},
          {"GPU", loop.gpu + (loop.timed ? "" : ", as the compiler's target only")},
          {"Iterations", fmt::format("{} of {}", loop.versions.size() - 1, settings.iterations)},
          {"Check", fmt::format("{}, precision {}, tolerance {}", settings.request.eval_mode,
                                ok::name_of(rules.precision), rules.tolerance)},
          {"Timing",
           fmt::format("{} rounds of whole calls with a cold L2, timer {}",
                       settings.request.rounds.value_or(0), benchmark["timer"].get<std::string>())},
          {"Profile depth", std::string(ok::name_of(settings.depth))},
          {"Versions", versions}};
}

Json version_to_json(const Loop& loop, size_t number) {
  const Version& version = loop.versions[number];
  const Experiment& measured = version.measured;
  Json json{{"name", name_of(number)},
            {"kernel", (loop.folder_of(number) / version.claim.main).string()},
            {"parent", number > 0 ? Json(name_of(version.claim.parent)) : Json()},
            {"stage", measured.stage},
            {"correct", or_null(measured.correct)},
            {"feedback", measured.feedback},
            {"kept", measured.kept},
            {"hypothesis", nullptr},
            {"held", or_null(version.held)},
            {"metrics", version.metrics},
            {"diagnosis", measured.diagnosis ? diagnosis_to_json(*measured.diagnosis) : Json()}};
  if (const std::optional<Hypothesis>& hypothesis = version.hypothesis) {
    json["hypothesis"] = {
        {"bottleneck", hypothesis->bottleneck}, {"change", hypothesis->change},
        {"evidence", hypothesis->evidence},     {"prediction", words_for(hypothesis->prediction)},
        {"knowledge", hypothesis->knowledge},   {"author", hypothesis->author}};
  }
  return json;
}

bool awaits_version(const Loop& loop) { return !loop.is_finished() && loop.iterations_left() > 0; }

}  // namespace

Json loop_to_json(const Loop& loop) {
  const Metrics& best = loop.versions[loop.best()].metrics;
  Json json{{"headline", headline_of(loop)},
            {"out", loop.folder.string()},
            {"run", loop.run},
            {"gpu", loop.gpu},
            {"timed", loop.timed},
            {"iterations", loop.settings.iterations},
            {"iterations_left", loop.iterations_left()},
            {"finished", loop.is_finished()},
            {"best", name_of(loop.best())},
            {"next", awaits_version(loop) ? Json(name_of(loop.versions.size())) : Json()},
            {"t_new_ms", or_null(metric_in(best, "time_ms"))},
            {"speedup", or_null(metric_in(best, "speedup"))},
            {"report", nullptr}};
  if (loop.is_finished()) {
    const Json verdict = final_kernels(loop).back()["verdict"];
    json.update({{"t_new_ms", verdict["t_new_ms"]},
                 {"speedup", verdict["speedup"]},
                 {"report", (loop.folder / kReportFile).string()}});
  }
  for (size_t number = 0; number < loop.versions.size(); ++number)
    json["versions"].push_back(version_to_json(loop, number));
  return json;
}

std::string describe_status(const Loop& loop) {
  std::string text = fmt::format("{}\n\n{}\n", headline_of(loop), plain_table(versions_of(loop)));
  const size_t latest = loop.versions.size() - 1;
  if (latest != loop.best())
    text += fmt::format("{}: {}\n", name_of(latest), diagnosis_of(loop.versions[latest].measured));
  const Version& best = loop.versions[loop.best()];
  const std::string name = name_of(loop.best());
  text += fmt::format("Bottleneck of {}: {}\n", name, diagnosis_of(best.measured));
  for (const std::string& caveat : caveats_of(best.measured)) text += caveat + "\n";
  if (loop.is_finished()) {
    return text + fmt::format("\nKernel: {}\nReport: {}\n",
                              (loop.folder_of(loop.best()) / best.claim.main).string(),
                              (loop.folder / kReportFile).string());
  }
  if (!awaits_version(loop)) return text + "\nNext: `openkernel loop finish`.\n";
  std::vector<std::string> metrics;
  for (const auto& [metric, value] : best.metrics) metrics.push_back(metric + " " + figure(value));
  return text + fmt::format(
                    "Metrics of {}: {}\n\nNext: fill in {}, make that one change to {}, and run "
                    "`openkernel loop step`.\n",
                    name, fmt::join(metrics, ", "), (loop.next_folder() / kHypothesisFile).string(),
                    (loop.next_folder() / best.claim.main).string());
}

std::string describe_iteration(const Loop& loop, size_t number) {
  const Version& version = loop.versions[number];
  Facts facts;
  if (const std::optional<Hypothesis>& hypothesis = version.hypothesis) {
    facts = {{"Author", hypothesis->author},
             {"Supposed bottleneck", hypothesis->bottleneck},
             {"Change", hypothesis->change},
             {"Evidence given", hypothesis->evidence},
             {"Knowledge", fmt::format("{}", fmt::join(hypothesis->knowledge, ", "))},
             {"Prediction", prediction_of(loop, version)}};
  }
  facts.emplace_back(version.measured.diagnosis ? "Diagnosis" : "Feedback",
                     diagnosis_of(version.measured));
  for (const std::string& caveat : caveats_of(version.measured)) facts.emplace_back("Note", caveat);
  std::erase_if(facts, [](const auto& fact) { return fact.second.empty(); });
  return fmt::format("### {}: {}\n\n{}", name_of(number), outcome_of(version.measured),
                     markdown_facts(facts));
}

std::string final_report(const Loop& loop) {
  std::string iterations;
  for (size_t number = 0; number < loop.versions.size(); ++number)
    iterations += describe_iteration(loop, number) + "\n";
  return filled(embedded_plugin_skills().at("kernel-loop/assets/final_report.md"),
                {{"kernel", escape_markdown(loop.versions.front().claim.main)},
                 {"headline", escape_markdown(headline_of(loop))},
                 {"benchmark", describe_benchmark(loop)},
                 {"versions", markdown_table(versions_of(loop))},
                 {"iterations", iterations},
                 {"remaining", describe_remaining(loop.versions[loop.best()].measured)},
                 {"setup", markdown_facts(facts_of_loop(loop))}});
}

bool failed_at_last(const Loop& loop) {
  return loop.is_finished() && final_kernels(loop).back()["correct"] == false;
}

}  // namespace ok::loop
