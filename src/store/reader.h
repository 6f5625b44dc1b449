// The store as JSON text, for the terminal app and the dashboard. SQLite writes the JSON itself, so
// a long run is never held as objects. It has a connection of its own, and never writes.
#pragma once

#include <string>
#include <vector>

#include "store/store.h"

namespace ok {

// What a follower of a run has already.
struct Seen {
  int64_t event = 0;
  int64_t experiments = 0;
};

class StoreReader {
 public:
  explicit StoreReader(const Path& path) : store_(path), database_(path) {}

  Store& store() { return store_; }

  // A list, the newest first.
  std::string runs(int64_t most, std::optional<RunId> only = {});
  int64_t run_count();
  // The run's facts, and what has happened since. Throws InputError if there is no such run.
  std::string run(RunId run, Seen seen);
  // With its source. Number 0 is the run's result. Throws InputError if there is none.
  std::string experiment(RunId run, int64_t number);
  // Kept ones first, and then the fastest.
  std::vector<int64_t> leading_experiments(RunId run, int64_t most);
  // Each timed schedule of each group.
  std::string schedules(RunId run);
  // The bytes that each profiled experiment moved at DRAM.
  std::string traffic(RunId run);
  std::string calls(RunId run);
  std::string skills();
  // The state file of each sweep that has made a run, the oldest first.
  std::vector<std::string> sweep_files();

 private:
  std::string text(const char* statement, const SqlRow& values = {});

  Store store_;
  Database database_;
};

}  // namespace ok
