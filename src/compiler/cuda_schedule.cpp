#include "compiler/cuda_schedule.h"

#include "compiler/cuda_conv_schedule.h"
#include "compiler/cuda_matmul_schedule.h"
#include "compiler/cuda_row_schedules.h"

namespace ok {
namespace {

// The one generation on which the CUDA kernels have been run. `auto` offers them on no other.
constexpr int kProvenArchitecture = 90;
// An fp32 convolution is usually faster in CUDA, so those come first and Triton's last are left
// out.
constexpr size_t kTritonConvsInAuto = 4;

std::vector<Schedule> cuda_schedules(const Kernel& kernel, const Gpu& gpu, Backend backend) {
  if (kernel.is_dynamic()) return {};
  switch (kernel.family) {
    case Family::Pointwise:
      return to_schedules(cuda_pointwise_schedules(kernel));
    case Family::Reduction:
      return to_schedules(cuda_reduction_schedules(kernel, gpu));
    case Family::Matmul:
      return to_schedules(cuda_matmul_schedules(kernel, gpu));
    case Family::Conv:
      return to_schedules(cuda_conv_schedules(kernel, gpu, backend == Backend::Cuda));
    default:
      return {};
  }
}

// Each costs the tuner a trial, so `auto` takes more where Triton is furthest from the roof.
size_t share_in_auto(const Kernel& kernel) {
  return kernel.family == Family::Conv ? 3 : kernel.family == Family::Reduction ? 2 : 1;
}

// A network tries few schedules of each kernel, so the likeliest winner must come first.
bool leads_triton(const Kernel& kernel, const Schedule& schedule) {
  if (kernel.family == Family::Conv) return kernel.conv.dtype == DType::F32;
  if (!schedule.contains("pipelines") || schedule.at("pipelines") == 0) return false;
  // A pipeline runs the epilogue beside the next tile's products, which pays if that has more to
  // move than the result.
  int in_epilogue = 0;
  for (int i = 0; i < std::ssize(kernel.buffers); ++i) {
    const bool is_operand = i == kernel.exprs[kernel.matmul.left.value].buffer ||
                            i == kernel.exprs[kernel.matmul.right.value].buffer;
    if (!is_operand &&
        element_count(kernel.buffers[i].tensor.shape) >= kernel.rows * kernel.columns)
      ++in_epilogue;
  }
  return in_epilogue > 1;
}

}  // namespace

std::vector<FieldRange> cuda_fields(std::string_view family) {
  if (family == name_of(Family::Pointwise)) return field_ranges<CudaPointwiseSchedule>();
  if (family == name_of(Family::Reduction)) return field_ranges<CudaReductionSchedule>();
  if (family == name_of(Family::Conv)) return field_ranges<CudaConvSchedule>();
  return field_ranges<CudaMatmulSchedule>();
}

std::vector<Schedule> candidate_schedules(const Kernel& kernel, const Gpu& gpu, Backend backend) {
  std::vector<Schedule> schedules;
  if (backend != Backend::Cuda || kernel.whole) schedules = candidate_schedules(kernel, gpu);
  if (kernel.whole) {
    std::erase_if(schedules, [&](const Schedule& schedule) { return !allows(backend, schedule); });
    return schedules;
  }
  const bool is_launch_bound = kernel.bytes_moved() < kLaunchBoundBytes;
  // A CUDA kernel writes nothing in place, and its step's time would leave out the copy.
  const bool in_place = std::ranges::any_of(
      kernel.buffers, [](const Buffer& each) { return !each.overwrites.empty(); });
  if (backend == Backend::Triton ||
      (backend == Backend::Auto &&
       (is_launch_bound || in_place || gpu.architecture != kProvenArchitecture))) {
    return schedules;
  }
  std::vector<Schedule> cuda = cuda_schedules(kernel, gpu, backend);
  const size_t wanted = backend == Backend::Auto ? share_in_auto(kernel)
                        : is_launch_bound        ? 1
                                                 : cuda.size();
  cuda.resize(std::min(wanted, cuda.size()));
  std::ranges::transform(cuda, cuda.begin(), as_cuda);
  const bool leads = !cuda.empty() && leads_triton(kernel, cuda[0]);
  if (leads && kernel.family == Family::Conv)
    schedules.resize(std::min(schedules.size(), kTritonConvsInAuto));
  schedules.insert(leads ? schedules.begin() : schedules.end(), cuda.begin(), cuda.end());
  return schedules;
}

std::string cuda_conv_arithmetic(const Schedule& schedule) {
  const auto has = [&](const std::string& field, int64_t value) {
    return schedule.contains(field) && schedule.at(field) == value;
  };
  if (has("engine", CudaConvSchedule::kDirect)) return std::string(name_of(Arithmetic::Ieee));
  return std::string(name_of(Arithmetic::Tf32)) + (has("products", 1) ? "x3" : "");
}

Schedule first_schedule_like(const Plan& plan, const Kernel& kernel, const Gpu& gpu) {
  const std::vector<Schedule> cuda =
      has_cuda_kernels(plan) ? cuda_schedules(kernel, gpu, Backend::Cuda) : std::vector<Schedule>();
  return cuda.empty() ? candidate_schedules(kernel, gpu)[0] : as_cuda(cuda[0]);
}

std::map<std::string, Index> in_vectors(const std::string& variable, int64_t extent,
                                        int64_t lanes) {
  if (lanes == 1) return {};
  return {{variable, Index::variable(variable + "_vector", extent / lanes) * lanes +
                         Index::variable("lane", lanes)}};
}

bool is_vector(const Index& offset, int64_t lanes) {
  const Index first = offset - Index::variable("lane", lanes);
  return !first.variables().contains("lane") && first % lanes == 0;
}

int64_t widest_lanes(const Kernel& kernel, const std::string& variable, int64_t extent) {
  constexpr int64_t kWidestBytes = 16;
  constexpr int64_t kMostLanes = 8;
  const Buffer& largest = std::ranges::max(kernel.buffers, {}, [](const Buffer& buffer) {
    return element_count(buffer.tensor.shape) * buffer.tensor.element_bytes;
  });
  const auto accesses = kernel.accesses();
  int64_t lanes = std::min(kWidestBytes / largest.tensor.element_bytes, kMostLanes);
  for (; lanes > 1; lanes /= 2) {
    if (extent % lanes != 0) continue;
    int64_t balance = 0;
    for (const auto& [offset, bytes] : accesses) {
      const Index split = offset.with(in_vectors(variable, extent, lanes));
      if (split.variables().contains("lane"))
        balance += is_vector(split, lanes) ? bytes : -2 * bytes;
    }
    if (balance > 0) break;
  }
  return lanes;
}

}  // namespace ok
