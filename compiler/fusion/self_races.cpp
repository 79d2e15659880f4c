#include "compiler/fusion/self_races.h"

#include "compiler/faults/faults.h"

namespace fuseproof {
namespace {

template <class Access>
Region region_of(const Access& access, DType dtype, const Shape& domain) {
  TensorType type{dtype, domain, access.index.strides()};
  type.strides.resize(domain.size());
  for (const plan::Lookup& lookup : access.lookups) {
    type.shape.push_back(lookup.extent);
    type.strides.push_back(lookup.stride);
  }
  return {access.storage, access.index.offset(), type};
}

}  // namespace

bool races_with_itself(const Fusion& fusion) {
  for (const Fusion::Write& write : fusion.writes) {
    const DType dtype = fusion.terms[write.value].dtype;
    for (const Fusion::Read& read : fusion.reads) {
      if (read.is_literal || read.storage != write.storage) continue;
      const bool is_pointwise = fusion.reductions.empty() && fusion.reduced_axes == 0 && read.lookups.empty() &&
                                write.lookups.empty() && read.dtype == dtype;
      if (is_pointwise && (read.index == write.index || planted(Fault::FusedOverlap))) continue;
      if (may_overlap(region_of(read, read.dtype, fusion.domain), region_of(write, dtype, fusion.domain))) return true;
    }
  }
  return false;
}

}  // namespace fuseproof
