// Edits of shapes. A size is written in many places, so these rewrite the whole program at once.

#include <algorithm>
#include <set>

#include "fuzz/cases/resize.h"
#include "fuzz/reduce/edits.h"

namespace fuseproof::fuzz {
namespace {

bool is_shape(std::string_view param) {
  return param == "size" || param == "shape" || param == "normalized_shape" || param == "stride" || param == "repeats";
}

/// The largest size comes first.
std::set<int64_t, std::greater<>> sizes_in(Candidate& candidate) {
  std::set<int64_t, std::greater<>> sizes;
  for (const Function* function : candidate.functions()) {
    for (const TensorType& type : candidate.types_of(*function)) sizes.insert(type.shape.begin(), type.shape.end());
  }
  return sizes;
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
