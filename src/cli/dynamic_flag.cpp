#include "cli/dynamic_flag.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "support/error.h"

namespace ok {

Flag add_dynamic(Flags& flags, Rules& rules) {
  const auto set = [&rules](const std::vector<std::string>& items) {
    rules.dynamic = fmt::format("{}", fmt::join(items, ","));
    if (rules.dynamic.empty()) throw InputError("--dynamic needs a name, as in --dynamic batch.");
  };
  return flags
      .values("--dynamic", "NAME[=LOW..HIGH],...",
              "Sizes that change from call to call: the file's, as batch, or axes, as x.0", set)
      .repeated();
}

void check_dynamic(const Rules& rules, const OptimizeOptions& options) {
  if (rules.dynamic.empty()) return;
  if (options.choice.backend == "cuda") {
    throw InputError(
        "--dynamic does not go with --backend cuda, whose kernels have their sizes built in. "
        "Leave --backend out.");
  }
}

}  // namespace ok
