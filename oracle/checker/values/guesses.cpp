#include "oracle/checker/values/guesses.h"

#include <algorithm>
#include <ranges>

#include "oracle/checker/values/substitution.h"

namespace fuseproof::checker::values {
namespace {

using Kind = Term::Kind;

/// Walks two terms side by side, and pairs the indices that stand in the same places.
class AddressPairs {
 public:
  AddressPairs(const Terms& terms, const Variables& unknowns) : terms_(terms), unknowns_(unknowns) {}

  void walk(TermId got_id, TermId wanted_id) {
    if ((terms_[wanted_id].free & unknowns_).none() || !seen_.emplace(got_id, wanted_id).second) return;
    const Term& got = terms_[got_id];
    const Term& wanted = terms_[wanted_id];
    if (got_id != wanted_id && (got.is(ScalarOp::Cast) || got.kind == Kind::Guarded)) {
      walk(got.operands[0], wanted_id);
    } else if (got_id != wanted_id && (wanted.is(ScalarOp::Cast) || wanted.kind == Kind::Guarded ||
                                       wanted.kind == Kind::MayRound || wanted.kind == Kind::Either)) {
      for (TermId operand : std::span(wanted.operands).first(wanted.arity)) walk(got_id, operand);
    } else if (got.kind == Kind::Constant && wanted.kind == Kind::Position) {
      if (got.number > -kMaxElements && got.number < kMaxElements) pairs.emplace_back(Index(got.number), wanted.index);
    } else if (got.kind == wanted.kind && got.op == wanted.op && got.number == wanted.number &&
               got.kind != Kind::Fold) {
      pair_indices(got.index, wanted.index);
      for (size_t i = 0; i < got.arity; ++i) walk(got.operands.at(i), wanted.operands.at(i));
      if (got.kind != Kind::Apply || identities_of(got.op) == nullptr || !pairs.empty()) return;
      walk(got.operands[0], wanted.operands[1]);
      walk(got.operands[1], wanted.operands[0]);
    }
  }

  std::vector<std::pair<Index, Index>> pairs;

 private:
  void pair_indices(const Index& got, const Index& wanted) {
    std::pair plain(got, wanted);
    for (const auto& [atom, factor] : wanted.parts()) {
      if (!terms_.indices[atom].is_data()) continue;
      plain.second.add(atom, -factor);
      for (const Index::Part& mine : got.parts()) {
        if (!terms_.indices[mine.atom].is_data() || mine.factor != factor) continue;
        plain.first.add(mine.atom, -factor);
        walk(terms_.indices[mine.atom].source, terms_.indices[atom].source);
      }
    }
    if ((terms_.indices.free(plain.second) & unknowns_).any()) pairs.push_back(std::move(plain));
  }

