#include "fuzz/check/outcome.h"

#include <algorithm>
#include <sstream>

namespace fuseproof::fuzz {

Alarm alarm_of(const Termination& ending) {
  const auto from = [&](Oracle oracle) { return Alarm{oracle, ending.message, ending.cause}; };
  switch (ending.kind) {
    case Termination::Kind::Crash: return from(Oracle::Crash);
    case Termination::Kind::Hang: return from(Oracle::Hang);
    case Termination::Kind::Memory: return from(Oracle::Memory);
    case Termination::Kind::ProtocolError: return from(Oracle::Protocol);
  }
  internal_error("a process ended in no known way");
}

Alarm alarm_of_broken_claim(const std::string& claim) { return {Oracle::Declaration, claim, "broken claim"}; }

std::string gist_of(std::string_view message) {
  const auto is_dtype = [](const std::string& word) {
    constexpr std::string_view kMarks = "'\"`(),.;";
    const std::string bare = word.substr(0, word.find_last_not_of(kMarks) + 1);
    const std::string name = bare.substr(bare.find_last_of(kMarks) + 1);
    const size_t digits = name.find_first_of("0123456789");
    static const std::set<std::string> kinds = {"f",     "bf",     "fp",  "i",    "s",      "u",
                                                "float", "bfloat", "int", "uint", "complex"};
    static const std::set<std::string> widths = {"8", "16", "32", "64", "128"};
    return digits != std::string::npos && word.find_first_of("%#") == std::string::npos &&
           kinds.contains(name.substr(0, digits)) && widths.contains(name.substr(digits));
  };
  std::istringstream words(std::string(message.substr(0, message.find_first_of(":\n"))));
  std::string gist;
  for (std::string word; words >> word;) {
    if (word.find_first_of("%0123456789#") == std::string::npos || is_dtype(word))
      gist += (gist.empty() ? "" : " ") + word;
  }
  return gist;
}

void Outcome::record(const reference::Comparison& comparison, size_t call, size_t calls) {
  ++compared_calls;
  for (size_t i = 0; i < comparison.tallies.size(); ++i) tallies.at(i) += comparison.tallies.at(i);
  unwritten_elements += comparison.unwritten_elements;
  resolution = std::max(resolution, comparison.resolution);
  samples = std::max(samples, comparison.samples);
  relaxations.insert(comparison.relaxations.begin(), comparison.relaxations.end());
  const std::string where = calls > 1 ? fmt::format("in call {}, ", call + 1) : "";
  if (comparison.mismatch) {
    alarms.push_back({Oracle::Comparison, where + *comparison.mismatch, std::string(comparison.kind)});
  } else if (comparison.unknown_because && !unknown_because) {
    unknown_because = where + *comparison.unknown_because;
  }
}

reference::Tally Outcome::total() const {
  reference::Tally sum;
  for (const reference::Tally& tally : tallies) sum += tally;
  return sum;
}

bool Outcome::record(const checker::Report& report) {
  if (const auto& witness = report.witness)
    alarms.push_back({Oracle::Checker, describe(*witness), std::string(name_of(witness->hazard)), witness->pass});
  if (report.verdict == Verdict::Unknown) unknown_because = report.unknown_because;
  return !report.witness;
}

std::string describe(const checker::Witness& witness) {
  return fmt::format("{} ({}): {}", obligation_of(witness.hazard), name_of(witness.hazard), witness.explanation) +
         (witness.counterexample.empty() ? "" : "; " + witness.counterexample);
}

}  // namespace fuseproof::fuzz
