// The dataflow analysis between steps, whose state and transfer rules checker.h specifies. A write that lands in a
// value's byte range is only noted; the solver is asked whether it really hit when something needs the value. So a dead
// value, or a dead part of one, costs nothing.

#include <algorithm>
#include <bit>
#include <limits>
#include <map>

#include "compiler/plan/mentions.h"
#include "compiler/plan/printer.h"
#include "oracle/checker/coverage.h"
#include "oracle/checker/filled_parts.h"
#include "oracle/checker/footprint.h"
#include "oracle/checker/obligations.h"

namespace fuseproof::checker {
namespace {

using plan::ValueId;

/// Loops settle within three iterations, unless their phis pass values round in a longer cycle.
constexpr int64_t kMaxIterationsToSettle = 64;
/// A loop settles anew on each iteration of the one around it, so a deep nest takes exponential time.
constexpr int kDeepNest = 6;
constexpr int64_t kMaxDeepIterations = 2'000;

/// A write that may have hit a value, with a path on which it does.
struct Hit {
  Footprint footprint;
  std::string writer;
  bool is_named_after_value = false;  ///< The witness then need not say that name twice.
};

struct Status {
  /// The key is the value that the write defines. A write has the same footprint on every iteration, so one entry
  /// stands for all of its runs.
  std::map<ValueId, Hit> hits;
  /// If there is a path on which the value has not been written, this describes it.
  std::optional<std::string> missing_on;
  /// If the value comes from a blank one and is not yet full, these are the writes that have filled it on every path.
  std::optional<FilledParts> parts;
  /// Which parts are filled depends on the path. The verdict can no longer be `safe`, and no witness may rest on a
  /// guess, so reads of the value are not checked.
  bool has_unknown_parts = false;
};

/// The step, branch, print or exit that needs a value.
struct Reader {
  std::string action;                   ///< "k2 (line 4) reads"
  std::string name = {};                ///< Only a step or a branch has one.
  const plan::Step* step = nullptr;     ///< It is set if a step lists the value among its reads.
  const Footprint* replaced = nullptr;  ///< An update writes these bytes anew, so it does not need them.
};

/// Sorts values by space, size class and address, so that those which a write can hit are neighbours in each class.
struct Place {
  plan::SpaceId space{};
  int size_class = 0;  ///< It spans fewer bytes than 2 to this power.
  int64_t first_byte = std::numeric_limits<int64_t>::min();
  ValueId value{};

  auto operator<=>(const Place&) const = default;
};

/// A value that is absent has not been written on any path.
using State = std::map<Place, Status>;

bool have_same_parts(const Status& a, const Status& b) {
  if (a.has_unknown_parts != b.has_unknown_parts) return false;
  if (!a.parts || !b.parts) return !a.parts && !b.parts;
  return a.parts->size() == b.parts->size() && a.parts->includes(*b.parts);
}

/// Tests for a fixed point. The paths in a state are only examples for a witness, so they are not compared.
bool is_same(const State& a, const State& b) {
  return std::ranges::equal(a, b, [](const auto& x, const auto& y) {
    return x.first == y.first && x.second.missing_on.has_value() == y.second.missing_on.has_value() &&
           have_same_parts(x.second, y.second) &&
           std::ranges::equal(x.second.hits, y.second.hits,
                              [](const auto& p, const auto& q) { return p.first == q.first; });
  });
}

class Dataflow {
 public:
  explicit Dataflow(Proof& proof) : proof_(proof), plan_(proof.plan()), mentions_(find_mentions(plan_)) {
    last_mentioned_.resize(mentions_.exit + 1);
    for (ValueId id : plan_.values.ids()) {
      const Footprint& whole = wholes_[wholes_.add(footprint_of(plan_.values[id]))];
      const int64_t first = whole.is_empty() ? 0 : whole.address.lowest(whole.extents);
      const int64_t bytes = whole.is_empty() ? 0 : whole.address.highest(whole.extents) + whole.bytes - first;
      places_.add({plan_.values[id].space, static_cast<int>(std::bit_width(static_cast<uint64_t>(bytes))), first, id});
      if (const auto& span = mentions_.values[id]) last_mentioned_[span->last].push_back(id);
    }
  }

