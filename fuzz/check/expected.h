#pragma once

#include "fuzz/cases/setup.h"
#include "oracle/reference/expectation.h"

namespace fuseproof::fuzz {

/// The elements of the largest tensor or input storage of any call.
int64_t largest_tensor_of(const Program& program);

/// The results without their elements, which is all that a proof needs.
std::vector<reference::Call> expected_layouts(const Program& program);

/// The reference's result of each call. A case that is only proved may be too large to run, and then has only layouts.
std::vector<reference::Call> expected_under(const Setup& setup, const Program& program);

}  // namespace fuseproof::fuzz
