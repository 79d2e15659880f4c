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
/// Proposes a pointwise operator, a reduction or a sort from beyond the core. Its arguments are drawn by its row of the
/// operator table, so a new one needs no proposal of its own.
void propose_listed_operator(Draft& draft);
void propose_layer(Draft& draft);
/// Proposes a subgraph that compilers fuse, perhaps with a near miss.
void propose_pattern(Draft& draft);
void propose_foreach(Draft& draft);
/// Proposes a statement that writes to `out=`.
void propose_out(Draft& draft);
void propose_view_copy(Draft& draft);
/// Proposes earlier statements again, perhaps perturbed, inside loops, or with writes round them.
void propose_repeat(Draft& draft);
void propose_splice(Draft& draft);
/// Proposes a `grad` by the draft's leaves, perhaps with writes between the two passes.
void propose_gradient(Draft& draft);

Draft::Value propose_view_of(Draft& draft, ValueId value);
/// The view may reach any part of the storage.
Draft::Value propose_as_strided_of(Draft& draft, ValueId value);
Draft::Value propose_dtype_view_of(Draft& draft, ValueId value);
/// Proposes a tensor of the same shape, with its elements taken from other positions.
Draft::Value propose_rearrangement_of(Draft& draft, ValueId value);
/// Proposes a gather or a scatter whose tensor, indices and source are all parts of one storage.
void propose_indexing_by_itself(Draft& draft);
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
/// Makes parameters of the inputs that the graph has asked for since, and has every call pass them.
void pass_late_inputs(Draft& graph, Program& program);
/// Adds a late input, whose axes may lie in memory in another order.
Draft::Value add_arranged_input(Draft& draft, DType dtype, const Shape& shape);
/// Returns inputs with the same layouts and other data.
Function with_other_seeds(Function inputs);

inline constexpr size_t kDeepestNesting = 3;

/// `fill` is given the number of the arm, and returns what it yields.
Draft::Value add_branch_on(Draft& draft, ValueId condition, const std::function<std::vector<ValueId>(size_t)>& fill);
/// Proposes a loop whose iterations add up what `fill` computes last.
void propose_loop_round(Draft& draft, const std::function<void()>& fill);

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

/// Some parameters, such as `eps`, mean nothing unless they are positive.
bool wants_positive_number(const Param& param);
Argument draw_number_for(Draft& draft, const Param& param, DType dtype);
/// The numbers at which the operators on a dtype have their special cases.
ArgumentList edge_values(DType dtype);
DType draw_float_dtype(Draft& draft);
std::vector<int64_t> draw_permutation(Choices& choices, size_t rank);
/// One of the family's operators beyond the core, if the target takes any.
std::optional<Op> draw_operator(Draft& draft, Family family);
/// An axis of a tensor of that rank, sometimes counted from the end.
Argument draw_axis(Draft& draft, size_t rank);

/// A `tensor(...)` with drawn numbers.
Draft::Value add_literal_tensor(Draft& draft, DType dtype, const Shape& shape);

}  // namespace fuseproof::fuzz
