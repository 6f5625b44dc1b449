// A network has too many kernels to try every schedule of each. Those that take the time get them.
#pragma once

#include <optional>
#include <vector>

#include "search/tuner_space.h"

namespace ok {

// All but each step's first become spares.
void hold_back_variants(Structure& structure);

// Before anything is timed, by each kernel's FLOPs and bytes.
void grant_spares_by_estimate(Structure& structure, const Gpu& gpu);

// Before a network's first trial. Of a kernel's variants that the others have timed, the fastest
// stays.
void drop_known_losers(Structure& structure, const std::vector<Structure*>& others);

// A step none of whose variants compiled takes its spares. Returns whether there was one.
bool replace_lost_variants(Structure& structure);

// The structure's best variants, and spares for the steps that were measured to take the time.
// Empty if none of those has any.
std::optional<Structure> with_spares_where_slow(const Structure& structure);

// Gives repeated steps the median of their times, so that they settle on one schedule.
void pool_repeated_steps(const Compilation& compilation, const std::vector<Schedule>& schedules,
                         std::vector<double>& step_ms);

}  // namespace ok
