#include "oracle/checker/values/terms.h"

#include <algorithm>

#include "compiler/ir/error.h"

namespace fuseproof::checker::values {
namespace {

using Kind = Term::Kind;
using Sort = Term::Sort;

/// The walks over terms are recursive, and this keeps them within the stack.
constexpr int kDeepest = 1500;

auto key_of(const Term& t) {
  return std::tie(t.kind, t.dtype, t.sort, t.op, t.operands, t.number, t.index, t.is_piece);
}

ScalarOp on(DType dtype, ScalarOp op) {
  const Identities* row = dtype == DType::Bool ? identities_of(op) : nullptr;
  return row != nullptr ? row->on_bools.value_or(op) : op;
}

}  // namespace

TermId Terms::intern(Term term, std::span<const TermId> operands) {
  term.arity = static_cast<uint8_t>(operands.size());
  std::ranges::copy(operands, term.operands.begin());
  size_t hash = (term.index.hash() * 31) + (index_of(term.kind) * 64) + index_of(term.op);
  hash = (hash * 1'000'003) + static_cast<size_t>(term.number) + (static_cast<size_t>(term.number) >> 32);
  for (TermId operand : operands) hash = (hash * 1'000'003) + index_of(operand);
  for (auto [at, end] = known_.equal_range(hash); at != end; ++at) {
    if (key_of((*this)[at->second]) == key_of(term)) return at->second;
  }

  const auto inherit = [&](const Term& from) {
    term.free |= from.free;
    term.depth = std::max(term.depth, from.depth + 1);
    term.is_tainted |= from.is_tainted;
    term.has_choice |= from.has_choice && term.kind != Kind::Fold;
    term.reads_data |= from.reads_data;
  };
  for (TermId operand : operands) inherit((*this)[operand]);
  if (term.kind == Kind::Fold) term.free &= ~indices[term.variable()].free;
  term.free |= indices.free(term.index);
  const auto inherit_from_data = [&](const auto& self, const Index& index) -> void {
    for (const Index::Part& part : index.parts()) {
      const Atom& atom = indices[part.atom];
      if (atom.is_data()) inherit((*this)[atom.source]);
      if (atom.kind != Atom::Kind::Variable) self(self, atom.of);
    }
  };
  inherit_from_data(inherit_from_data, term.index);
  if (term.depth > kDeepest) unsupported({}, "a term is more than {} operations deep", kDeepest);

  const auto id = static_cast<TermId>(terms_.size());
  terms_.push_back(std::move(term));
  known_.emplace(hash, id);
  return id;
}

TermId Terms::unknown(const std::string& why) {
  const auto found = std::ranges::find(reasons_, why) - reasons_.begin();
  if (found == std::ssize(reasons_)) reasons_.push_back(why);
  return intern({.number = found, .is_tainted = true});
}

std::optional<std::string> Terms::why_unknown(TermId id) const {
  const Term& term = (*this)[id];
  if (term.kind == Kind::Unknown) return reasons_[static_cast<size_t>(term.number)];
  for (TermId operand : std::span(term.operands).first(term.arity)) {
    if ((*this)[operand].is_tainted) return why_unknown(operand);
  }
  return std::nullopt;
}

TermId Terms::constant(DType dtype, Scalar scalar) {
  const double real = std::isnan(scalar.real) ? reference::kNan : scalar.real;
  return intern({.kind = Kind::Constant,
                 .dtype = dtype,
                 .number = is_float(dtype) ? std::bit_cast<int64_t>(real) : scalar.integer});
}

TermId Terms::element(SourceId source, DType dtype, Index index) {
  return intern({.kind = Kind::Element,
                 .dtype = dtype,
                 .number = static_cast<int64_t>(source),
                 .index = std::move(index),
                 .reads_data = true});
}

TermId Terms::position(Index index) {
  if (index.is_constant()) return constant(DType::I64, {index.offset()});
  return intern({.kind = Kind::Position, .dtype = DType::I64, .index = std::move(index)});
}

TermId Terms::apply(ScalarOp op, std::span<const TermId> operands) {
  for (TermId operand : operands) {
    if ((*this)[operand].kind == Kind::Unknown) return operand;
  }
  const Term& last = (*this)[operands.back()];
  // A graph's terms hold 16-bit values in f32, so a choice between two is stated there too.
  if (op == ScalarOp::Select && is_half(last.dtype)) {
    return cast(apply(op, {operands[0], cast(operands[1], DType::F32), cast(operands[2], DType::F32)}), last.dtype);
  }
  return intern({.kind = Kind::Apply,
                 .dtype = is_comparison(op) ? DType::Bool : last.dtype,
                 .sort = last.sort,
                 .op = last.sort == Sort::Scalar ? on(last.dtype, op) : op,
                 .has_choice = op == ScalarOp::Select},
                operands);
}

TermId Terms::cast(TermId term, DType to) {
  const Term& from = (*this)[term];
  if (from.kind == Kind::Unknown || from.dtype == to) return term;
  if (from.kind == Kind::Constant) return constant(to, reference::convert(from.scalar(), from.dtype, to));
  if (from.kind == Kind::Guarded) return guarded(from.range(), cast(from.operands[0], to), cast(from.operands[1], to));
  if (const std::optional<DType> between = cast_passes_through(from.dtype, to)) return cast(cast(term, *between), to);
  const bool is_undone = from.is(ScalarOp::Cast) && (*this)[from.operands[0]].dtype == to;
  if (is_undone && is_exact_widening(to, from.dtype)) return from.operands[0];
  if (from.kind == Kind::MayRound && static_cast<DType>(from.number) == to) return cast(from.operands[0], to);
  return intern({.kind = Kind::Apply, .dtype = to, .op = ScalarOp::Cast}, {{term}});
}

TermId Terms::function(reference::MathFunction function, TermId operand) {
  if ((*this)[operand].kind == Kind::Unknown) return operand;
  return intern({.kind = Kind::Function, .dtype = (*this)[operand].dtype, .number = static_cast<int64_t>(function)},
                {{operand}});
}

TermId Terms::bits(TermId term, DType as) {
  const Term& from = (*this)[term];
  if (from.kind == Kind::Unknown || from.dtype == as) return term;
  return from.kind == Kind::Bits ? bits(from.operands[0], as) : intern({.kind = Kind::Bits, .dtype = as}, {{term}});
}

TermId Terms::guarded(const Range& range, TermId inside, TermId outside) {
  if (inside == outside) return inside;
  if (range.index.is_constant())
    return range.index.offset() >= 0 && range.index.offset() < range.count ? inside : outside;
  const Term& typed = (*this)[(*this)[inside].kind == Kind::Unknown ? outside : inside];
  return intern({.kind = Kind::Guarded,
                 .dtype = typed.dtype,
                 .sort = typed.sort,
                 .number = range.count,
                 .index = range.index,
                 .has_choice = true},
                {{inside, outside}});
}

TermId Terms::fold(ScalarOp op, AtomId variable, Index count, TermId body) {
  const Term& typed = (*this)[body];
  if (typed.kind == Kind::Unknown) return body;
  return intern({.kind = Kind::Fold,
                 .dtype = typed.dtype,
                 .sort = typed.sort,
                 .op = typed.sort == Sort::Scalar ? on(typed.dtype, op) : op,
                 .number = static_cast<int64_t>(variable),
                 .index = std::move(count)},
                {{body}});
}

TermId Terms::fold(ScalarOp op, AtomId variable, TermId body) {
  return fold(op, variable, Index(indices[variable].extent), body);
}

TermId Terms::piece(TermId term) {
  Term copy = (*this)[term];
  if (copy.kind == Kind::Unknown) return term;
  copy.is_piece = true;
  const std::array operands = copy.operands;
  const size_t arity = copy.arity;
  return intern(std::move(copy), std::span(operands).first(arity));
}

TermId Terms::pair(TermId value, TermId position) {
  const Term& a = (*this)[value];
  const Term& b = (*this)[position];
  if (a.kind == Kind::Unknown || b.kind == Kind::Unknown) return a.kind == Kind::Unknown ? value : position;
  if (a.kind == Kind::Field && b.kind == Kind::Field && a.operands == b.operands && a.number == 0 && b.number == 1)
    return a.operands[0];
  if (a.kind == Kind::Guarded && b.kind == Kind::Guarded && a.range() == b.range())
    return guarded(a.range(), pair(a.operands[0], b.operands[0]), pair(a.operands[1], b.operands[1]));
  return intern({.kind = Kind::Pair, .dtype = a.dtype, .sort = Sort::Pair}, {{value, position}});
}

TermId Terms::field(TermId pair, size_t number) {
  const Term& both = (*this)[pair];
  if (both.kind == Kind::Unknown) return pair;
  return intern(
      {.kind = Kind::Field, .dtype = number == 0 ? both.dtype : DType::I64, .number = static_cast<int64_t>(number)},
      {{pair}});
}

TermId Terms::update(Index index, TermId value) {
  return intern({.kind = Kind::Update, .dtype = (*this)[value].dtype, .sort = Sort::Update, .index = std::move(index)},
                {{value}});
}

TermId Terms::carried(int64_t number, DType dtype, const Variables& free) {
  return intern({.kind = Kind::Carried, .dtype = dtype, .number = number, .free = free, .is_tainted = true});
}

TermId Terms::may_round(TermId term, DType half) {
  const Term& value = (*this)[term];
  const bool is_widened = value.is(ScalarOp::Cast) && (*this)[value.operands[0]].dtype == half;
  const bool is_open = value.kind == Kind::MayRound && static_cast<DType>(value.number) == half;
  if (value.kind == Kind::Unknown || is_widened || is_open) return term;
  return intern({.kind = Kind::MayRound, .number = static_cast<int64_t>(half)}, {{term}});
}

TermId Terms::either(TermId a, TermId b) {
  if (a == b || (*this)[b].kind == Kind::Unknown) return a;
  if ((*this)[a].kind == Kind::Unknown) return b;
  return intern({.kind = Kind::Either, .dtype = (*this)[a].dtype, .sort = (*this)[a].sort}, {{a, b}});
}

TermId Terms::neutral(ScalarOp op, TermId example) {
  const Term& like = (*this)[example];
  // This update has no operand, so it brings nothing.
  if (like.sort == Sort::Update) return intern({.kind = Kind::Constant, .dtype = like.dtype, .sort = Sort::Update});
  const TermId value = constant(like.dtype, identities_of(op)->neutral(like.dtype));
  return like.sort == Sort::Scalar ? value : pair(value, constant(DType::I64, {std::numeric_limits<int64_t>::max()}));
}

Index Terms::looked_up(TermId term, int64_t extent, int64_t stride, size_t origin) {
  if (extent == 1 || stride == 0) return indices.datum(Atom::Kind::Check, term, extent, origin, (*this)[term].free);
  return indices.datum(Atom::Kind::Datum, term, extent, origin, (*this)[term].free) * stride;
}

TermId Terms::rebuilt(const Term& term, std::span<const TermId> operands, Index index) {
  const TermId whole = with_parts(term, operands, std::move(index));
  return term.is_piece ? piece(whole) : whole;
}

TermId Terms::with_parts(const Term& term, std::span<const TermId> operands, Index index) {
  switch (term.kind) {
    case Kind::Element: return element(static_cast<SourceId>(term.number), term.dtype, std::move(index));
    case Kind::Position: return position(std::move(index));
    case Kind::Apply: return term.op == ScalarOp::Cast ? cast(operands[0], term.dtype) : apply(term.op, operands);
    case Kind::Function: return function(static_cast<reference::MathFunction>(term.number), operands[0]);
    case Kind::Bits: return bits(operands[0], term.dtype);
    case Kind::Guarded: return guarded({std::move(index), term.number}, operands[0], operands[1]);
    case Kind::Fold: return fold(term.op, term.variable(), std::move(index), operands[0]);
    case Kind::Pair: return pair(operands[0], operands[1]);
    case Kind::Field: return field(operands[0], static_cast<size_t>(term.number));
    case Kind::Update: return update(std::move(index), operands[0]);
    case Kind::MayRound: return may_round(operands[0], static_cast<DType>(term.number));
    case Kind::Either: return either(operands[0], operands[1]);
    case Kind::Unknown:
    case Kind::Constant:
    case Kind::Carried: break;
  }
  internal_error("a term without parts cannot be rebuilt");
}

}  // namespace fuseproof::checker::values
