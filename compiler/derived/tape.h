#pragma once

// Reverse-mode differentiation, as a transformation into the language itself. It follows PyTorch's autograd.
//
// A *base* is a tensor that is no view: a parameter, a fresh result, or the result of `detach`. Each has one adjoint. A
// view is known by the positions that it takes from its base, which are found by taking the same view of 0, 1, 2, ...
//
//   forward, as it is recorded           backward, from the last statement to the first
//   y = op(x)                            adjoint[x] += derivative(adjoint[y])
//   v = view(x)                          nothing: reading or adding to adjoint[v] goes to those positions of adjoint[x]
//   op_(v, z)                            g = adjoint[v];  adjoint[v] = 0;  then as for v = op(v, z)
//
// A derivative sees the values as they were when its statement ran. So before each write, the values that earlier
// statements need and that the write may reach are copied. PyTorch keeps no such copies, and refuses the program.

#include <map>
#include <set>

#include "compiler/derived/builder.h"

namespace fuseproof::derived {

/// Records the statements that are added to a builder from now on.
class Tape {
 public:
  /// `leaves` are the parameters by which gradients will be taken.
  Tape(Builder& builder, const std::vector<ValueId>& leaves);
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;

  /// Adds the backward pass for a `grad` statement, and gives its results.
  ArgumentList gradients(const Node& grad);

 private:
  /// A view, as the statement that took it and its place among that statement's results.
  struct View {
    Node node;
    size_t result = 0;
  };

  struct Entry {
    Node node;
    Node saved;                ///< It has copies in the place of the operands and results that were written since.
    std::set<ValueId> active;  ///< These operands depended on a leaf.
  };

  void before(const Node& node);
  void after(const Node& node);
  void pass_over(const Node& node);
  void save_before_write(std::optional<ValueId> storage);

  ValueId base_of(ValueId value) const;
  /// The first value of its storage, if that is known. All parameters count as one, since they may share.
  std::optional<ValueId> storage_of(ValueId value) const;
  bool is_active(ValueId value) const { return active_.contains(base_of(value)); }

  Argument positions_of(ValueId value);
  std::optional<Argument> take_adjoint(ValueId value);
  void add_to_adjoint(ValueId value, Argument term);
  void differentiate(const Entry& entry);

  Builder& b_;
  std::set<ValueId> leaves_;
  std::set<ValueId> active_;  ///< These bases depend on a leaf.
  std::map<ValueId, View> views_;
  std::map<ValueId, std::optional<ValueId>> storages_;  ///< A value that is not here has a storage to itself.
  std::vector<Entry> entries_;
  bool is_recording_statement_ = false;  ///< The last entry is that of the statement that is being added.
  std::set<ValueId> saved_copies_;       ///< Nothing can write these.
  std::map<ValueId, Argument> adjoints_;
  std::map<ValueId, Argument> positions_;
};

}  // namespace fuseproof::derived
