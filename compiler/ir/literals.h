#pragma once

#include "compiler/ir/argument.h"
#include "compiler/ir/lexer.h"

namespace fuseproof {

Argument number_from(const Token& token);

/// A truth value, `none`, `inf`, `nan` or a dtype, in our spelling or in Python's.
Argument constant_from(const Token& word);

/// Also by PyTorch's names, such as float16, half or torch.float16.
std::optional<DType> dtype_spelled(std::string_view word);

}  // namespace fuseproof
