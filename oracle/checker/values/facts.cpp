#include "oracle/checker/values/facts.h"

#include <algorithm>
#include <numeric>

namespace fuseproof::checker::values {
namespace {

/// A proof may use this many facts. The search grows as a power of it.
constexpr int kMostSteps = 3;

/// An integer sum whose factors have a common divisor is not negative just if it is not when divided by that.
Index reduced(const Index& inequality) {
  int64_t common = 0;
  for (const Index::Part& part : inequality.parts()) common = std::gcd(common, part.factor);
  if (common <= 1) return inequality;
  Index divided(floor_div(inequality.offset(), common));
  for (const auto& [atom, factor] : inequality.parts()) divided.add(atom, factor / common);
  return divided;
}

}  // namespace

FactsId Facts::with(FactsId facts, const Range& range) {
  if (const auto known = known_.find({facts, range}); known != known_.end()) return known->second;
  const Index index = expanded(facts, range.index);
  Set set{sets_[facts].ranges, sets_[facts].inequalities, sets_[facts].free | indices_.free(range.index), {}, {}};
  set.ranges.push_back(range);
  set.is_contradictory = are_contradictory(facts) || excludes(facts, range);
  const auto [low, high] = indices_.bounds(index);
  if (low < 0) set.inequalities.push_back(reduced(index));
  if (high >= range.count) set.inequalities.push_back(reduced(Index(range.count - 1) - index));
  return known_[{facts, range}] = sets_.add(std::move(set));
}

FactsId Facts::about(FactsId facts, const Variables& variables) { return filtered(facts, variables, true); }
FactsId Facts::apart_from(FactsId facts, const Variables& variables) { return filtered(facts, variables, false); }

FactsId Facts::filtered(FactsId facts, const Variables& variables, bool are_wanted) {
  FactsId kept{};
  // Making a set moves the others, so this one's ranges are copied first.
  const auto ranges = sets_[facts].ranges;
  for (const Range& range : ranges) {
    if ((indices_.free(range.index) & variables).any() == are_wanted) kept = with(kept, range);
  }
  return kept;
}

Index Facts::expanded(FactsId facts, AtomId atom) {
  if (const auto known = sets_[facts].expansions.find(atom); known != sets_[facts].expansions.end())
    return known->second;
  const Atom whole = indices_[atom];
  const Index of = expanded(facts, whole.of);
  Index index = indices_.quotient(of, whole.divisor);
  if (whole.kind == Atom::Kind::Coordinate) {
    const int64_t period = checked_mul(whole.divisor, whole.extent);
    if (!is_not_negative(facts, of) || !is_not_negative(facts, Index(period - 1) - of))
      index.add(indices_.quotient(of, period), -whole.extent);
  }
  return sets_[facts].expansions[atom] = index;
}

Index Facts::expanded(FactsId facts, const Index& index) {
  Index result(index.offset());
  for (const auto& [atom, factor] : index.parts()) {
    if (indices_[atom].kind == Atom::Kind::Check) continue;
    if (indices_[atom].kind == Atom::Kind::Variable || indices_[atom].kind == Atom::Kind::Datum) {
      result.add(atom, factor);
    } else {
      result.add(expanded(facts, atom), factor);
    }
  }
  return result;
}

bool Facts::follows(const std::vector<Index>& inequalities, const Index& index, int steps) const {
  if (indices_.bounds(index).low >= 0) return true;
  if (steps == 0) return false;
  // If a * index - b * fact is more than -a for positive a and b, then the index is not negative.
  const auto follows_by = [&](const Index& fact, AtomId atom, int64_t factor) {
    const int64_t theirs = fact.factor(atom);
    if (theirs == 0 || (theirs < 0) != (factor < 0)) return false;
    const int64_t common = std::gcd(theirs, factor);
    const int64_t times = std::abs(theirs) / common;
    const auto [low, high] = indices_.bounds(index);
    const auto [least, most] = indices_.bounds(fact);
    constexpr int64_t kLargest = int64_t{1} << 50;
    if (std::max(-low, high) > kLargest / times || std::max(-least, most) > kLargest / (std::abs(factor) / common))
      return false;
    return follows(inequalities, reduced((index * times).add(fact, -std::abs(factor) / common) + (times - 1)),
                   steps - 1);
  };
  for (const Index& fact : inequalities) {
    // Cancelling the largest part gains most, and trying just that one keeps the search narrow.
    const Index::Part* largest = nullptr;
    for (const Index::Part& part : index.parts()) {
      const int64_t theirs = fact.factor(part.atom);
      if (theirs == 0 || (theirs < 0) != (part.factor < 0)) continue;
      if (largest == nullptr || std::abs(part.factor) > std::abs(largest->factor)) largest = &part;
    }
    if (largest != nullptr && follows_by(fact, largest->atom, largest->factor)) return true;
  }
  return std::ranges::any_of(index.parts(), [&](const Index::Part& part) {
    const Atom& atom = indices_[part.atom];
    if (atom.kind != Atom::Kind::Quotient) return false;
    const Index rest = atom.of - Index::of(part.atom, atom.divisor);
    return follows_by(part.factor < 0 ? rest : Index(atom.divisor - 1) - rest, part.atom, part.factor);
  });
}

bool Facts::is_not_negative(FactsId facts, const Index& index) {
  const auto [low, high] = indices_.bounds(index);
  if (low >= 0 || high < 0) return low >= 0;
  const auto [answer, is_new] = sets_[facts].answers.try_emplace(index);
  for (int steps = 1; is_new && steps <= kMostSteps && !answer->second; ++steps)
    answer->second = follows(sets_[facts].inequalities, index, steps);
  return answer->second;
}

bool Facts::implies(FactsId facts, const Range& range) {
  const auto [low, high] = indices_.bounds(range.index);
  if ((low >= 0 && high < range.count) || std::ranges::count(sets_[facts].ranges, range) > 0) return true;
  const Index index = expanded(facts, range.index);
  return (low >= 0 || is_not_negative(facts, index)) &&
         (high < range.count || is_not_negative(facts, Index(range.count - 1) - index));
}

bool Facts::excludes(FactsId facts, const Range& range) {
  const auto [low, high] = indices_.bounds(range.index);
  if (high < 0 || low >= range.count) return true;
  const Index index = expanded(facts, range.index);
  return is_not_negative(facts, Index(-1) - index) || is_not_negative(facts, index - range.count);
}

bool Facts::are_equal(FactsId facts, const Index& a, const Index& b) {
  if (a == b) return true;
  const Index difference = expanded(facts, a - b);
  return is_not_negative(facts, difference) && is_not_negative(facts, difference * -1);
}

}  // namespace fuseproof::checker::values
