// Matches a plan with the graph that it carries: its values, its branches and loops, what it prints and returns. This
// joins the two halves of the proof. The rewrites show that the graph is right, and provenance that each read finds the
// value that it names; here those names are shown to be the ones that the graph calls for.

#include <algorithm>

#include "compiler/ir/overflow.h"
#include "compiler/ir/parser.h"
#include "compiler/plan/printer.h"
#include "oracle/checker/obligations.h"
#include "oracle/checker/operands.h"
#include "oracle/checker/values/values.h"
#include "oracle/reference/overlap.h"

namespace fuseproof::checker {
namespace {

[[noreturn]] void disagree(const std::string& what) { refute({Hazard::WrongAccess, what}); }

class PlanMatcher {
 public:
  PlanMatcher(const plan::Plan& plan, const Function& graph) : plan_(plan), facts_(derive_facts(graph, plan)) {}

  void run() {
    for (plan::ValueId value : plan_.values.ids()) match(value);
    match_entry();
    match(plan_.body, {});
    if (prints_ < facts_.prints.size())
      disagree(fmt::format("the plan does not print {}", describe(facts_.prints[prints_])));
    match_exit();
  }

  /// The graph must have been matched.
  void check_values(Proof& proof) const {
    values::check_literals(plan_, facts_);
    for (const std::vector<const plan::Step*>& steps : computations_) values::check_values(proof, facts_, steps);
  }

 private:
  VersionId version_of(plan::ValueId value) const { return facts_.of_value[value]; }
  const std::string& name(VersionId version) const { return facts_.versions[version].name; }

  std::string describe(const Observed& observed) const {
    const reference::Tensor& tensor = observed.tensor;
    return fmt::format("{} with strides {} at element {} of {}", to_string(tensor.type), to_string(tensor.type.strides),
                       tensor.offset, name(observed.version));
  }

  std::string describe(const Nesting& nesting) const {
    std::string text;
    for (const auto& [node, block] : nesting) {
      const auto control =
          std::ranges::find(facts_.controls, node, [](const auto& entry) { return entry.second.node; });
      const char* arm = block == 0 ? "the then of" : "the else of";
      text += fmt::format(" in {} {}", node->op == Op::For ? "the loop" : arm, control->first);
    }
    return text;
  }

  void match(plan::ValueId id) const {
    const plan::Value& value = plan_.values[id];
    const Version& version = facts_.versions[version_of(id)];
    if (version.kind == Version::Kind::Literal && plan_.spaces[value.space].kind != plan::SpaceKind::Constant)
      disagree(fmt::format("the numbers {} must lie in a constant space", value.name));
    if (version.kind != Version::Kind::OfStorage) return;
    const StorageType& type = version.type;
    if (type == StorageType{value.type.dtype, element_count(value.type.shape)} &&
        is_contiguous(value.type.shape, value.type.strides))
      return;
    disagree(fmt::format("by the graph, {} is {} contiguous elements of {}, but it is placed as {}",
                         plan::describe(value), type.elements, name_of(type.dtype), to_string(value.type)));
  }

  void match_entry() const {
    for (size_t i = 0; i < plan_.arguments.size(); ++i) {
      if (version_of(plan_.arguments[i].value) != facts_.arguments[i])
        disagree(fmt::format("argument {} must be {}", i, name(facts_.arguments[i])));
    }
    for (plan::ValueId value : plan_.at_entry) {
      const Version& version = facts_.versions[version_of(value)];
      if (version.type.elements == 0 || std::ranges::count(facts_.arguments, version_of(value)) > 0) continue;
      disagree(fmt::format("{} is said to be in memory at entry, but the graph computes it",
                           plan::describe(plan_.values[value])));
    }
  }

  bool is(const plan::Tensor& given, const Observed& wanted) const {
    const reference::Tensor tensor{wanted.tensor.storage, given.offset, given.type};
    const bool is_empty = given.type.shape == wanted.tensor.type.shape && element_count(given.type.shape) == 0;
    return version_of(given.value) == wanted.version && given.type.dtype == wanted.tensor.type.dtype &&
           (is_empty || reference::is_same_view(tensor, wanted.tensor));
  }

  void match_result(size_t number) const {
    const plan::Result& choices = plan_.results[number];
    for (size_t i = 0; i < facts_.results[number].size(); ++i) {
      const Observed& wanted = facts_.results[number][i];
      const bool is_input = std::ranges::count(facts_.final_inputs, wanted.version) > 0;
      if (i < choices.size()) {
        const auto& [tensor, flag] = choices[i];
        if (is(tensor, wanted) && (flag ? std::optional(version_of(*flag)) : std::nullopt) == wanted.flag &&
            is_input == (plan_.spaces[plan_.values[tensor.value].space].kind == plan::SpaceKind::Input)) {
          continue;
        }
      }
      disagree(fmt::format("by the graph, result {} is {}, in {} storage{}", number, describe(wanted),
                           is_input ? "the caller's" : "fresh", wanted.flag ? ", if " + name(*wanted.flag) : ""));
    }
  }

  void match_print(const plan::Print& print, const Nesting& nesting) {
    if (prints_ == facts_.prints.size())
      disagree(fmt::format("the graph has no print for that of line {}", print.line));
    const Observed& wanted = facts_.prints[prints_++];
    if (!is(print.tensor, wanted) || nesting != wanted.nesting)
      disagree(
          fmt::format("the print of line {} must show {}{}", print.line, describe(wanted), describe(wanted.nesting)));
  }

