#include "loop/hypothesis.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <set>
#include <sstream>

#include "knowledge/text.h"
#include "llm/text.h"
#include "search/saved_text.h"
#include "support/json_values.h"

namespace ok::loop {
namespace {

using Sections = std::map<std::string, std::string>;  // by heading, in lower case

std::string without_comments(std::string_view text) {
  std::string kept;
  for (size_t open = 0; (open = text.find("<!--")) != std::string::npos;) {
    const size_t close = text.find("-->", open);
    if (close == std::string::npos) throw InputError("a comment has <!-- and no -->.");
    kept += text.substr(0, open);
    text.remove_prefix(close + 3);
  }
  return kept += text;
}

// "#pragma unroll" is no heading, and neither is a comment in a block of code.
Sections sections_of(const std::string& page) {
  Sections sections;
  std::string heading;
  bool in_code = false;
  for (const std::string_view line : text::lines_of(page)) {
    if (line.starts_with("```")) in_code = !in_code;
    if (in_code || !(line.starts_with("##") || line.starts_with("# "))) {
      sections[heading] += line;
    } else {
      heading = kb::slug_of(line);
    }
  }
  for (auto& [name, words] : sections) words = text::trimmed(words);
  return sections;
}

bool is_list_item(std::string_view line) {
  const size_t digits = std::min(line.find_first_not_of("0123456789"), line.size());
  const std::string_view marker = line.substr(digits, 2);
  return digits > 0 ? marker == ". " || marker == ") " : marker == "- " || marker == "* ";
}

// Without the marks of Markdown that people put around a name.
std::vector<std::string> plain_words(std::string text) {
  std::ranges::replace_if(
      text,
      [](char letter) {
        return text::contains("`*\"", {&letter, 1});
      },
      ' ');
  std::vector<std::string> words;
  std::istringstream stream(text);
  for (std::string word; stream >> word;) {
    if (word.ends_with('.')) word.pop_back();
    if (!word.empty() && word != "-") words.push_back(word);
  }
  return words;
}

Prediction parse_prediction(const std::string& text) {
  const std::vector<std::string> words = plain_words(text::lower_case(text));
  const bool has_target = words.size() == 4 && words[2] == "to";
  if ((words.size() == 2 || has_target) && (words[1] == "up" || words[1] == "down")) {
    Prediction prediction{.metric = words[0], .rises = words[1] == "up"};
    if (!has_target) return prediction;
    char* rest = nullptr;
    const double target = std::strtod(words[3].c_str(), &rest);
    prediction.target = target;
    if (*rest == '\0' && std::isfinite(target)) return prediction;
  }
  throw InputError(fmt::format(
      "the prediction '{}' is not a metric, up or down, and perhaps a plain number. Write it as "
      "'load_bytes up' or 'time_ms down to 0.05'.",
      text::one_line(text, 100)));
}

void add_kernel(const KernelProfile& kernel, Metrics& metrics) {
  metrics.insert(kernel.counters.begin(), kernel.counters.end());
  if (const std::optional<Launches>& launches = kernel.launches) {
    metrics.insert({{"blocks", static_cast<double>(launches->blocks)},
                    {"threads", launches->threads},
                    {"registers", launches->registers},
                    {"shared_bytes", launches->shared_bytes}});
  }
  if (const std::optional<CompilerReport>& report = kernel.compiled) {
    metrics.insert({{"load_bytes", report->load_bytes},
                    {"store_bytes", report->store_bytes},
                    {"tensor_core_instructions", report->tensor_core_instructions}});
    for (const auto& [name, count] : {std::pair{"registers", report->registers},
                                      {"spill_bytes", report->spill_bytes},
                                      {"shared_bytes", report->shared_bytes}}) {
      if (count) metrics.emplace(name, *count);
    }
  }
}

}  // namespace

Metrics metrics_of(const Json& verdict, const std::optional<Profile>& profile) {
  Metrics metrics;
  for (const auto& [name, field] : {std::pair{"time_ms", "t_new_ms"},
                                    {"speedup", "speedup"},
                                    {"roofline_frac", "roofline_frac"}}) {
    if (const auto value = optional_at<double>(verdict, field)) metrics[name] = *value;
  }
  if (!profile || profile->kernels.empty()) return metrics;
  add_kernel(profile->kernels.front(), metrics);
  for (const KernelProfile& kernel : profile->kernels) {
    if (kernel.launches) metrics["launches"] += kernel.launches->count;
  }
  return metrics;
}

std::optional<double> metric_in(const Metrics& metrics, const std::string& name) {
  return metrics.contains(name) ? std::optional(metrics.at(name)) : std::nullopt;
}

Hypothesis parse_hypothesis(std::string_view text) {
  Sections sections = sections_of(without_comments(plain_text(text)));
  std::vector<std::string> missing;
  for (const char* heading : {"Bottleneck", "Change", "Evidence", "Prediction"}) {
    if (kb::words_of(sections[text::lower_case(heading)]).empty()) {
      missing.push_back(fmt::format("'## {}'", heading));
    }
  }
  if (!missing.empty()) {
    throw InputError(fmt::format("a version needs a hypothesis, and nothing stands under {}.",
                                 fmt::join(missing, ", ")));
  }
  if (std::ranges::count_if(text::lines_of(sections["change"]), is_list_item) > 1) {
    throw InputError("'## Change' lists several changes. Make one, and keep the rest for later.");
  }
  return {.bottleneck = sections["bottleneck"],
          .change = sections["change"],
          .evidence = sections["evidence"],
          .prediction = parse_prediction(sections["prediction"]),
          .knowledge = plain_words(text::replaced(sections["knowledge"], ",", " ")),
          .author = sections["author"]};
}

void check_prediction(const Prediction& prediction, const Metrics& before) {
  const std::optional<double> present = metric_in(before, prediction.metric);
  // A loop without a GPU may still aim at the time, and is told that it was not measured.
  if (!present && prediction.metric != "time_ms") {
    std::set<std::string> offered{"time_ms"};
    for (const auto& [name, value] : before) offered.insert(name);
    throw InputError(fmt::format("'{}' was not measured. Predict one of {}.", prediction.metric,
                                 fmt::join(offered, ", ")));
  }
  if (present && prediction.target &&
      (prediction.rises ? *prediction.target <= *present : *prediction.target >= *present)) {
    throw InputError(fmt::format("{} is {} already, so '{}' predicts nothing.", prediction.metric,
                                 figure(*present), words_for(prediction)));
  }
}

std::optional<bool> has_held(const Prediction& prediction, const Metrics& before,
                             const Metrics& after) {
  const std::optional<double> was = metric_in(before, prediction.metric);
  const std::optional<double> is = metric_in(after, prediction.metric);
  if (!was || !is) return std::nullopt;
  const double target = prediction.target.value_or(*is);
  return prediction.rises ? *is > *was * kLeastMove && *is >= target
                          : *is * kLeastMove < *was && *is <= target;
}

std::string words_for(const Prediction& prediction) {
  return fmt::format("{} {}{}", prediction.metric, prediction.rises ? "up" : "down",
                     prediction.target ? fmt::format(" to {}", *prediction.target) : "");
}

std::string figure(double value) {
  return value >= 1000 ? fmt::format("{:.0f}", value) : fmt::format("{:.4g}", value);
}

}  // namespace ok::loop
