#include "fuzz/campaign/finding.h"

namespace fuseproof::fuzz {

std::string Finding::replay() const {
  if (failure.text.empty()) return fmt::format("fuseproof gen --seed {}{}", seed, to_flags(failure.setup.target));
  return fmt::format("fuseproof check {}{}", shell_quoted(folder / "case.fuse"), to_flags(failure.setup));
}

}  // namespace fuseproof::fuzz
