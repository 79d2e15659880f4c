#pragma once

#include <string_view>

namespace fuseproof::xla {

/// Each element of the result is computed from the elements at the same coordinates.
bool is_elementwise(std::string_view opcode);

/// It exchanges data with other devices.
bool is_collective(std::string_view opcode);

/// A library runs it, and may read and write in any order.
bool is_library_call(std::string_view opcode);

/// It runs as one step, which reads its operands, writes its results and does nothing else to memory.
bool is_plain_step(std::string_view opcode);

}  // namespace fuseproof::xla
