// A loop as its folder holds it. loop.json has what was fixed and claimed. Figures are read only
// from the files that measuring wrote, whose hashes it keeps: that catches a slip, not a forger.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "loop/hypothesis.h"
#include "loop/sources.h"
#include "search/experiment.h"
#include "search/narrow_products.h"
#include "search/problem.h"
#include "search/skill.h"

namespace ok::loop {

constexpr const char* kHypothesisFile = "hypothesis.md";
constexpr const char* kReportFile = "final_report.md";

struct FixedSettings {
  Problem problem;
  std::optional<std::string> gpu;  // --gpu
  int iterations = 3;
  EvaluationRequest request;  // all but the kernel
  Depth depth = Depth::Counters;
};

// What loop.json says of a version.
struct Claim {
  std::string main;
  size_t parent = 0;
  std::string hypothesis;  // its text; empty for v0
  std::string sources_hash;
  std::string profile_hash;
};

struct Version {
  Claim claim;
  std::optional<Hypothesis> hypothesis;
  Sources sources;
  Experiment measured;  // as the store takes it
  Metrics metrics;
  std::optional<bool> held;  // its prediction
};

std::string name_of(size_t version);
// All of a version's files as one source and one spec.
Candidate candidate_of(const Sources& sources);

struct Loop {
  Path folder;
  FixedSettings settings;
  std::string reference_hash;
  std::string started_at;
  std::string gpu;
  bool timed = false;
  // From one trace at the start, which would cost every step seconds.
  std::optional<Roofline> roofline;
  std::optional<Trigger> trigger;
  std::optional<OperandTypes> allowed_operands;
  int64_t run = 0;
  std::vector<Version> versions;
  std::string final_hash;  // of the final benchmark, once there is one

  Path folder_of(size_t version) const { return folder / name_of(version); }
  // Of the version to be written now.
  Path next_folder() const { return folder_of(versions.size()); }
  Path final_folder() const { return folder / "final"; }
  int iterations_left() const {
    return settings.iterations + 1 - static_cast<int>(versions.size());
  }
  bool is_finished() const { return !final_hash.empty(); }
  // The fastest that is right. Without times, the latest that was not rejected.
  size_t best() const;

  // Reads the next version from its folder. Throws InputError if that differs from the claim.
  void add(const Claim& claim);
  Json final_benchmark() const;
  void save() const;
};

bool has_loop(const Path& folder);
// Throws InputError if there is none, or if anything that was fixed or measured has been edited.
Loop load_loop(const Path& folder);

// Paths are relative to `folder`, so that it can move along with the reference.
Json settings_to_json(const FixedSettings& settings, const Path& folder);
std::string hash_of_reference(const Path& reference);
std::string hash_of_file(const Path& path);

}  // namespace ok::loop
