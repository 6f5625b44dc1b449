// Kernels against baselines, at one size or several. Each kernel is one `evaluate`, so a
// benchmark's figures come from the same timed call as a verdict's.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "search/pages.h"
#include "search/run.h"

namespace ok {

// For each name, the values to try. Every combination is run, the last name changing fastest.
using SizeLists = std::vector<std::pair<std::string, std::vector<int64_t>>>;

// From words such as "rows=1024,2048". Throws InputError.
SizeLists parse_size_lists(const std::vector<std::string>& words);

struct BenchmarkCase {
  Sizes sizes;
  std::vector<Verdict> verdicts;  // one for each kernel, or none after an error
  std::string error;              // why the reference does not run at these sizes
};

struct Benchmark {
  Problem problem;
  Target target;
  std::map<std::string, std::string> versions;
  std::vector<EvaluationRequest> kernels;
  std::vector<BenchmarkCase> cases;

  bool any_rejected() const;
};

// The requests say which baselines to time. A case that fails is recorded and the others go on;
// if all fail, the first error is thrown.
Benchmark benchmark_kernels(const Bench& bench, const Problem& problem,
                            const std::vector<EvaluationRequest>& kernels,
                            const SizeLists& sizes = {});

Json benchmark_to_json(const Benchmark& benchmark);
// For a terminal.
std::string benchmark_summary(const Benchmark& benchmark);
// benchmark.md and benchmark.json.
void write_benchmark(const Benchmark& benchmark, const Path& folder);

}  // namespace ok
