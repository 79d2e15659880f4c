// The policy `auto`: a local search over the order of the kernels and the order in which buffers may claim L1.
// It starts from the program's own order and from those of the two simple policies. A promising state is packed before
// it counts, so fragmentation is paid for.

#include <algorithm>
#include <numeric>
#include <tuple>

#include "compiler/memory/mixer.h"
#include "compiler/tiers/policies.h"

namespace fuseproof {
namespace {

/// Work is counted in the ticks and buffers that are looked at, so that a large program gets fewer moves.
constexpr size_t kMostWork = 4'000'000;
constexpr size_t kMovesPerPair = 8;
/// How many places a kernel is moved at most.
constexpr size_t kReach = 24;

class TierSearch {
 public:
  explicit TierSearch(const TierProblem& problem) : problem_(problem) {
    for (size_t b = 0; b < problem.buffers.size(); ++b) {
      if (is_eligible(b)) eligible_.push_back(b);
    }
    for (size_t b : eligible_) total_ += worth_of(b);
  }

  std::optional<TierChoice> run() && {
    // The order is not changed without need.
    std::vector<Wish> starts = {filled({given_order(problem_)})};
    if (offer(starts[0]) == total_ && best_) return std::move(best_);
    for (const Wish& simple : {depth_first(problem_), join_greedy(problem_)}) {
      offer(simple);
      starts.push_back(filled(simple));
    }
    for (const Wish& start : starts) improve(start);
    return std::move(best_);
  }

 private:
  bool is_eligible(size_t b) const {
    const TierProblem::Buffer& buffer = problem_.buffers[b];
    return buffer.pin ? buffer.pin == Tier::L1 : buffer.bytes <= problem_.budget && buffer.saving > 0;
  }

  /// `admit` stops at a pin that does not fit, so an order in which all pins fit is always worth more.
  double worth_of(size_t b) const { return static_cast<double>(problem_.buffers[b].saving + 1); }

  double worth_of(const Wish& wish) const {
    double worth = 0;
    for (size_t b : admit(problem_, wish)) worth += worth_of(b);
    return worth;
  }

  /// Adds the other buffers: first those that save most for the room and the time that they take.
  Wish filled(Wish wish) const {
    const auto lives = lives_in(problem_, wish.order);
    std::vector<bool> is_wished(lives.size());
    for (size_t b : wish.buffers) is_wished[b] = true;
    wish.buffers = eligible_;
    std::ranges::sort(wish.buffers, {}, [&](size_t b) {
      const double area =
          static_cast<double>(problem_.buffers[b].bytes) * static_cast<double>(lives[b].second - lives[b].first + 1);
      return std::tuple(!is_wished[b], area / worth_of(b), b);
    });
    return wish;
  }

  /// Packs the wish, keeps it if it is the best so far, and returns what it is worth once packed.
  double offer(const Wish& wish) {
    std::optional<TierChoice> choice = grant(problem_, wish);
    if (!choice) return 0;
    double worth = 0;
    for (size_t b : eligible_) worth += choice->offsets[b] ? worth_of(b) : 0;
    best_worth_ = std::max(best_worth_, worth);
    if (!best_ || dram_bytes_of(problem_.traffic, *choice) < dram_bytes_of(problem_.traffic, *best_))
      best_ = std::move(choice);
    return worth;
  }

  /// A random walk accepts a step for the worse if the loss is below a threshold, which shrinks to nothing.
  void improve(Wish wish) {
    const size_t size = problem_.ticks.size() + eligible_.size();
    const size_t moves = std::min(kMovesPerPair * problem_.ticks.size() * eligible_.size(), kMostWork / size / 3);
    double worth = std::min(worth_of(wish), offer(wish));
    for (size_t left = moves; left > 0 && best_worth_ < total_; --left) {
      Wish next = wish;
      if (mixer_.below(2) == 0) move_kernel(next.order);
      if (next.order == wish.order) move_buffer(next.buffers);
      double next_worth = worth_of(next);
      if (next_worth > best_worth_ && best_) next_worth = offer(next);
      if (!best_) offer(next);
      const double threshold =
          total_ / static_cast<double>(eligible_.size()) * static_cast<double>(left) / static_cast<double>(moves);
      if (next_worth < worth - (threshold * static_cast<double>(mixer_.below(100)) / 100)) continue;
      wish = std::move(next);
      worth = next_worth;
    }
  }

  void move_buffer(std::vector<size_t>& buffers) {
    const auto from = buffers.begin() + static_cast<ptrdiff_t>(mixer_.below(buffers.size()));
    const auto to = buffers.begin() + static_cast<ptrdiff_t>(mixer_.below(buffers.size()));
    std::rotate(std::min(from, to), std::max(from, to), std::max(from, to) + 1);
  }

  /// Within a window, the last kernel goes to the front with all that it waits for, or the first to the back with all
  /// that waits for it.
  void move_kernel(TickOrder& order) {
    const size_t first = mixer_.below(order.size());
    size_t count = 1 + mixer_.below(std::min(kReach, order.size() - first));
    while (problem_.ticks[order[first + count - 1]].stretch != problem_.ticks[order[first]].stretch) --count;
    const std::span<size_t> window = std::span(order).subspan(first, count);
    const bool goes_to_front = mixer_.below(2) == 0;
    if (goes_to_front) std::ranges::reverse(window);

    std::vector<size_t> moved = {window[0]};
    size_t kept = 0;
    for (size_t tick : window.subspan(1)) {
      const auto is_tied = [&](size_t other) {
        return std::ranges::binary_search(problem_.ticks[goes_to_front ? other : tick].after,
                                          goes_to_front ? tick : other);
      };
      if (std::ranges::any_of(moved, is_tied)) {
        moved.push_back(tick);
      } else {
        window[kept++] = tick;
      }
    }
    std::ranges::copy(moved, window.subspan(kept).begin());
    if (goes_to_front) std::ranges::reverse(window);
  }

  const TierProblem& problem_;
  std::vector<size_t> eligible_;
  double total_ = 0;  ///< This is the worth of having every eligible buffer in L1.
  std::optional<TierChoice> best_;
  double best_worth_ = 0;
  Mixer mixer_;
};

}  // namespace

std::optional<TierChoice> search_tiers(const TierProblem& problem) { return TierSearch(problem).run(); }

}  // namespace fuseproof
