// The proof of values against the simulator, the reference and the plain run of every thread.

#include <gtest/gtest.h>

#include "compiler/ir/parser.h"
#include "compiler/plan/json.h"
#include "compiler/plan/printer.h"
#include "compiler/plan/validate.h"
#include "oracle/reference/bounds.h"
#include "oracle/reference/expectation.h"
#include "oracle/sim/simulator.h"
#include "props/properties/kernel_damage.h"
#include "props/property.h"
#include "props/support.h"

namespace fuseproof::test {
namespace {

using checker::ValueProof;
using fuzz::Choices;

/// Most kernels are pointwise, and most of the proof is about the others.
plan::Step& step_to_damage(plan::Plan& plan, Choices& choices) {
  std::vector<plan::Step*> steps = steps_of(plan);
  assume(!steps.empty());
  const auto is_pointwise = [](plan::Step* step) { return kernel_of(*step).scheduler == "pointwise"; };
  if (!std::ranges::all_of(steps, is_pointwise)) std::erase_if(steps, is_pointwise);
  assume(!is_pointwise(steps[0]) || choices.percent(30));
  return *choices.one_of(steps);
}

class ValuesProperty : public testing::Test {
 protected:
  checker::Report judge(const plan::Plan& plan, ValueProof method) {
    return checker::check_plan(
        plan, solvers_.try_emplace(method, checker::SolverOptions{.dump_folder = {}, .values = method}).first->second);
  }

  /// Only the proof of values can tell that the plan which this returns is damaged.
  plan::Plan damaged_plan(const Subject& subject) {
    Choices choices = subject.choices();
    const plan::Plan sound = compile(subject.program.graph, subject.signature(), subject.options).plan;
    for (int draw = 0; draw < 8; ++draw) {
      plan::Plan plan = sound;
      kernel::Kernel& kernel = kernel_of(step_to_damage(plan, choices));
      for (int64_t count = choices.percent(80) ? 1 : 2; count > 0; --count) damage_values(kernel, choices);
      if (error_of(ErrorKind::BadInput, [&] { plan::validate(plan); }).empty() &&
          plan::write_json(plan) != plan::write_json(sound) && judge(plan, ValueProof::None).verdict == Verdict::Pass)
        return plan;
    }
    throw Discarded{};
  }

  void count(Verdict verdict) { ++verdicts_[verdict]; }

  /// Agreement means little unless both verdicts are common, and "unknown" is not.
  void expect_a_fair_sample() {
    const int total = verdicts_[Verdict::Pass] + verdicts_[Verdict::Fail] + verdicts_[Verdict::Unknown];
    fmt::print("{} safe, {} unsafe, {} unknown\n", verdicts_[Verdict::Pass], verdicts_[Verdict::Fail],
               verdicts_[Verdict::Unknown]);
    EXPECT_GT(verdicts_[Verdict::Pass], total / 10);
    EXPECT_GT(verdicts_[Verdict::Fail], total / 4);
    EXPECT_LT(verdicts_[Verdict::Unknown], total / 5);
  }

