#pragma once

#include "compiler/types/infer.h"

namespace fuseproof {

/// The result of an operator of the move family, or why its arguments are refused.
TensorType infer_move(const Node& node, const TypeTable& types);

/// `cat` passes over a tensor of shape [0], whatever the rank of the others.
inline bool is_skipped_by_cat(const TensorType& type) { return type.shape == Shape{0}; }

}  // namespace fuseproof
