// The integers of the term language: positions in a storage, and the conditions on them.
//
// An index is a sum of atoms, each times a number. Atoms are interned and bounded, so most equal indices are equal as
// written. A remainder is its dividend less a multiple of the quotient, which makes a position that was taken apart and
// put together again cancel down to itself.

#pragma once

#include <bitset>
#include <compare>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/id.h"
#include "compiler/ir/shape.h"
#include "compiler/plan/affine.h"

namespace fuseproof::checker::values {

enum class AtomId : uint32_t {};
enum class TermId : uint32_t {};

/// A set of variables, with one bit for each.
using Variables = std::bitset<256>;

class Index {
 public:
  struct Part {
    AtomId atom{};
    int64_t factor = 0;
    auto operator<=>(const Part&) const = default;
  };

  Index() = default;
  explicit Index(int64_t offset) : offset_(offset) {}
  static Index of(AtomId atom, int64_t factor = 1);

  int64_t offset() const { return offset_; }
  /// They are sorted by atom, and no factor is 0.
  const std::vector<Part>& parts() const { return parts_; }
  int64_t factor(AtomId atom) const;
  bool is_constant() const { return parts_.empty(); }
  size_t hash() const;

  Index& add(const Index& other, int64_t factor = 1);
  Index& add(AtomId atom, int64_t factor);
  friend Index operator+(Index a, const Index& b) { return std::move(a.add(b)); }
  friend Index operator-(Index a, const Index& b) { return std::move(a.add(b, -1)); }
  friend Index operator+(Index a, int64_t b) { return std::move(a.add(Index(b))); }
  friend Index operator-(Index a, int64_t b) { return std::move(a.add(Index(b), -1)); }
  Index operator*(int64_t factor) const { return std::move(Index().add(*this, factor)); }
  auto operator<=>(const Index&) const = default;

 private:
  int64_t offset_ = 0;
  std::vector<Part> parts_;
};

/// Both ends are included.
struct Bounds {
  int64_t low = 0;
  int64_t high = 0;
};

struct Atom {
  enum class Kind : uint8_t {
    Variable,
    Quotient,    ///< This is `of / divisor`, rounded down.
    Coordinate,  ///< This is `of / divisor % extent`, which a `split` binds. It has its own bounds, so it stays whole.
    Datum,       ///< This is the value of the term `source`. A value out of range is an error, and so has no result.
    Check,       ///< This is 0. It stands for a datum that moves no address, but must be in range all the same.
  };

  Kind kind = Kind::Variable;
  Index of = {};
  int64_t divisor = 1;
  int64_t extent = 1;
  TermId source{};
  size_t origin = 0;  ///< For a datum, this tells the statements apart that look one up. It is no part of its value.

  Bounds bounds = {};
  Variables free = {};
  std::string name = {};  ///< Only a variable has this, and `number`, which is its bit in a set.
  size_t number = 0;

  bool is_data() const { return kind == Kind::Datum || kind == Kind::Check; }
};

/// The condition that `index` is at least 0 and below `count`.
struct Range {
  Index index;
  int64_t count = 1;
  auto operator<=>(const Range&) const = default;
};

/// Each variable is paired with the index that takes its place.
using Bindings = std::vector<std::pair<AtomId, Index>>;

class Indices {
 public:
  const Atom& operator[](AtomId atom) const { return atoms_[atom]; }

  /// Makes a new variable, which runs from 0 to `extent` - 1.
  AtomId variable(std::string name, int64_t extent);
  /// Returns a variable that only binders use, and that is not in `taken`. Equal requests get equal answers.
  AtomId fresh(int64_t extent, const Variables& taken);
  /// One of extent 1 needs no variable.
  Index axis(std::string name, int64_t extent);

  Index quotient(const Index& dividend, int64_t divisor);
  Index remainder(const Index& dividend, int64_t divisor);
  Index coordinate(const Index& flat, int64_t divisor, int64_t extent);
  /// Returns the point of `shape` whose row-major position is `flat`.
  std::vector<Index> coordinates(const Index& flat, const Shape& shape);
  /// Only `Terms` calls this, since it knows what the source depends on.
  Index datum(Atom::Kind kind, TermId source, int64_t extent, size_t origin, const Variables& free);

  Bounds bounds(const Index& index) const;
  Variables free(const Index& index) const;
  /// Returns the condition that the index is not negative.
  Range not_negative(Index index) const;
  /// Returns conditions that do not overlap, of which one holds just where `range` does not.
  std::vector<Range> complement(const Range& range) const;

  /// Solves `sum == target` for the unknown variables, as one reads the digits of a number. That needs each one's
  /// factor to exceed all that the smaller ones reach, so there is at most one solution. It is one only where each
  /// digit is in range and the sum comes out, which the caller must check. An unknown that the sum lacks is left out.
  std::optional<Bindings> solve(const Index& sum, const Variables& unknowns, const Index& target);

 private:
  Index intern(Atom atom);
  Bounds plain_bounds(const Index& index) const;
  std::optional<Index> quotient_without_carry(const Index& dividend, int64_t divisor) const;
  std::optional<Index> quotient_by_a_factor(const Index& dividend, int64_t divisor);

  IdVector<AtomId, Atom> atoms_;
  std::map<std::tuple<Atom::Kind, int64_t, int64_t, TermId, size_t, Index>, AtomId> known_;
  std::vector<AtomId> fresh_;
  size_t variables_ = 0;
};

/// Puts `replacements[i]` in the place of the affine function's variable i.
Index index_of(const Affine& affine, const std::vector<Index>& replacements);

/// Returns the row-major position of a point.
Index flattened(const std::vector<Index>& point, const Shape& shape);

using fuseproof::index_of;

}  // namespace fuseproof::checker::values
