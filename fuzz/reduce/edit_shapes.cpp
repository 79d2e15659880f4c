// Edits of shapes. A size is written in many places, and some follow from it: an input of 2n + 1 elements that is
// sliced to n, a view of n * n, an index below n. So these edits rewrite the whole program at once.

#include <algorithm>
#include <set>

#include "fuzz/reduce/edits.h"

namespace fuseproof::fuzz {
namespace {

bool is_axis(std::string_view param) { return param.starts_with("dim"); }

bool is_shape(std::string_view param) {
  return param == "size" || param == "shape" || param == "normalized_shape" || param == "stride" || param == "repeats";
}

/// Visits the arguments of every statement of the function, with the names of their parameters.
template <class Visit>
void for_each_argument(Function& function, const Visit& visit) {
  for_each_node(function.body, [&](Node& node) {
    for (size_t i = 0; i < node.info().params.size(); ++i) visit(node, node.info().params[i].name, node.args[i]);
  });
}

template <class Visit>
void for_each_integer(Argument& argument, const Visit& visit) {
  std::span whole(&argument, 1);
  for_each_leaf(whole, [&](Argument& leaf) {
    if (auto* integer = std::get_if<int64_t>(&leaf.content)) visit(*integer);
  });
}

/// The largest size comes first.
std::set<int64_t, std::greater<>> sizes_in(Candidate& candidate) {
  std::set<int64_t, std::greater<>> sizes;
  for (const Function* function : candidate.functions()) {
    for (const TensorType& type : candidate.types_of(*function)) sizes.insert(type.shape.begin(), type.shape.end());
  }
  return sizes;
}

struct Resizing {
  int64_t from;
  int64_t to;
  bool moves_relatives;  ///< Whether k * from + r, for a small r, becomes k * to + r.

  int64_t operator()(int64_t number) const {
    if (number == from) return to;
    if (!moves_relatives || number < -kMaxElements || number > kMaxElements) return number;
    if (number < 0) return -(*this)(-number);
    const int64_t times = (number + (from / 2)) / from;
    const int64_t rest = number - (times * from);
    if (times == 0 || std::abs(rest) > std::min<int64_t>(from / 4, 4)) return number;
    return ((times % from == 0 ? (*this)(times) : times) * to) + rest;
  }
};

/// A literal keeps as many of its numbers as its new shape holds, and those that look like indices stay in range.
void resize_literal(Node& node, const Resizing& resizing) {
  if (!node.args[0].is<ArgumentList>()) return;
  ArgumentList numbers = flat_data(node.args[0]);
  if (node.arg("shape").is_none() && numbers.size() != node.args[0].as<ArgumentList>().size()) return;
  double count = node.arg("shape").is_none() ? static_cast<double>(resizing(std::ssize(numbers))) : 1;
  for_each_integer(node.args[1], [&](int64_t size) { count *= static_cast<double>(size); });
  if (count >= 0 && count < static_cast<double>(numbers.size())) numbers.resize(static_cast<size_t>(count));

  const bool are_indices = std::ranges::all_of(numbers, [&](const Argument& number) {
    return number.is<int64_t>() && number.integer() >= -resizing.from && number.integer() < resizing.from;
  });
  node.args[0] = {std::move(numbers)};
  if (are_indices && !is_float(node.arg("dtype").dtype_or(DType::I64)))
    for_each_integer(node.args[0], [&](int64_t& index) { index %= resizing.to; });
}

void resize(Function& function, const Resizing& resizing) {
  for (ValueInfo& value : function.values) {
    if (value.declared_type)
      std::ranges::transform(value.declared_type->shape, value.declared_type->shape.begin(), resizing);
  }
  for_each_argument(function, [&](const Node& node, std::string_view param, Argument& argument) {
    if (is_axis(param) || param == "seed" || param == "data" || node.op == Op::For) return;
    for_each_integer(argument, [&](int64_t& number) {
      number = param == "index" && number < resizing.from ? number % resizing.to : resizing(number);
    });
  });
  for_each_node(function.body, [&](Node& node) {
    if (node.op == Op::Tensor) resize_literal(node, resizing);
  });
}

/// Axes are counted from the end, 1 being the last, because that is how broadcasting lines them up.
void drop_axis_from(Argument& axes, int64_t rank, int64_t dropped) {
  const auto from_end = [&](int64_t axis) { return axis < 0 ? -axis : rank - axis; };
  if (auto* list = std::get_if<ArgumentList>(&axes.content))
    std::erase_if(*list, [&](const Argument& axis) { return from_end(axis.integer()) == dropped; });
  for_each_integer(axes, [&](int64_t& axis) {
    const int64_t position = rank - from_end(axis);
    axis = from_end(axis) <= dropped ? std::max<int64_t>(position - 1, 0) : position;
  });
}

void drop_axis_from(Function& function, const TypeTable& types, int64_t dropped) {
  const auto drop = [&](auto& sizes) {
    if (std::ssize(sizes) >= dropped) sizes.erase(sizes.end() - dropped);
  };
  for (ValueInfo& value : function.values) {
    if (value.declared_type) drop(value.declared_type->shape);
  }
  for_each_argument(function, [&](Node& node, std::string_view param, Argument& argument) {
    if (is_shape(param) && argument.is<ArgumentList>()) drop(std::get<ArgumentList>(argument.content));
    if (!is_axis(param) || node.callee || node.operands().empty() || !types.contains(node.operands()[0])) return;
    const int64_t rank = std::ssize(types[node.operands()[0]].shape);
    if (rank >= dropped) drop_axis_from(argument, rank, dropped);
  });
}

}  // namespace

bool shrink_size(Candidate& candidate) {
  for (const int64_t from : sizes_in(candidate)) {
    // Going down one at a time from a large size would take thousands of checks.
    for (const int64_t to : std::set<int64_t>{1, 2, 3, 4, from / 8, from / 2, from - ceil_div(from, 4)}) {
      for (const bool moves_relatives : {true, false}) {
        if (to < 1 || to >= from || !candidate.is_chosen()) continue;
        for (Function* function : candidate.functions()) resize(*function, {from, to, moves_relatives});
        return true;
      }
    }
  }
  return false;
}

bool drop_axis(Candidate& candidate) {
  const std::vector<Function*> functions = candidate.functions();
  std::vector<TypeTable> types;
  int64_t rank = 0;
  for (const Function* function : functions) {
    for (const TensorType& type : types.emplace_back(candidate.types_of(*function)))
      rank = std::max<int64_t>(rank, std::ssize(type.shape));
  }
  for (int64_t dropped = rank; dropped > 0; --dropped) {
    if (!candidate.is_chosen()) continue;
    for (size_t i = 0; i < functions.size(); ++i) drop_axis_from(*functions[i], types[i], dropped);
    return true;
  }
  return false;
}

}  // namespace fuseproof::fuzz
