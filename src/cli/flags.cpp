#include "cli/flags.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <cmath>

#include "cli/settings.h"
#include "support/error.h"
#include "support/version.h"

namespace ok {
namespace {

constexpr const char* kSettings = "Settings";  // a group in --help

// Splits "90s" into 90 and "s". The number is NaN if there is none.
std::pair<double, std::string> split_number(const std::string& text) {
  char* rest = nullptr;
  const double number = std::strtod(text.c_str(), &rest);
  return {rest == text.c_str() ? NAN : number, rest};
}

template <class Value>
std::function<void(const Value&)> naming(const std::string& flag,
                                         const std::function<void(const Value&)>& set) {
  return [flag, set](const Value& value) {
    try {
      set(value);
    } catch (const InputError& error) {
      throw CLI::ValidationError(flag, error.what());
    }
  };
}

std::vector<CLI::App*> subcommands_of(CLI::App& command) {
  return command.get_subcommands([](CLI::App*) { return true; });
}

std::vector<CLI::Option*> settings_of(CLI::App& command) {
  return command.get_options([](CLI::Option* option) { return option->get_group() == kSettings; });
}

void collect_settings(CLI::App& command, std::set<std::string>& names) {
  for (const CLI::Option* option : settings_of(command)) names.insert(option->get_single_name());
  for (CLI::App* inner : subcommands_of(command)) collect_settings(*inner, names);
}

// `path` has the command that was named, and then its subcommands.
void apply_settings(CLI::App& app, const std::vector<CLI::App*>& path) {
  SettingNames names;
  for (CLI::App* each : subcommands_of(app)) collect_settings(*each, names[each->get_name()]);
  const Settings settings("openkernel.toml", names);
  for (CLI::App* command : path) {
    for (CLI::Option* option : settings_of(*command)) {
      const auto setting = settings.find(path.front()->get_name(), option->get_single_name());
      if (option->count() > 0 || !setting) continue;
      try {
        option->add_result(setting->value)->run_callback();
      } catch (const CLI::Error& error) {
        throw InputError(setting->origin + ": " + error.what() + ".");
      }
    }
  }
}

}  // namespace

Flag Flag::required() { return Flag(option_->required()); }

Flag Flag::setting() { return Flag(option_->group(kSettings)); }

Flag Flag::repeated() { return Flag(option_->allow_extra_args(false)); }

Flag Flag::excludes(const std::vector<std::string>& flags) {
  for (const std::string& flag : flags) option_->excludes(flag);
  return *this;
}

void Flags::command(const std::string& name, const std::string& help, const Declaration& declare) {
  CLI::App& command = *command_.add_subcommand(name, help);
  command.add_flag("--json")->description("Print one JSON object");
  Flags flags(command, actions_);
  actions_[&command] = declare(flags);
}

Flag Flags::value(const std::string& flag, const std::string& type, const std::string& help,
                  const Setter& set) {
  return Flag(command_.add_option_function<std::string>(flag, naming(flag, set), help)
                  ->type_name(type)
                  ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast));
}

Flag Flags::values(const std::string& flag, const std::string& type, const std::string& help,
                   const ListSetter& set) {
  return Flag(command_.add_option_function<std::vector<std::string>>(flag, naming(flag, set), help)
                  ->type_name(type));
}

Flag Flags::toggle(const std::string& flag, const std::string& help, bool& value) {
  return Flag(command_.add_flag(flag, value, help));
}

Flag Flags::choice(const std::string& flag, const std::string& choices, const std::string& help,
                   const Setter& set) {
  return value(flag, choices, help, [=](const std::string& text) {
    const std::vector<std::string> allowed = CLI::detail::split(choices, '|');
    if (std::ranges::find(allowed, text) == allowed.end()) {
      throw InputError("'" + text + "' is not one of " + choices);
    }
    set(text);
  });
}

Flag Flags::choice(const std::string& flag, const std::string& choices, const std::string& help,
                   std::string& value) {
  return choice(flag, choices, help, [&value](const std::string& text) { value = text; });
}

Flag Flags::duration(const std::string& flag, const std::string& help, double& seconds) {
  return value(flag, "SECONDS", help, [&seconds](const std::string& text) {
    const std::map<std::string, double> units{{"", 1}, {"s", 1}, {"m", 60}, {"h", 3600}};
    const auto [number, unit] = split_number(text);
    if (!std::isfinite(number) || number <= 0 || !units.contains(unit)) {
      throw InputError("'" + text + "' is not a time such as 90, 90s, 5m or 1h");
    }
    seconds = number * units.at(unit);
  });
}

Flag Flags::number(const std::string& flag, const std::string& type, const std::string& help,
                   double least, double most, const std::function<void(double)>& set) {
  return value(flag, type, help, [=](const std::string& text) {
    const auto [number, rest] = split_number(text);
    if (!rest.empty() || std::isnan(number))
      throw InputError(fmt::format("'{}' is not a plain number, such as 2.5", text));
    if (!std::isfinite(number) || number < least || number > most) {
      throw InputError(std::isinf(most) ? fmt::format("'{}' is not {} or more", text, least)
                                        : fmt::format("'{}' is not {} to {}", text, least, most));
    }
    set(number);
  });
}

Flag Flags::names(const std::string& flag, const std::string& help,
                  std::vector<std::string>& names) {
  const Flag added = list(flag, "NAME,...", help, names);
  command_.get_options().back()->delimiter(',')->allow_extra_args(false);
  return added;
}

Flag Flags::filled(const std::string& flag, const std::string& type, const std::string& help,
                   const Setter& set) {
  return value(flag, type, help, [set](const std::string& text) {
    if (text.empty()) throw InputError("it is empty");
    set(text);
  });
}

Flag Flags::counted(const std::string& flag, const std::string& help,
                    const std::function<void(int)>& set) {
  return value(flag, "N", help, [set](const std::string& text) {
    const auto [number, rest] = split_number(text);
    if (!rest.empty() || number != std::floor(number) || number < 1 || number > INT32_MAX) {
      throw InputError("'" + text + "' is not a whole number above 0");
    }
    set(static_cast<int>(number));
  });
}

int run_program(int count, char** words, const std::string& description,
                const std::function<void(Flags&)>& declare_commands) {
  CLI::App app(description, "openkernel");
  app.set_version_flag("--version", fmt::format("openkernel {} ({})", version(), commit()));
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(40);
  Flags::Actions actions;
  Flags flags(app, actions);
  declare_commands(flags);

  try {
    app.parse(count, words);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::Error& error) {
    throw InputError(std::string(error.what()) + ". See --help.");
  }

  std::vector<CLI::App*> path;
  CLI::App* command = &app;
  bool json = false;
  while (!command->get_subcommands().empty()) {
    command = path.emplace_back(command->get_subcommands().front());
    json = json || command->count("--json") > 0;
  }
  if (!actions[command]) {
    const auto name = [](const CLI::App* each) { return each->get_name(); };
    throw InputError("name a command: " + CLI::detail::join(subcommands_of(*command), name, ", ") +
                     ". See --help.");
  }
  apply_settings(app, path);
  return actions[command](json);
}

}  // namespace ok
