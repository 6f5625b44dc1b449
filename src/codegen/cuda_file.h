// Writes a compilation's CUDA kernels as one plain .cu file, for programs without Python.
#pragma once

#include <string>
#include <vector>

#include "compiler/compilation.h"

namespace ok {

// Empty if no step is a CUDA kernel. Throws InputError for a schedule that is not valid.
std::string cuda_file(const Compilation& compilation, const std::vector<Schedule>& schedules);

}  // namespace ok
