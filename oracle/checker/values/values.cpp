#include "oracle/checker/values/values.h"

#include <algorithm>

#include "compiler/ir/overflow.h"
#include "compiler/plan/printer.h"
#include "oracle/checker/values/counterexample.h"
#include "oracle/checker/values/every_thread.h"
#include "oracle/reference/compare.h"
#include "oracle/reference/create.h"

namespace fuseproof::checker::values {
namespace {

using Steps = std::vector<const plan::Step*>;

/// Every thread is run only where that takes at most this many statements.
constexpr double kLargestPlainRun = 1e6;

/// Each attempt has terms of its own, so that one which runs into a limit does not hinder the next.
template <class Attempt>
std::optional<Doubt> attempt(const plan::Plan& plan, const GraphFacts& facts, const Steps& steps,
                             const Attempt& prove) {
  Terms terms;
  try {
    Goals goals(terms, plan, facts, steps);
    return prove(terms, goals);
  } catch (const SizeOverflow& overflow) {
    return Doubt{steps.back(), nullptr, overflow.what()};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) throw;
    return Doubt{steps.back(), nullptr, error.what()};
  }
}

std::optional<Doubt> prove_every_thread(Terms& terms, Goals& goals) {
  for (const plan::Step* step : goals.steps()) {
    if (work_of(goals, *step, kernel_of(*step).blocks()) > kLargestPlainRun)
      unsupported({}, "it is too large to run every thread");
    if (compare_every_thread(terms, goals, whole_launch(*step)))
      return Doubt{step, nullptr, "its term is not the graph's"};
  }
  return std::nullopt;
}

}  // namespace

void check_values(Proof& proof, const GraphFacts& facts, const Steps& steps) {
  const auto has_kernel = [](const plan::Step* step) { return step->kernel.has_value(); };
  if (std::ranges::none_of(steps, has_kernel)) return;
  const std::string name = plan::describe(*steps.back());
  if (!std::ranges::all_of(steps, has_kernel)) {
    proof.mark_unknown(
        fmt::format("the values of {} are not proved, since only one step of its reduction has a kernel", name));
    return;
  }
  const plan::Plan& plan = proof.plan();
  const ValueProof method = proof.solver().options().values;
  std::optional<Doubt> doubt =
      attempt(plan, facts, steps, method == ValueProof::EveryThread ? prove_every_thread : prove_any_thread);
  int64_t& proved = proof.solver().tally().kernels_with_values;
  if (!doubt) {
    proved += std::ssize(steps);
    return;
  }
  attempt(plan, facts, steps, [&](Terms& terms, Goals& goals) {
    if (std::optional<Witness> witness = find_counterexample(terms, goals, *doubt)) refute(*std::move(witness));
    return doubt;
  });
  if (method == ValueProof::Best && !attempt(plan, facts, steps, prove_every_thread)) {
    proved += std::ssize(steps);
    return;
  }
  proof.mark_unknown(
      fmt::format("the values of {} are not proved, since {}, and no data were found that show a difference",
                  plan::describe(*doubt->step), doubt->reason));
}

void check_literals(const plan::Plan& plan, const GraphFacts& facts) {
  std::map<VersionId, const Version*> statements;
  for (const Version& version : facts.versions) {
    if (version.literal) statements[*version.literal] = &version;
  }
  for (plan::ValueId id : plan.values.ids()) {
    const auto statement = statements.find(facts.of_value[id]);
    if (statement == statements.end()) continue;
    const plan::Value& value = plan.values[id];
    const plan::Space& space = plan.spaces[value.space];
    const auto [dtype, count] = statement->second->type;
    if (value.type.dtype != held_as(dtype) || element_count(value.type.shape) != count ||
        !is_contiguous(value.type.shape, value.type.strides))
      refute({Hazard::WrongValue,
              fmt::format("{} must be {} contiguous elements of {}", value.name, count, name_of(held_as(dtype)))});
    const reference::Row numbers = reference::data_elements(*statement->second->node, dtype, count);
    for (int64_t element = 0; element < count; ++element) {
      const int64_t byte = value.offset + (element * size_of(value.type.dtype));
      const Scalar stored = reference::load(&space.data.at(static_cast<size_t>(byte)), value.type.dtype);
      const Scalar held = is_half(dtype) ? reference::convert(stored, DType::F32, dtype) : stored;
      const reference::Element& wanted = numbers.at(static_cast<size_t>(element));
      if (reference::allows(wanted, dtype, held)) continue;
      refute({Hazard::WrongValue,
              fmt::format("element {} of {} is {}, but the graph gives {}", element, value.name, to_string(held, dtype),
                          to_string({wanted.integer, wanted.real}, dtype)),
              "", space.name, byte});
    }
  }
}

}  // namespace fuseproof::checker::values
