// The wrong code of the faults in fusion, in kernels and in the placing of their results.

#pragma once

#include "compiler/fusion/index_propagation.h"
#include "compiler/kernel/accumulator.h"
#include "compiler/memory/lifetimes.h"
#include "compiler/memory/placement.h"

namespace fuseproof::faults {

/// F13 has every thread that uses an element of a copy's source store it too. This is the index at which they do.
std::optional<Affine> broadcast_store(const Node& node, IndexPropagation& propagation, const AliasDb& storages);

/// The faults of precision round a running total to the 16 bits that the program declares for the result.
void round_total(KernelBuilder& builder, const Accumulator& accumulator, kernel::RegId total);

/// F08 gives the first two results of each kernel one buffer.
void share_between_siblings(const Timeline& timeline, const IdVector<StorageId, Storage>& storages,
                            Placement& placement);

}  // namespace fuseproof::faults
