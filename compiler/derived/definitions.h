#pragma once

// What each derived operator means, in primitive statements. The reference and our compiler both take it from here, and
// corpus/conformance holds it to PyTorch.
//
// A definition computes in the operands' own dtype, so its bounds allow both a compiler that rounds each step and one
// that rounds once. Where libraries use other algorithms, `Builder::within` says how far those may stray.
//
// Each function takes the functional form of a statement, and gives its result or the list of its results. It reports
// the arguments that PyTorch refuses as bad input.

#include "compiler/derived/builder.h"

namespace fuseproof::derived {

Argument define_pointwise(Builder& b, const Node& node);
Argument define_reduction(Builder& b, const Node& node);
/// These are the products with a bias, attention, and the batch and group norms.
Argument define_layer(Builder& b, const Node& node);
/// These are the convolutions and the pools.
Argument define_window(Builder& b, const Node& node);
Argument define_move(Builder& b, const Node& node);

/// Adds a bias to a sum of `terms` products. Libraries may start the sum from the bias.
Argument with_bias(Builder& b, const Argument& products, const Argument& bias, int64_t terms);

/// The largest or smallest along an axis. Its gradient goes to the first of a tie, where that of `amax` is shared.
Argument first_extreme(Builder& b, const Argument& x, const Argument& dim, const Argument& keepdim, bool is_largest);

/// The mean along `dims`, with its axes kept. A norm may be computed as `x * scale - mean * scale`, which is as if the
/// mean were off by some roundings of the largest element.
Argument mean_to_centre_by(Builder& b, const Argument& x, const Argument& dims);

/// An axis of 0, 1, 2 and so on, followed by `trailing_axes` of size 1.
Argument positions(Builder& b, int64_t count, size_t trailing_axes = 0);

void require_same_dtype(const Builder& b, const Argument& first, const Argument& other);

}  // namespace fuseproof::derived
