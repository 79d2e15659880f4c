// The policy `exact`. Z3 chooses a place for each tick, and a tier and an offset for each buffer. It is asked for
// something better than the best so far, starting from the result of `auto`, until it proves that there is nothing.

#include <z3++.h>

#include <algorithm>
#include <chrono>
#include <numeric>

#include "compiler/ir/error.h"
#include "compiler/tiers/policies.h"

namespace fuseproof {
namespace {

constexpr size_t kMostBuffers = 100;
constexpr size_t kMostTicks = 200;
/// This limits all queries together. Z3 counts its work alike on every machine, but not all of it, so time is limited
/// too.
constexpr uint64_t kMostSolverWork = 20'000'000;
constexpr std::chrono::seconds kBackstop{15};

class ExactModel {
 public:
  explicit ExactModel(const TierProblem& problem) : problem_(problem), solver_(z3_, z3::solver::simple()) {
    for (const TierProblem::Buffer& buffer : problem.buffers) unit_ = std::gcd(unit_, buffer.bytes);
    add_order();
    for (size_t b = 0; b < problem.buffers.size(); ++b) add_buffer(b);
    for (const TierProblem::Buffer& buffer : problem.buffers) add_load_at(buffer.uses[0]);
  }

  std::optional<TierChoice> improve_on(const std::optional<TierChoice>& known) {
    if (known) solver_.add(cost_of(problem_.traffic) < z3_.int_val(dram_bytes_of(problem_.traffic, *known)));
    const z3::check_result result = check_within_limits();
    if (result == z3::unknown) unsupported({}, "--policy exact gave up on this graph; use --policy auto");
    if (result == z3::unsat) return std::nullopt;

    const z3::model model = solver_.get_model();
    const auto number = [&](const z3::expr& e) { return model.eval(e, true).get_numeral_int64(); };
    TierChoice choice{given_order(problem_), {}};
    std::ranges::sort(choice.order, {}, [&](size_t tick) { return std::pair(number(places_[tick]), tick); });
    for (size_t b = 0; b < in_l1_.size(); ++b)
      choice.offsets.push_back(model.eval(in_l1_[b], true).is_true() ? std::optional(number(offsets_[b]) * unit_)
                                                                     : std::nullopt);
    return choice;
  }

 private:
  z3::check_result check_within_limits() {
    const z3::stats statistics = solver_.statistics();
    uint64_t work = 0;
    for (unsigned i = 0; i < statistics.size(); ++i) {
      if (statistics.key(i) == "rlimit count") work = statistics.uint_value(i);
    }
    const auto time =
        std::chrono::duration_cast<std::chrono::milliseconds>(deadline_ - std::chrono::steady_clock::now());
    if (work >= kMostSolverWork || time.count() <= 0) return z3::unknown;
    solver_.set("rlimit", static_cast<unsigned>(kMostSolverWork - work));
    solver_.set("timeout", static_cast<unsigned>(time.count()));
    return solver_.check();
  }

  z3::expr fresh(const char* name, size_t number) { return z3_.int_const((name + std::to_string(number)).c_str()); }
  z3::expr units(int64_t bytes) { return z3_.int_val(bytes / unit_); }

  /// Ticks with equal places run in the order of their numbers.
  z3::expr runs_before(size_t a, size_t b) {
    if (a == b || problem_.ticks[a].stretch != problem_.ticks[b].stretch) return z3_.bool_val(a < b);
    return a < b ? places_[a] <= places_[b] : !(places_[b] <= places_[a]);
  }

  void add_order() {
    for (size_t tick = 0; tick < problem_.ticks.size(); ++tick) {
      const auto start = static_cast<int64_t>(problem_.ticks[tick].stretch * kMostTicks);
      places_.push_back(fresh("place", tick));
      solver_.add(places_[tick] >= z3_.int_val(start) && places_[tick] < z3_.int_val(start + int64_t{kMostTicks}));
      for (size_t earlier : problem_.ticks[tick].after) solver_.add(runs_before(earlier, tick));
    }
  }

