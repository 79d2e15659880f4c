#pragma once

#include "oracle/checker/checker.h"

namespace fuseproof::cli {

/// A page that needs nothing else, with the plan's addresses against time and the collision if there is one.
std::string picture_of(const plan::Plan& plan, const checker::Report& report, const std::string& title);

/// The drawings of that page, without the page.
std::string panels_of(const plan::Plan& plan, const std::optional<checker::Witness>& witness);

/// A page that has a report, whose first word is the verdict, above some markup.
std::string page_of(const std::string& title, Verdict verdict, std::string_view report, const std::string& body);

}  // namespace fuseproof::cli
