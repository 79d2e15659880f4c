// `verify` for a compiler that is traced: `--target torch`, and the captures that `fuseproof.verify` hands over.

#pragma once

#include "cli/commands.h"

namespace fuseproof::cli {

bool is_capture(std::string_view text);

Verdict verify_capture(const SourceFile& file, const VerifyOptions& options);
Verdict verify_on_target(const SourceFile& file, const VerifyOptions& options);

}  // namespace fuseproof::cli
