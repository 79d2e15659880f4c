#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "compiler/ir/named.h"

namespace fuseproof {

/// A mistake that `--fault` plants in the compiler, to show that the harness finds its kind.
enum class Fault : uint8_t {
  None,
  EarlyFree,
  InPlaceTransposed,
  MissingBarrier,
  F16Accumulation,
  UnboundCast,
  StaleClone,
  ReturnedInput,
  MergedWritten,
  MissedAlias,
  OverwrittenOperand,
  OverlappingSource,
  ResultInInput,
  SharedResults,
  ExpandedWrite,
  PartialAsFull,
  DelayedRead,
  FusedOverlap,
  BroadcastUpdate,
  HiddenWrite,
  SequentialCopies,
  DroppedOffset,
  ChangedLayout,
  WeakGuard,
  IgnoredViews,
  ReuseInLoop,
  EarlyRelease,
  SmallBuffer,
  WrittenCat,
  RoundedPartials,
  DroppedCast,
  BarrierByName,
  NoBarrierAfterRead,
  HoistedBarrier,
  NarrowCarry,
  ReuseByLines,
  ReuseInInnerLoop,
  ReuseAtOtherIndex,
  L1Overflow,
  EvictedFork,
  LostWrite,
};

inline constexpr auto kFaults = std::to_array<Named<Fault>>({
    {Fault::EarlyFree, "early-free", "a buffer's lifetime ends at its first reader instead of its last"},
    {Fault::InPlaceTransposed, "in-place-transposed", "a kernel writes over an operand that it reads in another order"},
    {Fault::MissingBarrier, "missing-barrier", "partial results are read from shared memory without a barrier"},
    {Fault::F16Accumulation, "f16-accumulation", "a sum of f16 or bf16 keeps its running total in that dtype"},
    {Fault::UnboundCast, "unbound-cast", "a cast after a reduction does not get the reduction's thread bindings"},
    {Fault::StaleClone, "F01-stale-clone", "a clone is removed although its source is written before it is read"},
    {Fault::ReturnedInput, "F02-returned-input", "an input is returned where the program promises a fresh copy"},
    {Fault::MergedWritten, "F03-merged-written",
     "two equal values are merged although one is written, or both are returned"},
    {Fault::MissedAlias, "F04-missed-alias", "reshape, contiguous, to and detach are taken for copies"},
    {Fault::OverwrittenOperand, "F05-overwritten-operand", "a write takes over an operand that is still needed"},
    {Fault::OverlappingSource, "F06-overlapping-source",
     "a write loses the clone that kept its source apart from its destination"},
    {Fault::ResultInInput, "F07-result-in-input", "a result is built in an input that is written again"},
    {Fault::SharedResults, "F08-shared-results", "two results of one kernel get one buffer"},
    {Fault::ExpandedWrite, "F09-expanded-write", "an expanded tensor is written as if it were dense"},
    {Fault::PartialAsFull, "F10-partial-as-full", "a partial write makes earlier stores to the rest look dead"},
    {Fault::DelayedRead, "F11-delayed-read", "a read is fused into a kernel that runs after a write to it"},
    {Fault::FusedOverlap, "F12-fused-overlap", "a write is fused with a read of the same bytes at other indices"},
    {Fault::BroadcastUpdate, "F13-broadcast-update", "a value is updated in the kernel that broadcasts it"},
    {Fault::HiddenWrite, "F14-hidden-write", "the writes of a custom operator are missed"},
    {Fault::SequentialCopies, "F15-sequential-copies",
     "the copies at the end of a loop's iteration destroy each other's sources"},
    {Fault::DroppedOffset, "F16-dropped-offset", "a view that is rebuilt from its base loses its offset"},
    {Fault::ChangedLayout, "F17-changed-layout", "a clone is removed although as_strided sees its layout"},
    {Fault::WeakGuard, "F18-weak-guard", "a plan is used again for inputs that share storage in another way"},
    {Fault::IgnoredViews, "F19-ignored-views", "a buffer's lifetime ignores the reads through its views"},
    {Fault::ReuseInLoop, "F20-reuse-in-loop", "a buffer is reused in a loop whose next iteration reads it"},
    {Fault::EarlyRelease, "F21-early-release",
     "a buffer is released as its last reader starts, so that kernel's result may take it too"},
    {Fault::SmallBuffer, "F22-small-buffer", "a result takes the buffer of an operand whose elements are narrower"},
    {Fault::WrittenCat, "F23-written-cat", "operands are built inside a cat that is written while they are live"},
    {Fault::BarrierByName, "F24-barrier-by-name", "shared bytes pass to another buffer without a barrier"},
    {Fault::NoBarrierAfterRead, "F25-no-barrier-after-read",
     "shared memory is written again while other threads may still read it"},
    {Fault::HoistedBarrier, "F26-hoisted-barrier", "a barrier stands before the write that it should follow"},
    {Fault::NarrowCarry, "F28-narrow-carry",
     "a scan or a matmul keeps its total in f16 or bf16 from one tile to the next"},
    {Fault::RoundedPartials, "F29-rounded-partials", "partial sums are rounded to f16 or bf16 before they meet"},
    {Fault::DroppedCast, "F30-dropped-cast", "a cast to f16 or bf16 does not round what is computed from it"},
    {Fault::ReuseByLines, "nvfuser-1785", "a buffer is reused after its last line, although a loop reads it again"},
    {Fault::ReuseInInnerLoop, "nvfuser-2163",
     "a buffer is written over in place, although an outer loop reads it again"},
    {Fault::ReuseAtOtherIndex, "nvfuser-5346", "a buffer is written over by one that another loop indexes"},
    {Fault::L1Overflow, "l1-overflow",
     "the budget of L1 counts a kernel's operands as freed before its result is written"},
    {Fault::EvictedFork, "evicted-fork", "a value with several readers gives up its place in L1 after the first"},
    {Fault::LostWrite, "lost-write", "the inliner leaves out a write in a custom operator's body"},
});

/// Plants a fault on this thread for as long as the object lives, so that no pass needs to be handed one.
class Planting {
 public:
  explicit Planting(Fault fault) : before_(std::exchange(current_, fault)) {}
  Planting(const Planting&) = delete;
  Planting& operator=(const Planting&) = delete;
  ~Planting() { current_ = before_; }

  static Fault current() { return current_; }

 private:
  static inline thread_local Fault current_ = Fault::None;
  Fault before_;
};

/// Each decision of the compiler asks this on at most one line. Wrong code that is longer lives in this folder.
inline bool planted(Fault fault) { return Planting::current() == fault; }

}  // namespace fuseproof
