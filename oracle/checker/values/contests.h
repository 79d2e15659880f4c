#pragma once

#include <optional>
#include <span>

#include "compiler/plan/kernel.h"

namespace fuseproof::checker::values {

/// Two selects that keep the better of two pairs of a value and its position, as a step of `argmax` or `argmin` does.
/// NaN is better than any number, and the earlier position wins a tie. In each pair of registers the value comes first.
struct Contest {
  kernel::ScalarOp op = kernel::ScalarOp::Max;
  std::array<kernel::RegId, 2> challenger = {};
  std::array<kernel::RegId, 2> holder = {};
  std::array<kernel::RegId, 2> winner = {};
};

/// Recognises a contest in the statements `at` and `at + 1` by what their condition means, however it is written.
std::optional<Contest> contest_at(const kernel::Kernel& kernel, std::span<const kernel::Statement> body, size_t at);

}  // namespace fuseproof::checker::values
