#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "compiler/faults/faults.h"
#include "compiler/plan/tier.h"

namespace fuseproof {

/// The passes that can be switched off. The others are needed to produce a plan at all.
enum class Pass : uint8_t {
  Functionalise,
  ForwardStores,
  DeadCode,
  CommonSubexpressions,
  RemoveCopies,
  RestoreMutation,
  CatInPlace,
  Fuse,
  Place,
  InPlace,
  Reuse,
  Persist,
  OnChipReuse
};

enum class ReductionScheduler : uint8_t { Auto, Inner, Outer, Grid, Tiled };

inline constexpr auto kPasses = std::to_array<Named<Pass>>({
    {Pass::Functionalise, "functionalise", "turns a write over all of a fresh tensor into a new value"},
    {Pass::ForwardStores, "forward", "reads what was just written through a view or an input from its source"},
    {Pass::DeadCode, "dce", "removes statements and stores that no result depends on"},
    {Pass::CommonSubexpressions, "cse", "computes equal statements once"},
    {Pass::RemoveCopies, "copies", "removes clones and neutral operators that nobody could miss"},
    {Pass::RestoreMutation, "restore", "lets a scatter or a written clone take over a dead operand"},
    {Pass::CatInPlace, "cat", "builds the operands of cat inside its result"},
    {Pass::Fuse, "fuse", "puts several statements in one kernel"},
    {Pass::Place, "place", "orders the kernels and puts intermediates in L1, as --policy says"},
    {Pass::InPlace, "in-place", "lets a kernel write over a dying operand"},
    {Pass::Reuse, "reuse", "gives the bytes of dead buffers to new ones"},
    {Pass::Persist, "persist", "keeps a row in on-chip memory, so that a kernel can use the result of reducing it"},
    {Pass::OnChipReuse, "chip-reuse", "lets a kernel's buffers share registers and shared memory"},
});

constexpr std::string_view name_of(Pass pass) { return name_in(kPasses, pass); }

inline constexpr auto kReductionSchedulers = std::to_array<Named<ReductionScheduler>>({
    {ReductionScheduler::Auto, "auto", "follows the operands' strides"},
    {ReductionScheduler::Inner, "inner", "neighbouring threads share a row"},
    {ReductionScheduler::Outer, "outer", "neighbouring threads take neighbouring rows"},
    {ReductionScheduler::Grid, "grid", "several blocks share a row, however short"},
    {ReductionScheduler::Tiled, "tiled", "transposes, matmuls, scans and persistent rows go in tiles, however small"},
});

enum class Policy : uint8_t { Auto, Dram, DepthFirst, JoinGreedy, Exact };

inline constexpr auto kPolicies = std::to_array<Named<Policy>>({
    {Policy::Auto, "auto", "searches for the order and the tiers that move the fewest bytes of DRAM"},
    {Policy::Dram, "dram", "everything in DRAM"},
    {Policy::DepthFirst, "depth-first", "chains, with one operand of a join in L1"},
    {Policy::JoinGreedy, "join-greedy", "at each join, the operands that fill L1 most"},
    {Policy::Exact, "exact", "the optimum by Z3, for small graphs"},
});

/// What kernels may use of the device. Small limits send small tensors down the paths meant for large ones.
struct DeviceLimits {
  int64_t max_threads = 1024;     ///< A block may have this many: a power of two, 32 to 1024.
  int64_t vector_bytes = 16;      ///< One access may move this many: a power of two, 1 to 16.
  int64_t shared_bytes = 49152;   ///< A block may use this many: 512 to 49152.
  int64_t register_bytes = 128;   ///< A thread may keep this many bytes of its rows: 0 to 512.
  int64_t multiprocessors = 132;  ///< With too few blocks to fill them, a row is spread wider.
  int64_t l1_bytes = 0;           ///< This is the size of the fast tier.
};

struct Options {
  DeviceLimits device;
  ReductionScheduler scheduler = ReductionScheduler::Auto;
  /// Inside a kernel, f16 and bf16 intermediates stay in f32. Otherwise each is rounded, as in eager PyTorch.
  bool keep_f32 = false;
  std::set<Pass> disabled;
  Fault fault = Fault::None;
  Policy policy = Policy::Auto;
  /// The key is the name of a value, without its '%'.
  std::map<std::string, Tier> pins = {};
  /// Each pair names a value, and a statement that is to read a copy of it in the other tier. The statement is given by
  /// its result's name or by its line.
  std::set<std::pair<std::string, std::string>> copies = {};

  bool has_overrides() const { return !pins.empty() || !copies.empty(); }
  bool runs(Pass pass) const { return !disabled.contains(pass); }
};

/// The command-line flags that select these options, each after a space.
std::string to_flags(const Options& options);

}  // namespace fuseproof