  void run() {
    std::vector<ValueId> at_exit = plan_.at_exit;
    for (const plan::Result& result : plan_.results) {
      for (const plan::Choice& choice : result)
        at_exit.insert(at_exit.end(), {choice.tensor.value, choice.flag.value_or(choice.tensor.value)});
    }
    for (ValueId value : plan_.at_entry) state_[places_[value]] = {};
    transfer(plan_.body);
    for (ValueId value : at_exit) require_intact(value, wholes_[value], {"at exit the caller reads"});
  }

 private:
  /// Returns null if nothing has written the value on any path.
  const Status* status_of(ValueId id) const {
    if (plan_.values[id].is_blank) return &blank_;
    const auto found = state_.find(places_[id]);
    return found == state_.end() ? nullptr : &found->second;
  }

  bool needs_a_byte(const Footprint& needed, const Reader& reader) {
    if (reader.replaced == nullptr) return needed.guards.empty() || find_overlap(proof_, needed, needed, reader.action);
    return find_uncovered(proof_, byte_by_byte(needed), {byte_by_byte(*reader.replaced)}, reader.action).has_value();
  }

  void require_intact(ValueId id, const Footprint& needed, const Reader& reader) {
    if (needed.is_empty()) return;
    const plan::Value& value = plan_.values[id];
    const std::string& space = plan_.spaces[value.space].name;
    const Status* status = status_of(id);
    if (status != nullptr && status->has_unknown_parts) return;
    if (const std::optional<std::string> missing_on = status == nullptr ? "" : status->missing_on) {
      if (!needs_a_byte(needed, reader)) return;
      refute({Hazard::Unwritten,
              fmt::format("{} {}{}, but nothing has written it{}", reader.action, describe(value), path_, *missing_on),
              reader.name});
    }
    if (const auto byte = status->parts ? status->parts->find_unfilled(proof_, needed, reader.action) : std::nullopt) {
      refute(
          {Hazard::Unwritten,
           fmt::format("{} {}{}, but nothing has written {}+{}", reader.action, describe(value), path_, space, *byte),
           reader.name});
    }

    for (const auto& [written, hit] : status->hits) {
      std::optional<int64_t> byte =
          reader.replaced == nullptr
              ? find_overlap(proof_, needed, hit.footprint, reader.action)
              : find_overlap_outside(proof_, needed, hit.footprint, *reader.replaced, reader.action);
      if (byte && reader.step != nullptr) byte = proof_.confirmed({*reader.step, id, written, hit.footprint, *byte});
      if (!byte) continue;
      const std::string& name = plan_.values[written].name;
      refute({Hazard::Overwritten,
              fmt::format("{} {}{}, but {} has written {} over it at {}+{}", reader.action, describe(value), path_,
                          hit.writer, hit.is_named_after_value ? "its result" : describe(plan_.values[written]), space,
                          *byte),
              reader.name,
              space,
              byte,
              {},
              name,
              value.name});
    }
  }

  /// Returns the status of the value that the write defines. It starts without hits, because `require_updatable` has
  /// shown that none lies on the bytes that an update keeps.
  Status status_after(const plan::Step& step, const plan::Access& write) {
    const Status* old = write.updates ? status_of(*write.updates) : nullptr;
    if (old == nullptr) return {};
    if (old->has_unknown_parts || !old->parts) return {{}, std::nullopt, std::nullopt, old->has_unknown_parts};
    // Every blank value has the same status, and must not share its list.
    FilledParts parts = old->parts->size() > 0 ? *old->parts : FilledParts();
    if (write.lookups.empty()) parts.add(write.value, footprint_of(plan_, step, write));
    if (parts.fill(proof_, plan_.values[write.value], describe(step))) return {};
    return {{}, std::nullopt, std::move(parts)};
  }

  void require_updatable(const plan::Step& step, const plan::Access& write, ValueId old) {
    Reader reader{describe(step) + " updates", step.name};
    const Footprint written = footprint_of(plan_, step, write);
    // A scatter may add to what is there.
    if (!write.lookups.empty()) require_intact(old, written, reader);
    if (write.index && write.lookups.empty()) reader.replaced = &written;
    const Status* status = status_of(old);
    if (status == nullptr || !status->parts) {
      require_intact(old, wholes_[old], reader);
    } else if (!status->hits.empty() || status->missing_on) {
      for (const Footprint& part : status->parts->footprints()) require_intact(old, part, reader);
    }
  }

