// The views of a tensor, as the rules that the operator table names. Each gives an offset and strides in the storage of
// `self`. A rule that gives nothing means that the statement copies instead.

#pragma once

#include "oracle/reference/layout.h"

namespace fuseproof::reference {

Tensor itself(const Node& node, const Tensor& self);
Tensor permuted(const Node& node, const Tensor& self);
Tensor transposed(const Node& node, const Tensor& self);
Tensor expanded(const Node& node, const Tensor& self);
Tensor sliced(const Node& node, const Tensor& self);
Tensor selected(const Node& node, const Tensor& self);
Tensor squeezed(const Node& node, const Tensor& self);
Tensor unsqueezed(const Node& node, const Tensor& self);
Tensor diagonal(const Node& node, const Tensor& self);
Tensor windows(const Node& node, const Tensor& self);
Tensor strided(const Node& node, const Tensor& self);

std::optional<Tensor> reshaped_view(const Node& node, const Tensor& self);
std::optional<Tensor> itself_if_dense(const Node& node, const Tensor& self);
std::optional<Tensor> itself_if_unchanged(const Node& node, const Tensor& self);
std::optional<std::vector<Tensor>> pieces(const Node& node, const Tensor& self);

/// The shape that a `view` or `reshape` asks for, with its -1 worked out.
Shape asked_shape(const Node& node, const Tensor& self);

}  // namespace fuseproof::reference
