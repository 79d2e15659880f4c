// The terms in which the values of elements are stated, for kernels, for Inductor's loops and for graphs alike.
//
// A term is one scalar, as a function of bounded variables. What code computes is kept as it was computed, with nothing
// regrouped. What a graph gives may leave choices open, as the numerics profile does. Terms are interned, so equal
// terms have one id.

#pragma once

#include <array>
#include <deque>
#include <set>
#include <unordered_map>

#include "oracle/checker/values/identities.h"
#include "oracle/checker/values/index.h"
#include "oracle/reference/bounds.h"

namespace fuseproof::checker::values {

/// Some memory that both sides read, in one of its versions.
enum class SourceId : uint32_t {};

struct Term {
  enum class Kind : uint8_t {
    Unknown,   ///< It stands for what was not understood, and equals nothing. `number` says why.
    Constant,  ///< `number` is the integer, or the bits of the double.
    Element,   ///< This is the element `index` of the source `number`.
    Position,  ///< This is `index` as an i64.
    Apply,     ///< This is `op` of the operands.
    Function,  ///< This is the `MathFunction` `number` of the operand, for one that kernels lack.
    Bits,      ///< This has the bits of the operand, whose dtype is of the same size.
    Guarded,   ///< This is the first operand where `index` is at least 0 and below `number`, and else the second.
    Fold,      ///< `op` combines the operand for each value of the variable `number` below `index`, in some order.
    Pair,      ///< A value and its position. `Max` and `Min` of two pairs pick one, as `argmax` and `argmin` do.
    Field,     ///< This is the value of a pair if `number` is 0, and else its position.
    Update,    ///< A scatter brings the operand to the element `index`. `Add` joins updates that add, and `Or` others.
    Carried,   ///< It stands for what the register `number` holds as an iteration starts, until the loop is closed.
    MayRound,  ///< This is the operand, rounded to the 16-bit dtype `number` or not.
    Either,    ///< Both operands are right.
  };
  /// `dtype` is that of a pair's value, and of what an update brings.
  enum class Sort : uint8_t { Scalar, Pair, Update };

  Kind kind = Kind::Unknown;
  DType dtype = DType::F32;
  Sort sort = Sort::Scalar;
  ScalarOp op = ScalarOp::Move;
  uint8_t arity = 0;
  std::array<TermId, 3> operands = {};
  int64_t number = 0;
  Index index = {};
  /// No register ever holds this `Apply` or `Fold`. It gathers some of what is folded into a total, so it may be taken
  /// apart within a reduction, and has no value of its own.
  bool is_piece = false;

  // These follow from the fields above.
  Variables free = {};
  int depth = 0;
  bool is_tainted = false;  ///< An unknown or carried term lies under it.
  bool has_choice = false;  ///< A `Guarded` or a `Select` lies under it, outside any fold.
  bool reads_data = false;  ///< An element lies under it.

  bool is(ScalarOp wanted) const { return kind == Kind::Apply && op == wanted; }
  Range range() const { return {index, number}; }
  AtomId variable() const { return static_cast<AtomId>(number); }
  Scalar scalar() const { return is_float(dtype) ? Scalar{.real = std::bit_cast<double>(number)} : Scalar{number}; }
};

class Terms {
 public:
  Terms() { unknown("nothing was computed"); }

  /// The reference stays valid as terms are added.
  const Term& operator[](TermId id) const { return terms_[index_of(id)]; }
  size_t size() const { return terms_.size(); }

  TermId unknown(const std::string& why);
  /// Returns the reason of an unknown term under this one, if there is any.
  std::optional<std::string> why_unknown(TermId id) const;

  TermId constant(DType dtype, Scalar scalar);
  TermId number(DType dtype, double real) {
    return constant(dtype, reference::convert({.real = real}, DType::F64, dtype));
  }
  TermId element(SourceId source, DType dtype, Index index);
  TermId position(Index index);
  /// `op` is neither `Move` nor `Cast`.
  TermId apply(ScalarOp op, std::initializer_list<TermId> operands) { return apply(op, std::span(operands)); }
  TermId apply(ScalarOp op, std::span<const TermId> operands);
  TermId cast(TermId term, DType to);
  TermId function(reference::MathFunction function, TermId operand);
  TermId bits(TermId term, DType as);
  TermId guarded(const Range& range, TermId inside, TermId outside);
  TermId fold(ScalarOp op, AtomId variable, Index count, TermId body);
  TermId fold(ScalarOp op, AtomId variable, TermId body);
  TermId piece(TermId term);
  TermId pair(TermId value, TermId position);
  TermId field(TermId pair, size_t number);
  TermId update(Index index, TermId value);
  /// `free` has all that the register's content may depend on.
  TermId carried(int64_t number, DType dtype, const Variables& free);
  TermId may_round(TermId term, DType half);
  TermId either(TermId a, TermId b);
  /// Returns the term that `op` may fold in any number of times, for operands like `example`.
  TermId neutral(ScalarOp op, TermId example);
  /// Returns `stride` times an i64 term, as an index. The term is assumed to lie below `extent`.
  Index looked_up(TermId term, int64_t extent, int64_t stride = 1, size_t origin = 0);

  /// Makes the term again with other operands and another index, and simplifies it as its maker would.
  TermId rebuilt(const Term& term, std::span<const TermId> operands, Index index);

  Indices indices;
  // These two only guide the search for a reduction's elements. They are the axes that the variable of a graph's fold
  // runs over, and the shapes into which the code splits its numbers.
  std::map<AtomId, Shape> axes;
  std::set<Shape> splits;

 private:
  TermId with_parts(const Term& term, std::span<const TermId> operands, Index index);
  TermId intern(Term term, std::span<const TermId> operands = {});

  std::deque<Term> terms_;
  std::unordered_multimap<size_t, TermId> known_;
  std::vector<std::string> reasons_;
};

}  // namespace fuseproof::checker::values
