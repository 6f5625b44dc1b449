// The frame that every family's CUDA skeleton fills: one or more kernels, and their launcher in
// Python or in C++. What does not depend on the problem is in cuda_library/.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "codegen/cuda_printer.h"
#include "compiler/compilation.h"

namespace ok {

class CudaStep {
 public:
  struct Launch {
    std::string suffix;  // tells a step's kernels apart
    int64_t blocks = 1;
    int64_t threads = 128;
    int64_t resident = 0;  // blocks that a multiprocessor must have registers for; 0 for any
    int64_t shared_bytes = 0;
    int64_t cluster = 1;
  };
  // A tensor of 16-bit elements as the copy engine sees it, innermost axis first.
  struct Boxes {
    std::string name;
    std::string tensor;
    Shape extents;
    Shape byte_strides;
  };
  using Body = std::function<void(Writer&, CudaPrinter&)>;

  // `description` heads the source, as comments.
  CudaStep(Kernel kernel, std::string name, std::vector<std::string> description);

  const Kernel& kernel() const { return kernel_; }
  const std::string& name() const { return name_; }
  const std::vector<std::string>& headers() const { return headers_; }
  bool uses_wgmma() const { return uses_wgmma_; }
  bool uses_clusters() const { return uses_clusters_; }

  // A file of cuda_library/, with those that it includes.
  void include(const std::string& header);
  // Memory between two launches. Kernels see it as `<name>_ptr`.
  void add_scratch(const std::string& name, DType dtype, int64_t elements);
  void add_boxes(Boxes boxes) { boxes_.push_back(std::move(boxes)); }
  // A struct of hooks for a library skeleton, with the pointers that its body names, and then
  // `members`. Returns the braces that initialize it inside a kernel.
  std::string define_hooks(Writer& out, const std::string& name, const Body& body,
                           const std::vector<std::pair<std::string, std::string>>& members = {});
  // The hook `wgmma(sums, a, b)`, since inline PTX must name each register. `a` is a
  // descriptor, or four registers.
  void define_wgmma(Writer& out, int64_t columns, const std::string& operands,
                    const std::string& transposes, bool from_registers = false);
  // Text before the kernels.
  void add_definition(const std::string& text) { definitions_ += text + "\n"; }
  // A kernel takes just the arguments that its body names.
  void add_launch(const Launch& launch, const Body& body);

  // The definitions and kernels.
  std::string device_source() const;
  // That source in a string, then `launch_<name>(device, *reads)`, which returns what it writes.
  std::string python_source() const;
  // `launch_<name>(reads..., writes..., scratch..., stream)`.
  std::string host_source() const;
  // Its pointers.
  std::vector<Buffer> host_parameters() const;

 private:
  struct Printed {
    Launch launch;
    std::string name;
    std::string text;
    std::vector<std::string> tensors;
    std::vector<Boxes> boxes;
  };

  Kernel kernel_;
  std::string name_;
  std::vector<std::string> description_;
  std::vector<std::string> headers_;
  std::vector<Tensor> scratch_;
  std::vector<Boxes> boxes_;
  std::string definitions_;
  std::vector<Printed> kernels_;
  bool uses_wgmma_ = false;
  bool uses_clusters_ = false;
};

std::string cuda_pointer_type(const Buffer& buffer);
// A file of cuda_library/, without its `#pragma once` and its includes of the others.
std::string cuda_library_text(const std::string& file);
// The headers and the launcher that Python `code` uses.
std::string cuda_preamble(const std::string& code);

// Throws InputError for a schedule that is not valid.
CudaStep cuda_step(const Compilation& compilation, const Step& step, const Schedule& schedule,
                   std::vector<std::string> description);

void emit_cuda_pointwise(CudaStep& step, const struct CudaPointwiseSchedule& schedule);
void emit_cuda_reduction(CudaStep& step, const struct CudaReductionSchedule& schedule);
void emit_cuda_conv(CudaStep& step, const struct CudaConvSchedule& schedule);
void emit_cuda_matmul(CudaStep& step, const struct CudaMatmulSchedule& schedule);

}  // namespace ok
