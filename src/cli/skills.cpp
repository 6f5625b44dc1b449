#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/commands.h"
#include "cli/environment.h"
#include "cli/table.h"
#include "llm/text.h"
#include "search/skill_library.h"
#include "support/json_values.h"

namespace ok {
namespace {

constexpr uintmax_t kLongestImportBytes = 64 << 20;
constexpr size_t kApproachBytes = 70;

std::string kind_of(const Skill& skill) { return skill.is_warning() ? "warning" : skill.kind; }

int list_skills(bool json) {
  Store store = open_store();
  if (json) {
    print(export_skills(store));
    return kExitDone;
  }
  std::vector<TableRow> rows{{"Id", "Kind", "Wins", "Losses", "For", "Approach"}};
  for (const Skill& skill : all_skills(store)) {
    rows.push_back({skill.id, kind_of(skill), std::to_string(skill.wins),
                    std::to_string(skill.losses), skill.trigger.subject,
                    text::one_line(skill.approach, kApproachBytes)});
  }
  rows.size() > 1 ? print_table(rows)
                  : print("No skills yet. Every timed `optimize` adds to them.\n");
  return kExitDone;
}

int show_skill(const std::string& id, bool json) {
  const std::optional<std::string> saved = open_store().skill(id);
  if (!saved) throw InputError("there is no skill " + id + ". `openkernel skills` lists them.");
  if (json) {
    print_json(Json::parse(*saved));
    return kExitDone;
  }
  const Skill skill = parse_skill(Json::parse(*saved));
  const Trigger& trigger = skill.trigger;
  Facts facts{{"Kind", kind_of(skill)},
              {"Approach", skill.approach},
              {"Author", skill.author},
              {"Record", fmt::format("{} wins, {} losses", skill.wins, skill.losses)},
              {"For", trigger.subject + ", on " + trigger.gpu}};
  if (!trigger.operators.empty())
    facts.emplace_back("Operators", fmt::format("{}", fmt::join(trigger.operators, ", ")));
  for (const auto& [name, size] : trigger.sizes)
    facts.emplace_back(name, fmt::format("{:g}", size));
  for (const Choice& choice : skill.choices) {
    facts.emplace_back(fmt::format("{:.3f}x the time", choice.slowdown), words_for(choice));
  }
  for (const Evidence& each : skill.evidence) {
    facts.emplace_back("Evidence",
                       fmt::format("{:.4g} ms against {:.4g} ms, on {} at {}", each.time_ms,
                                   each.baseline_ms, each.problem, each.at));
  }
  if (skill.choices.empty() && !skill.pattern.empty())
    facts.emplace_back("Template", skill.pattern);
  print_facts(facts);
  return kExitDone;
}

int export_to(const std::optional<Path>& file, bool json) {
  Store store = open_store();
  const std::string text = export_skills(store);
  if (!file) {
    print(text);
    return kExitDone;
  }
  if (std::filesystem::exists(*file))
    throw InputError(file->string() + " exists. Name another file.");
  check_writable(std::filesystem::absolute(*file).parent_path());
  write_file(*file, text);
  json ? print_json({{"file", file->string()}}) : print("Wrote " + file->string() + ".\n");
  return kExitDone;
}

int import_from(const Path& file, bool json) {
  const std::string text = read_file(file, kLongestImportBytes);
  Store store = open_store();
  try {
    const int64_t added = import_skills(store, text);
    json ? print_json({{"added", added}})
         : print(fmt::format("Added {} skill{}.\n", added, added == 1 ? "" : "s"));
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}. Nothing was imported.", file.string(), error.what()));
  }
  return kExitDone;
}

}  // namespace

Action declare_skills(Flags& flags) {
  flags.command("list", "List the skills", [](Flags&) { return list_skills; });
  flags.command("show", "Show one skill with its evidence", [](Flags& inner) -> Action {
    const auto id = std::make_shared<std::string>();
    inner.text("id", "ID", "As the list gives it", *id).required();
    return [id](bool json) { return show_skill(*id, json); };
  });
  flags.command("export", "Write all skills as JSON", [](Flags& inner) -> Action {
    const auto file = std::make_shared<std::optional<Path>>();
    inner.text("file", "FILE", "A new file [standard output]", *file);
    return [file](bool json) { return export_to(*file, json); };
  });
  flags.command("import", "Add the skills of an exported file", [](Flags& inner) -> Action {
    const auto file = std::make_shared<Path>();
    inner.text("file", "FILE", "From `skills export`", *file).required();
    return [file](bool json) { return import_from(*file, json); };
  });
  return list_skills;
}

}  // namespace ok
