#pragma once

// Measures how tight a tensor's bounds are, and so how large an error they would let through. It also finds the
// statement at which they became too wide.

#include <map>

#include "oracle/reference/interpreter.h"
#include "oracle/reference/layout.h"

namespace fuseproof::reference {

/// A bound's width is taken as a share of its element's size, or of a typical element's if that is more.
struct Precision {
  int64_t elements = 0;
  int64_t undecided = 0;  ///< These are unbounded, or so loosely bounded that a real mistake would fit.
  int64_t unbounded = 0;
  int64_t coarse = 0;     ///< These are undecided, or far wider than rounding in the call's narrowest float explains.
  double resolution = 0;  ///< This is the greatest width of a decided element.

  bool is_mostly_undecided() const { return 2 * undecided > elements; }
};

/// What each element of a tensor is held to once it is stored, in row-major order.
std::vector<Element> bounds_of(const Storage& storage, const TensorRef& tensor);

Precision precision_of(const std::vector<Element>& bounds, DType narrowest_float);

/// An output, an input's storage or a printed value.
struct Result {
  enum class Kind : uint8_t { Output, Storage, Printed };
  Kind kind = Kind::Output;
  size_t number = 0;
};

/// Watches a run, and follows undecided elements from storage to storage.
class LossTracker {
 public:
  /// The run is of the primitive form of `source`, whose statements are the ones to name.
  explicit LossTracker(const Function& source) { name_statements_of(source); }

  void see(const Function& graph, const Node& node, const Tensors& tensors, const Call& memory);

  /// The statement from which the result's undecided elements stem: "the floor on line 3".
  std::string where_precision_was_lost(Result result) const;

 private:
  struct Loss {
    std::string statement;
    double share = 0;
    bool has_unbounded = false;
  };

  void name_statements_of(const Function& source);
  Loss loss_of(size_t storage) const;
  Loss worst_of(const std::vector<ValueId>& values, const Tensors& tensors) const;

  std::map<std::pair<int, int>, std::string> derived_names_;  ///< A key is a line and a column.
  std::map<size_t, Loss> storages_;
  std::vector<Loss> printed_;
  std::vector<size_t> output_storages_;
};

}  // namespace fuseproof::reference
