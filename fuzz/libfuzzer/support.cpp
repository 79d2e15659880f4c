#include "fuzz/libfuzzer/support.h"

#include <cstdlib>

#include "compiler/plan/json.h"
#include "fuzz/cases/case_file.h"

namespace fuseproof::fuzz {

void report_finding(const std::string& why, const std::string& text) {
  fmt::print(stderr, "\n{}\n\n{}\n", why, text);
  std::abort();
}

void require_no_alarm(const std::string& text, const Program& program, const std::vector<reference::Call>& expected,
                      const Options& options) {
  // Kept from input to input, as in a campaign, so that stale state would show.
  static Harness harness;
  const char* flags = std::getenv("FUSEPROOF_FLAGS");
  const Setup setup = with_flags({options}, flags != nullptr ? flags : "");
  for (const Alarm& alarm : harness.check({program, expected, setup}).alarms) {
    // A custom operator that breaks its declaration is the input's mistake.
    if (alarm.oracle != Oracle::Declaration)
      report_finding(fmt::format("{}: {}", name_of(alarm.oracle), alarm.message), text + options_directive(setup));
  }
}

void require_round_trip(const plan::Plan& plan) {
  const std::string json = plan::write_json(plan);
  if (plan::write_json(plan::read_json(json)) != json) report_finding("this plan does not read back as itself", json);
}

checker::Solver& hasty_solver() {
  static checker::Solver solver({.dump_folder = {}, .resource_limit = 20'000, .enumeration_budget = 20'000});
  return solver;
}

bool is_accepted(const std::function<void()>& action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::BadInput && error.kind() != ErrorKind::Unsupported) throw;
    return false;
  }
}

}  // namespace fuseproof::fuzz