  const Terms& terms_;
  const Variables& unknowns_;
  std::set<std::pair<TermId, TermId>> seen_;
};

}  // namespace

Guesser::Guesser(Terms& terms, const Term& fold) : terms_(terms), fold_(fold) {}

bool Guesser::offer(const Guess& guess, const Accept& accept) {
  if (!accept(guess.position)) return false;
  accepted_.push_back(guess.key);
  used_.insert(guess.key);
  return true;
}

void Guesser::forget_after(size_t count) {
  for (; accepted_.size() > count; accepted_.pop_back()) {
    used_.erase(used_.find(accepted_.back()));
    if (accepted_.back().first == 0)
      first_unused_ = std::clamp<int64_t>(accepted_.back().second.offset(), 0, first_unused_);
  }
}

std::vector<Shape> Guesser::shapes_for(const Range& guard) const {
  std::vector<Shape> shapes;
  std::ranges::copy_if(terms_.splits, std::back_inserter(shapes),
                       [&](const Shape& shape) { return element_count(shape) == guard.count; });
  if (shapes.empty()) shapes.push_back({guard.count});
  return shapes;
}

/// The guard counts the points of a shape. Its last axis is taken in vectors, or is their tail.
void Guesser::add_guesses(const Range& guard, const Shape& counted, std::vector<Guess>& guesses) {
  const int64_t vectors = counted.back();
  const int64_t total = terms_.indices[fold_.variable()].extent;
  if (total % (guard.count / vectors) != 0) return;
  Shape axes = counted;
  const int64_t length = axes.back() = total / (guard.count / vectors);
  std::vector<Index> point = terms_.indices.coordinates(guard.index, counted);
  const Index vector = point.back();
  const auto add = [&](int64_t lanes, int64_t offset) {
    point.back() = vector * lanes + offset;
    const Index position = flattened(point, axes);
    guesses.push_back({position, {guard.count, fold_.index.is_constant() ? Index(offset) : position}});
  };
  for (int64_t lanes = 1; lanes <= kernel::kMaxVectorBytes; lanes *= 2) {
    for (int64_t lane = 0; length / lanes == vectors && lane < lanes; ++lane) add(lanes, lane);
  }
  if (vectors < std::min(length, kernel::kMaxVectorBytes)) add(1, length - vectors);
}

/// A scatter counts vectors of rows with one guard, and the points of a row with the next.
void Guesser::add_guesses(const Range& rows, const Range& points, std::vector<Guess>& guesses) {
  const int64_t lanes = terms_.indices[fold_.variable()].extent / rows.count / points.count;
  const auto position_in = [&](const Range& guard, const Shape& shape) {
    return flattened(terms_.indices.coordinates(guard.index, shape), shape);
  };
  for (const Shape& of_rows : lanes <= kernel::kMaxVectorBytes ? shapes_for(rows) : std::vector<Shape>{}) {
    for (const Shape& of_points : shapes_for(points)) {
      const Index first = position_in(rows, of_rows) * (lanes * points.count) + position_in(points, of_points);
      for (int64_t lane = 0; lane < lanes; ++lane)
        guesses.push_back({first + (lane * points.count), {points.count, Index(lane)}});
    }
  }
}

std::vector<Guesser::Guess> Guesser::by_guards(const Contribution& where) {
  Range all_loops{Index(), 1};
  Variables looped;
  for (const auto& [variable, count] : where.loops) {
    const int64_t extent = terms_.indices[variable].extent;
    all_loops = {all_loops.index * extent + Index::of(variable), checked_mul(all_loops.count, extent)};
    looped |= terms_.indices[variable].free;
  }
  std::vector<Range> guards;
  if (!where.loops.empty()) guards.push_back(all_loops);
  for (const Contribution::Guard& guard : where.guards) {
    if (!fold_.index.is_constant() || (terms_.indices.free(guard.range.index) & looped).any())
      guards.push_back(guard.range);
  }
  std::vector<Guess> guesses;
  if (fold_.sort == Term::Sort::Update && guards.size() > 2)
    add_guesses(guards[guards.size() - 2], guards.back(), guesses);
  for (const Range& guard : std::views::reverse(guards)) {
    for (Shape shape : shapes_for(guard)) {
      if (!shape.empty()) add_guesses(guard, shape, guesses);
      // An axis that is just one vector long has no coordinate.
      shape.push_back(1);
      add_guesses(guard, shape, guesses);
    }
  }
  return guesses;
}

std::optional<Index> Guesser::by_addresses(TermId leaf, const Variables& taken) {
  if (!by_axes_ || (axes_.all & taken).any()) {
    axes_ = RowAxes::of(terms_.indices, axes_of(terms_, fold_), taken);
    by_axes_ = body_over(terms_, fold_, axes_);
  }
  AddressPairs addresses(terms_, axes_.all);
  addresses.walk(leaf, *by_axes_);
  Bindings solved;
  for (const auto& [got, wanted] : addresses.pairs) {
    if (const auto more = terms_.indices.solve(Substitution(terms_, solved)(wanted), axes_.all, got))
      solved.insert(solved.end(), more->begin(), more->end());
  }
  if (solved.size() < axes_.shape.size()) return std::nullopt;
  return Substitution(terms_, solved)(axes_.position());
}

bool Guesser::in_turn(const Accept& accept) {
  constexpr int64_t kMostTries = 4096;
  if (!fold_.index.is_constant()) return offer({fold_.index - 1, {-1, fold_.index}}, accept);
  while (used_.contains({0, Index(first_unused_)})) ++first_unused_;
  const int64_t end = std::min(fold_.index.offset(), first_unused_ + kMostTries);
  for (int64_t position = first_unused_; position < end; ++position) {
    const Key key(0, Index(position));
    if (!used_.contains(key) && offer({key.second, key}, accept)) return true;
  }
  return false;
}

bool Guesser::try_each(TermId leaf, const Contribution& where, const Variables& taken, const Accept& accept) {
  const std::vector<Guess> guesses = by_guards(where);
  for (const bool is_used : {false, true}) {
    const auto is_taken = [&](const Guess& guess) {
      return used_.contains(guess.key) == is_used && offer(guess, accept);
    };
    if (std::ranges::any_of(guesses, is_taken)) return true;
  }
  if (const std::optional<Index> position = by_addresses(leaf, taken)) {
    if (offer({*position, {0, *position}}, accept)) return true;
    // An address shows the element for certain, unless the graph has a choice or two operands have changed places.
    if (fold_.index.is_constant() && fold_.index.offset() > kernel::kWarpSize) return false;
  }
  return where.loops.empty() && in_turn(accept);
}

std::set<std::vector<AtomId>> memory_orders(const Terms& terms, const RowAxes& axes, TermId body) {
  AddressPairs addresses(terms, axes.all);
  addresses.walk(body, body);
  std::set<std::vector<AtomId>> orders;
  for (const auto& pair : addresses.pairs) {
    std::vector<AtomId> order = axes.variables;
    std::ranges::sort(order, {}, [&](AtomId axis) {
      const int64_t stride = std::abs(pair.second.factor(axis));
      return std::tuple(stride != 0, -stride, std::ranges::find(axes.variables, axis));
    });
    if (order != axes.variables) orders.insert(std::move(order));
  }
  return orders;
}

}  // namespace fuseproof::checker::values
