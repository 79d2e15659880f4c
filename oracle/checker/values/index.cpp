#include "oracle/checker/values/index.h"

#include <algorithm>
#include <numeric>

#include "compiler/ir/error.h"

namespace fuseproof::checker::values {
namespace {

bool share_an_atom(const Index& a, const Index& b) {
  return std::ranges::any_of(a.parts(), [&](const Index::Part& part) { return b.factor(part.atom) != 0; });
}

/// Returns the parts that `divisor` divides evenly, divided by it, with the offset rounded down.
Index whole_multiples(const Index& index, int64_t divisor) {
  Index whole(floor_div(index.offset(), divisor));
  for (const auto& [atom, factor] : index.parts()) {
    if (factor % divisor == 0) whole.add(atom, factor / divisor);
  }
  return whole;
}

}  // namespace

Index Index::of(AtomId atom, int64_t factor) { return std::move(Index().add(atom, factor)); }

int64_t Index::factor(AtomId atom) const {
  const auto found = std::ranges::find(parts_, atom, &Part::atom);
  return found == parts_.end() ? 0 : found->factor;
}

size_t Index::hash() const {
  auto hash = static_cast<size_t>(offset_);
  for (const auto& [atom, factor] : parts_)
    hash = (((hash * 1'000'003) + index_of(atom)) * 1'000'003) + static_cast<size_t>(factor);
  return hash;
}

Index& Index::add(AtomId atom, int64_t factor) {
  if (factor == 0) return *this;
  const auto at = std::ranges::lower_bound(parts_, atom, {}, &Part::atom);
  if (at == parts_.end() || at->atom != atom) {
    parts_.insert(at, {atom, factor});
    return *this;
  }
  at->factor = checked_add(at->factor, factor);
  if (at->factor == 0) parts_.erase(at);
  return *this;
}

Index& Index::add(const Index& other, int64_t factor) {
  offset_ = checked_add(offset_, checked_mul(other.offset_, factor));
  if (parts_.empty()) parts_.reserve(other.parts_.size());
  for (const Part& part : other.parts_) add(part.atom, checked_mul(part.factor, factor));
  return *this;
}

AtomId Indices::variable(std::string name, int64_t extent) {
  if (variables_ == Variables().size()) unsupported({}, "it takes more than {} variables", variables_);
  const size_t number = variables_++;
  return atoms_.add({.extent = extent,
                     .bounds = {0, extent - 1},
                     .free = Variables().set(number),
                     .name = std::move(name),
                     .number = number});
}

AtomId Indices::fresh(int64_t extent, const Variables& taken) {
  for (AtomId atom : fresh_) {
    if (atoms_[atom].extent == extent && (atoms_[atom].free & taken).none()) return atom;
  }
  return fresh_.emplace_back(variable(fmt::format("v{}", fresh_.size()), extent));
}

Index Indices::axis(std::string name, int64_t extent) {
  return extent == 1 ? Index() : Index::of(variable(std::move(name), extent));
}

Index Indices::intern(Atom atom) {
  if (atom.bounds.low == atom.bounds.high && atom.kind != Atom::Kind::Check) return Index(atom.bounds.low);
  const auto [entry, is_new] =
      known_.try_emplace({atom.kind, atom.divisor, atom.extent, atom.source, atom.origin, atom.of});
  if (is_new) {
    atom.free |= free(atom.of);
    entry->second = atoms_.add(std::move(atom));
  }
  return Index::of(entry->second);
}

/// Divides each part by itself, which is right if what is left of them all stays below the divisor.
std::optional<Index> Indices::quotient_without_carry(const Index& dividend, int64_t divisor) const {
  Index result;
  Index rest(dividend.offset());
  for (const auto& [atom, factor] : dividend.parts()) {
    result.add(atom, factor / divisor);
    rest.add(atom, factor % divisor);
  }
  const auto [low, high] = bounds(rest);
  if (floor_div(low, divisor) != floor_div(high, divisor)) return std::nullopt;
  return result + floor_div(low, divisor);
}

/// Uses that (g * a + r) / (g * d) is a / d, where r stays below g.
std::optional<Index> Indices::quotient_by_a_factor(const Index& dividend, int64_t divisor) {
  std::vector<int64_t> factors;
  for (const Index::Part& part : dividend.parts()) factors.push_back(std::abs(part.factor));
  std::ranges::sort(factors, std::greater<>());
  int64_t common = divisor;
  for (int64_t factor : factors) {
    common = std::gcd(common, factor);
    if (common == 1) break;
    const Index whole = whole_multiples(dividend, common);
    const auto [low, high] = bounds(dividend - whole * common);
    if (floor_div(low, common) == floor_div(high, common))
      return quotient(whole + floor_div(low, common), divisor / common);
  }
  return std::nullopt;
}

Index Indices::quotient(const Index& dividend, int64_t divisor) {
  if (divisor == 1) return dividend;
  if (std::optional<Index> exact = quotient_without_carry(dividend, divisor)) return *std::move(exact);
  const Index whole = whole_multiples(dividend, divisor);
  const Index rest = dividend - whole * divisor;
  if (const std::optional<Index> reduced = quotient_by_a_factor(rest, divisor)) return whole + *reduced;
  for (const auto& [atom, factor] : rest.parts()) {
    if (factor != 1 || atoms_[atom].kind != Atom::Kind::Quotient) continue;
    // (y / a + b) / d is (y + a * b) / (a * d).
    const int64_t inner = atoms_[atom].divisor;
    return whole + quotient(atoms_[atom].of + (rest - Index::of(atom)) * inner, checked_mul(inner, divisor));
  }
  const auto [low, high] = bounds(rest);
  return whole + intern({.kind = Atom::Kind::Quotient,
                         .of = rest,
                         .divisor = divisor,
                         .bounds = {floor_div(low, divisor), floor_div(high, divisor)}});
}

Index Indices::remainder(const Index& dividend, int64_t divisor) {
  return dividend - quotient(dividend, divisor) * divisor;
}

Index Indices::coordinate(const Index& flat, int64_t divisor, int64_t extent) {
  if (flat.is_constant()) return remainder(quotient(flat, divisor), extent);
  return intern(
      {.kind = Atom::Kind::Coordinate, .of = flat, .divisor = divisor, .extent = extent, .bounds = {0, extent - 1}});
}

std::vector<Index> Indices::coordinates(const Index& flat, const Shape& shape) {
  std::vector<Index> point(shape.size());
  int64_t inner = 1;
  for (size_t axis = shape.size(); axis-- > 0; inner = checked_mul(inner, shape[axis]))
    point[axis] = coordinate(flat, inner, shape[axis]);
  return point;
}

Index Indices::datum(Atom::Kind kind, TermId source, int64_t extent, size_t origin, const Variables& free) {
  const int64_t highest = kind == Atom::Kind::Datum ? extent - 1 : 0;
  return intern(
      {.kind = kind, .extent = extent, .source = source, .origin = origin, .bounds = {0, highest}, .free = free});
}

Bounds Indices::plain_bounds(const Index& index) const {
  Bounds sum{index.offset(), index.offset()};
  for (const auto& [atom, factor] : index.parts()) {
    const auto [low, high] = atoms_[atom].bounds;
    sum.low = checked_add(sum.low, checked_mul(factor, factor > 0 ? low : high));
    sum.high = checked_add(sum.high, checked_mul(factor, factor > 0 ? high : low));
  }
  return sum;
}

// A quotient moves with its dividend, so bounding the two apart loses all that is known of a remainder. Where they meet
// in one index, d * (x / d) is written as x less something below d, and x cancels.
Bounds Indices::bounds(const Index& index) const {
  const Bounds plain = plain_bounds(index);
  const auto meets_its_dividend = [&](AtomId atom) {
    return atoms_[atom].kind == Atom::Kind::Quotient &&
           std::ranges::any_of(index.parts(), [&](const Index::Part& part) {
             return part.atom != atom &&
                    (atoms_[atom].of.factor(part.atom) != 0 || (atoms_[part.atom].kind == Atom::Kind::Quotient &&
                                                                share_an_atom(atoms_[part.atom].of, atoms_[atom].of)));
           });
  };
  constexpr int64_t kLargestScale = int64_t{1} << 24;
  int64_t scale = 1;
  for (const auto& [atom, factor] : index.parts()) {
    if (!meets_its_dividend(atom)) continue;
    const int64_t divisor = atoms_[atom].divisor;
    if (divisor > kLargestScale * kLargestScale || scale > kLargestScale) return plain;
    scale = checked_mul(scale / std::gcd(scale, divisor), divisor);
  }
  if (scale == 1 || std::max(-plain.low, plain.high) > (int64_t{1} << 60) / scale) return plain;

  Index scaled(checked_mul(index.offset(), scale));
  Bounds slack;
  for (const auto& [atom, factor] : index.parts()) {
    if (!meets_its_dividend(atom)) {
      scaled.add(atom, checked_mul(factor, scale));
      continue;
    }
    const int64_t times = checked_mul(factor, scale / atoms_[atom].divisor);
    scaled.add(atoms_[atom].of, times);
    int64_t& end = times > 0 ? slack.low : slack.high;
    end = checked_add(end, checked_mul(-times, atoms_[atom].divisor - 1));
  }
  const auto [low, high] = bounds(scaled);
  return {std::max(plain.low, ceil_div(checked_add(low, slack.low), scale)),
          std::min(plain.high, floor_div(checked_add(high, slack.high), scale))};
}

Variables Indices::free(const Index& index) const {
  Variables all;
  for (const Index::Part& part : index.parts()) all |= atoms_[part.atom].free;
  return all;
}

Range Indices::not_negative(Index index) const {
  const int64_t count = std::max<int64_t>(checked_add(bounds(index).high, 1), 1);
  return {std::move(index), count};
}

std::vector<Range> Indices::complement(const Range& range) const {
  const auto [low, high] = bounds(range.index);
  std::vector<Range> ways;
  if (low < 0) ways.push_back(not_negative(Index(-1) - range.index));
  if (high >= range.count) ways.push_back(not_negative(range.index - range.count));
  return ways;
}

std::optional<Bindings> Indices::solve(const Index& sum, const Variables& unknowns, const Index& target) {
  std::vector<Index::Part> digits;
  Index rest = target - sum.offset();
  for (const auto& [atom, factor] : sum.parts()) {
    if ((atoms_[atom].free & unknowns).none()) {
      rest.add(atom, -factor);
      continue;
    }
    if (atoms_[atom].kind != Atom::Kind::Variable) return std::nullopt;
    digits.push_back({atom, factor});
    // A digit with a negative factor counts down from its last value.
    if (factor < 0) rest = rest - checked_mul(factor, atoms_[atom].extent - 1);
  }
  std::ranges::sort(digits, {}, [](const Index::Part& part) { return std::abs(part.factor); });
  int64_t reach = 0;
  for (const auto& [atom, factor] : digits) {
    if (std::abs(factor) <= reach) return std::nullopt;
    reach = checked_add(reach, checked_mul(std::abs(factor), atoms_[atom].extent - 1));
  }
  Bindings solution;
  for (size_t i = digits.size(); i-- > 0;) {
    const auto [atom, factor] = digits[i];
    Index digit = quotient(rest, std::abs(factor));
    rest.add(digit, -std::abs(factor));
    solution.emplace_back(atom, factor > 0 ? std::move(digit) : Index(atoms_[atom].extent - 1) - digit);
  }
  return solution;
}

Index index_of(const Affine& affine, const std::vector<Index>& replacements) {
  Index index(affine.offset());
  for (size_t i = 0; i < affine.strides().size(); ++i) {
    if (affine.strides()[i] != 0) index.add(replacements[i], affine.strides()[i]);
  }
  return index;
}

Index flattened(const std::vector<Index>& point, const Shape& shape) {
  Index position;
  for (size_t axis = 0; axis < shape.size(); ++axis) position = position * shape[axis] + point[axis];
  return position;
}

}  // namespace fuseproof::checker::values
