// fuseproof_mutants SEED FIRST_CASE END_CASE MUTANT...: runs one campaign on `sim` for many mutants at once, and prints
// a line of JSON for each when it is found.
//
// A case is compiled once without a mutant, which shows those that it could find. These are switched on a few at a
// time, and a group that raises an alarm is tried again one by one, each in a new process. One mutant can hide another
// of its group, so a find may be later than in a campaign of its own, and is never earlier. An alarm counts only if the
// case has none without a mutant.

#include <nlohmann/json.hpp>

#include "ci/bench/mutants/switches.h"
#include "compiler/compiled_function.h"
#include "fuzz/campaign/investigate.h"
#include "fuzz/harness/harness.h"
#include "fuzz/system/subprocess.h"

namespace fuseproof::mutants {
namespace {

using Json = nlohmann::json;
using Numbers = std::vector<size_t>;

constexpr size_t kInAGroup = 4;
constexpr fuzz::Seconds kHang{10};

/// Lives in a child process. It answers a request that has no list of mutants with those that the case infects, and any
/// other with the case's first alarm.
class Tester {
 public:
  Tester() { settings_.generator.draws_huge_sizes = true; }

  std::string answer(const std::string& request) {
    const Json asked = Json::parse(request);
    if (asked["seed"] != seed_) case_ = fuzz::draw_case(settings_, seed_ = asked["seed"]);
    const auto& [drawn, setup] = case_;
    if (asked["mutants"].is_null()) return Json(infected_by(drawn, setup.options)).dump();

    for (const size_t mutant : asked["mutants"]) switched_on[mutant] = true;
    const std::vector<fuzz::Alarm> alarms = harness_.check({drawn.program, drawn.expected, setup}).alarms;
    switched_on.reset();
    return alarms.empty() ? "" : std::string(name_of(alarms[0].oracle));
  }

 private:
  static Numbers infected_by(const fuzz::Case& drawn, const Options& options) {
    infected.reset();
    CompiledFunction function(drawn.program.graph, options);
    try {
      for (const reference::Call& call : drawn.expected) function.for_call(call.signature());
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unsupported) throw;
    }
    Numbers all;
    for (size_t mutant = 0; mutant < infected.size(); ++mutant) {
      if (infected[mutant]) all.push_back(mutant);
    }
    return all;
  }

  fuzz::CampaignSettings settings_;
  fuzz::Harness harness_;
  uint64_t seed_ = 0;
  fuzz::DrawnCase case_;
};

class Hunt {
 public:
  explicit Hunt(std::set<size_t> mutants)
      : alive_(std::move(mutants)),
        process_([tester = std::make_shared<Tester>()](const std::string& request) { return tester->answer(request); },
                 {kHang, 2048}) {}

  bool is_over() const { return alive_.empty(); }

  void try_case(int64_t number, uint64_t seed) {
    Numbers suspects = infected_by(seed);
    fuzz::Choices choices(seed);
    for (size_t i = 1; i < suspects.size(); ++i) std::swap(suspects[i], suspects[choices.index_below(i + 1)]);
    for (std::span rest = suspects; !rest.empty(); rest = rest.subspan(std::min(kInAGroup, rest.size()))) {
      const std::span group = rest.first(std::min(kInAGroup, rest.size()));
      if (alarm_with(seed, {group.begin(), group.end()}).empty()) continue;
      for (const size_t mutant : group) {
        process_.stop();
        const std::string alarm = alarm_with(seed, {mutant});
        if (alarm.empty() || !is_the_mutants_doing(seed, alarm)) continue;
        alive_.erase(mutant);
        fmt::print("{}\n", Json{{"mutant", mutant}, {"cases", number + 1}, {"alarm", alarm}}.dump());
        std::fflush(stdout);
      }
    }
  }

 private:
  fuzz::Subprocess::Reply ask(uint64_t seed, const Json& mutants) {
    return process_.ask(Json{{"seed", seed}, {"mutants", mutants}}.dump());
  }

  Numbers infected_by(uint64_t seed) {
    fuzz::Subprocess::Reply reply = ask(seed, nullptr);
    // An earlier mutant may have damaged the process, which has now ended.
    if (!std::holds_alternative<std::string>(reply)) reply = ask(seed, nullptr);
    const auto* text = std::get_if<std::string>(&reply);
    Numbers all = text != nullptr ? Json::parse(*text).get<Numbers>() : Numbers();
    std::erase_if(all, [&](size_t mutant) { return !alive_.contains(mutant); });
    return all;
  }

  bool is_the_mutants_doing(uint64_t seed, const std::string& alarm) {
    process_.stop();
    const auto start = std::chrono::steady_clock::now();
    const std::string own = alarm_with(seed, {});
    if (!own.empty()) fmt::print(stderr, "The case of seed {} has the alarm '{}' without a mutant.\n", seed, own);
    const bool is_slow = std::chrono::steady_clock::now() - start > kHang / 10;
    return own.empty() && (!is_slow || alarm != name_of(fuzz::Oracle::Hang));
  }

  std::string alarm_with(uint64_t seed, const Numbers& mutants) {
    const fuzz::Subprocess::Reply reply = ask(seed, mutants);
    const auto* ending = std::get_if<fuzz::Termination>(&reply);
    return ending != nullptr ? std::string(name_of(fuzz::alarm_of(*ending).oracle)) : std::get<std::string>(reply);
  }

  std::set<size_t> alive_;
  fuzz::Subprocess process_;
};

}  // namespace
}  // namespace fuseproof::mutants

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  std::set<size_t> mutants;
  for (size_t i = 3; i < words.size(); ++i) mutants.insert(std::stoul(words[i]));
  fuseproof::mutants::Hunt hunt(mutants);
  for (int64_t number = std::stol(words.at(1)); number < std::stol(words.at(2)) && !hunt.is_over(); ++number)
    hunt.try_case(number, fuseproof::fuzz::case_seed(std::stoul(words[0]), number));
}
