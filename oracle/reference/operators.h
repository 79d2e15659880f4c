// What each operator means. The oracle has one entry for each, and derives everything else from it:
//
//   computes_in   the dtype to which the operands are converted
//   results       the dtype of each result; an operator may have several
//   map           the results' shape, which operand elements each of their elements needs, and what it is made of them
//   view          whether, for these strides, the results share the first operand's storage instead
//
// The entries share nothing with the compiler's type rules or lowerings, and an operator need not have a lowering.

#pragma once

#include <variant>

#include "oracle/reference/pointwise.h"
#include "oracle/reference/rearrange.h"
#include "oracle/reference/rows.h"

namespace fuseproof::reference {

/// The result depends on no operand's elements.
struct Creation {
  Shape (*shape)(const Node&, const Tensors&);
  Row (*elements)(const Node&, DType, int64_t count);
};

/// The operands are broadcast to one shape, and each result element is computed from those at its own position.
/// A rule is null if the type rules refuse that kind of dtype.
struct Arithmetical {
  int64_t (*on_integers)(const IntegerPoint&);
  Element (*on_floats)(const Point&);
  /// As in PyTorch, a number that scales or shifts is not rounded to 16 bits, where one that is compared or stored is.
  bool keeps_numbers_wide = false;
  /// An integer in the second place must not be 0.
  bool divides = false;
};

/// Likewise, but each result element is one of the operands' own, so nothing is rounded again.
struct Selection {
  Element (*pick)(const Point&);
  /// The conversion of an operand is an explicit cast or a store, which no compiler may leave unrounded.
  bool must_round = false;
};

/// Each result element is made of one row: all the elements along the inner axes.
struct Reduction {
  int64_t (*on_integers)(const RowPoint&);
  Element (*on_floats)(const RowPoint&);
  /// It passes over its row more than once, and a later pass may find the row rounded.
  bool rereads = false;
};

/// Each row of the result is made of the same row of the operand.
struct RowMap {
  Row (*of_row)(const RowPoint&);
  bool rereads = false;
  /// An element needs only those up to its own position.
  bool is_scan = false;
};

/// Each result element is the sum of the products of a row and a column.
struct Contraction {};

/// The result is put together from strided pieces of the operands.
struct Rearrangement {
  Move (*pieces)(const Node&, const Tensors&);
};

/// The result is read at positions that are data.
struct Gathering {
  Shape (*shape)(const Node&, const Tensors&);
};

/// The result is the first operand, but for positions that are data.
struct Scattering {};

/// The result is a view. If it is `reshape` and the strides allow none, it is a copy in row-major order.
struct Viewing {};

/// It directs the program and computes nothing, so whoever walks the graph gives it its meaning.
struct Structure {};

using IndexMap = std::variant<Creation, Arithmetical, Selection, Reduction, RowMap, Contraction, Rearrangement,
                              Gathering, Scattering, Viewing, Structure>;

/// How a statement passes on the errors of its operands, which says how far sampling may narrow its interval.
enum class Response : uint8_t {
  Linear,      ///< Errors cancel, and a few runs measure them well.
  Curved,      ///< Likewise, until they are as large as the value. A square of pure noise then has a long tail.
  Normalised,  ///< This is like `Curved`, but the interval counts each error several times.
  Tight,       ///< Nothing cancels, so the interval is as good as a bound gets. Jumps and kinks are here.
};

using DtypeRule = DType (*)(const Node&, const Tensors&);
using ViewRule = std::optional<std::vector<Tensor>> (*)(const Node&, const Tensor& self);

struct Operator {
  DtypeRule computes_in;
  IndexMap map;
  Response response = Response::Tight;
  /// Null stands for the dtype that it computes in.
  std::vector<DtypeRule> results = {nullptr};
  ViewRule view = nullptr;

  template <class... Maps>
  bool is() const {
    return (std::holds_alternative<Maps>(map) || ...);
  }
};

const Operator& operator_of(const Node& node);

// Each of these takes a valid statement that is no `Structure`.

/// The dtype to which the statement converts its operands.
DType computed_dtype(const Node& node, const Tensors& tensors);
DType result_dtype(const Node& node, const Tensors& tensors, size_t result = 0);

/// The shape of the statement's results, where they are fresh or computed in place.
Shape result_shape(const Node& node, const Tensors& tensors);

/// The types of fresh results, which are contiguous.
std::vector<TensorType> result_types(const Node& node, const Tensors& tensors);

/// The statement's results, if they share the storage of its first argument.
std::optional<std::vector<Tensor>> view_results(const Node& node, const Tensors& tensors);

/// The statement must be a `Rearrangement`.
Move move_of(const Node& node, const Tensors& tensors);

}  // namespace fuseproof::reference
