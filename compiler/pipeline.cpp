#include "compiler/pipeline.h"

#include "compiler/ir/custom_op.h"
#include "compiler/memory/build_plan.h"
#include "compiler/passes/common_subexpressions.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/decompose.h"
#include "compiler/passes/forward_stores.h"
#include "compiler/passes/functionalise.h"
#include "compiler/passes/inline_calls.h"
#include "compiler/passes/lower_cat.h"
#include "compiler/passes/normalise.h"
#include "compiler/passes/remove_copies.h"
#include "compiler/passes/resolve_references.h"
#include "compiler/passes/restore_mutation.h"
#include "compiler/passes/separate_sources.h"
#include "compiler/plan/validate.h"
#include "compiler/tiers/assign_tiers.h"
#include "compiler/tiers/overrides.h"
#include "compiler/types/verifier.h"

namespace fuseproof {
namespace {

/// The source was valid, so what a verifier refuses now is the fault of the stage that ran last.
template <class Verify>
void verify_after(std::string_view stage, const Verify& verify) {
  try {
    verify();
  } catch (const Error& error) {
    throw Error(ErrorKind::Internal, error.loc(), fmt::format("invalid IR after {}: {}", stage, error.what()));
  }
}

struct PassRunner {
  using GraphPass = void (*)(TypedGraph&, Context&);

  TypedGraph graph;
  Context context;
  const PassObserver& observer;

  void run(std::string_view name, GraphPass pass) {
    pass(graph, context);
    finish(name, graph);
  }

  void run(Pass optional, GraphPass pass) {
    if (context.options.runs(optional)) run(name_of(optional), pass);
  }

  void finish(std::string_view name, TypedGraph& changed) const {
    verify_after(name, [&] { changed.types = verify_function(changed.function, changed.signature.types()); });
    if (observer) observer(name, changed.function);
  }
};

void require_lowerings(const Function& function) {
  for_each_node(function.body, [](const Node& node) {
    if (node.callee) require_lowerings(node.callee->body);
    if (node.info().support == Support::Unlowered)
      unsupported(node.loc, "our compiler has no lowering of {}; the reference and other targets can run it",
                  node.name());
  });
}

}  // namespace

Compilation compile(const Function& graph, const Signature& signature, const Options& options,
                    const PassObserver& observer) {
  require_lowerings(graph);
  const Function primitive = primitive_form(graph, signature.passed());
  const Planting planting(options.fault);
  PassRunner passes{{primitive, signature, verify_function(primitive, signature.types())}, {options}, observer};

  // Optimise. These passes know a custom operator only by its declaration.
  passes.run("normalise", normalise);
  passes.run(Pass::Functionalise, functionalise);
  passes.run(Pass::ForwardStores, forward_stores);
  passes.run(Pass::DeadCode, eliminate_dead_code);
  passes.run(Pass::CommonSubexpressions, eliminate_common_subexpressions);
  passes.run(Pass::RemoveCopies, remove_copies);
  passes.run(Pass::RestoreMutation, restore_mutation);
  TypedGraph optimised = passes.graph;

  // Lower to what kernels can do.
  if (inline_calls(passes.graph.function)) {
    passes.finish("inline", passes.graph);
    passes.run("normalise", normalise);
  }
  passes.run("decompose", decompose);
  passes.run("cat", lower_cat);
  passes.run("resolve-references", resolve_references);
  passes.run("separate-sources", separate_sources);
  // Whatever is dead now was made by the lowering, so the user is not told of its removal.
  const size_t remarks = passes.context.remarks.size();
  passes.run(Pass::DeadCode, eliminate_dead_code);
  passes.context.remarks.resize(remarks);
  if (options.has_overrides()) passes.run("overrides", apply_overrides);

  // Fuse, choose tiers, donate dying operands, pack the arena, and write the plan.
  const AliasDb storages = analyse_aliases(passes.graph);
  std::vector<Segment> segments = segment_graph(passes.graph, storages, passes.context);
  const L1Offsets in_l1 = assign_tiers(passes.graph.function, segments, storages, passes.context);
  RunningOrder order = running_order(passes.graph.function, segments);
  Placement placement = place_storages(passes.graph.function, segments, storages, in_l1, passes.context);
  const int64_t live_bytes = placement.live_bytes;
  plan::KernelNotes notes;
  plan::Plan plan = build_plan(passes.graph, storages, segments, order, std::move(placement), options, notes);
  TypedGraph lowered{std::move(order.function), signature, {}};
  passes.finish("fuse", lowered);
  verify_after("lowering", [&] { plan::validate(plan); });
  return {std::move(optimised), std::move(lowered), std::move(plan), std::move(passes.context.remarks),
          std::move(notes),     live_bytes};
}

}  // namespace fuseproof
