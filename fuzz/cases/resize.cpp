#include "fuzz/cases/resize.h"

#include <algorithm>

namespace fuseproof::fuzz {
namespace {

constexpr double kMostListedNumbers = 100'000;

/// A literal drops or repeats its numbers to fit its new shape, and those that look like indices stay in range.
void resize_literal(Node& node, const Resizing& resizing) {
  if (!node.args[0].is<ArgumentList>()) return;
  ArgumentList numbers = flat_data(node.args[0]);
  if (node.arg("shape").is_none() && numbers.size() != node.args[0].as<ArgumentList>().size()) return;
  double count = node.arg("shape").is_none() ? static_cast<double>(resizing(std::ssize(numbers))) : 1;
  for_each_integer(node.args[1], [&](int64_t size) { count *= static_cast<double>(size); });
  if (count >= 0 && count < static_cast<double>(numbers.size())) numbers.resize(static_cast<size_t>(count));
  const bool grows = resizing.to > resizing.from && !numbers.empty() && count <= kMostListedNumbers;
  for (size_t i = 0; grows && static_cast<double>(numbers.size()) < count; ++i) numbers.push_back(numbers[i]);

  const bool are_indices = std::ranges::all_of(numbers, [&](const Argument& number) {
    return number.is<int64_t>() && number.integer() >= -resizing.from && number.integer() < resizing.from;
  });
  node.args[0] = {std::move(numbers)};
  if (are_indices && !is_float(node.arg("dtype").dtype_or(DType::I64)))
    for_each_integer(node.args[0], [&](int64_t& index) { index %= resizing.to; });
}

}  // namespace

int64_t Resizing::operator()(int64_t number) const {
  if (number == from) return to;
  if (!moves_relatives || number < -kMaxElements || number > kMaxElements) return number;
  if (number < 0) return -(*this)(-number);
  const int64_t times = (number + (from / 2)) / from;
  const int64_t rest = number - (times * from);
  if (times == 0 || std::abs(rest) > slack) return number;
  return ((times % from == 0 ? (*this)(times) : times) * to) + rest;
}

void resize(Function& function, const Resizing& resizing) {
  for (ValueInfo& value : function.values) {
    if (value.declared_type)
      std::ranges::transform(value.declared_type->shape, value.declared_type->shape.begin(), resizing);
  }
  for_each_argument(function, [&](const Node& node, std::string_view param, Argument& argument) {
    if (is_axis(param) || param == "seed" || param == "data" || !node.blocks.empty()) return;
    for_each_integer(argument, [&](int64_t& number) {
      number = param == "index" && number < resizing.from ? number % resizing.to : resizing(number);
    });
  });
  for_each_node(function.body, [&](Node& node) {
    if (node.op == Op::Tensor) resize_literal(node, resizing);
  });
}

}  // namespace fuseproof::fuzz
