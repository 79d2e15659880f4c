// What a storage holds, as a term. Terms are over bytes, so a dtype view is a view like any other.
//
//   %t = neg(%x)                  Leaf "neg" of (x, all)
//   copy_(%row_of_x, %t_row)      Write over x: the bytes of that row now come from (neg, that row)
//   %c = clone(%x)                Write over nothing: all of its bytes come from the last term
//
// Arithmetic is uninterpreted, and terms are interned, so equal terms have one id. A move only says where its bytes
// come from, so `trace` can follow a box of positions through moves without looking at single elements.

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/id.h"
#include "compiler/ir/shape.h"
#include "compiler/plan/affine.h"
#include "oracle/checker/rewrites/symbol.h"
#include "oracle/checker/strided_set.h"

namespace fuseproof::checker {

enum class ContentId : uint32_t {};

/// Names one byte of a content for each point of some box.
struct Ref {
  ContentId content{};
  Affine position;

  auto operator<=>(const Ref&) const = default;
};

/// A tensor as a box of bytes. The box has the tensor's shape, and then an axis for the bytes of one element.
struct TensorBytes {
  Shape box;
  Ref ref;
};

/// Summarises a run of writes, each over the next, so that a trace can skip them together. A byte outside their range
/// or columns comes straight from the term under them all.
struct WriteRun {
  int64_t length = 0;
  ContentId under{};
  int64_t first_byte = 0;
  int64_t last_byte = 0;
  Columns columns = {};
};

struct Term {
  enum class Kind : uint8_t { Undefined, Leaf, Write, Phi };

  Kind kind = Kind::Undefined;
  int64_t bytes = 0;
  JoinId latest_join{};  ///< This is the last join that the term depends on, which for a phi is its own.
  std::vector<TensorBytes> operands = {};  ///< A write has one: its source, over the axes of `target`.

  Symbol symbol = {};            ///< A leaf is this function of its operands.
  std::string description = {};  ///< It names the leaf in a witness, and is no part of its identity.
  int64_t element_bytes = 1;

  ContentId base{};    ///< A write keeps the other bytes of this term.
  Affine target = {};  ///< Each stride is larger than the reach of those after it, and the last is 1.
  WriteRun run = {};   ///< This write is the newest of the run.

  std::vector<ContentId> incoming = {};  ///< A phi has one of these for each edge of its join.
};

struct Join {
  bool is_loop_head = false;
  std::vector<std::string> edges = {};  ///< Each has a phrase that says, in a witness, how it is reached.
};

/// For some joins, the edge by which each is known to have been reached. All the phis of one join take the same edge.
using Edges = std::map<JoinId, size_t>;

/// A box must be divided before it can be traced further: `axis` either ends after `at` points, or, with `is_factor`,
/// becomes two axes, the inner of `at` points.
struct Division {
  size_t axis = 0;
  int64_t at = 1;
  bool is_factor = false;
};

/// Adds the parts of a goal to those that are pending. A goal has a `box`, and `sides` that are refs over it.
template <class Goal>
void divide(Goal goal, Division division, std::vector<Goal>& pending) {
  const auto axis = static_cast<VarId>(division.axis);
  const int64_t size = goal.box[division.axis];
  if (division.is_factor && size % division.at == 0) {
    for (Ref& side : goal.sides) {
      const int64_t stride = side.position.stride(axis);
      side.position +=
          Affine::of(axis, stride * (division.at - 1)) + Affine::of(static_cast<VarId>(goal.box.size()), stride);
    }
    goal.box[division.axis] /= division.at;
    goal.box.push_back(division.at);
  } else {
    const int64_t length = division.is_factor ? size - (size % division.at) : division.at;
    Goal& rest = pending.emplace_back(goal);
    rest.box[division.axis] -= length;
    for (Ref& side : rest.sides) side.position += Affine(length * side.position.stride(axis));
    goal.box[division.axis] = length;
  }
  pending.push_back(std::move(goal));
}

class Contents {
 public:
  Contents() { joins.add({}); }

  const Term& operator[](ContentId id) const { return terms_[id]; }

  ContentId undefined(int64_t bytes) { return intern({.bytes = bytes}); }
  ContentId leaf(Term term);

  /// Returns `base` with the source written over it, at the byte that `target` gives for each point of the source's
  /// box. No two points may have the same byte.
  ContentId write(ContentId base, const Affine& target, TensorBytes source);

  ContentId phi(JoinId join, std::vector<ContentId> incoming);

  /// A loop's phi gets its later edges once the body has run.
  ContentId open_phi(JoinId join, ContentId first);
  void add_edge(ContentId phi, ContentId incoming) { terms_[phi].incoming.push_back(incoming); }

  /// Follows `ref` back through writes, and through the phis whose edges are known, to a leaf, another phi or undefined
  /// bytes. If the points of the box go different ways before that, it stops there and says how to divide the box.
  std::optional<Division> trace(Ref& ref, const Shape& box, const Edges& edges = {}) const;

  IdVector<JoinId, Join> joins;

 private:
  ContentId intern(Term term);
  WriteRun run_from(const WriteRun& one) const;

  IdVector<ContentId, Term> terms_;
  std::map<std::pair<std::vector<int64_t>, Symbol>, ContentId> known_;
};

}  // namespace fuseproof::checker
