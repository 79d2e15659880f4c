#include "oracle/reference/dtypes.h"

#include <algorithm>

namespace fuseproof::reference {
namespace {

enum class Category : uint8_t { Bool, Integer, Float };

Category category_of(DType dtype) {
  if (dtype == DType::Bool) return Category::Bool;
  return is_float(dtype) ? Category::Float : Category::Integer;
}

DType dtype_of_number(const Argument& number) {
  if (number.is<double>()) return DType::F32;
  return number.is<bool>() ? DType::Bool : DType::I64;
}

DType widest_number(const ArgumentList& numbers, DType at_least) {
  for (const Argument& number : numbers) {
    if (number.is_number() && category_of(dtype_of_number(number)) > category_of(at_least))
      at_least = dtype_of_number(number);
  }
  return at_least;
}

}  // namespace

bool is_converted(const Node& node, size_t position) {
  const ParamKind kind = node.info().params[position].kind;
  return kind == ParamKind::Tensor || kind == ParamKind::Operand;
}

// Of the operands in the highest category, those that count most (tensors with axes, then 0-d tensors, then numbers)
// decide, and the widest of them wins.
DType promoted(const Node& node, const Tensors& tensors) {
  DType best = DType::Bool;
  std::pair best_claim(Category::Bool, 0);
  for (size_t i = 0; i < node.args.size(); ++i) {
    const Argument& operand = node.args[i];
    if (!is_converted(node, i) || operand.is_none()) continue;
    const DType dtype = operand.is_value() ? tensors[operand.value()].type.dtype : dtype_of_number(operand);
    const int weight = operand.is_value() ? 1 + static_cast<int>(!tensors[operand.value()].type.shape.empty()) : 0;
    const std::pair claim(category_of(dtype), weight);
    if (claim > best_claim || (claim == best_claim && size_of(dtype) > size_of(best))) {
      best = dtype;
      best_claim = claim;
    } else if (claim == best_claim && is_half(dtype) && is_half(best) && dtype != best) {
      best = DType::F32;
    }
  }
  return best;
}

// In a `cat`, every operand counts alike.
DType joined(const Node& node, const Tensors& tensors) {
  DType best = DType::Bool;
  for (ValueId operand : node.operands()) {
    const DType dtype = tensors[operand].type.dtype;
    if (is_half(dtype) && is_half(best) && dtype != best) best = DType::F32;
    if (std::pair(category_of(dtype), size_of(dtype)) > std::pair(category_of(best), size_of(best))) best = dtype;
  }
  return best;
}

DType promoted_to_float(const Node& node, const Tensors& tensors) {
  const DType common = promoted(node, tensors);
  return is_float(common) ? common : DType::F32;
}

DType of_quotient(const Node& node, const Tensors& tensors) {
  return node.arg("rounding_mode").is_none() ? promoted_to_float(node, tensors) : promoted(node, tensors);
}

DType of_self(const Node& node, const Tensors& tensors) { return tensors[node.self()].type.dtype; }

DType widened(const Node& node, const Tensors& tensors) {
  return is_float(of_self(node, tensors)) ? of_self(node, tensors) : DType::I64;
}

DType of_truth(const Node& node, const Tensors& tensors) {
  return of_self(node, tensors) == DType::U8 ? DType::U8 : DType::Bool;
}

DType of_data(const Node& node, const Tensors& /*tensors*/) {
  const ArgumentList numbers = flat_data(node.args[0]);
  return numbers.empty() ? DType::F32 : widest_number(numbers, DType::Bool);
}

DType of_fill_value(const Node& node, const Tensors& /*tensors*/) { return dtype_of_number(node.arg("fill_value")); }

DType of_range(const Node& node, const Tensors& /*tensors*/) { return widest_number(node.args, DType::I64); }

}  // namespace fuseproof::reference
