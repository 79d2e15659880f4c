// Each contribution is first made a box: an offset, and runs of `count` positions that lie `stride` apart. A multiset
// of positions is then written as the polynomial that has z^p for each position p, in which a box is a product:
//
//   8 threads take 4 lanes, 3 times over      z^lane * (1 - z^32) / (1 - z^4) * (1 - z^96) / (1 - z^32)
//   the 4 lanes together                      (1 - z^96) / (1 - z)
//   a tail of 2                               z^96 * (1 - z^2) / (1 - z)
//   the sum, which is the whole row           (1 - z^98) / (1 - z)
//
// With the denominators cleared, a few terms are left on each side, however long the row is. The exponents may be
// indices, which is how the part of a row before a thread's own element is stated for a scan.

#include "oracle/checker/values/tiling.h"

#include <algorithm>
#include <set>

#include "oracle/checker/values/substitution.h"

namespace fuseproof::checker::values {
namespace {

struct Run {
  int64_t stride = 1;
  Index count;
  auto operator<=>(const Run&) const = default;
};

struct Box {
  Index first;
  std::vector<Run> runs;
  auto operator<=>(const Box&) const = default;
};

/// Joins each run to the one that it continues.
void merge(std::vector<Run>& runs) {
  std::erase_if(runs, [](const Run& run) { return run.count == Index(1); });
  std::ranges::sort(runs);
  for (size_t i = 0; i < runs.size(); ++i) {
    for (size_t next = i + 1; next < runs.size() && runs[i].count.is_constant();) {
      if (runs[next].stride != checked_mul(runs[i].stride, runs[i].count.offset())) {
        ++next;
        continue;
      }
      runs[i].count = runs[next].count * runs[i].count.offset();
      runs.erase(runs.begin() + static_cast<ptrdiff_t>(next));
    }
  }
}

/// Removes a contribution's guards, one kind at a time, without changing which elements it takes.
class BoxMaker {
 public:
  BoxMaker(Terms& terms, Facts& facts, FactsId known, Contribution contribution, const Index& wanted)
      : terms_(terms),
        indices_(terms.indices),
        facts_(facts),
        known_(known),
        c_(std::move(contribution)),
        wanted_(wanted) {}

  std::optional<Box> make() && {
    for (const Contribution::Loop& loop : c_.loops) {
      if ((indices_.free(loop.count) & bound()).any() || indices_.bounds(loop.count).low < 0 ||
          indices_.bounds(loop.count).high > indices_[loop.variable].extent)
        return std::nullopt;
      if (!loop.count.is_constant())
        known_ = facts_.with(known_, indices_.not_negative(loop.count - Index::of(loop.variable) - 1));
    }
    for (size_t guard = 0; guard < c_.guards.size(); ++guard) {
      if (!count_through(guard) && !c_.guards[guard].is_implied && !shorten_a_loop(guard) && !note_a_bit(guard))
        return std::nullopt;
      known_ = facts_.with(known_, c_.guards[guard].range);
    }
    c_.element = facts_.expanded(known_, c_.element);
    if (bit_) c_.element = Substitution(terms_, {*bit_})(c_.element);
    while (split_a_loop()) continue;
    return box();
  }

 private:
  Variables bound() const {
    Variables all;
    for (const Contribution::Loop& loop : c_.loops) all |= indices_[loop.variable].free;
    return all;
  }

  AtomId add_loop(int64_t extent) {
    const Variables taken = bound() | facts_.free(known_) | indices_.free(c_.element) | indices_.free(wanted_) | used_;
    const AtomId variable = indices_.fresh(extent, taken);
    used_ |= indices_[variable].free;
    c_.loops.push_back({variable, Index(extent)});
    return variable;
  }

  /// Returns the runs of an index that is linear in the loops, and leaves the rest of it in the box's `first`.
  std::optional<Box> runs_of(const Index& index) const {
    Box box{index, {}};
    for (const auto& [variable, count] : c_.loops) {
      const int64_t stride = index.factor(variable);
      if (stride == 0) continue;
      box.first.add(variable, -stride);
      if (stride < 0) box.first.add(count - 1, stride);
      box.runs.push_back({std::abs(stride), count});
    }
    merge(box.runs);
    return (indices_.free(box.first) & bound()).none() ? std::optional(box) : std::nullopt;
  }

