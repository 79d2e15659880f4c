#pragma once

#include "oracle/checker/traces/lowering.h"

namespace fuseproof {

/// Reads one lowering of a capture, from its JSON text. Its lines must be below `line_count`.
checker::traces::Lowering read_lowering(std::string_view text, size_t line_count);

}  // namespace fuseproof
