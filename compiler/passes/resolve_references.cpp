#include "compiler/passes/resolve_references.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "compiler/alias/accumulators.h"
#include "compiler/alias/alias_db.h"
#include "compiler/faults/faults.h"
#include "compiler/passes/handover.h"

namespace fuseproof {
namespace {

/// A loop's body is rewritten until its references settle, so deep nests of such loops take exponential time.
constexpr int64_t kMaxRepeatedStatements = 1'000'000;

class Resolver {
 public:
  explicit Resolver(TypedGraph& graph) : graph_(graph), accumulators_(find_accumulators(graph)), rewriter_(graph) {}

  void run() {
    Block& body = graph_.function.body;
    std::map<size_t, ValueId> roots;
    for (size_t i = 0; i < body.params.size(); ++i) {
      const TensorRef& input = graph_.signature.inputs[i];
      place(body.params[i], {roots.try_emplace(input.storage, body.params[i]).first->second, input.offset});
    }
    rewrite(body);
    rewriter_.at_end_of(body, [&] {
      for (ValueId& result : body.results) {
        if (references_.at(result).size() > 1)
          result = fold(Op::Either, references_.at(result), rewriter_.type_of(result));
      }
    });
  }

 private:
  /// The tensors that hold a reference's flags.
  using FlagStore = std::map<Spot, ValueId>;

  void place(ValueId value, Spot spot) { references_[value] = {{spot, true}}; }

  void add_storage(ValueId root) {
    place(root, {root, 0});
    depths_[root] = depth_;
  }

  ValueId view_at(Spot spot, const TensorType& type) {
    return rewriter_.view_at(spot.root, references_.at(spot.root).begin()->first.offset, spot.offset, type);
  }

  /// Emits a chain of `choose` or `either` over all the places where the tensor may lie.
  ValueId fold(Op op, const Reference& reference, const TensorType& type) {
    ValueId result = view_at(reference.rbegin()->first, type);
    for (const auto& [spot, flag] : reference | std::views::reverse | std::views::drop(1))
      result = rewriter_.emit(op, {{flag_as_tensor(rewriter_, flag)}, {view_at(spot, type)}, {result}});
    return result;
  }

  /// Gives a meaning to a value whose defining statement is gone.
  void bind(ValueId value, Reference reference) {
    const ValueId stand_in =
        reference.size() == 1 ? view_at(reference.begin()->first, rewriter_.type_of(value)) : value;
    rewriter_.replace(value, stand_in);
    references_[stand_in] = std::move(reference);
  }

  void bind(ValueId value, const Reference& places, const FlagStore& flags) {
    Reference reference;
    for (const auto& [spot, flag] : places) reference[spot] = places.size() == 1 ? Flag(true) : flags.at(spot);
    bind(value, std::move(reference));
  }

  void rewrite(Block& block) {
    rewriter_.rewrite_block(block, [&](Node& node) {
      if (node.op == Op::For) {
        loop(node);
      } else if (is_view(node, graph_.types)) {
        view(node);
      } else {
        statement(node);
      }
    });
  }

  void view(Node& node) {
    const Reference base = references_.at(node.self());
    // These two views might not fit in a place where the tensor never lies at run time.
    const DType dtype = rewriter_.type_of(node.self()).dtype;
    if (base.size() > 1 && (node.op == Op::AsStrided || size_of(node.arg("dtype").dtype_or(dtype)) > size_of(dtype)))
      unsupported(node.loc,
                  "as_strided, and a view as a wider dtype, need a tensor whose storage is known before run time");
    for (ValueId result : node.results) references_[result].clear();
    for (const auto& [spot, flag] : base) {
      const std::vector<int64_t> offsets = view_offsets(node, rewriter_.type_of(node.self()), spot.offset);
      for (size_t i = 0; i < node.results.size(); ++i) references_[node.results[i]][{spot.root, offsets[i]}] = flag;
    }
    if (base.size() == 1) rewriter_.keep(std::move(node));
  }

