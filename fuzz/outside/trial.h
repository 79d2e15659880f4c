#pragma once

#include "fuzz/check/target.h"
#include "fuzz/outside/connection.h"

namespace fuseproof::fuzz {

/// One case on its way through the stages of an external compiler.
class Trial {
 public:
  Trial(const Submission& given, size_t place, checker::Solver& solver);

  const Submission& given() const { return given_; }
  const protocol::Case& message() const { return message_; }
  /// Among the cases that were given.
  size_t place() const { return place_; }
  bool has_companions() const { return !companions_.empty(); }
  bool needs_company() const { return has_companions() || !outcome.batch.empty(); }

  /// The outcome of a case that is not worth running, if it is one.
  std::optional<Outcome> without_running(const protocol::Stage& stage);

  Outcome judge(const protocol::Stage& stage, const protocol::Answer& answer, bool is_baseline);

  /// Runs it with no other cases than the companions that it came with.
  Outcome run_alone(Connection& connection, const protocol::Stage& stage, bool is_baseline = false);

  std::variant<std::string, Termination> ask_for_script(Connection& connection, bool is_of_baseline = false);

  Outcome outcome;

 private:
  const Submission& given_;
  size_t place_;
  checker::Solver& solver_;
  protocol::Case message_;
  std::vector<protocol::Case> companions_;
  std::vector<reference::Expectation> expected_;
};

/// The outcome of a case that no worker of those capabilities is sent, if it is one.
std::optional<Outcome> outcome_unless_sent(const Submission& given, const Capabilities& takes);

Outcome outcome_of(const Termination& ending, const protocol::Stage& stage);

/// Sends the cases in one request.
std::variant<std::vector<protocol::Answer>, Termination> run_together(Connection& connection,
                                                                      const protocol::Stage& stage,
                                                                      const std::vector<Trial*>& trials);

}  // namespace fuseproof::fuzz
