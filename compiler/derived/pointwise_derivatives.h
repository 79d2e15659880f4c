#pragma once

#include "compiler/derived/builder.h"

namespace fuseproof::derived {

/// This is `derivative` for a pointwise statement or a write, by the argument at `position`.
Argument pointwise_derivative(Builder& b, const Node& node, size_t position, const Argument& adjoint);

}  // namespace fuseproof::derived