  /// If the loops under a guard count through all of its range, they can be replaced by one loop over that range.
  bool count_through(size_t guard) {
    const auto [flat, count] = c_.guards[guard].range;
    const Variables own = indices_.free(flat);
    const std::optional<Box> dense = runs_of(flat);
    if (!dense || dense->runs.size() != 1 || !dense->first.is_constant()) return false;
    const auto& [stride, length] = dense->runs[0];
    const int64_t first = dense->first.offset();
    if (stride != 1 || !length.is_constant() || first > 0 || first + length.offset() < count) return false;
    for (size_t other = 0; other < c_.guards.size(); ++other) {
      const auto& [range, is_implied] = c_.guards[other];
      if (other != guard && !is_implied && (indices_.free(range.index) & own).any()) return false;
    }

    const Contribution before = c_;
    used_ |= own;
    const Index position = count == 1 ? Index() : Index::of(add_loop(count));
    Bindings coordinates;
    for (const Index::Part& part : c_.element.parts()) {
      const Atom atom = indices_[part.atom];
      if (atom.kind == Atom::Kind::Coordinate && atom.of == flat)
        coordinates.emplace_back(part.atom, indices_.remainder(indices_.quotient(position, atom.divisor), atom.extent));
    }
    c_.element = Substitution(terms_, coordinates)(c_.element);
    const auto [atom, factor] = flat.parts().front();
    c_.element.add(position - flat, c_.element.factor(atom) / factor);
    if ((indices_.free(c_.element) & own).any()) {
      c_ = before;
      return false;
    }
    std::erase_if(c_.loops, [&](const Contribution::Loop& loop) { return (indices_[loop.variable].free & own).any(); });
    return true;
  }

  /// The guard `v < n` on a loop's variable ends the loop at n.
  bool shorten_a_loop(size_t guard) {
    const Range& range = c_.guards[guard].range;
    if (indices_.bounds(range.index).high >= range.count) return false;
    for (Contribution::Loop& loop : c_.loops) {
      const Index end = range.index + Index::of(loop.variable) + 1;
      const auto [low, high] = indices_.bounds(end);
      if ((indices_.free(end) & bound()).any() || range.index.factor(loop.variable) != -1 || low < 0 ||
          !loop.count.is_constant() || high > loop.count.offset())
        continue;
      loop.count = end;
      return true;
    }
    return false;
  }

  /// A guard on one bit from outside the fold makes the contribution count once or not at all.
  bool note_a_bit(size_t guard) {
    const auto& [index, count] = c_.guards[guard].range;
    if (bit_ || index.parts().size() != 1 || (indices_.free(index) & bound()).any()) return false;
    const auto [atom, factor] = index.parts().front();
    const auto holds_at = [&](int64_t value) { return value >= 0 && value < count; };
    if (indices_[atom].kind != Atom::Kind::Variable || indices_[atom].extent != 2 ||
        holds_at(index.offset()) == holds_at(index.offset() + factor))
      return false;
    bit_.emplace(atom, Index(holds_at(index.offset()) ? 0 : 1));
    return true;
  }

  /// Makes two loops of one whose variable is divided, which removes the quotient.
  bool split_a_loop() {
    for (const Index::Part& part : c_.element.parts()) {
      const Atom atom = indices_[part.atom];
      const auto loop = std::ranges::find_if(c_.loops, [&](const Contribution::Loop& each) {
        return atom.kind == Atom::Kind::Quotient && atom.of == Index::of(each.variable) && each.count.is_constant() &&
               each.count.offset() % atom.divisor == 0 && each.count.offset() > atom.divisor;
      });
      if (loop == c_.loops.end()) continue;
      const auto [variable, count] = *loop;
      used_ |= indices_[variable].free;
      c_.loops.erase(loop);
      const Index outer = Index::of(add_loop(count.offset() / atom.divisor), atom.divisor);
      c_.element = Substitution(terms_, {{variable, outer + Index::of(add_loop(atom.divisor))}})(c_.element);
      return true;
    }
    return false;
  }

