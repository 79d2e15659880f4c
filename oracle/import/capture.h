#pragma once

#include <string_view>

#include "oracle/checker/traces/capture.h"

namespace fuseproof {

/// A capture passes only between the parts of one release of fuseproof, so its JSON has no versions to keep.
inline constexpr std::string_view kCaptureFormat = "fuseproof-capture";

/// Reads the JSON that python/fuseproof/verifying/capture.py writes, and checks all that the proof presupposes of it.
checker::traces::Capture read_capture(std::string_view text);

}  // namespace fuseproof
