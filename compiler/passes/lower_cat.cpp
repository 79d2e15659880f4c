#include "compiler/passes/lower_cat.h"

#include <set>
#include <utility>

#include "compiler/alias/alias_db.h"
#include "compiler/faults/faults.h"
#include "compiler/passes/rewriter.h"
#include "compiler/types/axes.h"

namespace fuseproof {
namespace {

class CatLowering {
 public:
  CatLowering(TypedGraph& graph, Context& context)
      : graph_(graph), context_(context), aliases_(analyse_aliases(graph)), rewriter_(graph) {}

  void run() {
    survey(graph_.function.body);
    rewriter_.rewrite_all([&](Node& node) {
      if (node.op == Op::Cat) {
        const std::vector<ValueId> operands = node.operands();
        for (const Part& part : copied_[node.results[0]]) store(part, operands[part.operand]);
        return;
      }
      const auto built = node.results.empty() ? built_.end() : built_.find(node.results[0]);
      rewriter_.keep(std::move(node));
      if (built != built_.end()) rewriter_.replace(built->first, store(built->second, built->first));
    });
    graph_.types = infer_types(graph_.function, graph_.signature.types());
  }

 private:
  struct Part {
    ValueId result;
    size_t operand;
    size_t axis;
    int64_t start;
    int64_t end;
  };

  void survey(const Block& block) {
    std::set<ValueId> computed_here;
    for (const Node& node : block.nodes) {
      for (const Block& inner : node.blocks) survey(inner);
      if (node.op == Op::Cat) {
        divide(node, computed_here);
      } else if (node.results.size() == 1 && node.info().family != Family::Create &&
                 aliases_.is_exact[node.results[0]] && aliases_.of(node.results[0]).producer == &node) {
        computed_here.insert(node.results[0]);
      }
    }
  }

  void divide(const Node& cat, const std::set<ValueId>& computed_here) {
    const ValueId result = cat.results[0];
    const std::vector<ValueId> operands = cat.operands();
    Part part{result, 0, wrap_axis(cat.arg("dim").integer(), graph_.types[result].shape.size()), 0, 0};
    for (; part.operand < operands.size(); ++part.operand) {
      const ValueId operand = operands[part.operand];
      if (element_count(graph_.types[operand].shape) == 0) continue;
      part.start = std::exchange(part.end, part.end + graph_.types[operand].shape[part.axis]);
      if (context_.options.runs(Pass::CatInPlace) && computed_here.contains(operand) && !built_.contains(operand)) {
        const std::string_view why = objection(operand, part);
        if (why.empty()) {
          context_.made(Pass::CatInPlace, cat.loc.line, "{} is built in {}", rewriter_.name_of(operand),
                        rewriter_.name_of(result));
          built_.emplace(operand, part);
          continue;
        }
        context_.refused(Pass::CatInPlace, cat.loc.line, "{} is copied: {}", rewriter_.name_of(operand), why);
      }
      copied_[result].push_back(part);
    }
  }

  std::string_view objection(ValueId operand, const Part& part) const {
    const Storage& storage = aliases_.of(operand);
    const TensorType& whole = graph_.types[part.result];
    if (aliases_.of(part.result).is_written() && !planted(Fault::WrittenCat)) return "the result is written";
    if (storage.is_written()) return "it is written";
    if (storage.escapes || storage.is_captured) return "it is returned, or goes to a branch or loop";
    if (storage.type.dtype != whole.dtype) return "its dtype is promoted";
    if (storage.is_addressed || (storage.has_views && !is_contiguous(storage.type.shape, whole.strides)))
      return "a view depends on its layout";
    return "";
  }

  /// Returns the part of the result that now holds `operand`.
  ValueId store(const Part& part, ValueId operand) {
    if (allocated_.insert(part.result).second) {
      const TensorType type = rewriter_.type_of(part.result);
      rewriter_.emit(Op::Empty, {Argument::list_of(type.shape), {type.dtype}});
      rewriter_.define_last_as(part.result);
    }
    const ValueId slice =
        rewriter_.emit(Op::Slice, {{part.result}, {static_cast<int64_t>(part.axis)}, {part.start}, {part.end}});
    rewriter_.emit_in_place(Op::Copy, {{slice}, {operand}});
    return slice;
  }

  TypedGraph& graph_;
  Context& context_;
  AliasDb aliases_;
  Rewriter rewriter_;
  std::map<ValueId, Part> built_;                ///< The key is the operand that is built in place.
  std::map<ValueId, std::vector<Part>> copied_;  ///< The key is the result of the `cat`.
  std::set<ValueId> allocated_;
};

}  // namespace

void lower_cat(TypedGraph& graph, Context& context) { CatLowering(graph, context).run(); }

}  // namespace fuseproof
