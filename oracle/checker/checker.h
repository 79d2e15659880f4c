#pragma once

// The checker proves one plan safe, trusting no lifetime, alias set or label of the compiler that made it.
//
// Rewrites. The compiled graph gives the source's outputs, input storages, sharing and printed values, on every path
//   and iteration (rewrites/rewrites.h).
// Provenance. Every load of an element of a value finds the bytes that were stored for that element.
//   - Between steps (dataflow.cpp) the state maps each value to the writes that have hit its bytes since it was
//     defined. A write defines its value and hits all others; a phi renames; a join takes the union; a loop runs to a
//     fixed point. A read, an update and the exit each require that no recorded write overlaps what they need.
//   - Within a step (steps.cpp, kernels.cpp) a new value is written in full, no write overtakes a read of the same
//     bytes, a kernel touches just the elements that its step lists, and shared memory is written before it is read.
//   - Where the plan carries its graph (match_graph.cpp), each step reads just what the graph says its results need.
// Races. Two threads never touch one byte, one of them writing, unless a barrier or the end of a kernel orders them.
//   Every thread of a block reaches each barrier, and every thread of a warp each shuffle. Without a kernel, two points
//   of a step's domain write one element only if they differ just along its reduced axes.
// Placement. Values and accesses are in bounds and aligned, the values at entry lie apart, each tier holds its spaces,
//   and a kernel fits the device.
//
// Conditions are free booleans, and shapes are those of the plan. It does not prove that a kernel's arithmetic is its
// operators'. An index that is data may be anything in range; the back ends skip and report one that is not.

#include <functional>
#include <optional>
#include <string>

#include "compiler/ir/graph.h"
#include "compiler/plan/plan.h"
#include "oracle/checker/solver.h"
#include "oracle/verdict.h"

namespace fuseproof::checker {

/// One for each rule that a plan can break.
enum class Hazard : uint8_t {
  Overwritten,   ///< A read finds another value's bytes.
  Unwritten,     ///< A read of something that was never stored.
  PartialWrite,  ///< A write leaves out part of what it claims.
  WrongAccess,   ///< A kernel and its step, or a step and the graph, disagree about what is touched.
  Race,
  Divergence,  ///< Only some threads reach a barrier or shuffle.
  OutOfBounds,
  Misaligned,
  Misplaced,  ///< A value is not where its role requires.
  OverCapacity,
  WrongRewrite,       ///< The compiled graph does not give the result of the source.
  BrokenDeclaration,  ///< A custom operator does what the rewrites were told that it would not.
};

std::string_view name_of(Hazard hazard);
/// "rewrites", "provenance", "races" or "placement".
std::string_view obligation_of(Hazard hazard);

struct Witness {
  Hazard hazard;
  std::string explanation;  ///< In the user's terms: lines, buffers, the byte, threads and iterations.
  std::string step = {};    ///< Where it goes wrong, if that is in a step.
  std::string space = {};   ///< With `byte`, if one byte shows it.
  std::optional<int64_t> byte = {};
  std::string pass = {};    ///< The first that broke a rewrite, where that is known.
  std::string writer = {};  ///< Where two values collide: the one that is written, and the one that is still needed.
  std::string victim = {};
  std::string counterexample = {};  ///< For a wrong rewrite: data on which the reference shows it.
};

struct Report {
  Verdict verdict = Verdict::Pass;
  std::optional<Witness> witness;  ///< If unsafe.
  std::string unknown_because;     ///< If unknown.
};

struct Footprint;

/// A write that lands on what the plan says that a step reads.
struct Collision {
  const plan::Step& reader;
  plan::ValueId victim;
  plan::ValueId written;
  const Footprint& write;
  int64_t byte;
  bool is_in_one_step = false;  ///< The reader makes the write, in the same run.
};

class Proof;

/// For an importer whose steps may list more than they read: a byte at which the collision is real. Without one the
/// plan is not safe, but neither is it unsafe on that account.
using Confirm = std::function<std::optional<int64_t>(Proof&, const Collision&)>;

/// The plan must have passed `plan::validate`, and its graph, if it has one, the verifier of the IR.
Report check_plan(const plan::Plan& plan, Solver& solver, const Confirm& confirm = {});

/// Whether the call is one that the plan was made for: the same layouts, storage sizes and sharing.
Report check_call(const plan::Plan& plan, const Signature& call);

}  // namespace fuseproof::checker
