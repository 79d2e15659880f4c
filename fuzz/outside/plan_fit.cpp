#include "fuzz/outside/plan_fit.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace fuseproof::fuzz {
namespace {

using Misfit = std::optional<std::string>;

int64_t bytes_of(const TensorType& type) { return element_count(type.shape) * size_of(type.dtype); }

bool have_same_form(const TensorType& a, const TensorType& b) { return a.dtype == b.dtype && a.shape == b.shape; }

bool have_same_layout(const TensorType& a, const TensorType& b) {
  for (size_t axis = 0; axis < a.shape.size() && bytes_of(a) > 0; ++axis) {
    if (a.shape[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

/// Gives each row a column of its own from those that it lists. Returns the first row for which there is none.
std::optional<size_t> first_unmatched(const std::vector<std::vector<size_t>>& rows) {
  std::map<size_t, size_t> row_of;
  std::set<size_t> seen;
  const std::function<bool(size_t)> place = [&](size_t row) {
    return std::ranges::any_of(rows[row], [&](size_t column) {
      if (!seen.insert(column).second || (row_of.contains(column) && !place(row_of[column]))) return false;
      row_of[column] = row;
      return true;
    });
  };
  for (size_t row = 0; row < rows.size(); ++row) {
    seen.clear();
    if (!place(row)) return row;
  }
  return std::nullopt;
}

class Fit {
 public:
  Fit(const plan::Plan& plan, const CallData& given, const reference::Call& expected)
      : plan_(plan), given_(given), call_(expected) {
    plan::for_each_step(plan_.body, [&](const plan::Step& step) {
      for (const plan::Access& write : step.writes) written_.insert(plan_.values[write.value].space);
    });
  }

  Misfit run() const {
    if (Misfit misfit = plan_.arguments.empty() ? of_values_at_entry() : of_arguments()) return misfit;
    if (Misfit misfit = plan_.results.empty() ? of_values_at_exit() : of_results()) return misfit;
    return of_writes();
  }

 private:
  plan::SpaceId space_of(const plan::Tensor& tensor) const { return plan_.values[tensor.value].space; }
  plan::SpaceKind kind_of(plan::ValueId value) const { return plan_.spaces[plan_.values[value].space].kind; }
  bool is_written(plan::ValueId value) const { return written_.contains(plan_.values[value].space); }

  /// In bytes from the start of its space.
  int64_t start_of(const plan::Tensor& tensor) const {
    return plan_.values[tensor.value].offset + (tensor.offset * size_of(tensor.type.dtype));
  }

  /// A planner may describe a tensor, or the storage that it is a view of, in any shape or as plain bytes.
  bool holds(plan::ValueId value, const TensorRef& tensor) const {
    const TensorType& type = plan_.values[value].type;
    const reference::Storage& storage = call_.storages[tensor.storage];
    return (type.dtype == tensor.type.dtype || type.dtype == storage.type.dtype || type.dtype == DType::U8) &&
           (bytes_of(type) == bytes_of(tensor.type) || bytes_of(type) == storage.bytes());
  }

  /// The first of the tensors whose storage does not get one of the values to itself.
  std::optional<size_t> first_without_value(const std::vector<TensorRef>& tensors, size_t first_storage,
                                            const std::vector<plan::ValueId>& values) const {
    std::map<size_t, size_t> row_of_storage;
    std::vector<std::vector<size_t>> rows;
    std::vector<size_t> first_tensors;
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (tensors[i].storage < first_storage || bytes_of(tensors[i].type) == 0) continue;
      const auto [entry, is_new] = row_of_storage.try_emplace(tensors[i].storage, rows.size());
      if (is_new) rows.emplace_back();
      if (is_new) first_tensors.push_back(i);
      for (plan::ValueId value : values) {
        if (holds(value, tensors[i])) rows[entry->second].push_back(index_of(value));
      }
    }
    const std::optional<size_t> row = first_unmatched(rows);
    return row ? std::optional(first_tensors[*row]) : std::nullopt;
  }

  Misfit of_values_at_entry() const {
    std::vector<plan::ValueId> values = plan_.at_entry;
    std::erase_if(values, [&](plan::ValueId value) { return kind_of(value) == plan::SpaceKind::Constant; });
    if (const auto input = first_without_value(call_.inputs, 0, values))
      return fmt::format("no value at entry holds input {}, which is {}", *input, to_string(call_.inputs[*input].type));
    for (plan::ValueId id : values) {
      const plan::Value& value = plan_.values[id];
      if (kind_of(id) == plan::SpaceKind::Input && bytes_of(value.type) > 0 &&
          std::ranges::none_of(call_.inputs, [&](const TensorRef& input) { return holds(id, input); }))
        return fmt::format("its input {} is {}, and the call passes nothing like it", value.name,
                           to_string(value.type));
    }
    return std::nullopt;
  }

  Misfit of_values_at_exit() const {
    std::vector<plan::ValueId> values = plan_.at_exit;
    std::erase_if(values,
                  [&](plan::ValueId value) { return kind_of(value) == plan::SpaceKind::Input && !is_written(value); });
    const auto output = first_without_value(call_.outputs, given_.storages.size(), values);
    if (!output) return std::nullopt;
    return fmt::format("no value at exit holds output {}, which is {}", *output,
                       to_string(call_.outputs[*output].type));
  }

  Misfit of_arguments() const {
    const std::vector<TensorRef>& inputs = call_.inputs;
    if (plan_.arguments.size() != inputs.size())
      return fmt::format("it takes {} arguments, and the call passes {}", plan_.arguments.size(), inputs.size());
    const auto describe = [](const TensorType& type) {
      return fmt::format("{} with strides {}", to_string(type), to_string(type.strides));
    };
    for (size_t i = 0; i < inputs.size(); ++i) {
      const TensorType& planned = plan_.arguments[i].type;
      if (!have_same_form(planned, inputs[i].type) || !have_same_layout(planned, inputs[i].type))
        return fmt::format("it takes argument {} for {}, and the call passes {}", i, describe(planned),
                           describe(inputs[i].type));
      for (size_t earlier = 0; earlier < i; ++earlier) {
        if (!has_sharing_of(earlier, i))
          return fmt::format("its arguments {} and {} do not share memory as those of the call do", earlier, i);
      }
    }
    return std::nullopt;
  }

  bool has_sharing_of(size_t a, size_t b) const {
    const auto start = [&](size_t i) { return call_.inputs[i].offset * size_of(call_.inputs[i].type.dtype); };
    if (bytes_of(call_.inputs[a].type) == 0 || bytes_of(call_.inputs[b].type) == 0) return true;
    const plan::Tensor& first = plan_.arguments[a];
    const plan::Tensor& second = plan_.arguments[b];
    if (call_.inputs[a].storage != call_.inputs[b].storage) return first.value != second.value;
    return space_of(first) == space_of(second) && start_of(first) - start_of(second) == start(a) - start(b);
  }

  Misfit of_results() const {
    if (plan_.results.size() != call_.outputs.size())
      return fmt::format("it has {} results, and the call {}", plan_.results.size(), call_.outputs.size());
    for (size_t i = 0; i < call_.outputs.size(); ++i) {
      const TensorType& type = call_.outputs[i].type;
      const auto is_it = [&](const plan::Choice& choice) { return have_same_form(choice.tensor.type, type); };
      if (std::ranges::none_of(plan_.results[i], is_it))
        return fmt::format("its result {} is {}, and that of the call {}", i,
                           to_string(plan_.results[i].back().tensor.type), to_string(type));
    }
    return std::nullopt;
  }

  /// New contents are written where the input is, or are left in another value for the caller to copy back.
  Misfit of_writes() const {
    for (size_t i = 0; i < call_.inputs.size(); ++i) {
      const TensorRef& input = call_.inputs[i];
      if (call_.storages[input.storage].to_bytes() == given_.storages[input.storage]) continue;
      const auto may_be_it = [&](plan::ValueId value) {
        return is_written(value) && std::ranges::any_of(call_.inputs, [&](const TensorRef& alias) {
                 return alias.storage == input.storage && holds(value, alias);
               });
      };
      const bool is_in_place = plan_.arguments.empty() ? std::ranges::any_of(plan_.at_entry, may_be_it)
                                                       : is_written(plan_.arguments[i].value);
      if (!is_in_place && std::ranges::none_of(plan_.at_exit, may_be_it))
        return fmt::format("the call changes the storage of input {}, and no step writes it", i);
    }
    return std::nullopt;
  }

  const plan::Plan& plan_;
  const CallData& given_;
  const reference::Call& call_;
  std::set<plan::SpaceId> written_;
};

}  // namespace

std::optional<std::string> misfit_of(const plan::Plan& plan, const CallData& given, const reference::Call& expected) {
  return Fit(plan, given, expected).run();
}

}  // namespace fuseproof::fuzz
