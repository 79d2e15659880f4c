#pragma once

// Each function tries to add one statement, or the few that one needs. It may add nothing.

#include "fuzz/generate/draft.h"

namespace fuseproof::fuzz {

/// Proposes a statement of any kind that the swarm allows.
void propose_statement(Draft& draft);

void propose_arithmetic(Draft& draft);
void propose_math(Draft& draft);
void propose_division(Draft& draft);
void propose_rounding(Draft& draft);
void propose_logic(Draft& draft);
void propose_cast(Draft& draft);
void propose_creator(Draft& draft);
void propose_view(Draft& draft);
void propose_reduction(Draft& draft);
void propose_scan(Draft& draft);
void propose_composite(Draft& draft);
void propose_matmul(Draft& draft);
/// Its arguments are drawn by its row of the operator table, so a new pointwise operator needs no proposal of its own.
void propose_listed_operator(Draft& draft);

Draft::Value propose_view_of(Draft& draft, ValueId value);
Draft::Value propose_dtype_view_of(Draft& draft, ValueId value);
Draft::Value propose_move_of(Draft& draft, ValueId value);
Draft::Value propose_gather_from(Draft& draft, ValueId value);
Draft::Value propose_scatter_to(Draft& draft, ValueId value, bool in_place);
/// Proposes a pointwise write or a fill.
bool propose_write_to(Draft& draft, ValueId target);
void propose_write(Draft& draft);
void propose_control(Draft& draft);
void propose_custom_op(Draft& draft);
/// Proposes one of the combinations of statements that have broken real compilers.
void propose_recipe(Draft& draft);

/// Draws the `inputs` blocks, and declares the graph's parameters to match.
std::vector<Function> draw_calls(Draft& graph);

/// Adds an `if` that yields one of two tensors of the same layout.
Draft::Value add_choice_between(Draft& draft, ValueId a, ValueId b);

/// Builds the body of a loop. It is given the counter and the carried values, and returns what an iteration yields.
using IterationBuilder = std::function<std::vector<ValueId>(ValueId counter, const std::vector<ValueId>& carried)>;
void add_loop(Draft& draft, int64_t trip_count, const std::vector<ValueId>& initial, const IterationBuilder& fill);

/// Adds a fresh tensor that depends on `like`, and has its dtype and shape.
ValueId add_successor(Draft& draft, ValueId like);

/// A tensor of just that dtype and shape: one that exists, or a new one.
Draft::Value find_or_make(Draft& draft, DType dtype, const Shape& shape);

/// A number that suits a tensor of `dtype`.
Argument draw_number(Draft& draft, DType dtype);

/// An axis of a tensor of that rank, sometimes counted from the end.
Argument draw_axis(Draft& draft, size_t rank);

/// A `tensor(...)` with drawn numbers.
Draft::Value add_literal_tensor(Draft& draft, DType dtype, const Shape& shape);

}  // namespace fuseproof::fuzz
