#pragma once

#include <map>
#include <string>

#include "compiler/plan/plan.h"

namespace fuseproof::plan {

/// What the compiler has to say of each kernel, by the name of its step.
using KernelNotes = std::map<std::string, std::vector<std::string>>;

/// The steps of a plan with their loop nests, for people to read. Notes refer to the numbers in the margin, which count
/// each statement and each closing brace from 1.
std::string print_kernels(const Plan& plan, const KernelNotes& notes = {});

/// "k2 (lines 4, 5)"
std::string describe(const Step& step);

/// "%t (line 4)"
std::string describe(const Value& value);

}  // namespace fuseproof::plan
