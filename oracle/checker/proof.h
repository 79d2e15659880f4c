#pragma once

#include <fmt/core.h>

#include <exception>

#include "oracle/checker/checker.h"

namespace fuseproof::checker {

/// The first rule that is broken throws this, which ends the proof.
class Refutation : public std::exception {
 public:
  explicit Refutation(Witness witness) : witness_(std::make_shared<Witness>(std::move(witness))) {}
  const Witness& witness() const { return *witness_; }

 private:
  std::shared_ptr<const Witness> witness_;
};

[[noreturn]] inline void refute(Witness witness) { throw Refutation(std::move(witness)); }

using Point = std::vector<int64_t>;

/// The state that the obligations share. After a query that stays undecided the verdict cannot be `safe`, but the
/// search for a real hazard goes on.
class Proof {
 public:
  Proof(const plan::Plan& plan, Solver& solver, const Confirm& confirm)
      : plan_(plan), solver_(solver), confirm_(confirm) {}

  const plan::Plan& plan() const { return plan_; }
  Solver& solver() { return solver_; }
  bool allows_shortcuts() const { return solver_.allows_shortcuts(); }

  /// Finds values that make the query's hazard real. If the solver gives up it returns none, having marked the proof as
  /// unknown, so a caller may carry on as if the hazard were ruled out.
  std::optional<Point> find(const Query& query, std::string_view where) {
    Answer answer = solver_.solve(query);
    if (answer.status == Answer::Status::Unknown)
      mark_unknown(fmt::format("the solver gave up on the query '{}' in {}", query.name, where));
    return answer.status == Answer::Status::Possible ? std::optional(std::move(answer.point)) : std::nullopt;
  }

  /// Returns a byte at which the collision is real. If none is known, it marks the proof as unknown.
  std::optional<int64_t> confirmed(const Collision& collision);

  void mark_unknown(std::string why) {
    if (unknown_because_.empty()) unknown_because_ = std::move(why);
  }
  const std::string& unknown_because() const { return unknown_because_; }

 private:
  const plan::Plan& plan_;
  Solver& solver_;
  const Confirm& confirm_;
  std::string unknown_because_;
};

}  // namespace fuseproof::checker
