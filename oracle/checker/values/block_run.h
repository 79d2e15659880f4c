// Runs every thread of one block of a kernel, in lockstep, on whatever a machine takes its values to be. There are two
// machines: one computes terms (every_thread.h), and one numbers (trial.h). Neither needs room for a whole tensor.

#pragma once

#include <span>

#include "oracle/checker/values/contests.h"

namespace fuseproof::checker::values {

class Machine {
 public:
  using Value = uint64_t;

  /// An element of global memory lies at `offset`, plus each looked-up index times its stride.
  struct Address {
    struct Pick {
      Value index = 0;
      int64_t extent = 1;
      int64_t stride = 0;
    };
    int64_t offset = 0;
    std::vector<Pick> picks;
  };

  Machine() = default;
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  virtual ~Machine() = default;

  virtual Value constant(const kernel::Constant& constant, DType dtype) = 0;
  virtual Value compute(kernel::ScalarOp op, DType from, DType to, std::span<const Value> operands) = 0;
  /// Takes the holder's value and position and then the challenger's, and returns the winner's. A machine that returns
  /// nothing has the two selects computed instead.
  virtual std::optional<std::array<Value, 2>> contest(kernel::ScalarOp op, const std::array<Value, 4>& pairs) = 0;
  virtual void look_up(Value index, int64_t extent) = 0;
  virtual Value load(size_t read, const Address& address) = 0;
  virtual void store(const kernel::Transfer& transfer, const Address& address, Value value) = 0;
};

/// The kernel must be in bounds and free of races, and each of its on-chip loads must find a store to the same buffer.
void run_block(const kernel::Kernel& kernel, int64_t block, Machine& machine);

/// Counts the statements that the threads of one block run, as if none were skipped.
double work_of_a_block(const kernel::Kernel& kernel);

}  // namespace fuseproof::checker::values
