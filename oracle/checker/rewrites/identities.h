// The identities that a compiler may use, beyond moving bytes. They are the axioms of the proof: nothing here proves
// them, so each is tested against the reference.

#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "oracle/reference/layout.h"

namespace fuseproof::checker {

class Expansion;

struct Identity {
  std::string_view name;
  /// Builds the right-hand side and returns true, if the statement is an instance of the left.
  bool (*expand)(Expansion& expansion);
};

std::span<const Identity> identities();

struct Instantiation {
  const Identity* identity;
  Function equal;  ///< It takes the statement's operands, and returns its result.
};

/// Finds the first identity that applies to a statement with a fresh result.
std::optional<Instantiation> apply_identity(const Node& node, const reference::Tensors& tensors);

}  // namespace fuseproof::checker
