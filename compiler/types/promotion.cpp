#include "compiler/types/promotion.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/ir/printer.h"

namespace fuseproof {
namespace {

/// Ranks bool below the integers, and those below the floats.
int category(DType dtype) {
  if (is_float(dtype)) return 2;
  return dtype == DType::Bool ? 0 : 1;
}

/// Tensors with axes outrank 0-d tensors, which outrank numbers. A lower rank counts only if its category is higher.
DType common_dtype(const Node& node, const TypeTable& types) {
  std::array<std::optional<DType>, 3> by_rank;
  for (size_t i = 0; i < node.args.size(); ++i) {
    const ParamKind kind = node.info().params[i].kind;
    const Argument& argument = node.args[i];
    if ((kind != ParamKind::Tensor && kind != ParamKind::Operand) || argument.is_none()) continue;
    const DType dtype = argument.is_value() ? types[argument.value()].dtype : default_dtype_of(argument);
    size_t rank = 2;
    if (argument.is_value()) rank = types[argument.value()].shape.empty() ? 1 : 0;
    by_rank.at(rank) = promote(by_rank.at(rank).value_or(dtype), dtype);
  }
  DType common = DType::Bool;
  for (const std::optional<DType>& dtype : by_rank) {
    if (dtype && category(*dtype) > category(common)) common = *dtype;
  }
  return common;
}

}  // namespace

DType promote(DType a, DType b) {
  const auto [low, high] = std::minmax(a, b);
  if (low == DType::U8 && high == DType::I8) bad_input({}, "u8 and i8 have no common dtype; cast one of them first");
  return low == DType::F16 && high == DType::BF16 ? DType::F32 : high;
}

DType default_dtype_of(const Argument& number) {
  if (number.is<bool>()) return DType::Bool;
  return number.is<int64_t>() ? DType::I64 : DType::F32;
}

DType operand_dtype(const Node& node, const TypeTable& types) {
  switch (node.info().result) {
    case ResultRule::Logical: return DType::Bool;
    case ResultRule::Promoted:
    case ResultRule::Comparison: return common_dtype(node, types);
    case ResultRule::Float: {
      const DType common = common_dtype(node, types);
      return is_float(common) || !node.arg("rounding_mode").is_none() ? common : DType::F32;
    }
    default: return node.arg("dtype").dtype_or(types[node.self()].dtype);
  }
}

bool can_write_in_place(DType from, DType to) { return category(from) <= category(to); }

void require_fits(const Argument& number, DType dtype) {
  if (!is_integer(dtype) || (dtype == DType::I64 && !number.is<double>())) return;
  const int bits = static_cast<int>(size_of(dtype)) * 8;
  const double low = dtype == DType::U8 ? 0 : -std::ldexp(1.0, bits - 1);
  const double whole = std::trunc(number.real());
  if (whole >= low && whole < low + std::ldexp(1.0, bits)) return;
  bad_input({}, "{} does not fit in {}",
            number.is<double>() ? print_real(number.real()) : std::to_string(number.integer()), name_of(dtype));
}

}  // namespace fuseproof
