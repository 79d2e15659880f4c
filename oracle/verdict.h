#pragma once

#include <cstdint>

#include "compiler/ir/named.h"

namespace fuseproof {

/// What comes of a proof, of a case or of a whole command. The numbers are the exit statuses.
enum class Verdict : uint8_t {
  Pass = 0,     ///< Something was checked, and it holds. Of a proof, this is called `safe`.
  Fail = 1,     ///< It does not hold, and there is a witness. Of a proof, this is called `unsafe`.
  Error = 2,    ///< The input is bad. No proof ends so.
  Unknown = 3,  ///< Nothing was shown either way.
};

inline constexpr auto kVerdicts = std::to_array<Named<Verdict>>(
    {{Verdict::Pass, "pass"}, {Verdict::Fail, "fail"}, {Verdict::Error, "error"}, {Verdict::Unknown, "unknown"}});

constexpr std::string_view name_of(Verdict verdict) { return name_in(kVerdicts, verdict); }

constexpr std::string_view name_of_proof(Verdict verdict) {
  if (verdict == Verdict::Pass) return "safe";
  return verdict == Verdict::Fail ? "unsafe" : name_of(verdict);
}

/// A failure is real whatever else is unknown.
constexpr Verdict verdict_of(bool has_failure, bool is_unknown) {
  if (has_failure) return Verdict::Fail;
  return is_unknown ? Verdict::Unknown : Verdict::Pass;
}

}  // namespace fuseproof
