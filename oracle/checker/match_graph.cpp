// Matches a plan with the graph that it carries: its values, its branches and loops, what it prints and returns.

#include <algorithm>

#include "compiler/ir/parser.h"
#include "compiler/ir/verifier.h"
#include "compiler/plan/printer.h"
#include "compiler/plan/value_names.h"
#include "oracle/checker/obligations.h"
#include "oracle/checker/operands.h"
#include "oracle/reference/overlap.h"

namespace fuseproof::checker {
namespace {

[[noreturn]] void disagree(const std::string& what) { refute({Hazard::WrongAccess, what}); }

std::string describe(const Observed& observed) {
  const reference::Tensor& tensor = observed.tensor;
  return fmt::format("{} with strides {} at element {} of {}", to_string(tensor.type), to_string(tensor.type.strides),
                     tensor.offset, observed.content);
}

class PlanMatcher {
 public:
  PlanMatcher(const plan::Plan& plan, const Function& graph) : plan_(plan), facts_(derive_facts(graph, plan)) {}

  void run() {
    for (const plan::Value& value : plan_.values) match(value);
    match_entry();
    match(plan_.body, "");
    if (prints_ < facts_.prints.size())
      disagree(fmt::format("the plan does not print {}", describe(facts_.prints[prints_])));
    match_exit();
  }

 private:
  const std::string& name(plan::ValueId value) const { return plan_.values[value].name; }

  void match(const plan::Value& value) const {
    if (plan_.spaces[value.space].kind == plan::SpaceKind::Constant && !facts_.contents.contains(value.name)) return;
    if (plan::names_partials(value.name) && !facts_.contents.contains(value.name)) return;
    const auto content = facts_.contents.find(value.name);
    if (content == facts_.contents.end()) disagree(fmt::format("the graph has no value {}", value.name));
    const StorageType& type = content->second.type;
    if (type == StorageType{value.type.dtype, element_count(value.type.shape)} &&
        is_contiguous(value.type.shape, value.type.strides))
      return;
    disagree(fmt::format("by the graph, {} is {} contiguous elements of {}, but it is placed as {}",
                         plan::describe(value), type.elements, name_of(type.dtype), to_string(value.type)));
  }

  void match_entry() const {
    for (size_t i = 0; i < plan_.arguments.size(); ++i) {
      if (name(plan_.arguments[i].value) != facts_.arguments[i])
        disagree(fmt::format("argument {} must be {}", i, facts_.arguments[i]));
    }
    for (plan::ValueId value : plan_.at_entry) {
      const auto content = facts_.contents.find(name(value));
      if (content == facts_.contents.end() || content->second.type.elements == 0 ||
          std::ranges::count(facts_.arguments, name(value)) > 0)
        continue;
      disagree(fmt::format("{} is said to be in memory at entry, but the graph computes it",
                           plan::describe(plan_.values[value])));
    }
  }

  bool is(const plan::Tensor& given, const Observed& wanted) const {
    const reference::Tensor tensor{wanted.tensor.storage, given.offset, given.type};
    const bool is_empty = given.type.shape == wanted.tensor.type.shape && element_count(given.type.shape) == 0;
    return name(given.value) == wanted.content && given.type.dtype == wanted.tensor.type.dtype &&
           (is_empty || reference::is_same_view(tensor, wanted.tensor));
  }

  void match_result(size_t number) const {
    const plan::Result& choices = plan_.results[number];
    for (size_t i = 0; i < facts_.results[number].size(); ++i) {
      const Observed& wanted = facts_.results[number][i];
      const bool is_input = std::ranges::count(facts_.final_inputs, wanted.content) > 0;
      if (i < choices.size()) {
        const auto& [tensor, flag] = choices[i];
        if (is(tensor, wanted) && (flag ? name(*flag) : "") == wanted.condition &&
            is_input == (plan_.spaces[plan_.values[tensor.value].space].kind == plan::SpaceKind::Input)) {
          continue;
        }
      }
      disagree(fmt::format("by the graph, result {} is {}, in {} storage{}", number, describe(wanted),
                           is_input ? "the caller's" : "fresh",
                           wanted.condition.empty() ? "" : ", if " + wanted.condition));
    }
  }

