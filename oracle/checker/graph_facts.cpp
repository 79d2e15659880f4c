#include "oracle/checker/graph_facts.h"

#include <algorithm>
#include <span>
#include <utility>

#include "compiler/plan/value_names.h"
#include "oracle/reference/operators.h"

namespace fuseproof::checker {
namespace {

class FactFinder {
 public:
  explicit FactFinder(const Function& graph) : graph_(graph) { facts_.tensors.resize(graph.values.size()); }

  GraphFacts run(const plan::Plan& plan) && {
    std::map<plan::SpaceId, size_t> storages;
    for (size_t i = 0; i < plan.arguments.size(); ++i) {
      const plan::Tensor& argument = plan.arguments[i];
      const plan::Value& value = plan.values[argument.value];
      const ValueId param = graph_.body.params[i];
      const auto [entry, is_new] = storages.try_emplace(value.space, roots_.size());
      if (is_new) add_storage(param, TensorType::contiguous(value.type.dtype, value.type.shape), nullptr);
      facts_.tensors[param] = {entry->second, argument.offset, argument.type};
      facts_.arguments.push_back(content_of(param));
    }
    block(graph_.body);
    for (ValueId result : graph_.body.results) {
      std::vector<Observed>& choices = facts_.results.emplace_back();
      for (; eithers_.contains(result); result = eithers_.at(result)->args[2].value()) {
        const Node& either = *eithers_.at(result);
        choices.push_back(observe(either.args[1].value(), flag_at_exit(either)));
      }
      choices.push_back(observe(result));
    }
    for (ValueId param : graph_.body.params) facts_.final_inputs.push_back(content_of(param));
    bind_values(plan);
    return std::move(facts_);
  }

 private:
  VersionId content_of(ValueId value) const { return current_[facts_.tensors[value].storage]; }

  Observed observe(ValueId value, std::optional<VersionId> flag = {}) const {
    return {content_of(value), facts_.tensors[value], flag, nesting_};
  }

  /// The plan reads flags at exit, so nothing may change one after its `either`.
  VersionId flag_at_exit(const Node& either) const {
    if (flags_.at(&either) != content_of(either.self())) unsupported({}, "the flag of an either is written after it");
    return flags_.at(&either);
  }

  void inner_block(const Node& control, size_t number) {
    nesting_.emplace_back(&control, number);
    block(control.blocks[number]);
    nesting_.pop_back();
  }

  /// A loop's body is walked twice, and the second walk replaces what the first said of each version.
  VersionId define(Version version) {
    for (ValueId operand : version.node != nullptr ? version.node->operands() : std::vector<ValueId>{})
      version.operands[operand] = content_of(operand);
    const auto [entry, is_new] = by_name_.try_emplace(version.name);
    if (is_new) entry->second = facts_.versions.add({});
    facts_.versions[entry->second] = std::move(version);
    return entry->second;
  }

  void add_storage(ValueId root, const TensorType& type, const Node* node) {
    Version version{.name = graph_.name_of(root), .type = {type.dtype, element_count(type.shape)}, .node = node};
    if (node != nullptr && node->op == Op::Tensor)
      version.literal = define({Version::Kind::Literal, plan::name_of_literal(version.name)});
    current_.push_back(define(std::move(version)));
    facts_.tensors[root] = {roots_.size(), 0, type};
    roots_.push_back(root);
  }

  VersionId add_version(size_t storage, std::string name, const Node* node) {
    const VersionId id =
        define({.name = std::move(name), .type = facts_.versions[current_[storage]].type, .node = node});
    replaced_.emplace_back(storage, std::exchange(current_[storage], id));
    return id;
  }

  VersionId add_version_after(size_t storage, size_t statement, const Node* node) {
    return add_version(storage, plan::name_after(graph_.name_of(roots_[storage]), statement), node);
  }

  void bind_values(const plan::Plan& plan) {
    for (const plan::Value& value : plan.values) {
      const auto found = by_name_.find(value.name);
      facts_.of_value.add(found != by_name_.end() ? found->second : define({Version::Kind::Scratch, value.name}));
    }
  }

  /// Marks a point in the walk over the graph, to which `versions_at` can look back.
  struct Mark {
    size_t storages;
    size_t replacements;
  };
  Mark mark() const { return {current_.size(), replaced_.size()}; }

  /// The storages from before the mark that have been written since, each with the version that it had then.
  std::map<size_t, VersionId> versions_at(Mark mark) const {
    std::map<size_t, VersionId> versions;
    for (const auto& [storage, version] : std::span(replaced_).subspan(mark.replacements)) {
      if (storage < mark.storages) versions.try_emplace(storage, version);
    }
    return versions;
  }

