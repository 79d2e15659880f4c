#include "oracle/reference/scaled_rows.h"

#include <map>
#include <set>

namespace fuseproof::reference {
namespace {

/// The other form rounds a difference and a product, neither larger than the two scaled terms together.
constexpr int64_t kRoundings = 2;

/// The statements that must follow `node`. `step` is a new value that stands between them.
std::vector<Node> slack_after(Node& node, ValueId scaled, ValueId step) {
  const ValueId tight = node.in_place ? scaled : step;
  Node within = make_node(Op::Within, {{tight}, {tight}, {kRoundings}, {int64_t{0}}, {false}});
  within.results = {node.in_place ? step : scaled};
  within.loc = node.loc;
  if (!node.in_place) {
    node.results = {step};
    return {within};
  }
  Node store = make_node(Op::Copy, {{scaled}, {step}});
  store.in_place = true;
  store.loc = node.loc;
  return {within, store};
}

class ScaledRows {
 public:
  explicit ScaledRows(const Function& function) {
    for_each_node(function.body, [&](const Node& node) {
      const bool passes_on = node.info().family == Family::View || node.op == Op::To || node.op == Op::Clone ||
                             node.op == Op::Contiguous || node.in_place;
      if (passes_on && node.results.size() == 1) origins_[node.results[0]] = origin_of(node.self());
      if (node.op == Op::Softmax || node.op == Op::LogSoftmax || node.op == Op::Amax)
        maximised_.insert(origin_of(node.self()));
    });
  }

  bool is_empty() const { return maximised_.empty(); }

  /// Says whether it has added anything.
  bool add_slack(Function& function, Block& block) const {
    bool has_added = false;
    for (size_t i = 0; i < block.nodes.size(); ++i) {
      for (Block& inner : block.nodes[i].blocks) has_added |= add_slack(function, inner);
      const std::optional<ValueId> scaled = scaled_row_of(block.nodes[i]);
      if (!scaled || (i + 1 < block.nodes.size() && block.nodes[i + 1].op == Op::Within)) continue;
      const ValueId step = function.values.add({function.values[*scaled].name + ".step", std::nullopt});
      const std::vector<Node> added = slack_after(block.nodes[i], *scaled, step);
      block.nodes.insert(block.nodes.begin() + static_cast<ptrdiff_t>(i) + 1, added.begin(), added.end());
      has_added = true;
    }
    return has_added;
  }

 private:
  ValueId origin_of(ValueId value) const {
    const auto found = origins_.find(value);
    return found == origins_.end() ? value : found->second;
  }

  std::optional<ValueId> scaled_row_of(const Node& node) const {
    const bool scales = node.op == Op::Mul || (node.op == Op::Div && node.arg("rounding_mode").is_none());
    if (!scales || (!node.in_place && node.results.empty())) return std::nullopt;
    const ValueId value = node.in_place ? node.self() : node.results[0];
    return maximised_.contains(origin_of(value)) ? std::optional(value) : std::nullopt;
  }

  std::map<ValueId, ValueId> origins_;
  std::set<ValueId> maximised_;
};

}  // namespace

std::optional<Function> with_slack_for_scaled_rows(const Function& function, const Profile& profile) {
  if (!profile.allows(Relaxation::ShiftedMoments)) return std::nullopt;
  const ScaledRows rows(function);
  if (rows.is_empty()) return std::nullopt;
  Function relaxed = function;
  if (!rows.add_slack(relaxed, relaxed.body)) return std::nullopt;
  return relaxed;
}

}  // namespace fuseproof::reference