  void match_print(const plan::Print& print, const std::string& path) {
    if (prints_ == facts_.prints.size())
      disagree(fmt::format("the graph has no print for that of line {}", print.line));
    const Observed& wanted = facts_.prints[prints_++];
    if (!is(print.tensor, wanted) || path != wanted.condition)
      disagree(fmt::format("the print of line {} must show {}{}", print.line, describe(wanted), wanted.condition));
  }

  void match_exit() const {
    if (plan_.results.size() != facts_.results.size())
      disagree(fmt::format("the graph has {} results", facts_.results.size()));
    for (size_t i = 0; i < plan_.results.size(); ++i) match_result(i);

    for (const std::string& input : facts_.final_inputs) {
      if (std::ranges::any_of(plan_.at_exit, [&](plan::ValueId value) { return name(value) == input; })) continue;
      disagree(fmt::format("the caller's storage must hold {} at exit, but the plan does not keep it", input));
    }
  }

  void match_control(const std::string& control, Op op, std::optional<plan::ValueId> value, int64_t number,
                     const std::vector<std::vector<std::string>>& phis) const {
    const auto found = facts_.controls.find(control);
    if (found == facts_.controls.end() || found->second.node->op != op)
      disagree(fmt::format("the graph has no such statement as {}", control));
    const auto& [node, value_name, wanted_phis] = found->second;
    const int64_t wanted_number = op == Op::For ? node->args[0].integer() : facts_.tensors[node->self()].offset;
    if (!value || name(*value) != value_name || number != wanted_number) {
      disagree(op == Op::For
                   ? fmt::format("the loop {} must count {} trips in {}", control, wanted_number, value_name)
                   : fmt::format("the branch {} must test element {} of {}", control, wanted_number, value_name));
    }
    if (!std::ranges::is_permutation(phis, wanted_phis))
      disagree(fmt::format("{} does not join the values that the graph's {} does", control, node->name()));
  }

  void match(const plan::Sequence& sequence, const std::string& path) {
    for (size_t at = 0; at < sequence.size(); ++at) {
      const plan::Item& item = sequence[at];
      std::vector<std::vector<std::string>> phis;
      if (const auto* step = std::get_if<plan::Step>(&item.content)) {
        const auto is_partials = [&](const plan::Access& write) { return plan::names_partials(name(write.value)); };
        if (std::ranges::none_of(step->writes, is_partials)) {
          match_step(plan_, facts_, *step);
          continue;
        }
        const auto* second = ++at < sequence.size() ? std::get_if<plan::Step>(&sequence[at].content) : nullptr;
        if (second == nullptr) disagree(fmt::format("no step combines the partial results of {}", step->name));
        match_steps(plan_, facts_, *step, *second);
      } else if (const auto* print = std::get_if<plan::Print>(&item.content)) {
        match_print(*print, path);
      } else if (const auto* branch = std::get_if<plan::Branch>(&item.content)) {
        for (const plan::Phi& phi : branch->phis)
          phis.push_back({name(phi.result), name(phi.then_value), name(phi.else_value)});
        match_control(branch->name, Op::If, branch->condition, branch->element, phis);
        match(branch->then_body, path + " in the then of " + branch->name);
        match(branch->else_body, path + " in the else of " + branch->name);
      } else {
        const auto& loop = std::get<plan::Loop>(item.content);
        for (const plan::Carried& c : loop.carried)
          phis.push_back({name(c.result), name(c.initial), name(c.next), name(c.param)});
        match_control(loop.name, Op::For, loop.counter, loop.trips, phis);
        match(loop.body, path + " in the loop " + loop.name);
      }
    }
  }

  const plan::Plan& plan_;
  GraphFacts facts_;
  size_t prints_ = 0;  ///< Matched so far.
};

}  // namespace

void check_against_graph(Proof& proof) {
  const plan::Plan& plan = proof.plan();
  try {
    const Function graph = parse_lowered_graph(plan.graph);
    std::vector<TensorType> types;
    types.reserve(plan.arguments.size());
    for (const plan::Tensor& argument : plan.arguments) types.push_back(argument.type);
    verify_function(graph, types);
    PlanMatcher(plan, graph).run();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported)
      bad_input({}, "line {} of the plan's graph: {}", error.loc().line, error.what());
    proof.add_doubt(error.what());
  }
}

}  // namespace fuseproof::checker