  bool is_lowered_form(const Node& node) const {
    const std::vector<ValueId> operands = node.operands();
    // An `either` may be returned, or be the last operand of another.
    const auto misuses_either = [&](const ValueId& operand) {
      return eithers_.contains(operand) && (node.op != Op::Either || &operand != &operands.back());
    };
    return !node.callee &&
           (!node.in_place || node.op == Op::Copy || reference::operator_of(node).is<reference::Scattering>()) &&
           (node.blocks.empty() || node.blocks[0].results.empty()) && std::ranges::none_of(operands, misuses_either);
  }

  void block(const Block& block) {
    for (const Node& node : block.nodes) {
      const size_t number = next_number_++;
      if (!is_lowered_form(node)) {
        unsupported({}, "the plan's graph has a {} that the checker cannot match with steps", node.name());
      }
      if (node.op == Op::If) {
        branch(node, number);
      } else if (node.op == Op::For) {
        loop(node, number);
      } else {
        statement(node, number);
      }
    }
  }

  void statement(const Node& node, size_t number) {
    if (node.op == Op::Print) {
      facts_.prints.push_back(observe(node.self()));
    } else if (node.op == Op::Either) {
      for (ValueId result : node.results) eithers_[result] = &node;
      flags_[&node] = content_of(node.self());
    } else if (node.in_place) {
      const reference::Tensor target = facts_.tensors[node.self()];
      if (element_count(target.type.shape) > 0) add_version_after(target.storage, number, &node);
      for (ValueId result : node.results) facts_.tensors[result] = target;
    } else if (const auto views = reference::view_results(node, facts_.tensors)) {
      for (size_t i = 0; i < node.results.size(); ++i) facts_.tensors[node.results[i]] = (*views)[i];
    } else if (!node.results.empty()) {
      const std::vector<TensorType> types = reference::result_types(node, facts_.tensors);
      for (size_t i = 0; i < types.size(); ++i)
        add_storage(node.results[i], types[i], node.op == Op::Empty ? nullptr : &node);
    }
  }

  void branch(const Node& node, size_t number) {
    ControlFacts control{&node, content_of(node.self())};
    const Mark start = mark();
    inner_block(node, 0);
    std::map<size_t, VersionId> after_then;
    for (const auto& [storage, before] : versions_at(start))
      after_then[storage] = std::exchange(current_[storage], before);
    inner_block(node, 1);
    after_then.merge(versions_at(start));
    for (const auto& [storage, then_version] : after_then) {
      const VersionId after_else = current_[storage];
      if (then_version == after_else) continue;
      control.phis.push_back({add_version_after(storage, number, nullptr), then_version, after_else});
    }
    facts_.controls[plan::name_of_control(number)] = std::move(control);
  }

  void loop(const Node& node, size_t number) {
    const ValueId counter = node.blocks[0].params[0];
    VersionId count{};
    const size_t prints_before = facts_.prints.size();
    const auto walk_body = [&] {
      facts_.prints.resize(prints_before);
      next_number_ = number + 1;
      add_storage(counter, TensorType::contiguous(DType::I64, {}), nullptr);
      // The body may write the counter, and what the loop counts in is the version before that.
      count = content_of(counter);
      inner_block(node, 0);
    };
    // A first walk finds the storages that the body writes. The second sees them as they are on any iteration.
    // In a nest the first walk is made only once, or each level would double the work.
    const Mark start = mark();
    const auto [known, is_first_visit] = written_by_loop_.try_emplace(&node);
    if (is_first_visit) {
      walk_body();
      for (const auto& [storage, version] : versions_at(start)) known->second.push_back(roots_[storage]);
    }
    std::vector<size_t> written;
    for (ValueId root : known->second) written.push_back(facts_.tensors[root].storage);
    std::map<size_t, VersionId> at_head;
    for (size_t storage : written)
      at_head[storage] = add_version(storage, plan::name_in_loop(graph_.name_of(roots_[storage]), number), nullptr);
    if (!is_first_visit || !written.empty()) walk_body();

    ControlFacts control{&node, count};
    const std::map<size_t, VersionId> before = versions_at(start);
    for (size_t storage : written) {
      const VersionId next = current_[storage];
      control.phis.push_back(
          {add_version_after(storage, number, nullptr), before.at(storage), next, at_head.at(storage)});
    }
    facts_.controls[plan::name_of_control(number)] = std::move(control);
  }

  const Function& graph_;
  GraphFacts facts_;
  std::map<std::string, VersionId> by_name_;
  std::vector<ValueId> roots_;      ///< Each storage is named after its first value.
  std::vector<VersionId> current_;  ///< Each storage has this version now.
  /// This logs each storage that was written, with its version until then.
  std::vector<std::pair<size_t, VersionId>> replaced_;
  std::map<const Node*, std::vector<ValueId>> written_by_loop_;
  size_t next_number_ = 0;
  std::map<ValueId, const Node*> eithers_;
  std::map<const Node*, VersionId> flags_;
  Nesting nesting_;
};

}  // namespace

GraphFacts derive_facts(const Function& graph, const plan::Plan& plan) { return FactFinder(graph).run(plan); }

}  // namespace fuseproof::checker
