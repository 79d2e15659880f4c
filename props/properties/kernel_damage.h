#pragma once

#include "compiler/plan/kernel.h"
#include "fuzz/generate/choices.h"

namespace fuseproof::test {

/// Makes one mistake in what a kernel computes. It may leave the kernel invalid, or right all the same.
void damage_values(kernel::Kernel& kernel, fuzz::Choices& choices);

}  // namespace fuseproof::test
