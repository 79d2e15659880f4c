#pragma once

#include "compiler/ir/graph.h"
#include "compiler/types/infer.h"

namespace fuseproof {

/// The smallest dtype that PyTorch considers able to hold both.
DType promote(DType a, DType b);

/// The dtype that a number has on its own: bool, i64 or f32.
DType default_dtype_of(const Argument& number);

/// The dtype to which a pointwise statement converts its operands. Masks take no part.
DType operand_dtype(const Node& node, const TypeTable& types);

/// Whether a result of `from` may be written in place to a tensor of `to`.
bool can_write_in_place(DType from, DType to);

/// Reports a literal that a tensor of `dtype` cannot hold.
void require_fits(const Argument& number, DType dtype);

}  // namespace fuseproof