  void statement(Node& node) {
    const ValueId* target = node.in_place ? &std::get<ValueId>(node.args[0].content) : nullptr;
    for_each_operand(node, [&](ValueId& operand) {
      const Reference& reference = references_.at(operand);
      if (&operand != target && reference.size() > 1) operand = fold(Op::Choose, reference, rewriter_.type_of(operand));
    });
    if (node.op == Op::If) {
      branch(node);
    } else if (target != nullptr && references_.at(*target).size() > 1) {
      write_to_any(node);
    } else {
      for (ValueId result : node.results) add_storage(result);
      rewriter_.keep(std::move(node));
    }
  }

  void write_to_any(const Node& write) {
    for (const auto& [spot, flag] : references_.at(write.self())) {
      Node guarded = make_node(Op::If, {{flag_as_tensor(rewriter_, flag)}});
      guarded.loc = {write.loc.line, 0};  // No statement of the source is at column 0.
      guarded.blocks.resize(2);
      guarded.blocks[0].nodes = {write};
      guarded.blocks[0].nodes[0].args[0] = {view_at(spot, rewriter_.type_of(write.self()))};
      rewriter_.keep(std::move(guarded));
    }
  }

  Handover rewrite_inner(Block& block, Slots& slots) {
    ++depth_;
    for (ValueId counter : block.params) add_storage(counter);
    rewrite(block);
    std::vector<Reference> yields;
    for (ValueId result : std::exchange(block.results, {})) {
      Reference reference = references_.at(result);
      // An empty view could drift to a new offset on every iteration.
      if (reference.size() == 1 && element_count(rewriter_.type_of(result).shape) == 0)
        reference = {{{reference.begin()->first.root, 0}, true}};
      yields.push_back(std::move(reference));
    }
    Handover handover;
    rewriter_.at_end_of(block, [&] {
      handover = hand_over(rewriter_, yields, slots,
                           [&](ValueId root) { return depths_[root] == depth_ || slots.contains(root); });
    });
    --depth_;
    return handover;
  }

  FlagStore declare_flags(const Reference& places) {
    FlagStore flags;
    for (const auto& [spot, flag] : places) {
      if (places.size() > 1) flags[spot] = rewriter_.declare("flag", {DType::Bool, {}, {}});
    }
    return flags;
  }

  ValueId flag_for(const Reference& reference, Spot spot) {
    return flag_as_tensor(rewriter_, reference.contains(spot) ? reference.at(spot) : false);
  }

  /// Ends the block with its moves and its flags. In a loop, one's source may be another's destination.
  void finish(Block& block, const Handover& handover, const std::vector<FlagStore>& flags, bool is_loop) {
    rewriter_.at_end_of(block, [&] {
      std::map<ValueId, ValueId> copies = handover.contents;
      for (size_t i = 0; i < flags.size(); ++i) {
        for (const auto& [spot, flag] : flags[i]) copies[flag] = flag_for(handover.references[i], spot);
      }
      std::erase_if(copies, [](const auto& copy) { return copy.first == copy.second; });
      std::set<ValueId> made_here;
      for (const Node& node : block.nodes) {
        if (!is_view(node, graph_.types)) made_here.insert(node.results.begin(), node.results.end());
      }
      for (auto& [target, source] : copies) {
        if (is_loop && !made_here.contains(source) && !planted(Fault::SequentialCopies))
          source = rewriter_.emit(Op::Clone, {{source}});
      }
      for (const auto& [target, source] : copies) rewriter_.emit_in_place(Op::Copy, {{target}, {source}});
    });
  }

  void allocate(ValueId root, bool is_written_on_every_path) {
    const TensorType type = rewriter_.type_of(root);
    const Argument shape = Argument::list_of(type.shape);
    if (is_written_on_every_path) {
      rewriter_.emit(Op::Empty, {shape, {type.dtype}});
    } else {
      rewriter_.emit(Op::Full, {shape, {int64_t{0}}, {type.dtype}});
    }
    rewriter_.define_last_as(root);
    add_storage(root);
  }

  void branch(Node& node) {
    Slots slots;
    const std::array arms = {rewrite_inner(node.blocks[0], slots), rewrite_inner(node.blocks[1], slots)};
    for (ValueId slot : slots.all()) allocate(slot, arms[0].contents.contains(slot) && arms[1].contents.contains(slot));
    std::vector<Reference> places = arms[0].references;
    std::vector<FlagStore> flags;
    for (size_t i = 0; i < places.size(); ++i) {
      places[i].insert(arms[1].references[i].begin(), arms[1].references[i].end());
      flags.push_back(declare_flags(places[i]));
      for (const auto& [spot, flag] : flags.back()) allocate(flag, true);
    }
    for (size_t arm = 0; arm < arms.size(); ++arm) finish(node.blocks[arm], arms.at(arm), flags, false);
    const std::vector<ValueId> results = std::exchange(node.results, {});
    rewriter_.keep(std::move(node));
    for (size_t i = 0; i < results.size(); ++i) bind(results[i], places[i], flags[i]);
  }

