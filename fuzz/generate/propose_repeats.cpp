// Statements that are made of earlier ones, or of those of a corpus. Most rewrites ask whether two things are the same,
// and statements that are drawn apart hardly ever come close.

#include <algorithm>
#include <map>

#include "fuzz/generate/donors.h"
#include "fuzz/generate/perturb.h"
#include "fuzz/generate/proposals.h"

namespace fuseproof::fuzz {
namespace {

using Value = Draft::Value;

/// Adds copies of statements. A copy reads the copies of what its original read, where there are any.
class Replay {
 public:
  /// `stand_in` gives a value for an operand that has no copy. `chance` is that of perturbing a statement.
  Replay(Draft& draft, std::function<Value(ValueId)> stand_in, int64_t chance)
      : draft_(draft), stand_in_(std::move(stand_in)), chance_(chance) {}

  void bind(ValueId original, ValueId copy) { copies_[original] = copy; }

  Value copy_of(ValueId original) {
    if (const auto found = copies_.find(original); found != copies_.end() && draft_.is_visible(found->second))
      return found->second;
    const Value other = stand_in_(original);
    if (other) bind(original, *other);
    return other;
  }

  void add(const Node& original) {
    Node node{original.op, original.in_place, original.args, {}, {}, {}, original.callee, {}};
    bool is_whole = original.op != Op::Grad && original.op != Op::While;
    for_each_leaf(node.args, [&](Argument& argument) {
      const Value copy = is_whole && argument.is_value() ? copy_of(argument.value()) : std::nullopt;
      is_whole = is_whole && (copy || !argument.is_value());
      if (copy) argument = {*copy};
    });
    if (!is_whole) return;
    if (draft_.choices().percent(chance_)) perturb(draft_, node);
    const int64_t before = draft_.statements();
    original.blocks.empty() ? static_cast<void>(draft_.add_statement(std::move(node))) : add_control(original, node);
    if (draft_.statements() == before || draft_.history().back().results.size() != original.results.size()) return;
    for (size_t i = 0; i < original.results.size(); ++i) bind(original.results[i], draft_.history().back().results[i]);
  }

 private:
  /// A value that has no copy gives way to the one at its place in `otherwise`.
  std::vector<ValueId> add_block(const Block& block, std::vector<ValueId> otherwise) {
    for (const Node& node : block.nodes) add(node);
    otherwise.resize(block.results.size(), draft_.visible().front());
    for (size_t i = 0; i < otherwise.size(); ++i) otherwise[i] = copy_of(block.results[i]).value_or(otherwise[i]);
    return otherwise;
  }

  void add_control(const Node& original, const Node& node) {
    constexpr int64_t kMostTrips = 6;
    if (draft_.depth() >= kDeepestNesting) return;
    if (node.op == Op::If) {
      add_branch_on(draft_, node.self(), [&](size_t arm) { return add_block(original.blocks[arm], {}); });
      return;
    }
    const Block& body = original.blocks[0];
    add_loop(draft_, std::min(node.args[0].integer(), kMostTrips), node.operands(),
             [&](ValueId counter, const std::vector<ValueId>& carried) {
               bind(body.params[0], counter);
               for (size_t i = 0; i < carried.size(); ++i) bind(body.params[i + 1], carried[i]);
               return add_block(body, carried);
             });
  }

