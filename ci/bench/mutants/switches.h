#pragma once

// What a mutated source file calls. All mutants are in one build, and each is switched on at run time.

#include <bitset>
#include <cstdlib>
#include <type_traits>

namespace fuseproof::mutants {

using Set = std::bitset<4096>;

/// FUSEPROOF_MUTANT switches one on for the whole of a process.
inline Set switched_on = []() noexcept {
  const char* number = std::getenv("FUSEPROOF_MUTANT");
  return number != nullptr ? Set(1) << std::strtoul(number, nullptr, 10) : Set();
}();

/// These would have changed the value of some expression. No other can have changed a result.
inline Set infected;

/// It is asked only where the mutant would make a difference.
constexpr bool strikes(size_t mutant) {
  if (std::is_constant_evaluated()) return false;
  infected[mutant] = true;
  return switched_on[mutant];
}

/// An operand of `&&` or `||` may also be a formula of Z3, which must stay one.
template <class Condition>
constexpr auto forced(size_t mutant, const Condition& condition, bool to) {
  if constexpr (requires { condition.ctx(); }) {
    return strikes(mutant) ? condition.ctx().bool_val(to) : condition;
  } else {
    const auto value = static_cast<bool>(condition);
    return value != to && strikes(mutant) ? to : value;
  }
}

/// The sites are found without types, so `other` may not fit the operands. That mutant then never strikes.
template <class Real, class Other, class... Operands>
constexpr decltype(auto) swapped(size_t mutant, Real real, Other other, Operands&&... operands) {
  using Result = std::invoke_result_t<Real, Operands&...>;
  if constexpr (std::is_invocable_v<Other, Operands&...>) {
    if constexpr (std::is_same_v<Result, std::invoke_result_t<Other, Operands&...>>) {
      bool differs = true;
      if constexpr (std::is_scalar_v<Result>) differs = real(operands...) != other(operands...);
      if (differs && strikes(mutant)) return other(operands...);
    }
  }
  return real(operands...);
}

}  // namespace fuseproof::mutants
