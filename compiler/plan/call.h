#pragma once

// The boundary of a call: its signature, which a compiler sees, and its data, which a back end sees.

#include <cstdint>
#include <vector>

#include "compiler/ir/numbers.h"
#include "compiler/ir/shape.h"

namespace fuseproof {

using Bytes = std::vector<uint8_t>;

/// A tensor at the boundary of a call.
struct TensorRef {
  size_t storage = 0;
  int64_t offset = 0;  ///< In elements of its own dtype, which may not be its storage's.
  TensorType type;
  bool operator==(const TensorRef&) const = default;
};

struct StorageType {
  DType dtype = DType::F32;
  int64_t elements = 0;
  bool operator==(const StorageType&) const = default;
};

/// All that a compilation may know of its arguments. Storages are numbered in order of first appearance.
struct Signature {
  std::vector<StorageType> storages;
  std::vector<TensorRef> inputs;
  ArgumentList numbers = {};

  bool operator==(const Signature&) const = default;

  std::vector<TensorType> types() const {
    std::vector<TensorType> all;
    all.reserve(inputs.size());
    for (const TensorRef& input : inputs) all.push_back(input.type);
    return all;
  }

  Passed passed() const { return {types(), numbers}; }
};

/// What a `print` saw: a tensor, with a copy of its storage.
struct Printed {
  Bytes storage;
  int64_t offset = 0;
  TensorType type;
};

/// The memory of one call, on the host. A back end is given the inputs' storages, and adds those of the outputs.
struct CallData {
  std::vector<Bytes> storages;
  std::vector<TensorRef> inputs;
  std::vector<TensorRef> outputs;
  std::vector<Printed> printed = {};
};

}  // namespace fuseproof
