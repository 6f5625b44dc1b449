// The back ends. A schedule for the CUDA one has a marker among its fields, so the
// tuner, its cache and the skill library handle both alike. A plan shows it as the group's
// `backend`.
#pragma once

#include <string_view>

#include "compiler/plan.h"

namespace ok {

enum class Backend { Auto, Triton, Cuda };

// Throws InputError.
Backend parse_backend(std::string_view name);
std::string_view name_of(Backend backend);

bool is_cuda(const Schedule& schedule);
Schedule as_cuda(Schedule schedule);
Schedule without_backend(Schedule schedule);
bool allows(Backend backend, const Schedule& schedule);
bool has_cuda_kernels(const Plan& plan);

}  // namespace ok
