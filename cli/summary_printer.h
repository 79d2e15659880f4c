#pragma once

#include "fuzz/campaign/campaign.h"

namespace fuseproof::cli {

/// "1000 cases in 1.6 s (625 a second), 0 findings, 0 unknown, 990 checked"
std::string counts_of(const fuzz::Summary& summary);

/// The simplest finding of each new cause, and then the figures.
void print_summary(const fuzz::Summary& summary, const std::vector<fuzz::Group>& groups,
                   const std::string& generator_flags);
void print_summary_as_json(const fuzz::Summary& summary, const std::vector<fuzz::Group>& groups);

}  // namespace fuseproof::cli
