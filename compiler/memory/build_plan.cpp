#include "compiler/memory/build_plan.h"

#include "compiler/fusion/grid_split.h"
#include "compiler/fusion/literals.h"
#include "compiler/ir/printer.h"
#include "compiler/kernel/make_kernel.h"
#include "compiler/plan/value_names.h"

namespace fuseproof {
namespace {

class PlanBuilder {
 public:
  PlanBuilder(const TypedGraph& graph, const AliasDb& storages, const RunningOrder& order, Placement placement,
              const Options& options, plan::KernelNotes& notes)
      : graph_(graph),
        storages_(storages),
        order_(order),
        assignments_(std::move(placement.assignments)),
        partials_(std::move(placement.partials)),
        options_(options),
        notes_(notes) {
    plan_.spaces = std::move(placement.spaces);
    if (options.device.l1_bytes > 0) plan_.capacities[Tier::L1] = options.device.l1_bytes;
  }

  plan::Plan run(const std::vector<Segment>& segments) && {
    const auto& storages = storages_.storages;
    for (StorageId id : storages.ids()) {
      // No kernel writes an empty result, so it is there from the start.
      if (storages[id].is_input || (storages[id].escapes && storages[id].elements() == 0))
        plan_.at_entry.push_back(define(id, name_of(id)));
    }
    for (ValueId param : graph_.function.body.params) plan_.arguments.push_back(tensor(param));
    plan_.body = sequence(segments);
    add_results();
    for (StorageId id : storages.ids()) {
      if (storages[id].is_input || storages[id].escapes) plan_.at_exit.push_back(version_of(id));
    }
    plan_.graph = print_graph(order_.function);
    return std::move(plan_);
  }

 private:
  std::string name_of(StorageId id) const { return graph_.function.name_of(storages_.storages[id].root); }

  /// Makes a new version of a storage the current one.
  plan::ValueId define(StorageId id, std::string name, const Node* writer = nullptr) {
    const Storage& storage = storages_.storages[id];
    const int line = writer != nullptr ? writer->loc.line : storage.line;
    return current_[id] =
               plan_.values.add({std::move(name), line, assignments_[id].space, assignments_[id].offset, storage.type});
  }

  plan::ValueId literal(const Fusion::Read& read) {
    if (const auto known = literals_.find(read.storage); known != literals_.end()) return known->second;
    const Storage& storage = storages_.storages[read.storage];
    plan::Space space;
    space.name = "const" + std::to_string(literals_.size());
    space.kind = plan::SpaceKind::Constant;
    space.data = literal_bytes(*storage.producer, read.dtype);
    space.bytes = std::ssize(space.data);
    plan_.at_entry.push_back(plan_.values.add({plan::name_of_literal(name_of(read.storage)), storage.line,
                                               plan_.spaces.add(std::move(space)), 0,
                                               TensorType::contiguous(read.dtype, storage.type.shape)}));
    return literals_[read.storage] = plan_.at_entry.back();
  }

  /// The version of a storage that is current. Before its first write, an `empty` one is a blank value.
  plan::ValueId version_of(StorageId id) {
    if (const auto found = current_.find(id); found != current_.end()) return found->second;
    if (!blanks_.contains(id)) plan_.values[blanks_[id] = define(id, name_of(id))].is_blank = true;
    return blanks_.at(id);
  }

  plan::Tensor tensor(ValueId value) {
    const Location& location = storages_.locations[value];
    return {version_of(location.storage), location.offset, graph_.types[value]};
  }

  void add_results() {
    std::map<ValueId, const Node*> eithers;
    for (const Node& node : graph_.function.body.nodes) {
      if (node.op == Op::Either) eithers[node.results[0]] = &node;
    }
    for (ValueId result : graph_.function.body.results) {
      plan::Result& choices = plan_.results.emplace_back();
      for (; eithers.contains(result); result = eithers.at(result)->arg("other").value())
        choices.push_back({tensor(eithers.at(result)->arg("then").value()), tensor(eithers.at(result)->self()).value});
      choices.push_back({tensor(result)});
    }
  }

  plan::Item on_host(const HostSegment& segment) {
    const Node& node = *segment.node;
    if (node.op == Op::Print) return {plan::Print{node.loc.line, tensor(node.self())}};
    return node.op == Op::If ? plan::Item{branch(segment)} : plan::Item{loop(segment)};
  }

  std::optional<DType> if_foreign(DType dtype, StorageId storage) const {
    return dtype == storages_.storages[storage].type.dtype ? std::nullopt : std::optional(dtype);
  }

  plan::Sequence sequence(const std::vector<Segment>& segments) {
    plan::Sequence items;
    for (const Segment& segment : segments) {
      if (const auto* control = std::get_if<HostSegment>(&segment.content)) {
        items.push_back(on_host(*control));
      } else {
        add_steps(std::get<Fusion>(segment.content), items);
      }
    }
    return items;
  }

