#pragma once

#include "compiler/ir/graph.h"

namespace fuseproof {

/// Replaces every call of a custom operator by its body. Existing values keep their ids. Returns false if there was no
/// call.
bool inline_calls(Function& function);

}  // namespace fuseproof
