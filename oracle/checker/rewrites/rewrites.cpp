#include "oracle/checker/rewrites/rewrites.h"

namespace fuseproof::checker {

Report check_rewrites(const Translation& translation) {
  std::optional<Difference> difference;
  try {
    difference = find_difference(translation);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) throw;
    return {Verdict::Unknown, std::nullopt, error.what()};
  }
  if (!difference) return {};

  Witness witness{Hazard::WrongRewrite, difference->explanation};
  if (difference->is_certain && translation.profile.relaxations.empty()) return {Verdict::Fail, std::move(witness), {}};
  if (std::optional<std::string> counterexample = find_counterexample(translation)) {
    witness.counterexample = std::move(*counterexample);
    return {Verdict::Fail, std::move(witness), {}};
  }
  return {Verdict::Unknown, std::nullopt,
          "the rewrites are not proved, and no data were found that refute them: " + difference->explanation};
}

}  // namespace fuseproof::checker
