#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "compiler/ir/dtype.h"

namespace fuseproof {

/// A tensor value of one function.
enum class ValueId : uint32_t {};

/// A `float`, `int` or `bool` that each call passes. For a custom operator `position` counts all of its parameters, and
/// for the graph only the numbers.
struct ScalarParam {
  size_t position = 0;
  std::string name;
  DType dtype = DType::F64;  ///< f64, i64 or bool.
};

struct Argument;
using ArgumentList = std::vector<Argument>;

enum class NumberOp : uint8_t { Size, Int, Float, Add, Sub, Mul, Div, FloorDivide, Remainder, Min, Max };

/// A number that follows from the graph's arguments, such as `add(size(%x, 0), 1)`. numbers.h gives it its value.
struct Formula {
  NumberOp op = NumberOp::Size;
  ArgumentList operands;
  DType dtype = DType::I64;  ///< f64 or i64.
};

/// One argument of a statement. The empty state is `none`.
struct Argument {
  std::variant<std::monostate, ValueId, bool, int64_t, double, DType, std::string, ArgumentList, ScalarParam, Formula>
      content;

  template <class T>
  bool is() const {
    return std::holds_alternative<T>(content);
  }
  template <class T>
  const T& as() const {
    return std::get<T>(content);
  }
  bool is_none() const { return is<std::monostate>(); }
  bool is_value() const { return is<ValueId>(); }
  bool is_number() const { return is<bool>() || is<int64_t>() || is<double>(); }

  /// Whether it is a number whose value only a call gives.
  bool is_symbolic() const { return is<ScalarParam>() || is<Formula>(); }

  /// Two floats are equal if their bits are.
  bool operator==(const Argument& other) const;

  ValueId value() const { return as<ValueId>(); }
  /// A bool or an integer, as an integer.
  int64_t integer() const { return is<bool>() ? static_cast<int64_t>(as<bool>()) : as<int64_t>(); }
  /// Any number, as a double.
  double real() const { return is<double>() ? as<double>() : static_cast<double>(integer()); }
  /// A list of integers. A lone integer counts as a list of one, and `none` as an empty one.
  std::vector<int64_t> integers() const {
    if (is<int64_t>()) return {as<int64_t>()};
    std::vector<int64_t> all;
    if (is_none()) return all;
    for (const Argument& item : as<ArgumentList>()) all.push_back(item.integer());
    return all;
  }
  DType dtype_or(DType fallback) const { return is<DType>() ? as<DType>() : fallback; }

  static Argument list_of(const std::vector<int64_t>& integers) {
    ArgumentList items;
    items.reserve(integers.size());
    for (int64_t integer : integers) items.push_back({integer});
    return {std::move(items)};
  }
};

/// Visits every argument that is not a list, however deep in lists it stands.
template <class List, class Visit>
void for_each_leaf(List& arguments, const Visit& visit) {
  for (auto& argument : arguments) {
    if (auto* list = std::get_if<ArgumentList>(&argument.content)) {
      for_each_leaf(*list, visit);
    } else {
      visit(argument);
    }
  }
}

}  // namespace fuseproof
