#include "oracle/reference/relax_graph.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

namespace fuseproof::reference {
namespace {

/// Returns the statements that must follow `node`, whose value is `loose`. `step` is a new value between them.
std::vector<Node> slack_after(Node& node, ValueId loose, ValueId step, int64_t roundings) {
  const ValueId tight = node.in_place ? loose : step;
  Node within = make_node(Op::Within, {{tight}, {tight}, {roundings}, {int64_t{0}}, {false}});
  within.results = {node.in_place ? step : loose};
  within.loc = node.loc;
  if (!node.in_place) {
    node.results = {step};
    return {within};
  }
  Node store = make_node(Op::Copy, {{loose}, {step}});
  store.in_place = true;
  store.loc = node.loc;
  return {within, store};
}

/// `roundings_of` sees each statement once, in the order of the text.
void add_slack(Function& function, Block& block, const std::function<int64_t(const Node&)>& roundings_of) {
  std::vector<Node> nodes;
  for (Node& node : block.nodes) {
    for (Block& inner : node.blocks) add_slack(function, inner, roundings_of);
    std::vector<Node> added;
    if (const int64_t roundings = roundings_of(node); roundings > 0) {
      const ValueId loose = node.in_place ? node.self() : node.results[0];
      const ValueId step = function.values.add({function.values[loose].name + ".step", std::nullopt});
      added = slack_after(node, loose, step, roundings);
    }
    nodes.push_back(std::move(node));
    nodes.insert(nodes.end(), added.begin(), added.end());
  }
  block.nodes = std::move(nodes);
}

/// Leads from a view, a copy or a cast to the value that it was made of.
class Origins {
 public:
  explicit Origins(const Function& function) {
    for_each_node(function.body, [&](const Node& node) {
      const bool passes_on =
          node.info().family == Family::View || node.op == Op::To || node.op == Op::Clone || node.op == Op::Contiguous;
      if (passes_on && node.results.size() == 1) origins_[node.results[0]] = of(node.self());
    });
  }

  ValueId of(ValueId value) const {
    const auto found = origins_.find(value);
    return found == origins_.end() ? value : found->second;
  }

  /// The origin of what the statement gives or writes, if that is one tensor.
  std::optional<ValueId> of_result(const Node& node) const {
    if (!node.in_place && node.results.size() != 1) return std::nullopt;
    return of(node.in_place ? node.self() : node.results[0]);
  }

 private:
  std::map<ValueId, ValueId> origins_;
};

void allow_late_scales(Function& function) {
  // The other form rounds a difference and a product, neither larger than the two scaled terms together.
  constexpr int64_t kRoundings = 2;
  const Origins origins(function);
  std::set<std::optional<ValueId>> maximised;
  for_each_node(function.body, [&](const Node& node) {
    if (node.op == Op::Softmax || node.op == Op::LogSoftmax || node.op == Op::Amax)
      maximised.insert(origins.of(node.self()));
  });
  add_slack(function, function.body, [&](const Node& node) {
    const bool scales = node.op == Op::Mul || (node.op == Op::Div && node.arg("rounding_mode").is_none());
    return scales && maximised.contains(origins.of_result(node)) ? kRoundings : 0;
  });
}

void allow_folded_constants(Function& function) {
  const Origins origins(function);
  std::set<ValueId> constants;
  add_slack(function, function.body, [&](const Node& node) -> int64_t {
    const Family family = node.info().family;
    if (family != Family::Create && family != Family::Write && family != Family::Pointwise) return 0;
    const std::optional<ValueId> result = origins.of_result(node);
    const std::vector<ValueId> operands = node.operands();
    const auto is_constant = [&](ValueId value) { return constants.contains(origins.of(value)); };
    const std::span read = std::span(operands).subspan(family == Family::Write ? 1 : 0);
    if (!result) return 0;
    if (family != Family::Create && !std::ranges::all_of(read, is_constant)) {
      if (node.in_place) constants.erase(node.self());
      return 0;
    }
    constants.insert(*result);
    const bool rounds = node.op == Op::Add || node.op == Op::Sub || node.op == Op::Mul ||
                        (node.op == Op::Div && node.arg("rounding_mode").is_none());
    return rounds ? 1 : 0;
  });
}

}  // namespace

Function relaxed_graph(Function function, const Profile& profile) {
  if (profile.allows(Relaxation::FoldedConstants)) allow_folded_constants(function);
  if (profile.allows(Relaxation::LateScales)) allow_late_scales(function);
  return function;
}

}  // namespace fuseproof::reference
