#pragma once

#include "cli/input.h"
#include "oracle/verdict.h"

namespace fuseproof::cli {

/// Parses the command line and runs its command. `input` is given the command's file, so that an error can quote it.
Verdict run_command_line(int argc, char** argv, SourceFile& input);

}  // namespace fuseproof::cli
