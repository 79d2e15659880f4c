// Edits of dtypes, arguments and literal data.

#include <algorithm>
#include <set>

#include "fuzz/reduce/edits.h"

namespace fuseproof::fuzz {
namespace {

template <class Visit>
void for_each_dtype(Candidate& candidate, const Visit& visit) {
  for (ValueInfo& value : candidate.graph().values) {
    if (value.declared_type) visit(value.declared_type->dtype);
  }
  for (const Site& site : candidate.sites()) {
    for (Argument& argument : site.node().args) {
      if (auto* dtype = std::get_if<DType>(&argument.content)) visit(*dtype);
    }
  }
}

ArgumentList plainer_than(const Argument& argument) {
  if (argument.is<double>()) return {{int64_t{1}}, {1.0}, {0.0}};
  if (argument.is<ScalarParam>()) return {{int64_t{1}}};
  if (argument.is<Formula>() && argument.as<Formula>().op != NumberOp::Size) return argument.as<Formula>().operands;
  if (!argument.is<int64_t>()) return {};
  const int64_t number = argument.integer();
  return {{int64_t{0}}, {int64_t{1}}, {int64_t{2}}, {number / 2}, {number - (number / 4)}};
}

/// Offers a plainer number for each one in the argument.
bool simplify_numbers(Candidate& candidate, Argument& argument) {
  if (auto* list = std::get_if<ArgumentList>(&argument.content))
    return std::ranges::any_of(*list, [&](Argument& item) { return simplify_numbers(candidate, item); });
  for (const Argument& plainer : plainer_than(argument)) {
    if (!candidate.is_chosen()) continue;
    argument = plainer;
    return true;
  }
  return false;
}

bool shorten_list(Candidate& candidate, Argument& argument) {
  auto* list = std::get_if<ArgumentList>(&argument.content);
  for (size_t i = 0; list != nullptr && i < list->size(); ++i) {
    if (!candidate.is_chosen()) continue;
    erase_at(*list, i);
    return true;
  }
  return false;
}

}  // namespace

bool simplify_dtype(Candidate& candidate) {
  std::set<DType> dtypes;
  for_each_dtype(candidate, [&](DType dtype) { dtypes.insert(dtype); });
  for (const DType from : dtypes) {
    for (const DType to : {DType::F32, is_float(from) ? DType::F16 : DType::I64}) {
      if (!candidate.is_chosen()) continue;
      for_each_dtype(candidate, [&](DType& dtype) { dtype = dtype == from ? to : dtype; });
      return true;
    }
  }
  return false;
}

bool simplify_argument(Candidate& candidate) {
  for (const Site& site : candidate.sites()) {
    Node& node = site.node();
    for (size_t i = 0; i < node.info().params.size(); ++i) {
      const Param& param = node.info().params[i];
      Argument& argument = node.args[i];
      if (param.kind == ParamKind::Data) continue;
      if (param.default_value && candidate.is_chosen()) {
        argument = *param.default_value;
        return true;
      }
      if (param.kind == ParamKind::Operand && argument.is_value() && candidate.is_chosen()) {
        argument = {int64_t{2}};
        return true;
      }
      if (shorten_list(candidate, argument) || simplify_numbers(candidate, argument)) return true;
    }
  }
  return false;
}

bool simplify_data(Candidate& candidate) {
  for (const Site& site : candidate.sites()) {
    if (site.node().op != Op::Tensor) continue;
    std::vector<Argument*> numbers;
    std::span data(site.node().args.data(), 1);
    for_each_leaf(data, [&](Argument& number) { numbers.push_back(&number); });
    // It tries all the numbers at once, then each half, and so on down to each single one.
    for (size_t count = numbers.size(); count > 0; count /= 2) {
      for (size_t first = 0; first < numbers.size(); first += count) {
        if (!candidate.is_chosen()) continue;
        for (size_t i = first; i < std::min(first + count, numbers.size()); ++i) {
          if (numbers[i]->is<double>()) *numbers[i] = {1.0};
          if (numbers[i]->is<int64_t>()) *numbers[i] = {int64_t{0}};
        }
        return true;
      }
    }
  }
  return false;
}

}  // namespace fuseproof::fuzz
