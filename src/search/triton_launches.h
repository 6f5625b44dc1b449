// Finds the launches of Triton kernels in a user's Python file.
#pragma once

#include <string>
#include <vector>

namespace ok {

// Where the last argument ends, of each launch that sets no `num_warps`, in the file's order. The
// kernel must be defined in the file, and not be autotuned.
std::vector<size_t> launches_without_warps(const std::string& source);

}  // namespace ok
