#pragma once

// The kernel IR: the program of one thread, as a loop nest.
//
// Threads find their work through `Split`, which stays a statement instead of becoming divisions, so that every
// address is affine in bounded variables:
//
//   split 128 * block + thread -> (row < 5, column < 300) {
//     r0, r1, r2, r3 = load.v4 read0[1200 * row + 4 * column]

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "compiler/ir/id.h"
#include "compiler/ir/shape.h"
#include "compiler/plan/affine.h"

namespace fuseproof::kernel {

inline constexpr int64_t kWarpSize = 32;
inline constexpr int64_t kMaxVectorBytes = 16;
inline constexpr int64_t kMaxBlockThreads = 1024;
inline constexpr int64_t kMaxGridBlocks = (int64_t{1} << 31) - 1;
inline constexpr int64_t kMaxSharedBytes = int64_t{48} * 1024;
inline constexpr int64_t kMaxLocalBytes = 1020;  ///< A thread has 255 registers.

enum class RegId : uint32_t {};

/// f16 and bf16 registers can only be moved, selected and cast: arithmetic on them happens in f32.
/// Integers wrap, integer division by zero gives 0, and `Max` and `Min` let NaN win.
// clang-format off
enum class ScalarOp : uint8_t {
  Move, Cast, Neg, Abs, Not, Sqrt, Rsqrt, Exp, Log, Sin, Cos, Tanh, Erf, Floor, Ceil, Round, Trunc,
  Add, Sub, Mul, Div, FloorDiv, Remainder, Pow, Max, Min, And, Or, Xor,
  Eq, Ne, Lt, Le,
  Select,
};
// clang-format on
inline constexpr size_t kScalarOpCount = static_cast<size_t>(ScalarOp::Select) + 1;

std::string_view name_of(ScalarOp op);
size_t arity_of(ScalarOp op);
constexpr bool is_comparison(ScalarOp op) {
  return op == ScalarOp::Eq || op == ScalarOp::Ne || op == ScalarOp::Lt || op == ScalarOp::Le;
}

/// The dtypes that an operation takes. `Numbers` are all but bool, f16 and bf16, and `Ordered` is those and bool.
enum class Operands : uint8_t { Any, Bits, WideFloats, Numbers, Ordered };
Operands operands_of(ScalarOp op);

/// A block has its own shared buffers. Local buffers are arrays of registers, so each thread has its own.
enum class BufferKind : uint8_t { Read, Write, Shared, Local };

inline constexpr std::array kOnChipKinds = {BufferKind::Shared, BufferKind::Local};
constexpr bool is_on_chip(BufferKind kind) { return kind == BufferKind::Shared || kind == BufferKind::Local; }
std::string_view name_of(BufferKind kind);

/// One of the step's reads or writes, or one of the kernel's shared or local buffers.
struct BufferRef {
  BufferKind kind = BufferKind::Read;
  size_t index = 0;
  auto operator<=>(const BufferRef&) const = default;
};

/// "shared0"
std::string name_of(BufferRef buffer);

/// Moves register `lanes[i]` from or to the element `index + i * lane_stride` of a buffer.
struct Transfer {
  bool is_store = false;
  BufferRef buffer;
  Affine index;
  std::vector<RegId> lanes;
  int64_t lane_stride = 1;
  /// One instruction moves this many lanes. Several must be adjacent, and aligned as a whole.
  int64_t vector_width = 1;
  bool adds = false;  ///< The store adds to what is there, or for bool takes the *or*. It is not atomic.
};

struct Compute {
  RegId result{};
  ScalarOp op = ScalarOp::Move;
  std::vector<RegId> operands;
};

/// The register's dtype says which field holds the number.
struct Constant {
  RegId result{};
  int64_t integer = 0;
  double real = 0;
};

/// Puts an index in an i64 register.
struct IndexValue {
  RegId result{};
  Affine index;
};

/// Reads `source` in the thread of the same warp whose lane is ours xor `lane_mask`. All 32 lanes must take part.
struct Shuffle {
  RegId result{};
  RegId source{};
  int64_t lane_mask = 0;
};

struct Barrier {};

struct Statement;
using Body = std::vector<Statement>;

struct For {
  VarId var{};
  Body body;
};

/// Runs the body with the coordinates whose row-major position is `flat`, or not at all if there are none such.
/// With no coordinates it is therefore the test `flat == 0`.
struct Split {
  Affine flat;
  std::vector<VarId> coordinates;
  Body body;
};

/// Runs the body with `var` set to the i64 register `source`. If that is out of the variable's range, the body is
/// skipped and the call fails with an error at `line`. The checker lets the variable take any value.
struct Lookup {
  RegId source{};
  VarId var{};
  int line = 0;
  Body body;
};

struct Statement {
  std::variant<Transfer, Compute, Constant, IndexValue, Shuffle, Barrier, For, Split, Lookup> content;
};

/// Returns the statements inside a loop, split or lookup, and null for any other statement.
const Body* body_of(const Statement& statement);
Body* body_of(Statement& statement);

/// Visits every load and store in text order. `Statements` is `Body`, const or not.
template <class Statements, class Visit>
void for_each_transfer(Statements& body, const Visit& visit) {
  for (auto& statement : body) {
    if (auto* transfer = std::get_if<Transfer>(&statement.content)) visit(*transfer);
    if (auto* inner = body_of(statement)) for_each_transfer(*inner, visit);
  }
}

struct Variable {
  std::string name;
  int64_t extent = 1;
};

struct OnChipBuffer {
  DType dtype = DType::F32;
  int64_t elements = 0;
  int64_t offset = 0;  ///< In bytes.

  int64_t bytes() const { return checked_mul(elements, size_of(dtype)); }
};

/// A block's shared memory, or the registers that a thread indexes. Buffers may lie on each other.
struct OnChipMemory {
  std::vector<OnChipBuffer> buffers;
  int64_t bytes = 0;
};

struct Kernel {
  std::string scheduler;
  IdVector<VarId, Variable> variables;
  std::vector<VarId> block_vars;  ///< These are the row-major coordinates of the block's number.
  /// These are the same for the thread's number in its block. A warp is 32 numbers in a row.
  std::vector<VarId> thread_vars;
  IdVector<RegId, DType> registers;
  OnChipMemory shared;
  OnChipMemory local;
  Body body;

  OnChipMemory& memory(BufferKind kind) { return kind == BufferKind::Shared ? shared : local; }
  const OnChipMemory& memory(BufferKind kind) const { return kind == BufferKind::Shared ? shared : local; }
  const OnChipBuffer& buffer(BufferRef on_chip) const { return memory(on_chip.kind).buffers.at(on_chip.index); }

  /// Returns the extent of every variable, by id.
  Shape extents() const;
  /// The product of the extents of `vars`.
  int64_t count(const std::vector<VarId>& vars) const;
  /// Returns the row-major position of the point whose coordinates are `vars`.
  Affine flatten(const std::vector<VarId>& vars) const;
  int64_t blocks() const { return count(block_vars); }
  int64_t threads() const { return count(thread_vars); }
};

}  // namespace fuseproof::kernel
