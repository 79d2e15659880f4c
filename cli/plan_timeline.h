#pragma once

#include "compiler/plan/plan.h"

namespace fuseproof::cli {

/// A plan laid out along its ticks (`plan::Mentions`), for drawing. No proof rests on it.
struct PlanTimeline {
  enum class Origin : uint8_t { Fresh, Reused, InPlace };

  /// A value is live from tick `first` to tick `last`. It has several stays if one arm of a branch does not need it.
  struct Stay {
    plan::ValueId value{};
    size_t first = 0;
    size_t last = 0;
    int64_t low = 0;  ///< Its bytes, up to but not including `high`.
    int64_t high = 0;
    Origin origin = Origin::Fresh;
    bool is_taken_over = false;  ///< In its last tick, by a value that goes in its place.
  };

  struct Control {
    std::string name;
    size_t first = 0;
    size_t last = 0;
    int depth = 0;
  };

  IdVector<plan::SpaceId, std::vector<Stay>> stays;  ///< By their first tick.
  std::vector<std::string> ticks;                    ///< The name of each.
  std::vector<Control> controls;

  /// At each tick. A value and the one that goes in its place count once.
  std::vector<int64_t> live_bytes(plan::SpaceId space) const;
};

PlanTimeline timeline_of(const plan::Plan& plan);

}  // namespace fuseproof::cli