  void match_exit() const {
    if (plan_.results.size() != facts_.results.size())
      disagree(fmt::format("the graph has {} results", facts_.results.size()));
    for (size_t i = 0; i < plan_.results.size(); ++i) match_result(i);

    for (VersionId input : facts_.final_inputs) {
      if (std::ranges::any_of(plan_.at_exit, [&](plan::ValueId value) { return version_of(value) == input; })) continue;
      disagree(fmt::format("the caller's storage must hold {} at exit, but the plan does not keep it", name(input)));
    }
  }

  /// Returns the graph's statement.
  const Node* match_control(const std::string& control, Op op, std::optional<plan::ValueId> value, int64_t number,
                            const std::vector<std::vector<VersionId>>& phis) const {
    const auto found = facts_.controls.find(control);
    if (found == facts_.controls.end() || found->second.node->op != op)
      disagree(fmt::format("the graph has no such statement as {}", control));
    const auto& [node, wanted_value, wanted_phis] = found->second;
    const std::string& value_name = name(wanted_value);
    const int64_t wanted_number = op == Op::For ? node->args[0].integer() : facts_.tensors[node->self()].offset;
    if (!value || version_of(*value) != wanted_value || number != wanted_number) {
      disagree(op == Op::For
                   ? fmt::format("the loop {} must count {} iterations in {}", control, wanted_number, value_name)
                   : fmt::format("the branch {} must test element {} of {}", control, wanted_number, value_name));
    }
    if (!std::ranges::is_permutation(phis, wanted_phis))
      disagree(fmt::format("{} does not join the values that the graph's {} does", control, node->name()));
    return node;
  }

  static bool can_run(const Nesting& nesting) {
    return std::ranges::none_of(
        nesting, [](const auto& level) { return level.first->op == Op::For && level.first->args[0].integer() <= 0; });
  }

  static Nesting inside(Nesting nesting, const Node* control, size_t block) {
    nesting.emplace_back(control, block);
    return nesting;
  }

  void match(const plan::Sequence& sequence, const Nesting& nesting) {
    for (size_t at = 0; at < sequence.size(); ++at) {
      const plan::Item& item = sequence[at];
      std::vector<std::vector<VersionId>> phis;
      if (const auto* step = std::get_if<plan::Step>(&item.content)) {
        const auto partials = std::ranges::find_if(
            step->writes, [&](const plan::Access& write) { return facts_.is_scratch(write.value); });
        if (partials == step->writes.end()) {
          match_step(plan_, facts_, *step);
          if (can_run(nesting)) computations_.push_back({step});
          continue;
        }
        const auto* second = ++at < sequence.size() ? std::get_if<plan::Step>(&sequence[at].content) : nullptr;
        const auto reads_them = [&](const plan::Access& read) { return read.value == partials->value; };
        if (second == nullptr || std::ranges::none_of(second->reads, reads_them))
          disagree(fmt::format("the graph has no value {}, and no step combines the partial results of {}",
                               plan_.values[partials->value].name, step->name));
        match_steps(plan_, facts_, *step, *second);
        if (can_run(nesting)) computations_.push_back({step, second});
      } else if (const auto* print = std::get_if<plan::Print>(&item.content)) {
        match_print(*print, nesting);
      } else if (const auto* branch = std::get_if<plan::Branch>(&item.content)) {
        for (const plan::Phi& phi : branch->phis)
          phis.push_back({version_of(phi.result), version_of(phi.then_value), version_of(phi.else_value)});
        const Node* node = match_control(branch->name, Op::If, branch->condition, branch->element, phis);
        match(branch->then_body, inside(nesting, node, 0));
        match(branch->else_body, inside(nesting, node, 1));
      } else {
        const auto& loop = std::get<plan::Loop>(item.content);
        for (const plan::Carried& c : loop.carried)
          phis.push_back({version_of(c.result), version_of(c.initial), version_of(c.next), version_of(c.param)});
        const Node* node = match_control(loop.name, Op::For, loop.counter, loop.trip_count, phis);
        match(loop.body, inside(nesting, node, 0));
      }
    }
  }

  const plan::Plan& plan_;
  GraphFacts facts_;
  size_t prints_ = 0;  ///< This many of the graph's prints have been matched.
  /// Each is one step, or the two of a reduction.
  std::vector<std::vector<const plan::Step*>> computations_;
};

}  // namespace

void check_against_graph(Proof& proof) {
  const plan::Plan& plan = proof.plan();
  try {
    const Function graph = parse_lowered_graph(plan.graph);
    PlanMatcher matcher(plan, graph);
    matcher.run();
    // The terms of a kernel mean nothing while it may race or leave its buffers.
    if (proof.unknown_because().empty() && proof.solver().options().values != ValueProof::None)
      matcher.check_values(proof);
  } catch (const SizeOverflow& overflow) {
    // The index arithmetic of a valid graph can overflow once its tensors have billions of elements.
    proof.mark_unknown(overflow.what());
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported)
      bad_input({}, "line {} of the plan's graph: {}", error.loc().line, error.what());
    proof.mark_unknown(error.what());
  }
}

}  // namespace fuseproof::checker
