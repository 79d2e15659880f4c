#pragma once

#include "compiler/plan/plan.h"

namespace fuseproof {

/// One of a kernel's reads or writes of a storage.
struct Touch {
  Affine index;
  DType dtype = DType::F32;
  std::vector<plan::Lookup> lookups;
};

/// How many different bytes of the storage they reach over the domain. Indices that are data count as if all differed.
int64_t distinct_bytes(const std::vector<Touch>& touches, const TensorType& storage, const Shape& domain);

}  // namespace fuseproof
