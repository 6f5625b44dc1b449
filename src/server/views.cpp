#include "server/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <sstream>

#include "search/sweep_state.h"
#include "support/embedded.h"
#include "support/error.h"
#include "support/json_values.h"

namespace ok {

EmbeddedFiles embedded_recorded();

namespace {
namespace fs = std::filesystem;

constexpr int kViewsVersion = 1;
constexpr int64_t kMostRunsListed = 1000;
constexpr int64_t kMostRunsExported = 300;
constexpr int64_t kMostSourcesExported = 500;  // of one run
constexpr const char* kRecordedSweep = "examples/sweep.json";

std::shared_ptr<const Path> unpack_recording() {
  std::string name = fs::temp_directory_path() / "openkernel-example-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw EnvironmentError("cannot make a folder for the example: " + last_system_error() + ".");
  }
  const std::shared_ptr<const Path> folder(new Path(name), [](const Path* path) {
    std::error_code ignored;
    fs::remove_all(*path, ignored);
    delete path;
  });
  const EmbeddedFiles files = embedded_recorded();
  Database(*folder / "store.sqlite").run_script(std::string(files.at("store.sql")));
  fs::create_directories((*folder / kRecordedSweep).parent_path());
  write_file(*folder / kRecordedSweep, files.at(kRecordedSweep));
  return folder;
}

// "/api/run/3" has the shape "/api/run/N" and the number 3.
std::pair<std::string, std::vector<int64_t>> split_numbers(const std::string& path) {
  std::string shape;
  std::vector<int64_t> numbers;
  std::istringstream parts(path);
  for (std::string part; std::getline(parts, part, '/');) {
    if (part.empty()) continue;
    int64_t number = 0;
    const auto [end, error] = std::from_chars(part.data(), part.data() + part.size(), number);
    const bool is_number = error == std::errc() && end == part.data() + part.size();
    if (is_number) numbers.push_back(number);
    shape += is_number ? "/N" : part == "N" ? "/?" : "/" + part;
  }
  return {shape, numbers};
}

}  // namespace

std::string error_json(const std::string& message) { return to_text({{"detail", message}}); }

Views::Views(const std::optional<Path>& home, const std::vector<Path>& sweeps)
    : recording_(home ? nullptr : unpack_recording()),
      home_(home ? *home : *recording_),
      reader_(home_ / "store.sqlite") {
  for (const Path& path : sweeps) {
    const Path file = fs::absolute(fs::is_directory(path) ? path / "sweep.json" : path);
    if (!fs::exists(file)) {
      throw InputError(file.string() + " does not exist. Give the --out or --state of a sweep.");
    }
    const SweepState readable(file);
    given_sweeps_.push_back(file.lexically_normal());
  }
}

std::string Views::answer(const std::string& path) {
  const auto [shape, numbers] = split_numbers(path);
  if (shape == "/api/runs") return overview(kMostRunsListed, {});
  if (shape == "/api/skills") return reader_.skills();
  if (shape == "/api/sweep/N") return sweep(numbers[0]);
  const RunId run{numbers.empty() ? 0 : numbers[0]};
  if (shape == "/api/run/N") return reader_.run(run, {});
  if (shape == "/api/run/N/since/N/N") return reader_.run(run, {numbers[1], numbers[2]});
  if (shape == "/api/run/N/experiment/N") return reader_.experiment(run, numbers[1]);
  if (shape == "/api/run/N/schedules") return reader_.schedules(run);
  if (shape == "/api/run/N/traffic") return reader_.traffic(run);
  if (shape == "/api/run/N/calls") return reader_.calls(run);
  throw InputError("there is nothing at " + path + ".");
}

std::string Views::overview(int64_t most, std::optional<RunId> only) {
  Json sweeps = Json::array();
  for (const Path& file : only ? std::vector<Path>() : sweep_files()) {
    sweeps.push_back({{"id", sweeps.size() + 1},
                      {"name", file.parent_path().filename().string()},
                      {"missing", !fs::exists(file)}});
  }
  return fmt::format(
      R"({{"version":{},"recorded":{},"skills":{},"total":{},"sweeps":{},"runs":{}}})",
      kViewsVersion, recording_ != nullptr, !only, only ? 1 : reader_.run_count(), to_text(sweeps),
      reader_.runs(most, only));
}

std::vector<Path> Views::sweep_files() {
  std::vector<Path> files = given_sweeps_;
  for (const std::string& name : reader_.sweep_files()) {
    const Path file = (home_ / name).lexically_normal();
    if (std::ranges::count(files, file) == 0) files.push_back(file);
  }
  return files;
}

std::string Views::sweep(int64_t number) {
  const std::vector<Path> files = sweep_files();
  if (number < 1 || number > std::ssize(files) || !fs::exists(files[number - 1])) {
    throw InputError(fmt::format("there is no sweep {}, or its state file has gone.", number));
  }
  const SweepState state(files[number - 1]);
  Json rows = Json::array();
  for (const std::string& key : state.keys()) {
    const Json& saved = *state.find(key);
    Json& row = rows.emplace_back(Json{{"problem", key}});
    for (const char* field : {"correct", "changes_reference", "depth", "feedback", "t_new_ms",
                              "t_ref_ms", "t_compile_ms", "speedup", "speedup_vs_compile",
                              "roofline_frac", "experiments", "cost_usd", "gpu"}) {
      row[field] = saved.value(field, Json());
    }
    // A state file may come from another machine, whose runs have other numbers.
    const auto found = reader_.store().runs(1, RunId{saved.value("run", int64_t{0})});
    const bool is_ours = !found.empty() && Path(found[0].reference).stem() == Path(key).filename();
    row["run"] = is_ours ? saved["run"] : Json();
  }
  return to_text({{"summary", summary_to_json(state.summary(state.keys()))}, {"rows", rows}});
}

std::string Views::snapshot(std::optional<RunId> only) {
  std::string json = R"({"/api/runs":)" + overview(kMostRunsExported, only);
  const auto add = [&](const std::string& path) {
    json += fmt::format(R"(,"{}":{})", path, answer(path));
  };
  for (const RunRecord& run :
       only ? std::vector{reader_.store().run(*only)} : reader_.store().runs(kMostRunsExported)) {
    const std::string path = fmt::format("/api/run/{}", static_cast<int64_t>(run.id));
    for (const char* part : {"", "/schedules", "/traffic", "/calls"}) add(path + part);
    if (run.result != "null") add(path + "/experiment/0");
    for (const int64_t number : reader_.leading_experiments(run.id, kMostSourcesExported)) {
      add(fmt::format("{}/experiment/{}", path, number));
    }
  }
  if (only) return json + "}";
  add("/api/skills");
  const std::vector<Path> files = sweep_files();
  for (size_t index = 0; index < files.size(); ++index) {
    if (fs::exists(files[index])) add(fmt::format("/api/sweep/{}", index + 1));
  }
  return json + "}";
}

}  // namespace ok
