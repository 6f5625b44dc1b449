#include "ir/index.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <optional>

#include "support/error.h"

namespace ok {
namespace {

int64_t floor_divide(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

}  // namespace

struct Index::Atom {
  std::string text;
  int64_t min = 0;
  int64_t max = 0;
  std::optional<Index> base;  // empty for a variable
  int64_t divisor = 1;
  int64_t modulus = 0;  // 0 for none
};

// index = high * factor + low, with the least value of low in [0, factor).
struct Index::Parts {
  Index high;
  Index low;
};

Index Index::variable(const std::string& name, int64_t extent) {
  Index index;
  if (extent > 1) index.terms_.push_back({std::make_shared<Atom>(Atom{name, 0, extent - 1}), 1});
  return index;
}

Index Index::digit(const Index& base, int64_t divisor, int64_t modulus) {
  require(base.min() >= 0, "a digit's base is not negative");
  if (modulus > 0 && base.max() / divisor < modulus) modulus = 0;
  if (divisor == 1 && modulus == 0) return base;
  Atom atom{base.text(), base.min() / divisor, base.max() / divisor, base, divisor, modulus};
  if (atom.text.find(' ') != std::string::npos) atom.text = "(" + atom.text + ")";
  if (divisor > 1) atom.text += fmt::format(" // {}", divisor);
  if (modulus > 0) {
    atom.text += fmt::format(" % {}", modulus);
    atom.min = 0;
    atom.max = modulus - 1;
  }
  Index index;
  index.terms_.push_back({std::make_shared<Atom>(std::move(atom)), 1});
  return index;
}

// b / d % m + m * (b / (d * m) % n)  ->  b / d % (m * n)
Index Index::join_digits(Index index) {
  for (const Term& low : index.terms_) {
    if (low.atom->modulus == 0) continue;
    for (const Term& high : index.terms_) {
      const Atom& a = *low.atom;
      const Atom& b = *high.atom;
      if (!a.base || !b.base || b.divisor != a.divisor * a.modulus ||
          high.coefficient != low.coefficient * a.modulus || !(*a.base == *b.base)) {
        continue;
      }
      const Index joined = digit(*a.base, a.divisor, a.modulus * b.modulus) * low.coefficient;
      Index rest = index;
      std::erase_if(rest.terms_, [&](const Term& term) {
        return term.atom == low.atom || term.atom == high.atom;
      });
      return rest + joined;
    }
  }
  return index;
}

Index operator+(const Index& left, const Index& right) {
  Index sum = left;
  sum.constant_ += right.constant_;
  for (const Index::Term& term : right.terms_) {
    auto place = std::ranges::find_if(
        sum.terms_, [&](const Index::Term& other) { return other.atom->text >= term.atom->text; });
    if (place == sum.terms_.end() || place->atom->text != term.atom->text) {
      sum.terms_.insert(place, term);
      continue;
    }
    place->coefficient += term.coefficient;
    if (place->coefficient == 0) sum.terms_.erase(place);
  }
  return Index::join_digits(std::move(sum));
}

Index operator*(const Index& index, int64_t factor) {
  if (factor == 0) return 0;
  Index product = index;
  product.constant_ *= factor;
  for (Index::Term& term : product.terms_) term.coefficient *= factor;
  return product;
}

Index::Parts Index::split(int64_t factor) const {
  Parts parts{0, constant_};
  for (const Term& term : terms_) {
    if (term.coefficient % factor == 0) {
      parts.high.terms_.push_back({term.atom, term.coefficient / factor});
    } else {
      parts.low.terms_.push_back(term);
    }
  }
  parts.high.constant_ = floor_divide(parts.low.min(), factor);
  parts.low.constant_ -= parts.high.constant_ * factor;
  return parts;
}

// A proper factor of `divisor` at which the low terms never carry into the high ones, or 0.
int64_t Index::separating_factor(int64_t divisor) const {
  int64_t best = 0;
  for (const Term& term : terms_) {
    const int64_t factor = std::gcd(term.coefficient, divisor);
    if (factor > std::max<int64_t>(best, 1) && split(factor).low.max() < factor) best = factor;
  }
  return best;
}

const Index::Atom* Index::lone_digit() const {
  const bool alone = constant_ == 0 && terms_.size() == 1 && terms_[0].coefficient == 1;
  return alone && terms_[0].atom->base ? terms_[0].atom.get() : nullptr;
}

Index operator/(const Index& index, int64_t divisor) {
  const auto [quotient, rest] = index.split(divisor);
  if (rest.max() < divisor) return quotient;
  if (const int64_t factor = rest.separating_factor(divisor)) {
    return quotient + rest.split(factor).high / (divisor / factor);
  }
  const Index::Atom* inner = rest.lone_digit();
  if (inner != nullptr && inner->base && inner->modulus % divisor == 0) {
    const Index divided = *inner->base / (inner->divisor * divisor);
    return quotient + (inner->modulus == 0 ? divided : divided % (inner->modulus / divisor));
  }
  return quotient + Index::digit(rest, divisor, 0);
}

Index operator%(const Index& index, int64_t modulus) {
  Index rest = index.split(modulus).low;
  if (rest.max() < modulus) return rest;
  if (const int64_t factor = rest.separating_factor(modulus)) {
    const auto [high, low] = rest.split(factor);
    return high % (modulus / factor) * factor + low;
  }
  const Index::Atom* inner = rest.lone_digit();
  if (inner != nullptr && inner->base && inner->modulus % modulus == 0) {
    return Index::digit(*inner->base, inner->divisor, modulus);
  }
  return Index::digit(rest, 1, modulus);
}

Index Index::substitute(const std::function<Index(const std::string&)>& value_of) const {
  Index result = constant_;
  for (const auto& [atom, coefficient] : terms_) {
    Index value =
        atom->base ? atom->base->substitute(value_of) / atom->divisor : value_of(atom->text);
    if (atom->modulus > 0) value = value % atom->modulus;
    result = result + value * coefficient;
  }
  return result;
}

Index Index::with(const std::map<std::string, Index>& values) const {
  Index result = constant_;
  for (const auto& [atom, coefficient] : terms_) {
    Index value = atom->base                    ? atom->base->with(values) / atom->divisor
                  : values.contains(atom->text) ? values.at(atom->text)
                                                : variable(atom->text, atom->max + 1);
    if (atom->modulus > 0) value = value % atom->modulus;
    result = result + value * coefficient;
  }
  return result;
}

Index Index::simplified(const std::map<std::string, Index>& values) const {
  Index result = constant_;
  for (const Term& term : terms_) {
    const auto value = values.find(term.atom->text);
    Index kept;
    kept.terms_ = {term};
    result = result + (value == values.end() ? kept : value->second * term.coefficient);
  }
  return result.is_affine() ? result : *this;
}

bool Index::is_affine() const {
  return std::ranges::none_of(terms_, [](const Term& term) { return term.atom->base.has_value(); });
}

int64_t Index::step(const std::string& variable) const {
  int64_t total = 0;
  for (const auto& [atom, coefficient] : terms_) {
    if (!atom->base && atom->text == variable) total += coefficient;
    if (atom->base && atom->divisor == 1) total += coefficient * atom->base->step(variable);
  }
  return total;
}

int64_t Index::min() const {
  int64_t total = constant_;
  for (const auto& [atom, factor] : terms_) total += factor * (factor > 0 ? atom->min : atom->max);
  return total;
}

int64_t Index::max() const { return -(*this * -1).min(); }

int64_t Index::reach() const {
  int64_t total = std::abs(constant_);
  int64_t inner = 0;
  for (const auto& [atom, coefficient] : terms_) {
    total += std::abs(coefficient) * atom->max;
    if (atom->base) inner = std::max(inner, atom->base->reach());
  }
  return std::max(total, inner);
}

std::set<std::string> Index::variables() const {
  std::set<std::string> names;
  for (const Term& term : terms_) {
    names.merge(term.atom->base ? term.atom->base->variables() : std::set{term.atom->text});
  }
  return names;
}

std::string Index::text() const {
  std::vector<Term> ordered = terms_;
  std::ranges::stable_sort(ordered, std::greater<>(), &Term::coefficient);
  std::string text;
  const bool constant_leads = ordered.empty() || ordered[0].coefficient < 0;
  if (constant_leads) text = std::to_string(constant_);
  for (const auto& [atom, coefficient] : ordered) {
    if (!text.empty()) text += coefficient < 0 ? " - " : " + ";
    text += atom->text;
    if (std::abs(coefficient) != 1) text += fmt::format(" * {}", std::abs(coefficient));
  }
  if (!constant_leads && constant_ != 0) {
    text += fmt::format(" {} {}", constant_ < 0 ? '-' : '+', std::abs(constant_));
  }
  return text;
}

std::vector<std::string> Index::summands(const Widen& widen) const {
  const auto has_wide_base = [](const Term& term) {
    return term.atom->base && term.atom->base->reach() > kLargest32BitIndex;
  };
  std::vector<std::string> texts;
  Index narrow = *this;
  while (!narrow.is_constant() && narrow.reach() > kLargest32BitIndex) {
    const auto largest = std::ranges::max_element(narrow.terms_, {}, [&](const Term& term) {
      return std::pair{has_wide_base(term), std::abs(term.coefficient) * term.atom->max};
    });
    const Atom& atom = *largest->atom;
    std::string text = widen(atom.text);
    if (atom.base && has_wide_base(*largest)) {
      text = fmt::format("({})", fmt::join(atom.base->summands(widen), " + "));
      if (atom.divisor > 1) text += fmt::format(" // {}", atom.divisor);
      if (atom.modulus > 0) text += fmt::format(" % {}", atom.modulus);
    }
    if (largest->coefficient != 1) text += fmt::format(" * {}", largest->coefficient);
    texts.push_back(text);
    narrow.terms_.erase(largest);
    narrow.constant_ = 0;
  }
  narrow.constant_ = 0;
  if (!narrow.is_constant()) {
    const std::string text = narrow.text();
    texts.push_back(text.find(' ') == std::string::npos ? text : "(" + text + ")");
  }
  if (constant_ != 0 || texts.empty()) texts.push_back(std::to_string(constant_));
  return texts;
}

Index offset_of(const Indices& indices, const Shape& strides) {
  Index offset;
  for (size_t axis = 0; axis < indices.size(); ++axis)
    offset = offset + indices[axis] * strides[axis];
  return offset;
}

Index flatten(const Indices& indices, const Shape& shape) {
  return offset_of(indices, contiguous_strides(shape));
}

Indices unflatten(const Index& position, const Shape& shape) {
  const Shape strides = contiguous_strides(shape);
  Indices indices;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    indices.push_back(position / strides[axis] % shape[axis]);
  }
  return indices;
}

std::string text_of(const Indices& indices) {
  std::string text;
  for (const Index& index : indices) text += index.text() + ",";
  return text;
}

}  // namespace ok
