#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/error.h"

namespace fuseproof::xla {

/// An address space of its own.
struct Allocation {
  int64_t number = 0;
  int64_t bytes = 0;
  std::optional<int64_t> parameter = {};  ///< The caller puts the parameter of this number there.
  bool is_constant = false;
  bool is_thread_local = false;
  bool may_live_out = false;
  int64_t colour = 0;  ///< This is XLA's word for a kind of memory, such as that which NCCL has registered.
};

struct Slot {
  size_t allocation = 0;  ///< This is the allocation's place in the list.
  int64_t offset = 0;
  int64_t bytes = 0;
  int64_t colour = 0;
};

struct BufferAssignment {
  std::vector<Allocation> allocations;
  std::map<std::string, Slot, std::less<>> slots;  ///< The keys are names such as "x" and "x{1,0}".
  SourceLoc end;
};

/// Reads a `-buffer-assignment.txt`. Live ranges that may follow it are ignored, since XLA trims them to fit.
BufferAssignment parse_buffer_assignment(std::string_view text);

}  // namespace fuseproof::xla
