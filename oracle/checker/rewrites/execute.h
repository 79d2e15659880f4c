// Runs one statement on terms instead of numbers. These are the transfer rules of the proof of rewrites.
//
// The state gives each live value its storage, offset and strides, which are all concrete, and each storage a term.
//
//   a view             names other bytes of the same storage, and changes no term
//   a fresh result     adds a storage. Its term is a write of the operands' bytes if the statement only moves them, the
//                      right-hand side of an identity if one applies, and else an uninterpreted leaf.
//   an in-place form   computes that fresh result, and replaces the storage's term by a write of it over the old term
//   print              appends the tensor to the chain of what has been printed
//   either             is one of its two operands, by a flag that must be a constant on this path
//
// Left out are the errors that depend on data, such as an index out of range: the program is assumed to commit none.

#pragma once

#include <map>
#include <optional>
#include <vector>

#include "oracle/checker/rewrites/contents.h"
#include "oracle/reference/layout.h"

namespace fuseproof::checker {

/// One graph's tensors and memory, on one set of paths.
struct SymbolicState {
  std::map<ValueId, reference::Tensor> tensors;
  std::vector<ContentId> storages;  ///< The caller's storages come first.
  ContentId printed{};

  TensorBytes bytes_at(const reference::Tensor& tensor) const;
  reference::Tensor add_storage(const TensorType& type, ContentId content);
};

/// Returns the truth of a one-byte tensor, if it holds a bool constant.
std::optional<bool> constant_truth(const Contents& contents, TensorBytes bytes);

class SymbolicExecutor {
 public:
  /// The source is taken to keep to the language's rules for memory. An external compiler's graph is held to them.
  enum class Rules : uint8_t { Assumed, Checked };

  SymbolicExecutor(Contents& contents, const Function& function, Rules rules = Rules::Assumed)
      : contents_(contents), rules_(rules), tensors_(function.values.size()) {}

  /// Runs any statement but a call, an `if` or a `for`.
  void execute(const Node& node, SymbolicState& state);

 private:
  std::vector<reference::Tensor> results_of(const Node& node);
  std::vector<reference::Tensor> compute(const Node& node);
  ContentId content_of(const Node& node, const TensorType& type, size_t result);
  ContentId expand(const Node& node, const Function& equal);
  ContentId move(const Node& node, const TensorType& type);
  ContentId uninterpreted(const Node& node, const TensorType& type, size_t result);
  void write_in_place(const Node& node);
  void require_inside_storage(const Node& node, const reference::Tensor& view) const;
  void require_no_overlap(const Node& node) const;
  std::optional<reference::Tensor> chosen_by_flag(const Node& node) const;

  reference::Tensor constant(const Argument& number, DType dtype);
  reference::Tensor cast(const reference::Tensor& tensor, DType dtype, const Node& node);
  ContentId dense_copy(const reference::Tensor& tensor);

  Contents& contents_;
  Rules rules_;
  /// This holds the current statement's operands, in the form that the reference's rules take.
  reference::Tensors tensors_;
  SymbolicState* state_ = nullptr;
};

}  // namespace fuseproof::checker
