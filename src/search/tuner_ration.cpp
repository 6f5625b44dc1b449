#include "search/tuner_ration.h"

#include <algorithm>
#include <queue>

#include "eval/statistics.h"

namespace ok {
namespace {

// Variants beyond each kernel's first. A structure with more than the allowance gets a few by
// estimate, and the one that proves fastest gets the allowance by measurement.
constexpr size_t kAllowance = 48;
constexpr size_t kAllowanceByEstimate = 16;
// No schedule of a kernel with less of the time could gain enough to be worth its compiling.
constexpr double kLeastShare = 0.01;

double estimate_seconds(const Kernel& kernel, const Gpu& gpu) {
  double flops = 0;
  if (kernel.family == Family::Matmul)
    flops = 2.0 * static_cast<double>(kernel.rows * kernel.columns * kernel.matmul.k);
  if (kernel.family == Family::Conv) {
    const Convolution& conv = kernel.conv.geometry;
    flops = 2.0 * static_cast<double>(kernel.rows * kernel.columns) *
            static_cast<double>(conv.features * conv.product(&ConvAxis::taps));
  }
  // A whole node has few schedules, and its bytes say little about its time.
  if (kernel.whole) return 1;
  return flops / gpu.tf32_flops + static_cast<double>(kernel.bytes_moved()) / gpu.bandwidth_bytes;
}

// Shares out the allowance as seats are by votes. A repeated step has the weight of all its twins.
bool grant_spares(Structure& structure, const std::vector<double>& weights, double least_weight,
                  size_t allowance) {
  const std::vector<Step>& steps = structure.compilation.steps();
  std::vector<double> totals(steps.size());
  for (size_t i = 0; i < steps.size(); ++i) totals[steps[i].twin] += weights[i];
  std::priority_queue<std::pair<double, size_t>> claims;
  for (size_t i = 0; i < steps.size(); ++i) {
    if (totals[i] > least_weight && !structure.spares[i].empty()) claims.emplace(totals[i], i);
  }
  const bool grants_any = !claims.empty();
  std::vector<size_t> granted(steps.size());
  for (size_t left = allowance; left > 0 && !claims.empty(); --left) {
    const size_t step = claims.top().second;
    claims.pop();
    if (++granted[step] < structure.spares[step].size())
      claims.emplace(totals[step] / static_cast<double>(granted[step] + 1), step);
  }
  for (size_t i = 0; i < steps.size(); ++i) {
    std::vector<Variant>& spares = structure.spares[i];
    const auto end =
        spares.begin() + static_cast<int>(std::min(granted[steps[i].twin], spares.size()));
    structure.variants[i].insert(structure.variants[i].end(), spares.begin(), end);
    spares.erase(spares.begin(), end);
  }
  return grants_any;
}

}  // namespace

void hold_back_variants(Structure& structure) {
  for (std::vector<Variant>& variants : structure.variants) {
    const auto rest = variants.begin() + (variants.empty() ? 0 : 1);
    structure.spares.emplace_back(rest, variants.end());
    variants.erase(rest, variants.end());
  }
}

void grant_spares_by_estimate(Structure& structure, const Gpu& gpu) {
  const std::vector<Step>& steps = structure.compilation.steps();
  std::vector<double> seconds(steps.size());
  size_t wanted = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    if (const std::optional<Kernel>& kernel = steps[i].kernel)
      seconds[i] = estimate_seconds(*kernel, gpu);
    if (steps[i].twin == i) wanted += structure.spares[i].size();
  }
  grant_spares(structure, seconds, 0, wanted <= kAllowance ? wanted : kAllowanceByEstimate);
}

void drop_known_losers(Structure& structure, const std::vector<Structure*>& others) {
  if (!structure.has_spares()) return;
  std::map<std::string, std::map<Schedule, double>> known_ms;
  for (const Structure* other : others) {
    const std::vector<Step>& steps = other->compilation.steps();
    for (size_t i = 0; i < steps.size(); ++i) {
      const std::optional<Kernel>& kernel = steps[i].kernel;
      if (!kernel || steps[i].twin != i || other->round == 0) continue;
      std::map<Schedule, double>& times = known_ms[kernel->signature()];
      for (const Variant& variant : other->variants[i]) {
        if (variant.time_ms != kUntimed) times.emplace(variant.schedule, variant.time_ms);
      }
    }
  }
  const std::vector<Step>& steps = structure.compilation.steps();
  for (size_t i = 0; i < steps.size(); ++i) {
    std::vector<Variant>& variants = structure.variants[i];
    const std::optional<Kernel>& kernel = steps[i].kernel;
    if (!kernel || variants.size() < 2) continue;
    const std::map<Schedule, double>& times = known_ms[kernel->signature()];
    const auto time_of = [&](const Variant& variant) {
      const auto known = times.find(variant.schedule);
      return known == times.end() ? kUntimed : known->second;
    };
    const double best_ms = time_of(std::ranges::min(variants, {}, time_of));
    std::erase_if(variants, [&](const Variant& variant) {
      return time_of(variant) != kUntimed && time_of(variant) > best_ms;
    });
  }
}

bool replace_lost_variants(Structure& structure) {
  bool replaced = false;
  for (size_t i = 0; i < structure.spares.size(); ++i) {
    if (!structure.variants[i].empty() || structure.spares[i].empty()) continue;
    structure.variants[i].swap(structure.spares[i]);
    replaced = true;
  }
  return replaced;
}

std::optional<Structure> with_spares_where_slow(const Structure& structure) {
  if (!structure.has_spares()) return {};
  Structure next{structure.label + ", more schedules", structure.compilation};
  next.spares = structure.spares;
  next.last_experiment = structure.last_experiment;
  next.round = 1;  // the first variants are timed already
  std::vector<double> step_ms;
  for (size_t i = 0; i < structure.variants.size(); ++i) {
    next.variants.push_back({structure.best_variant(i)});
    step_ms.push_back(next.variants.back()[0].time_ms);
  }
  if (!grant_spares(next, step_ms, kLeastShare * structure.best_time_ms(), kAllowance)) return {};
  return next;
}

void pool_repeated_steps(const Compilation& compilation, const std::vector<Schedule>& schedules,
                         std::vector<double>& step_ms) {
  std::map<std::pair<size_t, Schedule>, std::vector<size_t>> repeats;
  for (size_t i = 0; i < step_ms.size(); ++i)
    repeats[{compilation.steps()[i].twin, schedules[i]}].push_back(i);
  for (const auto& [variant, steps] : repeats) {
    std::vector<double> times_ms(steps.size());
    std::ranges::transform(steps, times_ms.begin(), [&](size_t step) { return step_ms[step]; });
    const double pooled_ms = median(times_ms);
    for (const size_t step : steps) step_ms[step] = pooled_ms;
  }
}

}  // namespace ok
