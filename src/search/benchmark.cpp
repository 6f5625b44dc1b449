#include "search/benchmark.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "search/evaluate_kernels.h"

namespace ok {
namespace {

constexpr size_t kMostCases = 64;

std::string without_blanks(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t");
  if (first == std::string_view::npos) return "";
  return std::string(text.substr(first, text.find_last_not_of(" \t") + 1 - first));
}

int64_t parse_size(const std::string& text) {
  int64_t size = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  // "1,024" would otherwise be the two sizes 1 and 24.
  if (error != std::errc() || *rest != '\0' || size < 0 || (text.size() > 1 && text[0] == '0')) {
    throw InputError(
        fmt::format("'{}' is not a size. Write plain digits, as rows=1024,2048", text));
  }
  return size;
}

std::vector<Sizes> combinations(const Sizes& fixed, const SizeLists& lists) {
  std::vector<Sizes> all{fixed};
  for (const auto& [name, values] : lists) {
    std::vector<Sizes> longer;
    for (const Sizes& sizes : all) {
      for (const int64_t value : values) longer.emplace_back(sizes)[name] = value;
    }
    all = std::move(longer);
  }
  return all;
}

}  // namespace

SizeLists parse_size_lists(const std::vector<std::string>& words) {
  SizeLists lists;
  size_t cases = 1;
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    const std::string name = without_blanks(std::string_view(word).substr(0, equals));
    if (equals == std::string::npos || name.empty()) {
      throw InputError(fmt::format("'{}' is not NAME=VALUE, as rows=1024", word));
    }
    if (std::ranges::count(lists, name, &SizeLists::value_type::first) > 0) {
      throw InputError(fmt::format("{} is set twice. Give its values as one list", name));
    }
    std::vector<int64_t>& values = lists.emplace_back(name, std::vector<int64_t>()).second;
    for (size_t comma = equals; comma != std::string::npos;) {
      const size_t first = comma + 1;
      comma = word.find(',', first);
      values.push_back(
          parse_size(without_blanks(std::string_view(word).substr(first, comma - first))));
    }
    cases *= values.size();
    if (cases > kMostCases) {
      throw InputError(fmt::format("the lists make more than {} combinations", kMostCases));
    }
  }
  return lists;
}

bool Benchmark::any_rejected() const {
  return std::ranges::any_of(cases, [](const BenchmarkCase& each) {
    return std::ranges::any_of(each.verdicts, &Verdict::rejected);
  });
}

Benchmark benchmark_kernels(const Bench& bench, const Problem& problem,
                            const std::vector<EvaluationRequest>& kernels, const SizeLists& sizes) {
  Benchmark benchmark{problem, bench.target, bench.worker.machine().versions, kernels};
  std::vector<std::exception_ptr> failures;
  for (const Sizes& chosen : combinations(problem.sizes, sizes)) {
    if (!chosen.empty()) bench.progress("With " + describe_sizes(chosen) + ".");
    BenchmarkCase& result = benchmark.cases.emplace_back(BenchmarkCase{chosen});
    const auto note = [&](const std::exception& error) {
      result.error = error.what();
      failures.push_back(std::current_exception());
    };
    Problem resized = problem;
    resized.sizes = chosen;
    try {
      result.verdicts = evaluate_kernels(bench, resized, kernels);
    } catch (const InputError& error) {
      note(error);
    } catch (const NoWorker& error) {
      note(error);
      break;  // the sizes so far are kept
    } catch (const EnvironmentError& error) {
      note(error);
    }
  }
  if (failures.size() == benchmark.cases.size()) std::rethrow_exception(failures.front());
  return benchmark;
}

}  // namespace ok
