#pragma once

// The memory plan: what a compiler decided, as plain data. docs/plan-format.md is its specification.
//
// It is a tree of sequences, branches and loops over immutable values. Each value has a place, and a write to
// existing storage makes a new value at the same place. A step says what it reads and writes; it may also carry the
// kernel that does so. Nothing here records a lifetime or an alias set, because the checker would not trust one.

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/ir/id.h"
#include "compiler/plan/affine.h"
#include "compiler/plan/call.h"
#include "compiler/plan/kernel.h"
#include "compiler/plan/tier.h"

namespace fuseproof::plan {

enum class SpaceId : uint32_t {};
enum class ValueId : uint32_t {};

enum class SpaceKind : uint8_t {
  Input,     ///< A storage of the caller's. The n-th such space is the n-th storage of the call.
  Output,    ///< Fresh for each call, and handed to the caller.
  Arena,     ///< Scratch memory.
  Constant,  ///< Filled once, and never written.
};

/// An address space of its own.
struct Space {
  std::string name;
  SpaceKind kind = SpaceKind::Arena;
  int64_t bytes = 0;
  int64_t alignment = 256;  ///< The address of its first byte is a multiple of this.
  Bytes data;               ///< Only a constant space has data.
  Tier tier = Tier::Dram;
};

struct Value {
  std::string name;
  int line = 0;  ///< This is its line in the source program, or 0.
  SpaceId space{};
  int64_t offset = 0;  ///< In bytes.
  TensorType type;
  /// No step defines it, and it holds nothing. Writes that update it fill it part by part.
  bool is_blank = false;
};

/// A coordinate that is read from memory at run time. It adds `stride` times 0 to `extent` - 1 to a position.
struct Lookup {
  int64_t extent = 1;
  int64_t stride = 0;

  auto operator<=>(const Lookup&) const = default;
};

/// A variable that stands for `dividend / divisor`, rounded down. A remainder is the dividend less a multiple of it.
struct Quotient {
  Affine dividend;
  int64_t divisor = 1;
};

/// The variables of an access are the step's domain, then its own loops, its lookups and its quotients.
struct Access {
  ValueId value{};
  /// The element that each point of the step's domain touches: one coordinate for each axis or, for a contiguous
  /// value, just its row-major position. Without it, the step touches the whole value in any order.
  std::optional<std::vector<Affine>> index;
  /// A write may name the value whose other elements it keeps. Without one, the write must cover its value.
  std::optional<ValueId> updates;
  /// The step takes the value's bytes for elements of this dtype, and `index` is a position among those.
  std::optional<DType> dtype = {};
  /// With these the access may touch any of the elements that they reach, and need touch none.
  std::vector<Lookup> lookups = {};
  /// Each point of the domain touches the elements of all these iterations, in any order, as a library call does.
  Shape loops = {};
  std::vector<Quotient> quotients = {};
  /// The access happens only where none of these is negative.
  std::vector<Affine> guards = {};
  /// Its place in the program that was compiled. A schedule may swap two accesses only if they do not conflict.
  std::optional<int64_t> order = {};

  /// Whether the index is a function of the step's domain alone, and holds at all of its points.
  bool is_plain() const { return loops.empty() && quotients.empty() && guards.empty(); }
};

/// Without a kernel, the points of the domain run in any order or at once, and each reads before it writes.
struct Step {
  std::string name;
  std::vector<int> lines;
  Shape domain;
  size_t reduced_axes = 0;  ///< The domain's last axes, along which a reduction or scan runs.
  std::vector<Access> reads;
  std::vector<Access> writes;
  std::optional<kernel::Kernel> kernel;
  /// It shares the loops over this many leading axes with the step before it, and follows it only within an iteration.
  size_t fused_axes = 0;

