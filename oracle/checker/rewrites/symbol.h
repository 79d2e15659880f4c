// The function symbols of the term language. Two leaves are the same function of their operands just when their
// symbols are equal, so all that a result depends on must be in one.

#pragma once

#include <variant>

#include "oracle/reference/element.h"
#include "oracle/reference/layout.h"

namespace fuseproof::checker {

/// A point where paths meet: after a branch, or at the head of a loop. Later ones have larger ids, and 0 is none.
enum class JoinId : uint32_t {};

namespace symbol {

/// A tensor operand. Its strides are not here, because a leaf takes its operands element by element.
struct Operand {
  DType dtype;
  Shape shape;
  auto operator<=>(const Operand&) const = default;
};

/// A float by its bits, so that the two zeros differ. All NaNs have the same ones.
struct Real {
  uint64_t bits;
  auto operator<=>(const Real&) const = default;
};

/// The next `size` attributes are the items of a list.
struct List {
  size_t size;
  auto operator<=>(const List&) const = default;
};

using Attribute = std::variant<std::monostate, Operand, bool, int64_t, Real, DType, std::string, List>;

/// A storage of the caller's, as it was passed.
struct Input {
  size_t storage;
  auto operator<=>(const Input&) const = default;
};

struct Constant {
  DType dtype;
  std::variant<int64_t, Real> value;
  auto operator<=>(const Constant&) const = default;
};

/// The number of the iteration that starts at this join.
struct Counter {
  JoinId head;
  auto operator<=>(const Counter&) const = default;
};

struct Cast {
  Operand from;
  DType to;
  auto operator<=>(const Cast&) const = default;
};

/// One result of an operator, uninterpreted.
struct Application {
  Op op;
  size_t result;
  std::vector<Attribute> attributes;
  auto operator<=>(const Application&) const = default;
};

/// One result of an operator of a traced call. We know no more of it than the tracer's spelling, which has the name,
/// the attributes and the types. This is the one symbol that is compared as text.
struct Traced {
  std::string function;
  size_t result;
  auto operator<=>(const Traced&) const = default;
};

/// Stands for all that has been printed so far, followed by the tensor `last`. Without `last`, nothing has been
/// printed.
struct Printed {
  std::optional<Operand> last;
  auto operator<=>(const Printed&) const = default;
};

Operand operand(const TensorType& type);
Constant constant(const reference::Element& value, DType dtype);
Application application(const Node& node, const reference::Tensors& tensors, size_t result);

}  // namespace symbol

/// A term that is not a leaf has no symbol, which is the empty state.
using Symbol = std::variant<std::monostate, symbol::Input, symbol::Constant, symbol::Counter, symbol::Cast,
                            symbol::Application, symbol::Traced, symbol::Printed>;

}  // namespace fuseproof::checker
