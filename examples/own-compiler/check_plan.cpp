// A planner of our own gives each result of a chain of steps one of a few buffers in turn. fuseproof proves the plan.

#include <fmt/format.h>
#include <fuseproof/fuseproof.h>

namespace {

/// Each step reads the two results before its own.
std::string plan_with(int buffers) {
  constexpr int kSteps = 8;
  constexpr int kBytes = 1024;
  std::vector<std::string> values;
  std::vector<std::string> steps;
  for (int i = 0; i < kSteps; ++i) {
    values.push_back(fmt::format(R"({{"name": "t{}", "space": "pool", "offset": {}, "dtype": "u8", "shape": [{}]}})", i,
                                 i % buffers * kBytes, kBytes));
    const std::string reads = i < 2 ? "" : fmt::format(R"({{"value": "t{}"}}, {{"value": "t{}"}})", i - 2, i - 1);
    steps.push_back(fmt::format(
        R"({{"kind": "step", "name": "step{0}", "reads": [{1}], "writes": [{{"value": "t{0}"}}]}})", i, reads));
  }
  return fmt::format(R"({{"format": "fuseproof-plan", "version": 1,
    "spaces": [{{"name": "pool", "kind": "arena", "bytes": {}}}], "values": [{}], "body": [{}]}})",
                     buffers * kBytes, fmt::join(values, ", "), fmt::join(steps, ", "));
}

}  // namespace

int main() {
  using Kind = fuseproof::PlanVerdict::Kind;
  const fuseproof::PlanVerdict three = fuseproof::verify_plan(plan_with(3));
  const fuseproof::PlanVerdict two = fuseproof::verify_plan(plan_with(2));
  fmt::print("With three buffers: {}\n", three.kind == Kind::Safe ? "safe" : three.explanation);
  fmt::print("With two: {}\n", two.kind == Kind::Safe ? "safe" : two.explanation);
  return three.kind == Kind::Safe && two.kind == Kind::Unsafe ? 0 : 1;
}
