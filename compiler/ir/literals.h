#pragma once

#include "compiler/ir/argument.h"
#include "compiler/ir/lexer.h"

namespace fuseproof {

Argument number_from(const Token& token);

/// Reads a truth value, `none`, `inf`, `nan` or a dtype, in our spelling or in Python's.
Argument constant_from(const Token& word);

/// Finds a dtype by our name or by one of PyTorch's, such as float16, half or torch.float16.
std::optional<DType> dtype_spelled(std::string_view word);

}  // namespace fuseproof