  void add_steps(const Fusion& fusion, plan::Sequence& items) {
    if (fusion.parts == 1) {
      items.push_back({step(fusion, {})});
      return;
    }
    std::vector<plan::ValueId> partials;
    for (const StorageType& array : partials_of(fusion)) {
      const Assignment& assignment = partials_.at(&fusion)[partials.size()];
      partials.push_back(plan_.values.add({plan::name_of_partials(next_step_name(), partials.size()),
                                           fusion.lines.back(), assignment.space, assignment.offset,
                                           TensorType::contiguous(array.dtype, {array.elements})}));
    }
    for (const Fusion& half : split_across_grid(fusion)) items.push_back({step(half, partials)});
  }

  std::string next_step_name() const { return "k" + std::to_string(notes_.size()); }

  plan::Step step(const Fusion& fusion, const std::vector<plan::ValueId>& partials) {
    plan::Step step{next_step_name(), fusion.lines, fusion.domain, fusion.reduced_axes, {}, {}, {}};
    step.kernel = make_kernel(fusion, options_, notes_[step.name]);
    auto next_partials = partials.begin();
    for (const Fusion::Read& read : fusion.reads) {
      if (read.is_partial) {
        step.reads.push_back({*next_partials++, std::vector{read.index}, std::nullopt});
        continue;
      }
      step.reads.push_back({read.is_literal ? literal(read) : version_of(read.storage), std::vector{read.index},
                            std::nullopt, read.is_literal ? std::nullopt : if_foreign(read.dtype, read.storage),
                            read.lookups});
    }
    for (const Fusion::Write& write : fusion.writes) {
      if (write.is_partial) {
        step.writes.push_back({*next_partials++, std::nullopt, std::nullopt});
        continue;
      }
      std::string name = name_of(write.storage);
      std::optional<plan::ValueId> updates;
      if (write.node->in_place) {
        name = plan::name_after(name, order_.numbers.at(write.node));
        updates = version_of(write.storage);
      }
      step.writes.push_back({define(write.storage, name, write.node), std::vector{write.index}, updates,
                             if_foreign(fusion.terms[write.value].dtype, write.storage), write.lookups});
    }
    return step;
  }

  /// The storages from before a control statement that its blocks write.
  std::set<StorageId> written_in(const Node& node) const {
    std::set<StorageId> written;
    for (const Block& block : node.blocks) {
      for_each_node(block, [&](const Node& inner) {
        if (!inner.in_place || element_count(graph_.types[inner.self()].shape) == 0) return;
        const StorageId storage = storages_.locations[inner.self()].storage;
        if (storages_.storages[storage].born_at < storages_.positions.at(&node)) written.insert(storage);
      });
    }
    return written;
  }

  plan::Branch branch(const HostSegment& control) {
    const Node& node = *control.node;
    const size_t number = order_.numbers.at(&node);
    const Location& condition = storages_.locations[node.self()];
    plan::Branch branch{plan::name_of_control(number), version_of(condition.storage), condition.offset, {}, {}, {}};
    const std::set<StorageId> written = written_in(node);
    std::map<StorageId, plan::ValueId> before;
    for (StorageId id : written) before[id] = version_of(id);
    branch.then_body = sequence(control.blocks[0]);
    for (StorageId id : written) branch.phis.push_back({{}, version_of(id), {}});
    for (const auto& [id, version] : before) current_[id] = version;
    branch.else_body = sequence(control.blocks[1]);
    auto phi = branch.phis.begin();
    for (StorageId id : written) {
      phi->else_value = version_of(id);
      phi++->result = define(id, plan::name_after(name_of(id), number), &node);
    }

    return branch;
  }

  plan::Loop loop(const HostSegment& control) {
    const Node& node = *control.node;
    const size_t number = order_.numbers.at(&node);
    plan::Loop loop{plan::name_of_control(number), node.args[0].integer(), std::nullopt, {}, {}};
    const std::set<StorageId> written = written_in(node);
    for (StorageId id : written) {
      const plan::ValueId initial = version_of(id);
      loop.carried.push_back({initial, define(id, plan::name_in_loop(name_of(id), number), &node), {}, {}});
    }
    const StorageId counter = storages_.locations[node.blocks[0].params[0]].storage;
    loop.counter = define(counter, name_of(counter));
    loop.body = sequence(control.blocks[0]);
    auto carried = loop.carried.begin();
    for (StorageId id : written) {
      carried->next = version_of(id);
      carried++->result = define(id, plan::name_after(name_of(id), number), &node);
    }
    return loop;
  }

  const TypedGraph& graph_;
  const AliasDb& storages_;
  const RunningOrder& order_;
  IdVector<StorageId, Assignment> assignments_;
  std::map<const Fusion*, std::vector<Assignment>> partials_;
  const Options& options_;
  plan::KernelNotes& notes_;
  plan::Plan plan_;
  std::map<StorageId, plan::ValueId> blanks_;
  std::map<StorageId, plan::ValueId> current_;
  std::map<StorageId, plan::ValueId> literals_;
};

}  // namespace

plan::Plan build_plan(const TypedGraph& graph, const AliasDb& storages, const std::vector<Segment>& segments,
                      const RunningOrder& order, Placement placement, const Options& options,
                      plan::KernelNotes& notes) {
  return PlanBuilder(graph, storages, order, std::move(placement), options, notes).run(segments);
}

}  // namespace fuseproof
