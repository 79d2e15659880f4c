#pragma once

// The layers of neural networks. Their operands must fit each other in many ways, so most are new inputs.

#include "fuzz/generate/draft.h"

namespace fuseproof::fuzz {

/// A statement that has not been added yet.
struct Statement {
  Op op;
  ArgumentList args;
  std::vector<Keyword> keywords = {};
};

/// The size of an axis: a small one, or one round the width of a CPU's vectors and tiles.
int64_t draw_width(Choices& choices);

/// A float tensor of that rank that is small enough for a layer: one that exists, or a new input.
Draft::Value find_activations(Draft& draft, size_t rank);

/// A new input of the model's dtype, sometimes with its axes in another order in memory. It is `none` if there can be
/// no such tensor.
Argument new_weight(Draft& draft, ValueId model, const Shape& shape);

/// Each takes a tensor of [batch, channel, length...].
Statement draw_convolution(Draft& draft, ValueId x);
Statement draw_pool(Draft& draft, ValueId x);
Statement draw_channel_norm(Draft& draft, ValueId x);

Statement draw_activation(Draft& draft, ValueId x);

/// Each takes a tensor of two axes or more.
Statement draw_linear(Draft& draft, ValueId x);
Statement draw_attention(Draft& draft, ValueId query);

}  // namespace fuseproof::fuzz
