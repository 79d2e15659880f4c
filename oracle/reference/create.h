// The shapes and elements of the creators, as the rules that the operator table names.

#pragma once

#include "oracle/reference/layout.h"
#include "oracle/reference/rows.h"

namespace fuseproof::reference {

Shape asked_size(const Node& node, const Tensors& tensors);
Shape own_shape(const Node& node, const Tensors& tensors);
Shape range_shape(const Node& node, const Tensors& tensors);
Shape data_shape(const Node& node, const Tensors& tensors);

Row zeros(const Node& node, DType dtype, int64_t count);
Row ones(const Node& node, DType dtype, int64_t count);
Row fill_values(const Node& node, DType dtype, int64_t count);
Row data_elements(const Node& node, DType dtype, int64_t count);
Row range_elements(const Node& node, DType dtype, int64_t count);
Row normal_draws(const Node& node, DType dtype, int64_t count);
Row integer_draws(const Node& node, DType dtype, int64_t count);
Row loaded_elements(const Node& node, DType dtype, int64_t count);

/// `empty` may hold anything. It is filled with a number that programs seldom make, to expose a graph that reads it.
Row junk(const Node& node, DType dtype, int64_t count);

}  // namespace fuseproof::reference