  z3::expr ends_before(size_t buffer, size_t tick) {
    z3::expr_vector all(z3_);
    for (size_t use : problem_.buffers[buffer].uses) all.push_back(runs_before(use, tick));
    return z3::mk_and(all);
  }

  z3::expr starts_after(size_t buffer, size_t tick) {
    z3::expr_vector all(z3_);
    for (size_t use : problem_.buffers[buffer].uses) all.push_back(runs_before(tick, use));
    return z3::mk_and(all);
  }

  z3::expr lives_before(size_t a, size_t b) {
    z3::expr_vector all(z3_);
    for (size_t use : problem_.buffers[b].uses) all.push_back(ends_before(a, use));
    return z3::mk_and(all);
  }

  z3::expr top_of(size_t b) { return offsets_[b] + units(problem_.buffers[b].bytes); }

  void add_buffer(size_t b) {
    in_l1_.push_back(z3_.bool_const(("in_l1_" + std::to_string(b)).c_str()));
    offsets_.push_back(fresh("offset", b));
    if (const std::optional<Tier>& pin = problem_.buffers[b].pin)
      solver_.add(in_l1_[b] == z3_.bool_val(pin == Tier::L1));
    solver_.add(z3::implies(in_l1_[b], offsets_[b] >= 0 && top_of(b) <= units(problem_.budget)));
    for (size_t a = 0; a < b; ++a) {
      solver_.add(!in_l1_[a] || !in_l1_[b] || lives_before(a, b) || lives_before(b, a) || top_of(a) <= offsets_[b] ||
                  top_of(b) <= offsets_[a]);
    }
  }

  /// The offsets imply this, but without it Z3 tries every way to stack buffers that cannot fit.
  void add_load_at(size_t tick) {
    z3::expr load = z3_.int_val(0);
    for (size_t b = 0; b < in_l1_.size(); ++b) {
      const z3::expr is_live = in_l1_[b] && !ends_before(b, tick) && !starts_after(b, tick);
      load = load + z3::ite(is_live, units(problem_.buffers[b].bytes), z3_.int_val(0));
    }
    solver_.add(load <= units(problem_.budget));
  }

  z3::expr cost_of(const Traffic& traffic) {
    z3::expr cost = z3_.int_val(traffic.fixed);
    for (const auto& [buffer, bytes] : traffic.by_buffer)
      cost = cost + z3::ite(in_l1_[buffer], z3_.int_val(0), z3_.int_val(bytes));
    for (const std::vector<Traffic>& arms : traffic.nested) {
      z3::expr dearest = cost_of(arms[0]);
      for (const Traffic& arm : std::span(arms).subspan(1)) dearest = z3::max(dearest, cost_of(arm));
      cost = cost + dearest;
    }
    return cost * z3_.int_val(traffic.trip_count);
  }

  const TierProblem& problem_;
  std::chrono::steady_clock::time_point deadline_ = std::chrono::steady_clock::now() + kBackstop;
  z3::context z3_;
  z3::solver solver_;
  int64_t unit_ = 0;
  std::vector<z3::expr> places_;
  std::vector<z3::expr> in_l1_;
  std::vector<z3::expr> offsets_;
};

bool leaves_nothing_to_gain(const TierProblem& problem, const TierChoice& choice) {
  for (size_t b = 0; b < problem.buffers.size(); ++b) {
    if (!choice.offsets[b] && !problem.buffers[b].pin && problem.buffers[b].bytes <= problem.budget) return false;
  }
  return true;
}

}  // namespace

std::optional<TierChoice> best_tiers(const TierProblem& problem, std::optional<TierChoice> best) {
  if (best && leaves_nothing_to_gain(problem, *best)) return best;
  if (problem.buffers.size() > kMostBuffers || problem.ticks.size() > kMostTicks) {
    unsupported({}, "--policy exact takes at most {} intermediates and {} kernels, and this graph has {} and {}",
                kMostBuffers, kMostTicks, problem.buffers.size(), problem.ticks.size() - 1);
  }
  ExactModel model(problem);
  while (std::optional<TierChoice> better = model.improve_on(best)) best = std::move(better);
  return best;
}

}  // namespace fuseproof
