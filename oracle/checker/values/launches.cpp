#include "oracle/checker/values/launches.h"

#include <numeric>

namespace fuseproof::checker::values {

const kernel::Kernel& kernel_of(const plan::Step& step) {
  if (!step.kernel) internal_error("{} has no kernel", step.name);
  return *step.kernel;
}

void StepMachine::run(const Launch& launch) {
  const auto run_blocks = [&](const Launch& each) {
    step_ = each.step;
    is_watched_ = each.step == launch.step;
    for (int64_t block : each.blocks) {
      block_ = block;
      run_block(kernel_of(*step_), block, *this);
    }
  };
  if (launch.step != goals_.steps().front()) run_blocks(whole_launch(*goals_.steps().front()));
  run_blocks(launch);
}

double work_of(const Goals& goals, const plan::Step& step, int64_t blocks) {
  const plan::Step& first = *goals.steps().front();
  const double before = &step == &first ? 0 : work_of(goals, first, kernel_of(first).blocks());
  return before + (work_of_a_block(kernel_of(step)) * static_cast<double>(blocks));
}

Launch whole_launch(const plan::Step& step) {
  Launch launch{&step, std::vector<int64_t>(static_cast<size_t>(kernel_of(step).blocks()))};
  std::iota(launch.blocks.begin(), launch.blocks.end(), 0);
  return launch;
}

}  // namespace fuseproof::checker::values
