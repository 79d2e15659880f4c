#include "oracle/checker/checker.h"

#include <algorithm>
#include <array>

#include "compiler/plan/printer.h"
#include "oracle/checker/obligations.h"

namespace fuseproof::checker {

namespace {

struct Rule {
  std::string_view hazard;
  std::string_view obligation;
};

constexpr Rule rule_of(Hazard hazard) {
  switch (hazard) {
    case Hazard::Overwritten: return {"overwritten", "provenance"};
    case Hazard::Unwritten: return {"unwritten", "provenance"};
    case Hazard::PartialWrite: return {"partial write", "provenance"};
    case Hazard::WrongAccess: return {"wrong access", "provenance"};
    case Hazard::Reordered: return {"reordered", "provenance"};
    case Hazard::Race: return {"race", "races"};
    case Hazard::Divergence: return {"divergence", "races"};
    case Hazard::OutOfBounds: return {"out of bounds", "placement"};
    case Hazard::Misaligned: return {"misaligned", "placement"};
    case Hazard::Misplaced: return {"misplaced", "placement"};
    case Hazard::OverCapacity: return {"over capacity", "placement"};
    case Hazard::WrongRewrite: return {"wrong rewrite", "rewrites"};
    case Hazard::BrokenDeclaration: return {"broken declaration", "rewrites"};
    case Hazard::WrongValue: return {"wrong value", "values"};
    case Hazard::WrongType: return {"wrong type", "results"};
    case Hazard::WrongSharing: return {"wrong sharing", "results"};
    case Hazard::WrongVersion: return {"wrong version", "effects"};
  }
  return {};
}

/// This says where an argument lies, and how large its storage is.
struct Passed {
  TensorRef tensor;
  int64_t storage_bytes;

  bool operator==(const Passed&) const = default;

  std::string describe() const {
    return fmt::format("{} with strides {} at element {} of storage {}, of {} bytes", to_string(tensor.type),
                       to_string(tensor.type.strides), tensor.offset, tensor.storage, storage_bytes);
  }
};

}  // namespace

std::string_view name_of(Hazard hazard) { return rule_of(hazard).hazard; }
std::string_view obligation_of(Hazard hazard) { return rule_of(hazard).obligation; }

std::optional<int64_t> Proof::confirmed(const Collision& collision) {
  const std::optional<int64_t> byte = confirm_ ? confirm_(*this, collision) : collision.byte;
  if (byte) return byte;
  const plan::Value& victim = plan_.values[collision.victim];
  mark_unknown(fmt::format("{} is written over {} at {}+{}, and it is not known whether {} needs what is lost",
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
    check_order(proof);
    if (!plan.graph.empty()) check_against_graph(proof);
  } catch (const Refutation& refutation) {
    return {Verdict::Fail, refutation.witness(), {}};
  }
  return {proof.unknown_because().empty() ? Verdict::Pass : Verdict::Unknown, std::nullopt, proof.unknown_because()};
}

Report check_call(const plan::Plan& plan, const Signature& call) {
  const std::vector<plan::SpaceId> spaces = plan::boundary_spaces(plan);
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const plan::Tensor& argument = plan.arguments.at(i);
    const plan::SpaceId space = plan.values[argument.value].space;
    const auto storage = static_cast<size_t>(std::ranges::find(spaces, space) - spaces.begin());
    const StorageType& type = call.storages[call.inputs[i].storage];
    const Passed planned{{storage, argument.offset, argument.type}, plan.spaces[space].bytes};
    const Passed given{call.inputs[i], type.elements * size_of(type.dtype)};
    if (planned == given) continue;
    return {Verdict::Fail,
            Witness{Hazard::Misplaced, fmt::format("the plan takes argument {} for {}, but the call passes {}", i,
                                                   planned.describe(), given.describe())},
            {}};
  }
  return {};
}

}  // namespace fuseproof::checker
