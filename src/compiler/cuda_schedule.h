// Chooses between the back ends. A schedule for the CUDA one has a marker among its fields, so the
// tuner, its cache and the skill library handle both alike. A plan shows it as the group's `backend`.
#pragma once

#include "compiler/schedule.h"

namespace ok {

enum class Backend { Auto, Triton, Cuda };

// Throws InputError.
Backend parse_backend(std::string_view name);
std::string_view name_of(Backend backend);

bool is_cuda(const Schedule& schedule);
Schedule as_cuda(Schedule schedule);
Schedule without_backend(Schedule schedule);

// The fields of a family's CUDA schedule.
std::vector<FieldRange> cuda_fields(std::string_view family);

// The schedules worth timing, likeliest first. With `Cuda` there may be none.
std::vector<Schedule> candidate_schedules(const Kernel& kernel, const Gpu& gpu, Backend backend);

// `variable` as `<variable>_vector` * lanes + `lane`.
std::map<std::string, Index> in_vectors(const std::string& variable, int64_t extent, int64_t lanes);
// Whether the lanes of such an offset are neighbours, and the first is a multiple of their number.
bool is_vector(const Index& offset, int64_t lanes);
// The most lanes along `variable` that fit 16 bytes and that most of the traffic can use.
int64_t widest_lanes(const Kernel& kernel, const std::string& variable, int64_t extent);

}  // namespace ok
