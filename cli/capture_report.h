// What `verify` prints of a capture: each obligation apart, and all that was assumed.

#pragma once

#include "oracle/checker/traces/prove.h"

namespace fuseproof::cli {

struct ProvedCapture {
  const checker::traces::Capture& capture;
  checker::traces::Findings findings;
  checker::Tally tally = {};
  int64_t queries = 0;
  double seconds = 0;
};

std::string text_of(const ProvedCapture& proved);
void print_as_json(const ProvedCapture& proved);

}  // namespace fuseproof::cli