  void note_write(ValueId written, const Footprint& footprint, const std::string& writer,
                  const plan::Step* step = nullptr) {
    const bool is_named_after_value = step != nullptr && step->name == plan_.values[written].name;
    if (footprint.is_empty()) return;
    const plan::SpaceId space = plan_.values[written].space;
    const bool skips = proof_.allows_shortcuts();
    const int64_t first = footprint.address.lowest(footprint.extents);
    const int64_t end = footprint.address.highest(footprint.extents) + footprint.bytes;
    for (auto next = state_.lower_bound({space}); next != state_.end() && next->first.space == space;) {
      auto& [place, status] = *next;
      const int64_t reach = place.size_class < 62 ? first - (int64_t{1} << place.size_class) : place.first_byte;
      if (skips && place.first_byte < reach) {
        next = state_.lower_bound({space, place.size_class, reach});
      } else if (skips && place.first_byte >= end) {
        next = state_.lower_bound({space, place.size_class + 1});
      } else {
        const Footprint& whole = wholes_[place.value];
        if (place.value != written && !whole.is_empty() && (!skips || ranges_meet(whole, footprint)))
          status.hits.try_emplace(written, Hit{footprint, writer + path_, is_named_after_value});
        ++next;
      }
    }
  }

  /// Gives each target the status of its source. That is sound because placement has proved that the two lie on the
  /// same bytes. All move at once, since one phi's result may be another's operand.
  void rename(const std::vector<std::pair<ValueId, ValueId>>& targets_and_sources) {
    State renamed;
    for (const auto& [target, source] : targets_and_sources) {
      if (const Status* status = status_of(source)) renamed[places_[target]] = *status;
    }
    for (const auto& [target, source] : targets_and_sources) state_.erase(places_[target]);
    state_.merge(renamed);
  }

  /// A value that nothing later mentions is dropped, which keeps the state as small as what is live. Inside a loop or a
  /// branch, only those that are first mentioned there are dropped, since the next iteration may need the others again.
  void transfer(const plan::Sequence& sequence) {
    for (const plan::Item& item : sequence) {
      std::visit([&](const auto& content) { transfer(content); }, item.content);
      const size_t start = &sequence == &plan_.body ? 0 : mentions_.items.at(sequence.data()).first;
      const auto [first, last] = mentions_.items.at(&item);
      for (size_t tick = first; tick <= last; ++tick) {
        for (ValueId id : last_mentioned_[tick]) {
          if (const auto& span = mentions_.values[id]; span && span->first >= start) state_.erase(places_[id]);
        }
      }
    }
  }

  void transfer(const plan::Step& step) {
    const std::string name = describe(step);
    for (const plan::Access& read : step.reads)
      require_intact(read.value, footprint_of(plan_, step, read), {name + " reads", step.name, &step});
    const auto is_chained = [&](const plan::Access& write) {
      return std::ranges::find(step.writes, write.updates, &plan::Access::value) != step.writes.end();
    };
    for (const plan::Access& write : step.writes) {
      if (write.updates && !is_chained(write)) require_updatable(step, write, *write.updates);
    }
    for (const plan::Access& write : step.writes) {
      // The value that this write builds on has no hits yet, but a scatter may reach a part of it that is not filled.
      if (write.updates && is_chained(write)) require_updatable(step, write, *write.updates);
      state_[places_[write.value]] = status_after(step, write);
    }
    for (const plan::Access& write : step.writes) {
      note_write(write.value, footprint_of(plan_, step, write), name, &step);
      for (const plan::Access& later : step.writes) {
        if (builds_on(step, later, write)) state_[places_[later.value]].hits.erase(write.value);
      }
    }
  }

  void transfer(const plan::Print& print) {
    require_intact(print.tensor.value, footprint_of(plan_, print.tensor),
                   {fmt::format("the print on line {} reads", print.line)});
  }

