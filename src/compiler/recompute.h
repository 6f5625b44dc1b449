// A norm after a convolution needs its result twice: for the statistics, and once they are known.
// Convolving again can cost less than writing that result and reading it back.
#pragma once

#include "ir/program.h"

namespace ok {

// The program with a second copy of each convolution that asks for it and is needed twice.
Program with_recomputed_convolutions(const Program& program);

// Whether each output has few enough terms for that to be worth timing.
bool is_cheap_to_repeat(const Convolution& conv);

}  // namespace ok
