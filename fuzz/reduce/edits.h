#pragma once

// The ways to make a program simpler. Each makes the chosen change and returns true, or returns false when it has no
// more to offer. A change may be a guess: the reducer keeps it only if the program is valid, is simpler, and still
// fails in the same way. That last test is also what keeps the aliasing that causes the failure.

#include "fuzz/reduce/candidate.h"

namespace fuseproof::fuzz {

using Edit = bool (*)(Candidate&);

// What the caller sees (edit_interface.cpp).
bool keep_one_call(Candidate& candidate);
bool drop_call(Candidate& candidate);
bool keep_one_output(Candidate& candidate);
bool drop_output(Candidate& candidate);
bool drop_parameter(Candidate& candidate);
/// A number or a formula gives way to the value that it has in the first call, and an unused number is not passed.
bool fix_number(Candidate& candidate);
/// Typed parameters take the place of the `inputs` blocks.
bool declare_inputs(Candidate& candidate);
/// One input gets a dense storage of its own.
bool detach_input(Candidate& candidate);
/// A statement's result becomes a new input.
bool feed_from_caller(Candidate& candidate);
bool trim_custom_op(Candidate& candidate);

// Statements and blocks (edit_statements.cpp).
bool remove_unused(Candidate& candidate);
bool remove_many(Candidate& candidate);
bool remove_statement(Candidate& candidate);
/// An operand takes the place of a statement's result.
bool bypass_statement(Candidate& candidate);
bool make_constant(Candidate& candidate);
bool flatten_block(Candidate& candidate);
bool drop_yield(Candidate& candidate);
bool inline_call(Candidate& candidate);
bool simplify_operator(Candidate& candidate);
/// A foreach operator or a `grad` loses one place of its lists.
bool shorten_lists(Candidate& candidate);
/// A statement returns its result in place of writing it to `out=`.
bool drop_out(Candidate& candidate);

// Shapes (edit_shapes.cpp). Sizes that must agree change together.
bool shrink_size(Candidate& candidate);
bool drop_axis(Candidate& candidate);

// Dtypes, arguments and data (edit_data.cpp).
bool simplify_dtype(Candidate& candidate);
bool simplify_argument(Candidate& candidate);
bool simplify_data(Candidate& candidate);

/// Gives the values that the generator or an edit named short names, in order. A user's names stay.
void rename_values(Candidate& candidate);

}  // namespace fuseproof::fuzz
