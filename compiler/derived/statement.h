#pragma once

#include "compiler/derived/builder.h"

namespace fuseproof::derived {

/// Whether the statement is of a derived operator, or has `out=`.
inline bool is_derived(const Node& node) { return fuseproof::is_derived(node.op) || node.out(); }

/// Adds the primitive statements that do what one statement does, and gives its results. The statement may be derived,
/// but has no blocks and is no call or `grad`.
ArgumentList expand_statement(Builder& b, const Node& node);

/// The types of the results of such a statement, whose operands have their types in `types`.
std::vector<TensorType> result_types(const Node& node, const TypeTable& types, Typing typing);

}  // namespace fuseproof::derived
