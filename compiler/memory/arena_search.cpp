// A backtracking search that builds a packing from the bottom up.
//
// If any packing fits, so does one in which each buffer lies on the floor or on another. So the placed buffers make a
// skyline, and the only question is which buffer comes next at the bottom of a valley:
//
//   offset ^  ####               ####      x and y lie within the valley, and z does not. Either x is placed there, or
//          |  ####  [-x-][--y--] ####      it is barred from that offset, and must later come to lie on a neighbour.
//          |  #### [------z--------]#
//          |  #######################
//          +--------------------------> time
//
// A branch ends when, in some section of time, what is left does not fit above the skyline. The search takes the most
// constrained valley first, and restarts ever more rarely, keeping its dead ends.

#include "compiler/memory/arena_search.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <tuple>
#include <unordered_set>
#include <utility>

#include "compiler/ir/shape.h"
#include "compiler/memory/conflicts.h"
#include "compiler/memory/mixer.h"

namespace fuseproof {
namespace {

constexpr int64_t kNowhere = std::numeric_limits<int64_t>::max() / 4;
/// The search recurses once for each buffer, and its tables may have an entry for each pair.
constexpr size_t kMostBuffers = 4096;
constexpr int64_t kFailuresPerRun = 100;
constexpr size_t kMostDeadEnds = 4'000'000;

/// Luby's sequence is 1, 1, 2, 1, 1, 2, 4, and so on. Restarts of these lengths lose little against the best fixed
/// length, whatever that is.
int64_t luby(int64_t run) {
  for (int64_t length = 1;; length *= 2) {
    if (run == (2 * length) - 1) return length;
    if (run < (2 * length) - 1) return luby(run - length + 1);
  }
}

class Search {
 public:
  Search(Conflicts conflicts, int64_t capacity, Effort& effort)
      : conflicts_(std::move(conflicts)),
        buffers_(conflicts_.buffers),
        capacity_(capacity),
        padded_capacity_(round_up(capacity, conflicts_.unit)),
        effort_(effort),
        states_(buffers_.size()),
        bounds_(buffers_.size()),
        ranks_(buffers_.size()),
        sections_(conflicts_.sections) {}

  SearchResult run(std::span<const Allocation> allocations) {
    Group all(buffers_.size());
    std::iota(all.begin(), all.end(), 0);
    for (size_t b : all) states_[b].offset = settle(b, 0);
    for (int64_t run = 1; !effort_.is_spent(); ++run) {
      draw_ranks(run);
      failures_left_ = kFailuresPerRun * luby(run);
      heeds_failures_ = run % 2 == 0;
      if (solve(all)) return {offsets_of(allocations)};
      undo_to(0);
      if (!is_cut_off()) return {std::nullopt, conflicts_.is_plain};
    }
    return {};
  }

 private:
  /// These buffers have no place yet, and are in the order of their first sections.
  using Group = std::vector<size_t>;

  struct State {
    int64_t offset = 0;  ///< Until the buffer is placed, this is the lowest offset above all its placed neighbours.
    bool is_placed = false;
    bool is_barred = false;  ///< That offset has been tried, so it must come to lie on a neighbour.
  };

  struct Section {
    int64_t floor = 0;  ///< Nothing more can start below it.
    int64_t bytes = 0;  ///< This many are still to be placed.
    int64_t choices = 0;
    bool is_blocked = false;  ///< One of the buffers that could start on its floor has to wait for a lower valley.
    int64_t failures = 0;     ///< The count is kept from one restart to the next.
  };

  std::vector<int64_t> offsets_of(std::span<const Allocation> allocations) const {
    std::vector<int64_t> offsets;
    for (const Allocation& allocation : allocations) offsets.push_back(allocation.fixed_offset.value_or(0));
    for (size_t b = 0; b < buffers_.size(); ++b) offsets[buffers_[b].index] = states_[b].offset;
    return offsets;
  }

