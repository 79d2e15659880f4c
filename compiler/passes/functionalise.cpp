#include "compiler/passes/functionalise.h"

#include <set>

#include "compiler/alias/alias_db.h"
#include "compiler/faults/faults.h"
#include "compiler/passes/rewriter.h"

namespace fuseproof {
namespace {

class Functionaliser {
 public:
  Functionaliser(TypedGraph& graph, Context& context)
      : graph_(graph), context_(context), aliases_(analyse_aliases_for_rewrites(graph)), rewriter_(graph) {}

  void run() {
    survey(graph_.function.body);
    rewriter_.rewrite_all([&](Node& node) {
      if (const auto found = overwrites_.find(&node); found != overwrites_.end()) {
        rebind(node, found->second);
      } else {
        rewriter_.keep(std::move(node));
      }
    });
  }

 private:
  struct Overwrite {
    StorageId storage;
    size_t values;  ///< This many of the storage's values exist at the overwrite.
  };

  void survey(const Block& block) {
    std::set<StorageId> born_here;
    for (const Node& node : block.nodes) {
      for (ValueId operand : node.operands()) last_use_[operand] = aliases_.positions.at(&node);
      for (const Block& inner : node.blocks) survey(inner);
      for (ValueId result : node.results) {
        if (!aliases_.is_exact[result]) continue;
        const StorageId storage = aliases_.locations[result].storage;
        if (aliases_.of(result).root == result) born_here.insert(storage);
        if (born_here.contains(storage)) values_[storage].push_back(result);
      }
      if (node.op != Op::Copy || !aliases_.is_whole(node.self())) continue;
      const StorageId storage = aliases_.locations[node.self()].storage;
      if (!born_here.contains(storage)) continue;
      if (aliases_.storages[storage].is_captured) {
        context_.refused(Pass::Functionalise, node.loc.line,
                         "{} may be reached through a branch, loop or custom operator", rewriter_.name_of(node.self()));
      } else {
        overwrites_[&node] = {storage, values_[storage].size()};
      }
    }
    for (ValueId result : block.results) last_use_[result] = aliases_.positions.size() + 1;
  }

  void rebind(const Node& copy, Overwrite overwrite) {
    const TensorType type = rewriter_.type_of(copy.self());
    ValueId content = copy.args[1].value();
    const bool casts = rewriter_.type_of(content).dtype != type.dtype;
    const bool broadcasts = rewriter_.type_of(content).shape != type.shape;
    if (casts) content = rewriter_.emit(Op::To, {{content}, {type.dtype}});
    if (broadcasts) content = rewriter_.emit(Op::Expand, {{content}, Argument::list_of(type.shape)});
    if (broadcasts || !casts) content = rewriter_.emit(Op::Clone, {{content}});

    for (size_t i = 0; i < overwrite.values; ++i) {
      const ValueId value = values_[overwrite.storage][i];
      if (last_use_[value] <= aliases_.positions.at(&copy)) continue;
      const int64_t offset = planted(Fault::DroppedOffset) ? 0 : aliases_.locations[value].offset;
      rewriter_.replace(value, rewriter_.view_at(content, 0, offset, rewriter_.type_of(value)));
    }
    context_.made(Pass::Functionalise, copy.loc.line, "the write to {} makes a new value",
                  rewriter_.name_of(copy.self()));
  }

  TypedGraph& graph_;
  Context& context_;
  AliasDb aliases_;
  Rewriter rewriter_;
  std::map<StorageId, std::vector<ValueId>> values_;  ///< These are each storage's values in its own block, in order.
  std::map<ValueId, size_t> last_use_;
  std::map<const Node*, Overwrite> overwrites_;
};

}  // namespace

void functionalise(TypedGraph& graph, Context& context) { Functionaliser(graph, context).run(); }

}  // namespace fuseproof
