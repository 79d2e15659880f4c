#include "oracle/reference/expectation.h"

#include "oracle/reference/relax_graph.h"

namespace fuseproof::reference {
namespace {

/// Among millions of elements, the spread of some is badly underestimated by so few runs.
constexpr int kFirstSamples = 8;
constexpr int kSamplesForAnAlarm = 32;

/// Both calls must have had the same arguments.
void borrow_large_inputs(Call& call, const Call& lender) {
  constexpr int64_t kLeastBorrowed = int64_t{1} << 12;
  const size_t input_storages = call.signature().storages.size();
  for (size_t number = 0; number < input_storages; ++number) {
    Storage& own = call.storages[number];
    if (own.type.elements < kLeastBorrowed || !own.written.empty() || !lender.storages[number].written.empty())
      continue;
    own = {own.type, {}};
    call.lender = &lender;
  }
}

Function graph_for(const Program& program, const Call& arguments) {
  return relaxed_graph(program.graph, arguments.signature().passed(), arguments.profile);
}

}  // namespace

Call expected_result(const Program& program, size_t call, const Profile& profile) {
  Call arguments = make_arguments(program, call);
  arguments.profile = profile;
  arguments.broken_declaration = check_layouts(program.graph, arguments.signature());
  if (profile.relaxations.empty()) return run(program.graph, std::move(arguments));
  const Function graph = graph_for(program, arguments);
  return run(graph, std::move(arguments));
}

const Expectation::Run& Expectation::sampled(const Profile& profile, int samples) {
  const std::pair key(profile, samples);
  if (const auto found = runs_.find(key); found != runs_.end()) return found->second;
  Call arguments = make_arguments(program_, call_);
  arguments.profile = profile;
  arguments.samples = samples;
  // Losses are tracked in this run, because many cases that need noisy runs stay undecided, and would otherwise have to
  // run again to say where precision was lost.
  LossTracker losses(program_.graph);
  const Function graph = graph_for(program_, arguments);
  Call result = run(graph, std::move(arguments), [&](const Node& node, const Tensors& tensors, const Call& memory) {
    losses.see(graph, node, tensors, memory);
  });
  borrow_large_inputs(result, strict_);
  return runs_.emplace(key, Run{std::move(result), std::move(losses)}).first->second;
}

const Call& Expectation::intervals(const Profile& profile) {
  return profile.relaxations.empty() ? strict_ : sampled(profile, 0).result;
}

std::optional<std::string> Expectation::undecided_course(const Profile& profile) {
  return intervals(profile).undecided_because ? final_bounds(profile).undecided_because : std::nullopt;
}

const Call& Expectation::final_bounds(const Profile& profile) {
  const Call& sound = intervals(profile);
  if (!compare(program_.graph, sound, sound.to_data()).is_coarse) return sound;
  try {
    return sampled(profile, kSamplesForAnAlarm).result;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) throw;
    return sound;
  }
}

Comparison Expectation::judge_under(const Profile& profile, const CallData& actual) {
  Comparison comparison = compare(program_.graph, intervals(profile), actual);
  if (comparison.mismatch || !comparison.is_coarse) return comparison;
  try {
    comparison = compare(program_.graph, sampled(profile, kFirstSamples).result, actual);
    if (comparison.mismatch) comparison = compare(program_.graph, sampled(profile, kSamplesForAnAlarm).result, actual);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) throw;
    if (comparison.mismatch)
      comparison.unknown_because = *std::exchange(comparison.mismatch, {}) + "; that is not confirmed";
    if (comparison.unknown_because) *comparison.unknown_because += fmt::format(", and {}", error.what());
  }
  return comparison;
}

Comparison Expectation::with_fewest_relaxations(Profile profile, Comparison comparison, const CallData& actual) {
  for (const Relaxation relaxation : std::set(profile.relaxations)) {
    Profile without = profile;
    without.relaxations.erase(relaxation);
    Comparison stricter = judge_under(without, actual);
    // The runs of a large program take much memory, and no later stage is likely to ask for this profile.
    std::erase_if(runs_, [&](const auto& entry) { return entry.first.first == without; });
    if (stricter.mismatch) continue;
    profile = std::move(without);
    comparison = std::move(stricter);
  }
  comparison.relaxations = std::move(profile.relaxations);
  return comparison;
}

Comparison Expectation::judge(const CallData& actual, const Profile& allowed) {
  Comparison comparison = judge_under({}, actual);
  if (comparison.mismatch && !allowed.relaxations.empty()) {
    comparison = judge_under(allowed, actual);
    if (!comparison.mismatch) comparison = with_fewest_relaxations(allowed, std::move(comparison), actual);
  }
  if (!comparison.mismatch && comparison.unknown_because && comparison.vague_result) {
    const LossTracker& losses = sampled({comparison.relaxations}, comparison.samples).losses;
    *comparison.unknown_because +=
        "; precision was lost at " + losses.where_precision_was_lost(*comparison.vague_result);
  }
  return comparison;
}

std::vector<Call> expected_results(const Program& program, const Profile& profile) {
  std::vector<Call> results;
  results.reserve(call_count(program));
  for (size_t call = 0; call < call_count(program); ++call) results.push_back(expected_result(program, call, profile));
  return results;
}

std::vector<Expectation> expectations_of(const Program& program, const std::vector<Call>& strict) {
  std::vector<Expectation> expectations;
  expectations.reserve(strict.size());
  for (const Call& call : strict) expectations.emplace_back(program, expectations.size(), call);
  return expectations;
}

}  // namespace fuseproof::reference
