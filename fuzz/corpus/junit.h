#pragma once

#include "fuzz/corpus/replay.h"

namespace fuseproof::fuzz {

/// The results as JUnit XML. An expected failure is a pass, and an invalid or unknown case is an error.
std::string junit_xml(const std::vector<Replayed>& results);

}  // namespace fuseproof::fuzz