  State after_arm(const plan::Branch& branch, bool is_then, const std::string& label) {
    const std::string outer = std::exchange(path_, path_ + label);
    transfer(is_then ? branch.then_body : branch.else_body);
    std::vector<std::pair<ValueId, ValueId>> phis;
    phis.reserve(branch.phis.size());
    for (const plan::Phi& phi : branch.phis) phis.emplace_back(phi.result, is_then ? phi.then_value : phi.else_value);
    rename(phis);
    path_ = outer;
    return std::move(state_);
  }

  void transfer(const plan::Branch& branch) {
    if (branch.condition) {
      const Footprint element{{}, {}, Affine(plan_.values[*branch.condition].offset + branch.element), 1};
      require_intact(*branch.condition, element, {"the branch " + branch.name + " reads", branch.name});
    }
    const std::string if_taken = fmt::format(" when {} is taken", branch.name);
    const std::string if_not = fmt::format(" when {} is not taken", branch.name);
    State before = state_;
    State joined = after_arm(branch, true, if_taken);
    state_ = std::move(before);
    State other = after_arm(branch, false, if_not);
    for (auto& [id, status] : joined) {
      if (!other.contains(id) && !status.missing_on) status.missing_on = if_not;
    }
    for (auto& [id, status] : other) {
      Status& target = joined.try_emplace(id, Status{{}, if_taken, std::nullopt}).first->second;
      target.hits.merge(status.hits);
      if (!target.missing_on) target.missing_on = status.missing_on;
      target.has_unknown_parts |= status.has_unknown_parts;
      if (!target.parts) target.parts = status.parts;
      if (!target.parts || !status.parts || status.parts->includes(*target.parts)) continue;
      if (target.parts->includes(*status.parts)) {
        target.parts = status.parts;
      } else {
        proof_.mark_unknown(
            fmt::format("the arms of {} each fill a part of {}", branch.name, describe(plan_.values[id.value])));
        target.parts.reset();
        target.has_unknown_parts = true;
      }
    }
    state_ = std::move(joined);
  }

  void transfer(const plan::Loop& loop) {
    const auto pass = [&](ValueId plan::Carried::* target, ValueId plan::Carried::* source) {
      std::vector<std::pair<ValueId, ValueId>> pairs;
      pairs.reserve(loop.carried.size());
      for (const plan::Carried& carried : loop.carried) pairs.emplace_back(carried.*target, carried.*source);
      rename(pairs);
    };
    pass(&plan::Carried::param, &plan::Carried::initial);
    const std::string outer = path_;
    ++depth_;
    for (int64_t iteration = 0; iteration < loop.trip_count; ++iteration) {
      deep_iterations_ += depth_ > kDeepNest ? 1 : 0;
      // Each loop needs one iteration, to define its values.
      if (iteration == kMaxIterationsToSettle || (deep_iterations_ > kMaxDeepIterations && iteration > 0)) {
        proof_.mark_unknown("the loop " + loop.name + " does not reach a fixed point in time");
        break;
      }
      const State before = state_;
      path_ = fmt::format("{} on iteration {} of {}", outer, iteration, loop.name);
      if (loop.counter) {
        state_[places_[*loop.counter]] = {};
        note_write(*loop.counter, wholes_[*loop.counter], "the loop");
      }
      transfer(loop.body);
      pass(&plan::Carried::param, &plan::Carried::next);
      // The next state depends only on this one, so every later iteration would repeat the same checks.
      if (is_same(before, state_)) break;
    }
    --depth_;
    path_ = outer;
    pass(&plan::Carried::result, &plan::Carried::param);
  }

  Proof& proof_;
  const plan::Plan& plan_;
  plan::Mentions mentions_;
  std::vector<std::vector<ValueId>> last_mentioned_;  ///< These are the values whose last mention is at each tick.
  IdVector<ValueId, Footprint> wholes_;
  IdVector<ValueId, Place> places_;
  State state_;
  Status blank_{.hits = {}, .missing_on = std::nullopt, .parts = FilledParts()};
  int depth_ = 0;  ///< This counts the loops around the current item.
  int64_t deep_iterations_ = 0;
  std::string path_;  ///< This names the branches and iterations that lead here, for a witness.
};

}  // namespace

void check_dataflow(Proof& proof) { Dataflow(proof).run(); }

}  // namespace fuseproof::checker
