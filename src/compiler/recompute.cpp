#include "compiler/recompute.h"

#include <algorithm>

#include "compiler/fusion.h"

namespace ok {
namespace {

// On an H100, writing an fp32 element and reading it back takes as long as about this many terms.
constexpr int64_t kMostTermsToRepeat = 200;

class Recomputer {
 public:
  explicit Recomputer(const Program& program) : program_(program), fusion_(fuse(program)) {
    for (const Group& group : fusion_.groups) {
      if (group.family != Family::Conv || program[group.opener].fusion != ConvFusion::Recomputed)
        continue;
      for (const auto& [id, at] : group.placed) home_[id] = &group;
    }
  }

  Program run() {
    for (size_t i = 0; i < program_.size(); ++i) {
      const auto id = static_cast<ValueId>(i);
      const Value& value = program_[id];
      awaits_.push_back(awaited_by(id));
      std::vector<ValueId> operands;
      for (const ValueId operand : value.operands) {
        const bool waits = awaits_.back() != nullptr && value.kind == Kind::Map;
        operands.push_back(waits ? again(operand, *awaits_.back()) : first(operand));
      }
      copies_.push_back(result_.copy(value, std::move(operands)));
    }
    return std::move(result_);
  }

 private:
  ValueId first(ValueId id) const { return copies_[static_cast<size_t>(id)]; }

  // The latest convolution whose statistics the value needs, with only scalar work since.
  const Group* awaited_by(ValueId id) const {
    const auto home = home_.find(id);
    if (home != home_.end() && home->second->tail.is_deferred(id)) return home->second;
    const Group* latest = nullptr;
    if (!is_scalar_work(program_[id])) return latest;
    for (const ValueId operand : program_[id].operands)
      latest = std::max(latest, awaits_[static_cast<size_t>(operand)], std::less<>());
    return latest;
  }

  static bool is_scalar_work(const Value& value) {
    return value.kind == Kind::Map || value.kind == Kind::Cast || value.kind == Kind::View;
  }

  // The same value, from the second copy of the group's convolution.
  ValueId again(ValueId id, const Group& group) {
    const Value& value = program_[id];
    const bool repeats =
        id == group.opener || is_scalar_work(value) || group.tail.reductions.contains(id);
    if (id < group.opener || awaits_[static_cast<size_t>(id)] == &group || !repeats)
      return first(id);
    const std::pair key{id, &group};
    if (const auto known = seconds_.find(key); known != seconds_.end()) return known->second;
    std::vector<ValueId> operands(value.operands.size());
    std::ranges::transform(value.operands, operands.begin(),
                           [&](ValueId operand) { return again(operand, group); });
    return seconds_[key] = result_.copy(value, std::move(operands), id == group.opener);
  }

  const Program& program_;
  Fusion fusion_;
  std::map<ValueId, const Group*> home_;
  std::vector<const Group*> awaits_;
  Program result_;
  std::vector<ValueId> copies_;
  std::map<std::pair<ValueId, const Group*>, ValueId> seconds_;
};

}  // namespace

Program with_recomputed_convolutions(const Program& program) { return Recomputer(program).run(); }

bool is_cheap_to_repeat(const Convolution& conv) {
  const int64_t phases = conv.transposed ? conv.product(&ConvAxis::stride) : 1;
  return conv.features * conv.product(&ConvAxis::taps) <= kMostTermsToRepeat * phases;
}

}  // namespace ok
