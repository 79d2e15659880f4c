#pragma once

#include "compiler/ir/error.h"

namespace fuseproof {

/// Arithmetic on sizes has left 64 bits. That is bad input in a program, but a limit of ours in a proof about one.
class SizeOverflow : public Error {
 public:
  SizeOverflow(int64_t a, char operation, int64_t b)
      : Error(ErrorKind::BadInput, {}, fmt::format("a size overflows 64 bits ({} {} {})", a, operation, b)) {}
};

}  // namespace fuseproof
