// The reduction form in which one lane computes whole rows, in straight-line code.
#pragma once

#include "codegen/triton_step.h"

namespace ok {

void emit_unrolled(TritonStep& step, const ReductionSchedule& schedule);

}  // namespace ok
