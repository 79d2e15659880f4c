#include <algorithm>

#include "oracle/reference/relaxations.h"

namespace fuseproof::reference {

std::string_view name_of(Relaxation relaxation) { return kRelaxationNames.at(static_cast<size_t>(relaxation)); }

std::optional<Relaxation> relaxation_named(std::string_view name) {
  const auto* found = std::ranges::find(kRelaxationNames, name);
  if (found == kRelaxationNames.end()) return std::nullopt;
  return static_cast<Relaxation>(found - kRelaxationNames.begin());
}

}  // namespace fuseproof::reference
