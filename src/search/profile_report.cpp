#include <fmt/format.h>
#include <fmt/ranges.h>

#include "eval/counters.h"
#include "search/profile_kernel.h"
#include "support/json_values.h"

namespace ok {
namespace {

constexpr size_t kMostKernelsSummarized = 10;
constexpr size_t kLongestNameInTable = 40;

// A worker names its files, but only these may be written.
const std::vector<std::string> kToolFiles{"trace.json", "proton.hatchet", "ncu.csv"};

std::string headline_of(const ProfiledKernel& result) {
  const Verdict& verdict = result.verdict;
  if (verdict.rejected()) {
    return fmt::format("{} is rejected at stage {}, so it was not profiled.", result.kernel,
                       verdict.stage);
  }
  if (!verdict.correct.has_value()) return result.kernel + " compiles, but was not checked.";
  return fmt::format("{} is correct on {}.", result.kernel,
                     result.target.card ? result.target.gpu.name : "the CPU");
}

std::string or_dash(const std::optional<int>& number) {
  return number ? std::to_string(*number) : "-";
}

std::string counter_text(const KernelProfile& kernel, std::string_view key) {
  const auto found = kernel.counters.find(std::string(key));
  if (found == kernel.counters.end()) return "-";
  return fmt::format("{:.{}f}", found->second, found->second >= 1000 ? 0 : 1);
}

std::string describe_tensor_cores(const CompilerReport& report) {
  if (report.tensor_core_instructions == 0) return "none";
  return fmt::format("{} ({})", report.tensor_core_instructions,
                     fmt::join(report.tensor_core_types, ", "));
}

Row compiler_cells(const KernelProfile& kernel) {
  if (!kernel.compiled) return {};
  const CompilerReport& report = *kernel.compiled;
  return {or_dash(report.registers),          or_dash(report.spill_bytes),
          or_dash(report.shared_bytes),       std::to_string(report.load_bytes),
          std::to_string(report.store_bytes), describe_tensor_cores(report)};
}

Row timeline_cells(const KernelProfile& kernel) {
  if (!kernel.launches) return {};
  const Launches& launches = *kernel.launches;
  return {std::to_string(launches.count),
          fmt::format("{:.4f}", launches.total_ms),
          launches.proton_ms ? fmt::format("{:.4f}", *launches.proton_ms) : "-",
          std::to_string(launches.blocks),
          std::to_string(launches.threads),
          std::to_string(launches.shared_bytes),
          kernel.custom                       ? "your code"
          : launches.pytorch_operator.empty() ? "a library"
                                              : launches.pytorch_operator};
}

Row counter_cells(const KernelProfile& kernel) {
  Row cells;
  if (kernel.counters.empty()) return cells;
  for (const char* key : {"dram_pct", "sm_pct", "l2_hit_pct", "occupancy_pct", "tensor_pct",
                          "load_sectors_per_request", "bank_conflicts"}) {
    cells.push_back(counter_text(kernel, key));
  }
  return cells;
}

// One depth's evidence. `cells` is empty for a kernel that has none.
struct Section {
  std::string title;
  Row header;
  Row (*cells)(const KernelProfile&);
};

const Section kCompiler{"Compiler",
                        {"Registers", "Spill bytes", "Shared bytes", "Widest load", "Widest store",
                         "Tensor-core instructions"},
                        compiler_cells};
const Section kTimeline{
    "Timeline",
    {"Launches", "ms", "ms by Proton", "Blocks", "Threads", "Shared bytes", "Launched by"},
    timeline_cells};
const Section kCounters{"Counters",
                        {"DRAM %", "SM %", "L2 hits %", "Occupancy %", "Tensor pipe %",
                         "Sectors per load", "Bank conflicts"},
                        counter_cells};

std::vector<std::pair<std::string, Table>> tables_of(const Profile& profile) {
  std::vector<std::pair<std::string, Table>> tables;
  for (const Section* section : {&kTimeline, &kCounters, &kCompiler}) {
    Table table{section->header};
    table.front().insert(table.front().begin(), "Kernel");
    size_t count = 0;
    for (const KernelProfile& kernel : profile.kernels) {
      Row cells = section->cells(kernel);
      if (cells.empty() || ++count > kMostKernelsSummarized) continue;
      const bool is_long = kernel.name.size() > kLongestNameInTable;
      cells.insert(cells.begin(),
                   kernel.name.substr(0, kLongestNameInTable) + (is_long ? "..." : ""));
      table.push_back(std::move(cells));
    }
    const std::string part = fmt::format(", {} of {} kernels", table.size() - 1, count);
    if (count == 0) continue;
    tables.emplace_back(section->title + (count > kMostKernelsSummarized ? part : ""), table);
  }
  return tables;
}

std::string describe_bottleneck(const Diagnosis& diagnosis) {
  std::string text =
      fmt::format("Bottleneck: {} ({} confidence).", diagnosis.bottleneck, diagnosis.confidence);
  if (diagnosis.headroom) {
    text += fmt::format(" Headroom to the roofline: {:.2f}x.", *diagnosis.headroom);
  }
  return text;
}

std::string describe_gaps(const Profile& profile, std::string (*escape)(std::string_view)) {
  std::string text;
  for (const Gap& gap : profile.gaps) {
    const char* stop = gap.reason.ends_with('.') ? "" : ".";
    text += "\n" +
            escape(fmt::format("Missing ({}): {}{} {}", gap.part, gap.reason, stop, gap.remedy)) +
            "\n";
  }
  return text;
}

// In paragraphs or list items, each passed through `escape`.
std::string describe_findings(const Profile& profile, const Diagnosis& diagnosis,
                              std::string (*escape)(std::string_view)) {
  std::string text = describe_bottleneck(diagnosis) + "\n\n";
  for (const std::string& figure : diagnosis.evidence) text += "- " + escape(figure) + "\n";
  if (!diagnosis.evidence.empty()) text += "\n";
  text += diagnosis.steps.empty() ? escape(diagnosis.summary) + "\n" : "Next steps:\n\n";
  int rank = 0;
  for (const NextStep& step : diagnosis.steps) {
    const std::string place = step.kernel.empty() ? "" : " in " + step.kernel;
    text += fmt::format("{}. {}\n", ++rank, escape(step.id + place + ". " + sentence_of(step)));
  }
  return text + describe_gaps(profile, escape);
}

std::string correctness_page(const ProfiledKernel& result) {
  Facts facts = facts_of(result.verdict);
  const auto families = Json::parse(result.verdict.details).value("families", Row());
  if (!families.empty()) {
    facts.emplace_back("Input families", fmt::format("{}", fmt::join(families, ", ")));
  }
  for (auto& fact : facts_of_setup(result.problem, result.target, result.versions)) {
    facts.push_back(std::move(fact));
  }
  return fmt::format("# {}\n\n{}", escape_markdown(headline_of(result)), markdown_facts(facts));
}

std::string summary_page(const ProfiledKernel& result, const Profile& profile) {
  std::string page = fmt::format("# Profile of {}\n\n", escape_markdown(result.kernel));
  page += describe_findings(profile, result.diagnosis.value(), escape_markdown);
  for (const auto& [title, table] : tables_of(profile)) {
    page += fmt::format("\n## {}\n\n{}", title, markdown_table(table));
  }
  return page + "\n## Setup\n\n" +
         markdown_facts(facts_of_setup(result.problem, result.target, result.versions));
}

std::string details_page(const ProfiledKernel& result, const Profile& profile) {
  std::string page = fmt::format("# Each kernel of {}\n\n", escape_markdown(result.kernel));
  page += profile.depth == Depth::Counters
              ? "Counters are of one launch, replayed with cold caches at the GPU's own clocks.\n"
              : "No counters were read.\n";
  page += describe_gaps(profile, escape_markdown);
  for (const KernelProfile& kernel : profile.kernels) {
    Table table{{"Quantity", "Value", "Unit", "Source"}};
    for (const Section* section : {&kCompiler, &kTimeline}) {
      const Row cells = section->cells(kernel);
      for (size_t index = 0; index < cells.size(); ++index) {
        table.push_back({section->header[index], cells[index], "", section->title});
      }
    }
    for (const Counter& counter : known_counters()) {
      if (!kernel.counters.contains(std::string(counter.key))) continue;
      table.push_back({std::string(counter.label), counter_text(kernel, counter.key),
                       std::string(counter.unit), std::string(counter.metric)});
    }
    page += fmt::format("\n## {}\n\n{}", escape_markdown(kernel.name), markdown_table(table));
  }
  return page;
}

}  // namespace

std::string profile_summary(const ProfiledKernel& result) {
  std::string text = headline_of(result) + "\n";
  if (!result.verdict.feedback.empty()) text += result.verdict.feedback + "\n";
  for (const std::string& warning : result.verdict.warnings) text += warning + "\n";
  if (!result.profile) return text;
  for (const auto& [title, table] : tables_of(*result.profile)) {
    text += fmt::format("\n{}\n{}", title, plain_table(table));
  }
  const auto as_it_is = [](std::string_view words) { return std::string(words); };
  return text + "\n" + describe_findings(*result.profile, result.diagnosis.value(), as_it_is);
}

void write_profile(const ProfiledKernel& result, const Path& folder) {
  const std::string unprofiled = "# " + escape_markdown(headline_of(result)) + "\n";
  const std::optional<Profile>& profile = result.profile;
  Pages pages{{"correctness.md", correctness_page(result)},
              {"ncu_summary.md", profile ? summary_page(result, *profile) : unprofiled},
              {"ncu_details.md", profile ? details_page(result, *profile) : unprofiled},
              {"profile.json", to_text(profiled_kernel_to_json(result), 2) + "\n"}};
  for (const std::string& name : kToolFiles) {
    if (profile && profile->files.contains(name)) pages[name] = profile->files.at(name);
  }
  write_pages(folder, pages, kToolFiles);
}

}  // namespace ok
