#pragma once

// What the definitions of the derived operators, and the derivatives, are written with.

#include <concepts>
#include <functional>
#include <string>
#include <utility>

#include "compiler/ir/graph.h"
#include "compiler/ir/names.h"

namespace fuseproof::derived {

/// The types of primitive statements. The compiler and the oracle each bring their own rules.
struct Typing {
  std::vector<TensorType> (*results)(const Node&, const TypeTable&);
  bool (*is_view)(const Node&, const TypeTable&);
};

/// The reference is also told how far other algorithms for an operator may stray, and which tensors must lie apart.
enum class Reader : uint8_t { Compiler, Reference };

/// How far a value may stray, in units in the last place of some magnitude.
struct Slack {
  int64_t roundings = 0;         ///< These are of f32, or of f64.
  int64_t narrow_roundings = 0;  ///< These are of f16 or bf16, and count only for a value of such a dtype.
};

inline const Argument kNone;

inline Argument argument_of(Argument argument) { return argument; }
inline Argument argument_of(ValueId value) { return {value}; }
inline Argument argument_of(bool truth) { return {truth}; }
inline Argument argument_of(double real) { return {real}; }
inline Argument argument_of(DType dtype) { return {dtype}; }
inline Argument argument_of(const char* text) { return {std::string(text)}; }
inline Argument argument_of(const std::vector<int64_t>& integers) { return Argument::list_of(integers); }
inline Argument argument_of(ArgumentList items) { return {std::move(items)}; }
inline Argument argument_of(std::integral auto integer) { return {static_cast<int64_t>(integer)}; }

/// Appends primitive statements to a function, and keeps the type of every value.
///
/// C++ leaves the order of a call's arguments open, and one text must give one graph everywhere. So at most one
/// argument of a call may itself add statements.
class Builder {
 public:
  /// It sees each statement at the top level, before it is added and after.
  struct Listener {
    std::function<void(const Node&)> before;
    std::function<void(const Node&)> after;
  };

  Builder(Typing typing, Reader reader) : typing_(typing), reader_(reader) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  /// Adds a statement, and gives its result, or the list of its results if it has several.
  template <class... Args>
  Argument operator()(Op op, Args&&... args) {
    return add(make_node(op, {argument_of(std::forward<Args>(args))...}));
  }
  Argument add(Node node);
  /// Adds an `if`, a `for` or a call, whose types the caller has found.
  ArgumentList add(Node node, const std::vector<TensorType>& results);

  TensorType type(const Argument& tensor) const { return types_[tensor.value()]; }
  Shape shape(const Argument& tensor) const { return types_[tensor.value()].shape; }
  DType dtype(const Argument& tensor) const { return types_[tensor.value()].dtype; }
  int64_t rank(const Argument& tensor) const { return std::ssize(types_[tensor.value()].shape); }
  /// The position of an axis that may be counted from the end. One that the tensor lacks is bad input.
  size_t axis(const Argument& tensor, int64_t dim) const;
  bool is_view(const Node& node) const { return typing_.is_view(node, types_); }
  /// Whether the last statement has made it, in a storage of its own.
  bool is_fresh(const Argument& tensor) const;

  /// The value, which the reference then allows to be off by so many roundings of `magnitude()`, and to be a zero of
  /// either sign. An infinity or a NaN stays what it is.
  Argument within(const Argument& value, Slack slack, const std::function<Argument()>& magnitude);
  /// The same, where the magnitude is the value's own.
  Argument within(const Argument& value, Slack slack);
  /// The value, of which the reference then decides only the elements that are finite.
  Argument if_finite(const Argument& value);
  /// The value, of which the reference then decides only the elements where `mask()` is false.
  Argument unless(const Argument& value, const std::function<Argument()>& mask);
  /// The reference then refuses a call in which the two overlap, or do so other than element for element.
  void require_apart(const Argument& destination, const Argument& other, bool may_coincide, const std::string& writer);

  /// Whether a gradient may be taken through what is added now.
  bool is_recorded() const { return listener_.before && depth_ == 0; }
  /// Returns the one that listened until now.
  Listener set_listener(Listener listener) { return std::exchange(listener_, std::move(listener)); }

  /// The statements that are added from now on stand at this place, and are named after `name`.
  void set_origin(SourceLoc loc, std::string name);
  ValueId declare(const TensorType& type);
  /// Gives a value that has only a made-up name one that `reserve` has set aside.
  void rename(ValueId value, const std::string& name) { function_.values[value].name = name; }
  void reserve(const std::string& name) { names_.claim(name); }
  /// Runs `fill` with a new block as the place for statements.
  Block nested(const std::function<void(Block&)>& fill);
  Function& function() { return function_; }

 private:
  void append(Node& node, const std::vector<TensorType>& results);

  Typing typing_;
  Reader reader_;
  Function function_;
  TypeTable types_;
  Block* block_ = &function_.body;
  size_t depth_ = 0;
  NamePool names_;
  SourceLoc loc_;
  std::string name_ = "tmp";
  Listener listener_;
};

}  // namespace fuseproof::derived
