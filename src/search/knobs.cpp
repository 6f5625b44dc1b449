#include "search/knobs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <regex>
#include <span>

#include "llm/text.h"
#include "search/spec_edit.h"
#include "search/toml_text.h"
#include "search/triton_launches.h"

namespace ok {
namespace {

using Values = std::vector<int64_t>;

constexpr int64_t kMostThreads = 1024;
// Each setting holds a copy of the source, and costs an evaluation.
constexpr size_t kMostKnobs = 256;
constexpr size_t kMostValues = 256;
constexpr size_t kLongestLineBytes = 400;  // std::regex recurses for each byte

std::string with_number(const std::string& text, int64_t old, int64_t fresh) {
  return std::regex_replace(text, std::regex(fmt::format(R"(\b{}\b)", old)), std::to_string(fresh));
}

// Also where it is rounded up to, as in (n + 255) // 256.
std::string with_extent(const std::string& text, int64_t old, int64_t fresh) {
  const std::regex either(fmt::format(R"(\b({}|{})\b)", old, old - 1));
  std::string changed;
  std::smatch found;
  auto rest = text.begin();
  for (; std::regex_search(rest, text.end(), found, either); rest = found[0].second) {
    changed += found.prefix().str() + std::to_string(std::stoll(found.str()) + fresh - old);
  }
  return changed.append(rest, text.end());
}

// A number, or a list of one.
std::optional<int64_t> sole_number(const toml::table& spec, const char* key) {
  const toml::array* list = spec[key].as_array();
  if (list == nullptr) return spec[key].value_exact<int64_t>();
  return list->size() == 1 ? list->front().value_exact<int64_t>() : std::nullopt;
}

template <class Edit>
void add_knob(Knobs& knobs, const std::string& name, const Candidate& candidate, int64_t present,
              const Values& values, const Edit& edit) {
  if (knobs.contains(name) || knobs.size() == kMostKnobs) return;
  for (const int64_t value : std::span(values).first(std::min(values.size(), kMostValues))) {
    if (value == present) continue;
    KnobSetting setting{fmt::format("{} = {}", name, value), candidate};
    edit(setting.candidate, value);
    knobs[name].push_back(std::move(setting));
  }
}

// Each axis alone, with the same number in that axis of the grid.
void add_block_axes(Knobs& knobs, const Candidate& candidate, const toml::table& spec) {
  const toml::array* block = spec["block"].as_array();
  if (block == nullptr || block->size() < 2 || block->size() > 3) return;
  int64_t threads = 1;
  for (const toml::node& extent : *block)
    threads *= std::clamp<int64_t>(extent.value_exact<int64_t>().value_or(1), 1, kMostThreads);
  for (size_t axis = 0; axis < block->size(); ++axis) {
    const int64_t extent = (*block)[axis].value_exact<int64_t>().value_or(0);
    if (extent <= 1 || extent > kMostThreads) continue;
    Values values{extent * 2, extent / 2, extent * 4, extent / 4};
    std::erase_if(values, [&](int64_t value) {
      return value < 1 || threads / extent * value > kMostThreads;
    });
    add_knob(knobs, fmt::format("block.{}", "xyz"[axis]), candidate, extent, values,
             [&](Candidate& edited, int64_t value) {
               const auto change = [&](const std::string& text) {
                 return with_extent(text, extent, value);
               };
               rewrite_value(edited.spec, fmt::format("block[{}]", axis), change);
               if (spec["grid"][axis].is_string())
                 rewrite_value(edited.spec, fmt::format("grid[{}]", axis), change);
             });
  }
}

Knobs spec_knobs(const Candidate& candidate) {
  const toml::table spec = parse_toml(candidate.spec);
  Knobs knobs;
  if (const toml::table* declared = spec["tune"].as_table()) {
    for (const auto& [key, node] : *declared) {
      Values values;
      if (const toml::array* list = node.as_array()) {
        for (const toml::node& each : *list)
          values.push_back(each.value_exact<int64_t>().value_or(0));
      }
      if (values.empty()) continue;
      const std::string name(key.str());
      add_knob(knobs, name, candidate, values[0], values, [&](Candidate& edited, int64_t value) {
        Values order = values;  // the first is the one in use
        std::stable_partition(order.begin(), order.end(),
                              [&](int64_t each) { return each == value; });
        rewrite_value(edited.spec, "tune." + name, [&](const std::string&) {
          return fmt::format("[{}]", fmt::join(order, ", "));
        });
      });
    }
  }
  if (const std::optional<int64_t> block = sole_number(spec, "block");
      block > 0 && block <= kMostThreads) {
    add_knob(knobs, "block", candidate, *block, {64, 128, 256, 512, 1024},
             [&](Candidate& edited, int64_t value) {
               for (const std::string key : {"block", "grid", "entry", "shared_bytes"}) {
                 if (key != "block" && sole_number(spec, key.c_str())) continue;
                 rewrite_value(edited.spec, key, [&](const std::string& text) {
                   return with_extent(text, *block, value);
                 });
               }
             });
  }
  add_block_axes(knobs, candidate, spec);
  if (const std::optional<int64_t> grid = sole_number(spec, "grid"); grid > 1 && grid < INT32_MAX) {
    add_knob(knobs, "grid", candidate, *grid, {*grid / 2, *grid * 2, *grid * 4},
             [&](Candidate& edited, int64_t value) {
               rewrite_value(edited.spec, "grid", [&](const std::string& text) {
                 return with_number(text, *grid, value);
               });
             });
  }
  return knobs;
}

Values values_for(const std::string& name, int64_t present, const std::string& line) {
  Values values;
  if (const size_t list = line.find("# tune:"); list != std::string::npos) {
    static const std::regex kNumber(R"(\d{1,9})");
    for (std::sregex_iterator each(line.begin() + list, line.end(), kNumber), end; each != end;
         ++each) {
      values.push_back(std::stoll(each->str()));
    }
  } else if (name == "num_warps") {
    values = {1, 2, 4, 8, 16};
  } else if (name == "num_stages") {
    values = {1, 2, 3, 4, 5};
  } else if ((text::contains(name, "BLOCK") || text::contains(name, "TILE")) && present >= 4 &&
             std::has_single_bit(static_cast<uint64_t>(present))) {
    values = {present / 4, present / 2, present * 2, present * 4};
  }
  return values;
}

Knobs python_knobs(const Candidate& candidate) {
  static const std::regex kAssignment(
      R"(\b(\w+)(\s*(?::\s*[\w.]+\s*)?=\s*)(\d{1,9})(?=\s*(?:[,)#]|$)))");
  const std::vector<std::string_view> lines = text::lines_of(candidate.source);
  const auto is_tunable = [](std::string_view line) {
    return line.size() <= kLongestLineBytes && !text::contains(line, "Config(");
  };
  Knobs knobs;
  for (const std::string_view view : lines) {
    const std::string line(is_tunable(view) ? view : "");
    for (std::sregex_iterator found(line.begin(), line.end(), kAssignment), end; found != end;
         ++found) {
      const std::string name = found->str(1);
      const int64_t present = std::stoll(found->str(3));
      // A grid and its launch often repeat one value, so all that agree change together.
      add_knob(knobs, name, candidate, present, values_for(name, present, line),
               [&](Candidate& edited, int64_t value) {
                 const std::regex same(
                     fmt::format(R"(\b({}\s*(?::\s*[\w.]+\s*)?=\s*){}\b)", name, present));
                 edited.source.clear();
                 for (const std::string_view each : lines) {
                   edited.source += is_tunable(each) && text::contains(each, name)
                                        ? std::regex_replace(std::string(each), same,
                                                             fmt::format("$01{}", value))
                                        : std::string(each);
                 }
               });
    }
  }
  if (const std::vector<size_t> ends = launches_without_warps(candidate.source); !ends.empty()) {
    add_knob(knobs, "num_warps", candidate, 4, values_for("num_warps", 4, ""),
             [&](Candidate& edited, int64_t value) {
               for (auto end = ends.rbegin(); end != ends.rend(); ++end) {
                 edited.source.insert(*end, fmt::format(", num_warps={}", value));
               }
             });
  }
  return knobs;
}

}  // namespace

Knobs knobs_of(const Candidate& candidate) {
  return candidate.spec.empty() ? python_knobs(candidate) : spec_knobs(candidate);
}

}  // namespace ok