  Draft& draft_;
  std::function<Value(ValueId)> stand_in_;
  int64_t chance_;
  std::map<ValueId, ValueId> copies_;
};

std::span<const Node> draw_run(Choices& choices, std::span<const Node> nodes, size_t most) {
  const size_t count = 1 + choices.index_below(std::min(most, nodes.size()));
  return nodes.subspan(choices.index_below(nodes.size() - count + 1), count);
}

/// The integers of a run that say where in a tensor it works.
std::vector<int64_t*> places_in(std::vector<Node>& run) {
  std::vector<int64_t*> places;
  for (Node& node : run) {
    for (const char* param : {"index", "start", "end", "storage_offset"}) {
      const std::optional<size_t> position = node.info().position_of(param);
      if (position && node.args[*position].is<int64_t>())
        places.push_back(&std::get<int64_t>(node.args[*position].content));
    }
  }
  return places;
}

/// As in an unrolled loop, each copy works one place further on, or on the result of the one before.
void repeat_often(Draft& draft, std::vector<Node> run, const std::function<Value(ValueId)>& stand_in) {
  const bool moves = draft.choices().percent(70);
  const bool chains = draft.choices().percent(50);
  const std::vector<ValueId> operands = run.front().operands();
  const size_t count = run.size();
  Value last = run.back().results.empty() ? std::nullopt : stand_in(run.back().results[0]);
  for (int64_t left = draft.choices().between(3, 80) / std::ssize(run); left > 0; --left) {
    for (int64_t* place : moves ? places_in(run) : std::vector<int64_t*>()) ++*place;
    Replay replay(draft, stand_in, 3);
    if (chains && last && !operands.empty() && !run.front().callee) replay.bind(operands[0], *last);
    for (size_t i = 0; i < count; ++i) replay.add(run[i]);
    if (last) last = replay.copy_of(run.back().results[0]);
  }
}

}  // namespace

void propose_repeat(Draft& draft) {
  if (draft.history().empty()) return;
  Choices& choices = draft.choices();
  const std::span<const Node> drawn = draw_run(choices, draft.history(), choices.percent(50) ? 1 : 4);
  std::vector run(drawn.begin(), drawn.end());
  const auto stand_in = [&](ValueId original) {
    return draft.is_visible(original) ? original : draft.pick_like(draft.type_of(original));
  };
  if (draft.swarm().has(Feature::LongPrograms) && choices.percent(40)) {
    // A declaration is true only of the layouts for which it was drawn.
    std::erase_if(run, [](const Node& node) { return node.callee || !node.blocks.empty(); });
    if (!run.empty()) repeat_often(draft, std::move(run), stand_in);
    return;
  }

  // A write to what the statements read, or to what they gave, makes the copy differ from its original.
  const auto write_to_one_of = [&](std::vector<ValueId> values) {
    std::erase_if(values, [&](ValueId value) { return !draft.is_visible(value); });
    if (values.empty() || !draft.swarm().has(Feature::Writes)) return;
    const ValueId target = choices.one_of(values);
    propose_write_to(draft, choices.percent(30) ? propose_view_of(draft, target).value_or(target) : target);
  };
  const auto disturb = [&](int64_t chance) {
    if (choices.percent(chance)) write_to_one_of(choices.percent(70) ? run.front().operands() : run.back().results);
  };
  const bool has_call = std::ranges::any_of(run, [](const Node& node) { return node.callee || !node.blocks.empty(); });
  const int64_t chance = has_call ? 0 : choices.one_of<int64_t>({0, 100 / std::ssize(run)});
  const std::function<void(int64_t)> repeat_in = [&](int64_t loops) {
    disturb(20);
    if (loops == 0) {
      Replay replay(draft, stand_in, chance);
      for (const Node& node : run) replay.add(node);
    } else {
      propose_loop_round(draft, [&] { repeat_in(loops - 1); });
    }
    disturb(draft.depth() > 0 ? 35 : 10);
  };
  const bool may_loop = draft.swarm().has(Feature::ControlFlow) && draft.depth() + 2 <= kDeepestNesting;
  repeat_in(may_loop ? choices.one_of<int64_t>({0, 0, 1, 2}) : 0);
}

void propose_splice(Draft& draft) {
  constexpr size_t kLongestRun = 24;
  Choices& choices = draft.choices();
  const std::vector<Donors::Donor>& donors = draft.swarm().donors->all;
  const Donors::Donor& donor = donors[choices.index_below(donors.size())];
  const bool is_grafted = choices.percent(50);
  const auto stand_in = [&](ValueId original) {
    const Value own = is_grafted ? draft.pick([&](ValueId value) {
      return draft.type_of(value).shape.size() == donor.types[original].shape.size();
    })
                                 : std::nullopt;
    return own ? own : draft.add_input(donor.types[original].dtype, donor.types[original].shape);
  };
  const std::span<const Node> all = donor.graph.body.nodes;
  const std::span<const Node> run =
      all.size() <= kLongestRun && choices.percent(50) ? all : draw_run(choices, all, kLongestRun);
  Replay replay(draft, stand_in, ceil_div(100, std::ssize(run) + 1));
  for (const Node& node : run) {
    // The donor's operators could have the names of ours.
    bool has_call = node.callee != nullptr;
    for (const Block& block : node.blocks)
      for_each_node(block, [&](const Node& inner) { has_call = has_call || inner.callee; });
    if (!has_call) replay.add(node);
  }
}

}  // namespace fuseproof::fuzz
