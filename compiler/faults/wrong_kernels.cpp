#include "compiler/faults/wrong_kernels.h"

namespace fuseproof::faults {

std::optional<Affine> broadcast_store(const Node& node, IndexPropagation& propagation, const AliasDb& storages) {
  if (!planted(Fault::BroadcastUpdate) || node.op != Op::Copy) return std::nullopt;
  const ValueId source = node.args[1].value();
  const StorageId storage = storages.locations[source].storage;
  const auto instance = propagation.instances().lower_bound({storage, Affine()});
  const TypeTable& types = *storages.types;
  if (instance == propagation.instances().end() || instance->first.first != storage || !storages.is_whole(source) ||
      types[source].shape != types[node.self()].shape || propagation.fusion().reduced_axes > 0)
    return std::nullopt;
  return instance->first.second;
}

void round_total(KernelBuilder& builder, const Accumulator& accumulator, kernel::RegId total) {
  const DType narrow = accumulator.declared_dtype();
  if (is_half(narrow)) builder.assign(total, builder.cast(builder.cast(total, narrow), builder.dtype_of(total)));
}

void share_between_siblings(const Timeline& timeline, const IdVector<StorageId, Storage>& storages,
                            Placement& placement) {
  for (const Fusion* kernel : timeline.kernels) {
    if (kernel == nullptr || kernel->writes.size() < 2) continue;
    const Fusion::Write& first = kernel->writes[0];
    const Fusion::Write& second = kernel->writes[1];
    if (!first.node->in_place && !second.node->in_place &&
        storages[first.storage].bytes() == storages[second.storage].bytes())
      placement.assignments[second.storage] = placement.assignments[first.storage];
  }
}

}  // namespace fuseproof::faults