  /// Long and large buffers go first, with a different weighting and some noise on each restart.
  void draw_ranks(int64_t run) {
    for (size_t b = 0; b < buffers_.size(); ++b) {
      const Conflicts::Buffer& buffer = buffers_[b];
      const auto length = static_cast<double>(buffer.allocation->uses.back().end - buffer.allocation->uses[0].begin);

      const auto bytes = static_cast<double>(buffer.allocation->bytes);
      const std::array measures = {length, length * bytes, bytes};
      ranks_[b] =
          measures.at(static_cast<size_t>(run) % measures.size()) * static_cast<double>(100 + mixer_.below(100));
    }
  }

  int64_t settle(size_t b, int64_t least) const {
    const Conflicts::Buffer& buffer = buffers_[b];
    if (!conflicts_.fixed.empty()) return lowest_free_offset(*buffer.allocation, least, conflicts_.fixed);
    return buffer.allocation->alignment == 1 ? least : round_up(least, buffer.allocation->alignment);
  }

  void set(size_t b, const State& state) { trail_.emplace_back(b, std::exchange(states_[b], state)); }

  void undo_to(size_t mark) {
    for (; trail_.size() > mark; trail_.pop_back()) states_[trail_.back().first] = trail_.back().second;
  }

  void place(size_t b) {
    const int64_t offset = states_[b].offset;
    set(b, {offset, true, false});
    for (const Conflicts::Neighbour& neighbour : buffers_[b].neighbours) {
      const State& other = states_[neighbour.buffer];
      if (other.is_placed || other.offset >= offset + neighbour.if_above) continue;
      // Right on top of its twin, a barred buffer would only give the mirror image of what has failed.
      const bool stays_barred = other.is_barred && other.offset == offset && neighbour.is_twin;
      set(neighbour.buffer, {settle(neighbour.buffer, offset + neighbour.if_above), false, stays_barred});
    }
  }

  bool is_cut_off() const { return failures_left_ <= 0 || effort_.is_spent(); }

  /// Stretches of time that share no buffer are solved separately.
  bool solve(const Group& group) {
    std::vector<std::pair<int64_t, Group>> parts;
    size_t end = 0;
    for (size_t b : group) {
      if (states_[b].is_placed) continue;
      if (buffers_[b].begin >= end) parts.emplace_back();
      parts.back().second.push_back(b);
      for (end = std::max(end, buffers_[b].begin); end < buffers_[b].end; ++end)
        parts.back().first -= sections_[end].failures;
    }
    std::ranges::sort(parts);
    return std::ranges::all_of(parts, [&](const auto& part) { return solve_connected(part.second); });
  }

  bool solve_connected(const Group& group) {
    uint64_t key = 0;
    for (size_t b : group)
      key += Mixer::hash(Mixer::hash(b) + (2 * states_[b].offset) + (states_[b].is_barred ? 1 : 0));
    if (dead_ends_.contains(key)) return fail();
    while (!is_cut_off() && find_bounds(group) && fill_sections(group)) {
      const size_t b = choose(group);
      const size_t mark = trail_.size();
      place(b);
      if (solve(group)) return true;
      undo_to(mark);
      set(b, {states_[b].offset, false, true});
    }
    if (!is_cut_off() && dead_ends_.size() < kMostDeadEnds) dead_ends_.insert(key);
    return fail();
  }

  bool fail() {
    --failures_left_;
    return false;
  }

  /// Finds the least offset of each buffer. Returns false if one can no longer be placed.
  bool find_bounds(const Group& group) {
    int64_t lowest = kNowhere;
    for (size_t b : group) lowest = std::min(lowest, states_[b].is_barred ? kNowhere : states_[b].offset);
    for (size_t b : group) {
      bounds_[b] = states_[b].is_barred ? bound_of_barred(b, lowest) : states_[b].offset;
      if (bounds_[b] + buffers_[b].allocation->bytes > capacity_) return false;
    }
    return lowest != kNowhere;
  }

  int64_t bound_of_barred(size_t b, int64_t lowest) const {
    int64_t bound = kNowhere;
    bool can_be_in_the_way = false;
    for (const Conflicts::Neighbour& neighbour : buffers_[b].neighbours) {
      if (states_[neighbour.buffer].is_placed) continue;
      const int64_t under = std::max(states_[neighbour.buffer].offset, lowest);
      bound = std::min(bound, under + neighbour.if_below);
      can_be_in_the_way |= under < states_[b].offset + neighbour.if_above;
    }
    // With no neighbour in the way, the buffer could drop to the offset that has already failed.
    return can_be_in_the_way ? std::max({bound, states_[b].offset + 1, lowest + 1}) : kNowhere;
  }

