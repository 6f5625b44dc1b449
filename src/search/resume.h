// What a run saves of its command, so that another process can go on with it.
#pragma once

#include <optional>
#include <string>

#include "search/optimize.h"

namespace ok {

RunOrigin origin_of(const Problem& problem, const OptimizeOptions& options, bool uses_model);

// Takes the run's problem and options, except for the limits and models that were given anew.
// Says which flags come too late. Throws InputError if it cannot go on.
void restore_run(Store& store, RunId run, Problem& problem, OptimizeOptions& options,
                 const Progress& say);
// Throws InputError unless the run's times would be comparable with this target's.
void check_same_target(Store& store, RunId run, const Target& target);

// A run of the very same problem and options that was killed or interrupted, if it was the last.
std::optional<RunId> unfinished_run(Store& store, const Problem& problem, const RunOrigin& origin,
                                    const Target& target);

}  // namespace ok
