#include "oracle/checker/checker.h"

#include <algorithm>
#include <array>

#include "compiler/plan/printer.h"
#include "oracle/checker/obligations.h"

namespace fuseproof::checker {

std::string_view name_of(Verdict verdict) {
  constexpr std::array kNames = {"safe", "unsafe", "unknown"};
  return kNames.at(index_of(verdict));
}

std::string_view name_of(Hazard hazard) {
  constexpr std::array kNames = {"overwritten", "unwritten",     "partial write", "wrong access",
                                 "race",        "divergence",    "out of bounds", "misaligned",
                                 "misplaced",   "over capacity", "wrong rewrite", "broken declaration"};
  return kNames.at(index_of(hazard));
}

std::string_view obligation_of(Hazard hazard) {
  if (hazard >= Hazard::WrongRewrite) return "rewrites";
  if (hazard <= Hazard::WrongAccess) return "provenance";
  return hazard <= Hazard::Divergence ? "races" : "placement";
}

std::optional<int64_t> Proof::confirmed(const Collision& collision) {
  const std::optional<int64_t> byte = confirm_ ? confirm_(*this, collision) : collision.byte;
  if (byte) return byte;
  const plan::Value& victim = plan_.values[collision.victim];
  add_doubt(fmt::format("{} is written over {} at {}+{}, and it is not known whether {} needs what is lost",
                        describe(plan_.values[collision.written]), describe(victim), plan_.spaces[victim.space].name,
                        collision.byte, describe(collision.reader)));
  return std::nullopt;
}

Report check_plan(const plan::Plan& plan, Solver& solver, const Confirm& confirm) {
  solver.tally() += tally_of(plan);
  Proof proof(plan, solver, confirm);
  try {
    check_placement(proof);
    check_steps(proof, plan.body);
    check_dataflow(proof);
    if (!plan.graph.empty()) check_against_graph(proof);
  } catch (const Refutation& refutation) {
    return {Verdict::Unsafe, refutation.witness(), {}};
  }
  return {proof.doubt().empty() ? Verdict::Safe : Verdict::Unknown, std::nullopt, proof.doubt()};
}

Report check_call(const plan::Plan& plan, const Signature& call) {
  const std::vector<plan::SpaceId> spaces = plan::boundary_spaces(plan);
  const auto describe = [](const TensorRef& tensor, int64_t bytes) {
    return fmt::format("{} with strides {} at element {} of storage {}, of {} bytes", to_string(tensor.type),
                       to_string(tensor.type.strides), tensor.offset, tensor.storage, bytes);
  };
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const plan::Tensor& argument = plan.arguments.at(i);
    const plan::SpaceId space = plan.values[argument.value].space;
    const auto storage = static_cast<size_t>(std::ranges::find(spaces, space) - spaces.begin());
    const StorageType& type = call.storages[call.inputs[i].storage];
    const std::string planned = describe({storage, argument.offset, argument.type}, plan.spaces[space].bytes);
    const std::string given = describe(call.inputs[i], type.elements * size_of(type.dtype));
    if (planned == given) continue;
    return {Verdict::Unsafe,
            Witness{Hazard::Misplaced,
                    fmt::format("the plan takes argument {} for {}, but the call passes {}", i, planned, given)},
            {}};
  }
  return {};
}

}  // namespace fuseproof::checker