  std::span<Section> sections_of(size_t begin, size_t end) { return std::span(sections_).subspan(begin, end - begin); }

  /// Returns false if the buffers that are left in some section do not fit above its floor.
  bool fill_sections(const Group& group) {
    size_t end = 0;
    for (size_t b : group) end = std::max(end, buffers_[b].end);
    for (Section& section : sections_of(buffers_[group[0]].begin, end))
      section = {kNowhere, 0, 0, false, section.failures};
    // Going from the top down, all the buffers that cannot start below a height must fit above it.
    by_bound_ = group;
    std::ranges::sort(by_bound_, {}, [&](size_t b) { return std::pair(-bounds_[b], b); });
    for (size_t b : by_bound_) {
      for (const Conflicts::Piece& piece : buffers_[b].pieces) {
        effort_.work -= static_cast<int64_t>(piece.end - piece.begin) + 8;
        for (Section& section : sections_of(piece.begin, piece.end)) {
          section.floor = bounds_[b];
          section.bytes += piece.bytes;
          if (section.floor + section.bytes <= padded_capacity_) continue;
          ++section.failures;
          return false;
        }
      }
    }
    return true;
  }

  /// A section is most urgent when it has the fewest ways to go on. Past failures at most double that, since a greater
  /// weight would draw the search away from its first mistake.
  double urgency_of(const Section& section) const {
    const bool can_waste = section.floor + section.bytes < padded_capacity_;
    const int64_t ways = section.choices + (can_waste ? 1 : 0) + (section.is_blocked ? 100 : 0);
    const auto failures = static_cast<double>(heeds_failures_ ? section.failures : 0);
    return (1 + (failures / (10 + failures))) / static_cast<double>(ways);
  }

  /// Chooses a buffer at the bottom of a valley, in the most urgent section.
  size_t choose(const Group& group) {
    candidates_.clear();
    for (size_t b : group) {
      if (states_[b].is_barred) continue;
      const std::span<Section> own = sections_of(buffers_[b].begin, buffers_[b].end);
      if (std::ranges::any_of(own, [&](const Section& section) { return section.floor < bounds_[b]; })) {
        for (Section& section : own) section.is_blocked |= section.floor == bounds_[b];
        continue;
      }
      candidates_.push_back(b);
      for (Section& section : own) ++section.choices;
    }
    std::tuple<double, double, size_t> best = {-1, 0, 0};
    for (size_t b : candidates_) {
      for (const Section& section : sections_of(buffers_[b].begin, buffers_[b].end)) {
        best = std::max(best, {urgency_of(section), ranks_[b], b});
      }
    }
    return std::get<2>(best);
  }

  Conflicts conflicts_;
  const std::vector<Conflicts::Buffer>& buffers_;
  int64_t capacity_;
  int64_t padded_capacity_;
  Effort& effort_;
  int64_t failures_left_ = 0;  ///< The search restarts after this many more.
  bool heeds_failures_ = false;
  Mixer mixer_;

  std::vector<State> states_;
  std::vector<std::pair<size_t, State>> trail_;
  std::unordered_set<uint64_t> dead_ends_;  ///< These are hashes of the groups that cannot be completed.

  std::vector<int64_t> bounds_;
  std::vector<double> ranks_;
  std::vector<Section> sections_;
  Group by_bound_;
  Group candidates_;
};

}  // namespace

SearchResult search_packing(std::span<const Allocation> allocations, int64_t capacity, Effort& effort) {
  const auto count = std::ssize(allocations);
  if (allocations.size() > kMostBuffers || effort.work < count * count) return {};
  std::optional<Conflicts> conflicts = find_conflicts(allocations, effort);
  return conflicts ? Search(std::move(*conflicts), capacity, effort).run(allocations) : SearchResult{};
}

}  // namespace fuseproof