  std::optional<Box> box() const {
    const auto repeats = [&](const Contribution::Loop& loop) {
      return c_.element.factor(loop.variable) == 0 && loop.count != Index(1);
    };
    std::optional<Box> box = std::ranges::any_of(c_.loops, repeats) ? std::nullopt : runs_of(c_.element);
    if (!box || !bit_) return box;
    // A run of no or one element is the same at any stride, so it takes the one that lets it cancel.
    const auto& [bit, value] = *bit_;
    if (box->runs.empty()) box->runs.push_back({std::max<int64_t>(std::abs(wanted_.factor(bit)), 1), Index(1)});
    Index& count = box->runs.back().count;
    if (!count.is_constant()) return std::nullopt;
    count = (value == Index(1) ? Index::of(bit) : Index(1) - Index::of(bit)) * count.offset();
    return box;
  }

  Terms& terms_;
  Indices& indices_;
  Facts& facts_;
  FactsId known_;
  Contribution c_;
  const Index& wanted_;
  Variables used_;
  std::optional<std::pair<AtomId, Index>> bit_;
};

/// Each exponent has its coefficient.
using Polynomial = std::map<Index, int64_t>;

void add(Polynomial& sum, const Index& exponent, int64_t coefficient) {
  const auto term = sum.try_emplace(exponent).first;
  term->second += coefficient;
  if (term->second == 0) sum.erase(term);
}

/// Multiplies by 1 - z^exponent.
Polynomial times_one_less(const Polynomial& polynomial, const Index& exponent) {
  Polynomial product = polynomial;
  for (const auto& [own, coefficient] : polynomial) add(product, own + exponent, -coefficient);
  return product;
}

/// The work doubles with each different stride.
constexpr size_t kMostStrides = 10;

bool sum_to_the_row(const std::vector<Box>& boxes, const Index& count) {
  // The boxes that have the same strides are added over their own denominator first, where most of them cancel.
  std::map<std::multiset<int64_t>, Polynomial> fractions;
  add(fractions[{1}], Index(), -1);
  add(fractions[{1}], count, 1);
  for (const Box& box : boxes) {
    if (box.runs.size() > kMostStrides) return false;
    Polynomial numerator = {{box.first, 1}};
    std::multiset<int64_t> strides;
    for (const Run& run : box.runs) {
      numerator = times_one_less(numerator, run.count * run.stride);
      strides.insert(run.stride);
    }
    Polynomial& sum = fractions[strides];
    for (const auto& [exponent, coefficient] : numerator) add(sum, exponent, coefficient);
  }
  std::vector<int64_t> common;
  for (const auto& [strides, numerator] : fractions) {
    std::vector<int64_t> both;
    std::ranges::set_union(common, strides, std::back_inserter(both));
    common = std::move(both);
  }
  if (common.size() > kMostStrides) return false;
  Polynomial total;
  for (auto& [strides, numerator] : fractions) {
    std::vector<int64_t> missing;
    std::ranges::set_difference(common, strides, std::back_inserter(missing));
    for (int64_t stride : missing) numerator = times_one_less(numerator, Index(stride));
    for (const auto& [exponent, coefficient] : numerator) add(total, exponent, coefficient);
  }
  return total.empty();
}

}  // namespace

bool tile(Terms& terms, Facts& facts, FactsId known, const std::vector<Contribution>& contributions, const Index& count,
          bool may_repeat) {
  const Index wanted = facts.expanded(known, count);
  std::vector<Box> boxes;
  for (const Contribution& contribution : contributions) {
    std::optional<Box> box = BoxMaker(terms, facts, known, contribution, wanted).make();
    if (!box) return false;
    boxes.push_back(*std::move(box));
  }
  if (may_repeat) {
    std::ranges::sort(boxes);
    boxes.erase(std::ranges::unique(boxes).begin(), boxes.end());
  }
  return sum_to_the_row(boxes, wanted);
}

}  // namespace fuseproof::checker::values
