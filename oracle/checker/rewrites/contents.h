// What a storage holds, as a term. Terms are over bytes, so a dtype view is a view like any other.
//
//   %t = neg(%x)                  Leaf "neg" of (x, all)
//   copy_(%row_of_x, %t_row)      Write over x: the bytes of that row now come from (neg, that row)
//   %c = clone(%x)                Write over nothing: all of its bytes come from the last term
//
// Arithmetic is uninterpreted, and equal terms are one. Moves have no meaning but where their bytes come from, so
// `trace` can follow a box of positions through them without looking at single elements.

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

/// A byte of a content for each point of some box.
struct Ref {
  ContentId content{};
  Affine position;

  auto operator<=>(const Ref&) const = default;
};

/// A tensor's bytes: its shape, and then an axis for the bytes of one element.
struct TensorBytes {
  Shape box;
  Ref ref;
};

/// A run of writes, each over the next. A byte outside their range or columns comes straight from what lies under them
/// all.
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

/// The edge by which some joins are known to have been reached.
using Edges = std::map<JoinId, size_t>;

/// A box must be divided before it can be traced further: `axis` either ends after `at` points, or, with `is_factor`,
/// becomes two axes, the inner of `at` points.
struct Division {
  size_t axis = 0;
  int64_t at = 1;
  bool is_factor = false;
};

class Contents {
 public:
  Contents() { joins.add({}); }

  const Term& operator[](ContentId id) const { return terms_[id]; }

  ContentId undefined(int64_t bytes) { return intern({.bytes = bytes}); }
  ContentId leaf(Term term);

  /// `base`, with the source at the bytes that `target` gives for each point of its box. No two may be the same.
  ContentId write(ContentId base, const Affine& target, TensorBytes source);

  ContentId phi(JoinId join, std::vector<ContentId> incoming);

  /// A loop's phi gets its later edges once the body has run.
  ContentId open_phi(JoinId join, ContentId first);
  void add_edge(ContentId phi, ContentId incoming) { terms_[phi].incoming.push_back(incoming); }

  /// Moves `ref` back to a leaf, a phi or nothing, or else as far as all of the box goes one way.
  std::optional<Division> trace(Ref& ref, const Shape& box, const Edges& edges = {}) const;

  IdVector<JoinId, Join> joins;

 private:
  ContentId intern(Term term);
  WriteRun run_from(const WriteRun& one) const;

  IdVector<ContentId, Term> terms_;
  std::map<std::pair<std::vector<int64_t>, Symbol>, ContentId> known_;
};

}  // namespace fuseproof::checker