  /// The read or write that a kernel's global buffer stands for.
  const Access& access(kernel::BufferRef buffer) const {
    return (buffer.kind == kernel::BufferKind::Read ? reads : writes).at(buffer.index);
  }
};

struct Item;
using Sequence = std::vector<Item>;

/// A phi is a new name and not a copy, so all three values must have one place.
struct Phi {
  ValueId result{};
  ValueId then_value{};
  ValueId else_value{};
};

struct Branch {
  std::string name;
  std::optional<ValueId> condition;  ///< A contiguous bool value. A plan that is only checked may leave it out.
  int64_t element = 0;               ///< Which of its elements decides.
  Sequence then_body;
  Sequence else_body;
  std::vector<Phi> phis;
};

/// `param` is `initial` on the first iteration and the previous iteration's `next` after that. All four have one place.
struct Carried {
  ValueId initial{};
  ValueId param{};
  ValueId next{};
  ValueId result{};
};

struct Loop {
  std::string name;
  int64_t trip_count = 0;
  std::optional<ValueId> counter;  ///< One i64, which the executor writes as each iteration starts.
  std::vector<Carried> carried;
  Sequence body;
};

/// A view of a contiguous value, perhaps as another dtype.
struct Tensor {
  ValueId value{};
  int64_t offset = 0;  ///< In elements of its own dtype.
  TensorType type;
};

/// The host reads a tensor, and adds it to what the call has printed.
struct Print {
  int line = 0;
  Tensor tensor;
};

/// A result is a view of a value that fills its space. Which one may be decided at run time: it is the first choice
/// whose flag, a 0-d bool, is true at exit. The last choice has no flag.
struct Choice {
  Tensor tensor;
  std::optional<ValueId> flag = {};
};
using Result = std::vector<Choice>;

struct Item {
  std::variant<Step, Branch, Loop, Print> content;
};

struct Plan {
  IdVector<SpaceId, Space> spaces;
  IdVector<ValueId, Value> values;
  std::vector<ValueId> at_entry;  ///< These are in memory when the call starts.
  Sequence body;
  std::vector<ValueId> at_exit;  ///< These must be intact when the call ends.
  std::vector<Tensor> arguments;
  std::vector<Result> results;
  std::string graph;                   ///< The `.fuse` graph that the steps claim to compute, or empty.
  std::map<Tier, int64_t> capacities;  ///< The spaces of a limited tier may take this many bytes together.
};

/// Visits every step in text order.
template <class Visit>
void for_each_step(const Sequence& sequence, const Visit& visit) {
  for (const Item& item : sequence) {
    if (const auto* step = std::get_if<Step>(&item.content)) {
      visit(*step);
    } else if (const auto* branch = std::get_if<Branch>(&item.content)) {
      for_each_step(branch->then_body, visit);
      for_each_step(branch->else_body, visit);
    } else if (const auto* loop = std::get_if<Loop>(&item.content)) {
      for_each_step(loop->body, visit);
    }
  }
}

inline DType dtype_of(const Plan& plan, const Access& access) {
  return access.dtype.value_or(plan.values[access.value].type.dtype);
}

/// Whether an access that has an index gives a coordinate for each axis, and not a row-major position.
inline bool is_by_axis(const Value& value, const Access& access) {
  return access.index && access.index->size() == value.type.shape.size() && !access.dtype && access.lookups.empty() &&
         access.is_plain();
}

/// Whether `later` updates the value that `earlier` defines, directly or through other writes of their step.
bool builds_on(const Step& step, const Access& later, const Access& earlier);

/// How many elements of `dtype` lie in a contiguous value.
inline int64_t elements_in(const Value& value, DType dtype) {
  return element_count(value.type.shape) * size_of(value.type.dtype) / size_of(dtype);
}

/// Whether the step has an index that can be out of range at run time.
bool has_lookups(const Step& step);

/// Reports an index out of range, in the same words for every back end.
[[noreturn]] void index_out_of_range(int line);

/// The dtype of a buffer of the step's kernel.
DType dtype_of(const Plan& plan, const Step& step, const kernel::Kernel& kernel, kernel::BufferRef buffer);

/// The spaces that the caller sees, in the order of `CallData::storages`: the inputs, then the outputs.
std::vector<SpaceId> boundary_spaces(const Plan& plan);

/// The plan's results, as tensors of those storages. `is_set` reads a flag.
std::vector<TensorRef> result_refs(const Plan& plan, const std::function<bool(ValueId)>& is_set);

/// Reports a call whose storages are not those that the plan was compiled for.
void require_matching_inputs(const Plan& plan, const CallData& call);

}  // namespace fuseproof::plan
