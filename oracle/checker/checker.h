#pragma once

// The checker does translation validation: it proves one plan safe, trusting no lifetime, alias set or label of the
// compiler that made it. It has five obligations. *Rewrites* compares two graphs, and is specified in
// rewrites/rewrites.h. *Values* compares each kernel with the graph, and is specified in values/values.h. The other
// three are about the plan's memory, and are specified here.
//
// Placement (placement.cpp). Values are in bounds and aligned, those at entry lie apart, nothing writes a constant
// space, and each tier holds its spaces. An update, a phi and a loop's carried value lie exactly where their operands
// do, which is why the rules below can treat them as new names for the same bytes.
//
// Provenance. Every read of an element of a value finds the bytes that were stored for that element. Between steps
// this is a forward dataflow analysis (dataflow.cpp), whose abstract state has three facts for each value:
//
//   written   whether the value has been defined on every path to this point
//   hits      the writes that may have landed on its bytes since then, on any path
//   parts     if it is being built from a blank value, as the result of a `cat` is, the writes that have filled it
//
// To *need* some bytes of a value is to require that it is written, that its parts (if it has that fact) cover those
// bytes, and that no hit overlaps them. A hit is thus no error until something needs what it destroyed.
//
//   entry        The values at entry are written, and have no hits. A blank value is written, with no part filled.
//   step         It needs all that it reads. Then it defines each value that it writes, and each of its writes becomes
//                a hit on the other values in that space.
//   full write   The new value is written, and has no hits, whatever its bytes held before.
//   update       The old value is needed too, except for the bytes that the write is sure to replace, and the new one
//                has no hits. If the old one has parts, only those are needed, and the write is added to them. A write
//                whose index is data may add to or miss an element, so it needs all that it can reach and fills none.
//   print        It needs the tensor that it prints.
//   branch       It needs its condition. Both arms start from the same state. At the end of each, every phi takes the
//                facts of its operand from that arm, and then the two states are joined.
//   join         A value is written if it is in both states, and has the hits of either. It has the parts of the arm
//                that filled less; if each arm filled a part that the other did not, the verdict is `unknown`.
//   loop         The parameters take the facts of the initial values. An iteration writes the counter, runs the body,
//                and gives the parameters the facts of the next values. Iterations are not joined, but followed one by
//                one until the trip count is reached or one leaves the state unchanged, as all later ones then would.
//                The results take the facts of the parameters.
//   exit         It needs the whole of each value that is listed at exit, and of each result's choices and flags.
//
// These rules take a step to be atomic and to touch just what it lists. steps.cpp justifies that: its indices are in
// bounds, a full write covers its value, and its writes do not overlap each other. Without a kernel, a byte that the
// step both reads and writes must belong to a single point of its domain. A kernel (kernels.cpp) must fit the device,
// make only aligned accesses within bounds, and load and store exactly the elements that its step lists. No store may
// come before a load of the same global bytes, and each on-chip load must find what was stored in that very buffer
// (on_chip_loads.cpp). Where the plan carries its graph, the lists are checked as well: each step reads just the
// elements that the graph says its results depend on (match_graph.cpp). Where accesses give their order in the program
// instead, two that touch one byte of one chain of updates, one of them writing, run in that order (schedule.cpp).
//
// Races (races.cpp). Two threads never touch one byte, one of them writing, unless they are of one block and a barrier
// lies between the accesses. Every thread of a block reaches each barrier, and every thread of a warp each shuffle.
// Without a kernel, two points of a step's domain write one element only if they differ just along its reduced axes.
// Two steps that share loops touch one byte, one of them writing, only in the same iteration (schedule.cpp).
//
// What is left out:
//   - The values of a plan that has no graph, since nothing says what they should be.
//   - What runs the plan. The CUDA emitter and the executor are not checked, and a step without a kernel is believed.
//   - Other shapes. The proof holds for the plan's own layouts, and `check_call` says whether a call has those.
//   - Conditions. Each is a free boolean, so a witness may lie on a path that no data can take.
//   - Indices that are data. Each may be anything in range; the back ends skip and report one that is not.
//
// Where the solver gives up or a loop does not settle in time, the verdict is `unknown`, unless another rule is broken.

#include <functional>
#include <optional>
#include <string>

#include "compiler/ir/graph.h"
#include "compiler/plan/plan.h"
#include "oracle/checker/solver.h"
#include "oracle/checker/values/data.h"
#include "oracle/verdict.h"

namespace fuseproof::checker {

/// There is one hazard for each rule that a plan can break.
enum class Hazard : uint8_t {
  Overwritten,   ///< A read finds another value's bytes.
  Unwritten,     ///< A read of something that was never stored.
  PartialWrite,  ///< A write leaves out part of what it claims.
  WrongAccess,   ///< A kernel and its step, or a step and the graph, disagree about what is touched.
  Reordered,     ///< Two accesses that conflict have changed places.
  Race,
  Divergence,  ///< Only some threads reach a barrier or shuffle.
  OutOfBounds,
  Misaligned,
  Misplaced,  ///< A value is not where its role requires.
  OverCapacity,
  WrongRewrite,       ///< The compiled graph does not give the result of the source.
  BrokenDeclaration,  ///< A custom operator does what the rewrites were told that it would not.
  WrongValue,         ///< A stored element is not what the graph gives for it.
  WrongType,          ///< A result of a traced call has another dtype or shape than the source's.
  WrongSharing,       ///< Its results and arguments share other elements than the source's do.
  WrongVersion,       ///< A read, a result or an argument at exit has other contents than in the source.
};

std::string_view name_of(Hazard hazard);
/// "rewrites", "provenance", "races", "placement" or "values", or for a traced call "results" or "effects".
std::string_view obligation_of(Hazard hazard);

struct Witness {
  Hazard hazard;
  std::string explanation;  ///< It speaks in the user's terms: lines, buffers, the byte, threads and iterations.
  std::string step = {};    ///< The step that goes wrong, if it is a step.
  std::string space = {};   ///< The space that `byte` is in, if one byte shows the hazard.
  std::optional<int64_t> byte = {};
  std::string pass = {};    ///< The first pass that broke a rewrite, where that is known.
  std::string writer = {};  ///< Where two values collide, this one is written while `victim` is still needed.
  std::string victim = {};
  std::string counterexample = {};         ///< For a wrong rewrite or value: data that show it.
  std::vector<values::Filling> data = {};  ///< For a wrong value, these are those data in full.
};

struct Report {
  Verdict verdict = Verdict::Pass;
  std::optional<Witness> witness;  ///< It is set if the verdict is `unsafe`.
  std::string unknown_because;     ///< It is set if the verdict is `unknown`.
};

struct Footprint;

/// A write that lands on what the plan says that a step reads.
struct Collision {
  const plan::Step& reader;
  plan::ValueId victim;
  plan::ValueId written;
  const Footprint& write;
  int64_t byte;
  bool is_in_one_step = false;  ///< The write is the reader's own, and not an earlier step's.
};

class Proof;

/// An importer whose steps may list more than they read supplies this, to find a byte at which a collision is real. If
/// it finds none, the collision makes the verdict `unknown` and not `unsafe`.
using Confirm = std::function<std::optional<int64_t>(Proof&, const Collision&)>;

/// The plan must have passed `plan::validate`, and its graph, if it has one, the verifier of the IR.
Report check_plan(const plan::Plan& plan, Solver& solver, const Confirm& confirm = {});

/// Whether the call is one that the plan was made for: the same layouts, storage sizes and sharing.
Report check_call(const plan::Plan& plan, const Signature& call);

}  // namespace fuseproof::checker
