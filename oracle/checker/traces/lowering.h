// One pass of a compiled graph, as the obligation of values sees it: the graph, the loops, and which buffer is meant to
// hold which of the graph's storages.

#pragma once

#include <optional>
#include <set>

#include "compiler/ir/graph.h"
#include "compiler/plan/call.h"

namespace fuseproof::checker::traces {

/// These are positions in `Capture::lines`.
using Lines = std::set<size_t>;

/// A strided view of a buffer, in its elements.
struct BufferView {
  std::string buffer;
  Strides strides;
  int64_t offset = 0;
};

/// What one storage of the graph holds between two writes. The `storage` of a tensor here is the number of a version.
struct StorageVersion {
  enum class Kind : uint8_t {
    Argument,  ///< The caller passes it. Its home is that very memory.
    Library,   ///< A library call makes it, and so it may hold anything.
    Computed,
    Written,  ///< A statement has written it in place. It lies where the first version of its storage does.
  };

  Kind kind = Kind::Computed;
  std::string name;
  std::string operation;  ///< This made or wrote it.
  Lines lines;
  size_t first = 0;  ///< This is the first version of its storage.
  /// A first version is made as this tensor. It has none if the language lacks its dtype.
  std::optional<TensorRef> whole;
  /// The buffer holds the elements of `whole` at these strides. For an argument, only the buffer counts.
  std::optional<BufferView> home;
  /// This has the operation as its one statement, if the language has such an operator.
  std::optional<Function> statement;
  std::vector<TensorRef> operands;
  /// The result has the elements that the statement picks from its first operand, in their order. The language cannot
  /// read by several indices, so such a read is stated as what an `index_put` would overwrite.
  bool is_picked = false;
  bool fills_its_storage = false;  ///< The storage has no elements but those of `whole`. Only then has it a home.
};

/// One node of a loop's body. Its operands come before it.
struct LoopNode {
  std::string op;
  std::vector<size_t> operands;
  std::optional<DType> dtype;
  std::string text;
  Argument number;
};

/// One store of a loop, with all that it is computed from.
struct Loop {
  /// The store fills the home of a version, or makes the version by writing in place. In a buffer that is a part of
  /// another, the store lies `offset` elements into the home.
  struct Claim {
    size_t version = 0;
    int64_t offset = 0;
  };

  std::string name;
  std::string operation;  ///< The loop was made while this was lowered.
  Lines lines;
  std::string buffer;
  Shape axes;
  size_t kept_axes = 0;  ///< A reduction runs along the others.
  std::vector<LoopNode> nodes;
  size_t index = 0;
  size_t value = 0;
  std::optional<DType> dtype;  ///< The value is converted to this, which is that of the memory.
  bool adds = false;
  std::vector<Claim> claims;
  /// Without a claim, the loop may be the only one that stores its buffer. A load of that then stands for its body.
  bool defines_its_buffer = false;
};

/// A view that is handed to the caller or to a library, and the graph's tensor that it must hold.
struct HandedView {
  Loop load;  ///< Its value is an element of the view, with an axis for each of the tensor's.
  TensorRef tensor;
};

/// Inductor has made something of this operation that the capture cannot put beside the graph.
struct Unchecked {
  std::string operation;
  Lines lines;
};

struct Lowering {
  std::string name;
  std::vector<StorageVersion> versions;
  std::vector<Loop> loops;
  std::vector<HandedView> views;
  std::vector<Unchecked> unchecked;
};

}  // namespace fuseproof::checker::traces
