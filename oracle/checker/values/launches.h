#pragma once

#include "oracle/checker/values/block_run.h"
#include "oracle/checker/values/goals.h"

namespace fuseproof::checker::values {

/// The blocks of one step that a run takes. If the step combines partial results, all the blocks of the step before it
/// run first.
struct Launch {
  const plan::Step* step = nullptr;
  std::vector<int64_t> blocks;
};

/// A machine that follows a launch from step to step.
class StepMachine : public Machine {
 public:
  explicit StepMachine(const Goals& goals) : goals_(goals) {}

  void run(const Launch& launch);

 protected:
  const Goals& goals() const { return goals_; }
  const plan::Step& step() const { return *step_; }
  int64_t block() const { return block_; }
  /// Whether the stores of the running step are the ones that were asked for.
  bool is_watched() const { return is_watched_; }

 private:
  const Goals& goals_;
  const plan::Step* step_ = nullptr;
  int64_t block_ = 0;
  bool is_watched_ = false;
};

/// The step must have a kernel.
const kernel::Kernel& kernel_of(const plan::Step& step);

/// Counts the statements that are run to launch this many blocks of the step.
double work_of(const Goals& goals, const plan::Step& step, int64_t blocks);

Launch whole_launch(const plan::Step& step);

}  // namespace fuseproof::checker::values
