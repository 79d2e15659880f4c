#include "oracle/reference/relax_graph.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "oracle/reference/expansion.h"
#include "oracle/reference/relaxations.h"

namespace fuseproof::reference {
namespace {

struct Slack {
  int64_t roundings = 0;
  std::optional<ValueId> magnitude = {};  ///< Without this, they are roundings of the value itself.
};

/// Returns the statements that must follow `node`, whose value is `loose`. `step` is a new value between them.
std::vector<Node> slack_after(Node& node, ValueId loose, ValueId step, Slack slack) {
  const ValueId tight = node.in_place ? loose : step;
  Node within =
      make_node(Op::Within, {{tight}, {slack.magnitude.value_or(tight)}, {slack.roundings}, {int64_t{0}}, {false}});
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

/// `slack_of` sees each statement once, in the order of the text.
void add_slack(Function& function, Block& block, const std::function<Slack(const Node&)>& slack_of) {
  std::vector<Node> nodes;
  for (Node& node : block.nodes) {
    for (Block& inner : node.blocks) add_slack(function, inner, slack_of);
    std::vector<Node> added;
    if (const Slack slack = slack_of(node); slack.roundings > 0) {
      const ValueId loose = node.in_place ? node.self() : node.results[0];
      const ValueId step = function.values.add({function.values[loose].name + ".step", std::nullopt});
      added = slack_after(node, loose, step, slack);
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
      const bool passes_on = node.info().family == Family::View || node.op == Op::To || node.op == Op::Clone ||
                             node.op == Op::Contiguous || node.op == Op::Within;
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
    return Slack{scales && maximised.contains(origins.of_result(node)) ? kRoundings : 0};
  });
}

void allow_folded_constants(Function& function) {
  const Origins origins(function);
  std::set<ValueId> constants;
  add_slack(function, function.body, [&](const Node& node) -> Slack {
    const Family family = node.info().family;
    if (family != Family::Create && family != Family::Write && family != Family::Pointwise) return {};
    const std::optional<ValueId> result = origins.of_result(node);
    const std::vector<ValueId> operands = node.operands();
    const auto is_constant = [&](ValueId value) { return constants.contains(origins.of(value)); };
    const std::span read = std::span(operands).subspan(family == Family::Write ? 1 : 0);
    if (!result) return {};
    if (family != Family::Create && !std::ranges::all_of(read, is_constant)) {
      if (node.in_place) constants.erase(node.self());
      return {};
    }
    constants.insert(*result);
    const bool rounds = node.op == Op::Add || node.op == Op::Sub || node.op == Op::Mul ||
                        (node.op == Op::Div && node.arg("rounding_mode").is_none());
    return {rounds ? 1 : 0};
  });
}

void allow_fused_biases(Function& function, const TypeTable& types) {
  const Origins origins(function);
  std::map<ValueId, int64_t> terms;
  add_slack(function, function.body, [&](const Node& node) -> Slack {
    if (node.op == Op::Matmul) terms[node.results[0]] = types[node.self()].shape.back();
    const std::vector<ValueId> operands = node.operands();
    if (node.op != Op::Add || operands.size() != 2 || types[operands[0]].dtype != types[operands[1]].dtype) return {};
    for (const auto& [product, bias] : {std::pair(operands[0], operands[1]), {operands[1], operands[0]}}) {
      // Each addition to the bias errs by up to half a unit in its last place.
      if (const auto count = terms.find(origins.of(product)); count != terms.end())
        return {ceil_div(count->second, 2) + 1, bias};
    }
    return {};
  });
}

Function primitive_form_under(const Profile& profile, const Function& source, const Passed& passed) {
  if (!profile.allows(Relaxation::FusedBiases)) return primitive_form(source, passed, derived::Reader::Reference);
  derived::Expansion expansion = typed_primitive_form(source, passed);
  allow_fused_biases(expansion.function, expansion.types);
  return std::move(expansion.function);
}

}  // namespace

Function relaxed_graph(const Function& source, const Passed& passed, const Profile& profile) {
  Function function = primitive_form_under(profile, source, passed);
  if (profile.allows(Relaxation::FoldedConstants)) allow_folded_constants(function);
  if (profile.allows(Relaxation::LateScales)) allow_late_scales(function);
  return function;
}

}  // namespace fuseproof::reference