 private:
  std::map<ValueProof, checker::Solver> solvers_;
  std::map<Verdict, int> verdicts_;
};

bool gives_a_wrong_result(const Subject& subject, const plan::Plan& plan) {
  reference::Expectation expectation(subject.program, 0, subject.expected[0]);
  CallData result;
  const std::string error = error_of(ErrorKind::BadInput, [&] {
    result = sim::simulate(plan, reference::make_arguments(subject.program, 0).to_data()).result;
  });
  return error.empty() ? expectation.judge(result).mismatch.has_value() : !expectation.undecided_course();
}

/// Returns the call with the witness's data, if the witness speaks only of arguments.
std::optional<reference::Call> call_for(const checker::Witness& witness, const plan::Plan& plan, reference::Call call) {
  for (const checker::values::Filling& filling : witness.data) {
    const auto argument = std::ranges::find(plan.arguments, filling.name,
                                            [&](const plan::Tensor& each) { return plan.values[each.value].name; });
    if (argument == plan.arguments.end()) return std::nullopt;
    reference::Storage& storage =
        call.storages[call.inputs[static_cast<size_t>(argument - plan.arguments.begin())].storage];
    storage.overlay.clear();
    for (int64_t element = 0; element < storage.type.elements; ++element)
      storage.elements[static_cast<size_t>(element)] = checker::values::element_of(filling.at(element), filling.dtype);
  }
  return call;
}

/// Whether the simulator leaves a number at the witness's byte that the reference does not allow there. It returns
/// nothing if the caller cannot see that byte.
std::optional<bool> shows(const checker::Witness& witness, const plan::Plan& plan, const plan::Step& step,
                          const reference::Call& call) {
  const reference::Call wanted = reference::run(parse_lowered_graph(plan.graph), call);
  CallData got;
  const bool has_bad_index =
      !error_of(ErrorKind::BadInput, [&] { got = sim::simulate(plan, call.to_data()).result; }).empty();
  if (has_bad_index || witness.counterexample.ends_with("out of range")) return has_bad_index;
  const std::vector<plan::SpaceId> spaces = plan::boundary_spaces(plan);
  const auto is_its_space = [&](plan::SpaceId space) { return plan.spaces[space].name == witness.space; };
  const auto storage = static_cast<size_t>(std::ranges::find_if(spaces, is_its_space) - spaces.begin());
  const auto output = std::ranges::find(got.outputs, storage, &TensorRef::storage);
  if (storage >= call.storages.size() && output == got.outputs.end()) return std::nullopt;
  const size_t own = storage < call.storages.size()
                         ? storage
                         : wanted.outputs[static_cast<size_t>(output - got.outputs.begin())].storage;
  const auto write = std::ranges::find_if(
      step.writes, [&](const plan::Access& each) { return is_its_space(plan.values[each.value].space); });
  const DType dtype = dtype_of(plan, *write);
  const int64_t byte = witness.byte.value_or(0);
  reference::Element bound = wanted.storage(own).read(dtype, byte / size_of(dtype));
  if (bound.is_undecided()) return false;
  if (is_float(dtype)) bound = reference::rounded(bound, dtype);
  return !reference::allows(bound, dtype, reference::load(&got.storages[storage].at(static_cast<size_t>(byte)), dtype));
}

TEST_F(ValuesProperty, AKernelCalledSafeGivesNoWrongResult) {
  int wrong = 0;
  int refuted = 0;
  const auto property = [&](const Subject& subject) {
    const plan::Plan plan = damaged_plan(subject);
    const Verdict verdict = judge(plan, ValueProof::Best).verdict;
    count(verdict);
    if (!gives_a_wrong_result(subject, plan)) return;
    ++wrong;
    refuted += verdict == Verdict::Fail ? 1 : 0;
    if (verdict == Verdict::Pass)
      falsified("this kernel is called safe, but its result is wrong\n{}", plan::print_kernels(plan));
  };
  if (!for_all_programs(property, {.share = 0.5, .most_statements = 8})) return;
  expect_a_fair_sample();
  fmt::print("{} give a wrong result on their own data, and {} of those are unsafe\n", wrong, refuted);
  EXPECT_GT(refuted, wrong * 9 / 10);
}

TEST_F(ValuesProperty, TheSimulatorShowsEachWitnessOnItsData) {
  int rejected = 0;
  int shown = 0;
  const auto property = [&](const Subject& subject) {
    plan::Plan plan = damaged_plan(subject);
    // Where other steps follow, they may hide the element or overwrite it.
    const std::vector<plan::Step*> steps = steps_of(plan);
    assume(steps.size() == plan.body.size() &&
           (steps.size() == 1 || (steps.size() == 2 && kernel_of(*steps[0]).scheduler == "grid-reduction")));
    const checker::Report report = judge(plan, ValueProof::Best);
    if (!report.witness) throw Discarded{};
    const checker::Witness& witness = *report.witness;
    const std::optional<reference::Call> call = call_for(witness, plan, reference::make_arguments(subject.program, 0));
    if (!call) throw Discarded{};
    std::optional<bool> is_shown;
    // The data may make an error of a statement that the kernel does not compute.
    const std::string error = error_of(ErrorKind::BadInput, [&] {
      is_shown = shows(witness, plan, **std::ranges::find(steps, witness.step, &plan::Step::name), *call);
    });
    rejected += error.empty() ? 0 : 1;
    shown += is_shown == true ? 1 : 0;
    if (is_shown == false)
      falsified("this witness is not real: {}\n{}", fuzz::describe(witness), plan::print_kernels(plan));
  };
  if (!for_all_programs(property, {.share = 0.3, .most_statements = 4})) return;
  fmt::print("{} witnesses are shown, and the reference rejects the data of {}\n", shown, rejected);
  EXPECT_LT(rejected, shown / 50);
}

TEST_F(ValuesProperty, AnyThreadAgreesWithEveryThread) {
  int only_by_any = 0;
  int only_by_every = 0;
  int by_both = 0;
  const auto property = [&](const Subject& subject) {
    const bool is_damaged = subject.choices().between(0, 3) > 0;
    const plan::Plan plan =
        is_damaged ? damaged_plan(subject) : compile(subject.program.graph, subject.signature(), subject.options).plan;
    const Verdict any = judge(plan, ValueProof::AnyThread).verdict;
    const Verdict every = judge(plan, ValueProof::EveryThread).verdict;
    count(any);
    if (any != every && any != Verdict::Unknown && every != Verdict::Unknown)
      falsified("this plan is {} for any thread, but {} for every thread\n{}", name_of_proof(any), name_of_proof(every),
                plan::print_kernels(plan));
    if (any == Verdict::Pass) ++(any == every ? by_both : only_by_any);
    if (any != Verdict::Pass && every == Verdict::Pass) ++only_by_every;
  };
  if (!for_all_programs(property, {.share = 0.3, .most_statements = 8})) return;
  expect_a_fair_sample();
  fmt::print("{} are proved both ways, {} only for any thread and {} only for every thread\n", by_both, only_by_any,
             only_by_every);
  EXPECT_LT(only_by_any, by_both / 5);
}

}  // namespace
}  // namespace fuseproof::test
