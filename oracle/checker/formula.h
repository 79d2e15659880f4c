#pragma once

#include <string>
#include <vector>

#include "compiler/ir/shape.h"
#include "compiler/plan/affine.h"

namespace fuseproof::checker {

/// A formula of linear integer arithmetic over bounded variables. The checker asks the solver nothing else.
struct Formula {
  enum class Kind : uint8_t { IsZero, IsNegative, All, Any, Not, Exists };

  Kind kind = Kind::All;
  Affine affine = {};               ///< `IsZero` and `IsNegative` test this expression.
  std::vector<Formula> parts = {};  ///< `Not` and `Exists` have one.
  std::vector<VarId> bound = {};    ///< `Exists` binds these variables.

  bool has_quantifier() const;
};

Formula equal(const Affine& a, const Affine& b);
Formula less(const Affine& a, const Affine& b);
Formula all_of(std::vector<Formula> parts);
Formula any_of(std::vector<Formula> parts);
Formula operator!(Formula formula);
Formula operator&&(Formula a, Formula b);
Formula operator||(Formula a, Formula b);
/// Holds where `value` is not in [0, count).
Formula outside(const Affine& value, int64_t count);

/// Asks for values of the variables that make a hazard real. "No such values" is a proof.
struct Query {
  std::string name;
  Shape extents = {};  ///< Variable i runs from 0 to extents[i] - 1.
  Formula formula = {};

  Affine new_variable(int64_t extent);
  /// Binds the variables of `body` from number `first` on with an existential quantifier.
  Formula exists_from(size_t first, Formula body) const;
  /// The variables that the formula uses and does not bind.
  std::vector<VarId> free_variables() const;
};

}  // namespace fuseproof::checker
