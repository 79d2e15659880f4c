#pragma once

#include "oracle/checker/checker.h"

namespace fuseproof::cli {

/// A page that needs nothing else, with the plan's addresses against time and the collision if there is one.
std::string picture_of(const plan::Plan& plan, const checker::Report& report, const std::string& title);

}  // namespace fuseproof::cli
