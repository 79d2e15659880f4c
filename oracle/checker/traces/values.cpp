// Each loop that fills the home of a storage, or writes a storage in place, must store the graph's term for each
// element. It may load the homes of earlier storages, which their own loops are held to. Each view that the caller or a
// library gets must be the graph's tensor in the same way. Which version of a buffer a load finds is the obligation of
// memory, so here all versions are one source.

#include "compiler/ir/overflow.h"
#include "oracle/checker/traces/loop_counterexample.h"
#include "oracle/checker/traces/prove.h"
#include "oracle/checker/values/match.h"

namespace fuseproof::checker::traces {
namespace {

/// A claim that takes more steps than this is assumed.
constexpr int64_t kMostSteps = 100'000;

/// Returns nothing where the terms run into one of the engine's limits.
template <class Action>
auto within_limits(const Action& action) -> decltype(action()) {
  try {
    return action();
  } catch (const SizeOverflow&) {
    return {};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) throw;
    return {};
  }
}

class LoweringProof {
 public:
  LoweringProof(const Lowering& lowering, Findings& findings) : lowering_(lowering), findings_(findings) {}

  void run() {
    for (const Loop& loop : lowering_.loops) {
      if (loop.claims.empty() && loop.defines_its_buffer) continue;
      bool is_proved = !loop.claims.empty();
      if (!is_proved) assume(loop.operation, loop.lines);
      for (const Loop::Claim& claim : loop.claims) {
        const StorageVersion& version = lowering_.versions[claim.version];
        is_proved &= decide({loop, claim}, fmt::format("{}, as {} stores it,", version.name, loop.name),
                            version.operation, version.lines);
      }
      findings_.loops.count(is_proved);
    }
    for (const auto& [load, tensor] : lowering_.views)
      findings_.views.count(decide({load, {}, &tensor}, load.name, load.operation, load.lines));
    for (const auto& [operation, lines] : lowering_.unchecked) assume(operation, lines);
  }

 private:
  void assume(const std::string& operation, const Lines& lines) {
    findings_.lowerings[operation].insert(lines.begin(), lines.end());
  }

  bool matches(const LoopClaim& claim, GraphTerms::Homes homes, std::optional<size_t>& unknown) {
    values::Terms terms;
    Sources sources;
    LoopTerms loops(terms, sources, lowering_);
    const LoopStore& store = loops.store_of(claim.loop);
    GraphTerms graph(terms, sources, lowering_, homes, loops.loaded);
    const Sides sides = sides_of(terms, lowering_, claim, store, graph);
    if (homes == GraphTerms::Homes::Loaded) unknown = graph.unknown;
    values::Matcher matcher(terms);
    matcher.allow(kMostSteps);
    return std::ranges::all_of(sides.conditions,
                               [&](const values::Range& range) { return matcher.facts.implies({}, range); }) &&
           matcher.matches(sides.got, sides.wanted);
  }

  /// Proves the claim, refutes it, or notes what it rests on.
  bool decide(const LoopClaim& claim, const std::string& subject, const std::string& operation, const Lines& lines) {
    std::optional<size_t> unknown;
    for (const GraphTerms::Homes homes : {GraphTerms::Homes::Loaded, GraphTerms::Homes::LoadedOrComputed}) {
      if (within_limits([&] { return matches(claim, homes, unknown); })) return true;
    }
    std::optional<WrongElement> wrong = within_limits([&] { return find_wrong_element(lowering_, claim, subject); });
    if (wrong) {
      wrong->witness.pass = "lowering";
      // If the graph is not shown to be the source's, a loop that departs from it may undo the graph's own mistake.
      const bool is_certain = findings_.verdict(kEffects) == Verdict::Pass;
      findings_.objections.push_back(
          {std::string(kValues),
           is_certain ? Verdict::Fail : Verdict::Unknown,
           lowering_.name,
           lines,
           wrong->witness,
           is_certain ? "" : "the graph itself is in doubt, and " + wrong->witness.explanation,
           {claim.loop.buffer},
           wrong->element});
    } else if (unknown) {
      assume(lowering_.versions[*unknown].operation, lowering_.versions[*unknown].lines);
    } else {
      assume(operation, lines);
    }
    return false;
  }

  const Lowering& lowering_;
  Findings& findings_;
};

}  // namespace

void prove_values(const Run& run, Findings& findings) {
  for (const Lowering& lowering : run.lowerings) LoweringProof(lowering, findings).run();
}

}  // namespace fuseproof::checker::traces
