// One element of a pointwise statement, and the rules for it that are too long to stand in the operator table.

#pragma once

#include "compiler/ir/graph.h"
#include "oracle/reference/bounds.h"

namespace fuseproof::reference {

/// The first three arguments of a statement at one position, in the order of ops.def.
using PointOperands = std::array<Element, 3>;

/// The operands are in the computed dtype, except for masks. An argument that is no tensor or number is 0.
struct Point {
  const Node& node;
  DType dtype;
  const Arithmetic& math;
  size_t result;  ///< It says which of the operator's results is wanted.
  const Element& a;
  const Element& b;
  const Element& c;
};

/// This is a `Point` for integers and bools. What the rule returns is wrapped to the dtype.
struct IntegerPoint {
  const Node& node;
  DType dtype;
  size_t result;
  int64_t a;
  int64_t b;
  int64_t c;
};

/// The answer is undecided if it differs somewhere within the two bounds.
Element compare_floats(const Point& p, bool (*holds)(double, double), bool is_equality);

/// An undecided condition allows either operand.
Element choose(DType dtype, const Element& condition, const Element& if_true, const Element& if_false);

double sign_of(double x);

/// Returns the second operand of `add` or `sub`, multiplied by `alpha`.
Element times_alpha(const Point& p);

int64_t integer_quotient(const IntegerPoint& p);
Element float_quotient(const Point& p);

int64_t clamp_integer(const IntegerPoint& p);
Element clamp_float(const Point& p);

Element round_to_decimals(const Point& p);
Element leaky_relu(const Point& p);

/// This is `within`, which compiler/derived/builder.h describes.
Element with_slack(const Point& p);

/// The activations are bounded through their usual decompositions. This one is `numerator / (1 + exp(-a))`.
Element over_one_plus_exp(const Point& p, const Element& numerator);
Element silu(const Point& p);
Element gelu(const Point& p);

}  // namespace fuseproof::reference