  /// A loop, with all that its carried values may be at the start of an iteration.
  struct LoopState {
    Slots slots;
    std::vector<Reference> places;
    std::vector<FlagStore> flags;
    Block body;
    Handover at_end;
  };

  /// Rewrites a copy of the body. Returns false if that shows more places, so that it must be done again.
  bool try_body(const Node& loop, LoopState& state) {
    const Block& original = loop.blocks[0];
    state.body = {{original.params[0]}, {}, original.results, original.loc};
    state.flags.clear();
    for (ValueId slot : state.slots.all()) add_storage(slot);
    Block prologue;
    rewriter_.at_end_of(prologue, [&] {
      for (size_t i = 0; i < state.places.size(); ++i) {
        state.flags.push_back(declare_flags(state.places[i]));
        bind(original.params[i + 1], state.places[i], state.flags[i]);
      }
    });
    state.body.nodes = original.nodes;
    state.at_end = rewrite_inner(state.body, state.slots);
    state.body.nodes.insert(state.body.nodes.begin(), prologue.nodes.begin(), prologue.nodes.end());

    bool has_settled = true;
    for (size_t i = 0; i < state.places.size(); ++i) {
      for (const auto& place : state.at_end.references[i])
        has_settled = !state.places[i].insert(place).second && has_settled;
    }
    repeated_statements_ += has_settled ? 0 : std::ssize(state.body.nodes) + 1;
    if (repeated_statements_ > kMaxRepeatedStatements) unsupported(loop.loc, "the loops carry too many references");
    return has_settled;
  }

  void loop(Node& node) {
    LoopState state;
    std::map<ValueId, ValueId> copied;  // This has the initial value of each slot that starts with one.
    for (size_t i = 0; i < node.results.size(); ++i) {
      const ValueId initial = node.args[i + 1].value();
      state.places.push_back(references_.at(initial));
      if (!accumulators_.contains(node.blocks[0].params[i + 1])) continue;
      const ValueId slot = state.slots.find_or_add(rewriter_, i, rewriter_.type_of(initial));
      copied[slot] = fold(Op::Choose, state.places[i], rewriter_.type_of(initial));
      state.places[i] = {{{slot, 0}, true}};
    }
    const std::vector<Reference> at_entry = state.places;
    while (!try_body(node, state)) {
    }

    for (ValueId slot : state.slots.all()) {
      if (copied.contains(slot)) {
        rewriter_.emit(Op::Clone, {{copied.at(slot)}});
        rewriter_.define_last_as(slot);
      } else {
        allocate(slot, false);
      }
    }
    for (size_t i = 0; i < at_entry.size(); ++i) {
      for (const auto& [spot, flag] : state.flags[i]) {
        rewriter_.emit(Op::Clone, {{flag_for(at_entry[i], spot)}});
        rewriter_.define_last_as(flag);
      }
    }
    finish(state.body, state.at_end, state.flags, true);
    node.blocks[0] = std::move(state.body);
    node.args.resize(1);
    const std::vector<ValueId> results = std::exchange(node.results, {});
    rewriter_.keep(std::move(node));
    for (size_t i = 0; i < results.size(); ++i) bind(results[i], state.at_end.references[i], state.flags[i]);
  }

  TypedGraph& graph_;
  std::set<ValueId> accumulators_;  ///< They start in their slot as a copy, and so need no flag.
  Rewriter rewriter_;
  std::map<ValueId, Reference> references_;
  std::map<ValueId, size_t> depths_;  ///< This is the depth of the block that made each storage.
  size_t depth_ = 0;
  int64_t repeated_statements_ = 0;
};

}  // namespace

void resolve_references(TypedGraph& graph, Context& /*context*/) { Resolver(graph).run(); }

}  // namespace fuseproof
