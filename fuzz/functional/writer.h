#pragma once

#include <functional>

#include "compiler/derived/builder.h"

namespace fuseproof::fuzz::functional {

/// A truth that is known already, or a 0-d bool tensor of the form.
using Flag = Argument;

/// Appends statements to a functional form, in which every value is dense. A block may be thrown away or added to
/// later, so names are not unique until the form is pruned.
class Writer {
 public:
  Writer() = default;
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  /// Later statements stand at this place, and their results have this name.
  void stand_at(SourceLoc loc) { loc_ = loc; }
  std::string name_results(std::string name) { return std::exchange(name_, std::move(name)); }

  ValueId declare(DType dtype, const Shape& shape);
  std::vector<ValueId> add(Node node, const std::vector<TensorType>& results);
  /// This one infers the types.
  std::vector<ValueId> add(Node node);

  template <class... Args>
  ValueId operator()(const TensorType& result, Op op, Args&&... args) {
    return add(make_node(op, {derived::argument_of(std::forward<Args>(args))...}), {result}).front();
  }

  ValueId filled(const TensorType& type, const Argument& number);
  ValueId tensor_of(const Flag& flag);

  /// Runs `fill` with `block` as the place for statements.
  void inside(Block& block, const std::function<void()>& fill);

  /// Adds an `if` of one result, unless the flag is known.
  ValueId select(const Flag& flag, const std::function<ValueId()>& then, const std::function<ValueId()>& otherwise);
  /// This is how flags are combined. The prover follows a constant through an `if`, and not through `logical_and`.
  Flag select(const Flag& flag, const Flag& then, const Flag& otherwise);

  TensorType type(ValueId value) const { return types_[value]; }
  Function& function() { return function_; }

 private:
  Function function_;
  TypeTable types_;
  Block* block_ = &function_.body;
  SourceLoc loc_;
  std::string name_;
};

}  // namespace fuseproof::fuzz::functional
