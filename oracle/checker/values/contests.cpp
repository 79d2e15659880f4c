// A condition that only compares the two values with each other and the two positions with each other depends on
// nothing but how they are ordered. So it is run on one example of each order.

#include "oracle/checker/values/contests.h"

#include <algorithm>
#include <map>

#include "oracle/reference/element.h"
#include "oracle/sim/arithmetic.h"

namespace fuseproof::checker::values {
namespace {

using kernel::Compute;
using kernel::RegId;
using enum kernel::ScalarOp;
using reference::kNan;
/// The challenger's number, and then the holder's.
using Example = std::pair<double, double>;

constexpr auto kValues = std::to_array<Example>({{0, 1}, {1, 0}, {0, 0}, {kNan, 0}, {0, kNan}, {kNan, kNan}});
constexpr auto kPositions = std::to_array<Example>({{0, 1}, {1, 0}, {0, 0}});

/// Returns nothing if either pair may win.
std::optional<bool> challenger_wins(kernel::ScalarOp op, Example values, Example positions) {
  const auto [challenger, holder] = values;
  if (std::isnan(challenger) != std::isnan(holder)) return std::isnan(challenger);
  if (challenger < holder || holder < challenger) return (holder < challenger) == (op == Max);
  return positions.first == positions.second ? std::nullopt : std::optional(positions.first < positions.second);
}

std::optional<bool> run(std::span<const kernel::Statement> window, const Contest& contest, RegId condition,
                        const std::array<Example, 2>& fields) {
  std::map<RegId, bool> truths;
  const auto number_in = [&](RegId reg, size_t field) -> std::optional<double> {
    if (reg == contest.challenger.at(field)) return fields.at(field).first;
    return reg == contest.holder.at(field) ? std::optional(fields.at(field).second) : std::nullopt;
  };
  for (const kernel::Statement& statement : window) {
    const auto& [result, op, operands] = std::get<Compute>(statement.content);
    std::optional<int64_t> truth;
    for (size_t field = 0; is_comparison(op) && field < 2; ++field) {
      const std::optional<double> a = number_in(operands[0], field);
      const std::optional<double> b = number_in(operands[1], field);
      if (a && b) truth = sim::evaluate(op, DType::F64, {.real = *a}, {.real = *b}).integer;
    }
    const bool is_logic = op == And || op == Or || op == Xor || op == Not;
    if (is_logic && truths.contains(operands.front()) && truths.contains(operands.back())) {
      truth =
          sim::evaluate(op, DType::Bool, {truths[operands.front()] ? 1 : 0}, {truths[operands.back()] ? 1 : 0}).integer;
    }
    truths.erase(result);
    if (truth) truths[result] = *truth != 0;
  }
  return truths.contains(condition) ? std::optional(truths[condition]) : std::nullopt;
}

bool holds(const kernel::Kernel& kernel, std::span<const kernel::Statement> window, const Contest& contest,
           RegId condition) {
  for (const Example& values : std::span(kValues).first(is_float(kernel.registers[contest.holder[0]]) ? 6 : 3)) {
    for (const Example& positions : kPositions) {
      const std::optional<bool> wanted = challenger_wins(contest.op, values, positions);
      const std::optional<bool> got = run(window, contest, condition, {values, positions});
      if (!got || (wanted && got != wanted)) return false;
    }
  }
  return true;
}

}  // namespace

std::optional<Contest> contest_at(const kernel::Kernel& kernel, std::span<const kernel::Statement> body, size_t at) {
  const auto compute_at = [&](size_t i) { return i < body.size() ? std::get_if<Compute>(&body[i].content) : nullptr; };
  const Compute* first = compute_at(at);
  const Compute* second = compute_at(at + 1);
  if (first == nullptr || second == nullptr || first->op != Select || second->op != Select ||
      first->operands[0] != second->operands[0] || first->result == second->result ||
      std::ranges::count(second->operands, first->result) > 0)
    return std::nullopt;
  const std::array inputs = {first->operands[1], first->operands[2], second->operands[1], second->operands[2]};
  if (std::ranges::any_of(inputs, [&](RegId reg) { return std::ranges::count(inputs, reg) > 1; })) return std::nullopt;

  constexpr size_t kLongestCondition = 24;
  size_t start = at;
  while (start > 0 && at - start < kLongestCondition && compute_at(start - 1) != nullptr &&
         std::ranges::count(inputs, compute_at(start - 1)->result) == 0)
    --start;
  for (const auto& [value, position] : {std::pair(first, second), std::pair(second, first)}) {
    for (kernel::ScalarOp op : {Max, Min}) {
      const Contest contest{op,
                            {value->operands[1], position->operands[1]},
                            {value->operands[2], position->operands[2]},
                            {value->result, position->result}};
      if (kernel.registers[position->result] == DType::I64 &&
          holds(kernel, body.subspan(start, at - start), contest, first->operands[0]))
        return contest;
    }
  }
  return std::nullopt;
}

}  // namespace fuseproof::checker::values
