#pragma once

// The reference interpreter defines what a program means. It runs a verified program statement by statement, and gives
// each element with the bound on what a correct compiler may return for it.
//
// The state gives each value a storage, an offset and strides, and each storage its elements (storage.h).
//
//   a view             names other elements of the same storage, and must stay inside it
//   a fresh result     adds a contiguous storage, computed as its entry in operators.h says
//   an in-place form   computes all of its result, and then stores it. It is an error if the destination overlaps
//                      itself, or overlaps an operand other than element for element. A scatter's may overlap none.
//   if, for            pass tensors on by reference, and never copy them
//   a call             runs the custom operator's body, whatever its declaration says
//   print              takes a snapshot of the tensor
//
// Conditions and indices follow the defined values. If the bounds would allow another course, the run goes on, but the
// whole call is marked as undecided.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/graph.h"
#include "compiler/plan/call.h"
#include "oracle/reference/profile.h"
#include "oracle/reference/storage.h"

namespace fuseproof::reference {

/// What a `print` saw.
struct Snapshot {
  Shape shape;
  Storage storage;
};

/// The state of a call, before or after. Storages are numbered in order of first appearance, inputs first.
struct Call {
  std::vector<Storage> storages;
  std::vector<TensorRef> inputs;
  std::vector<TensorRef> outputs;
  std::vector<Snapshot> printed;
  ArgumentList numbers;  ///< The graph is passed these after its tensors.
  /// This is set if a condition, an index or an integer divisor was undecided. A correct compiler may then do anything.
  std::optional<std::string> undecided_because;
  /// This is set if a custom operator does not keep to its declaration. A compiler then owes nothing.
  std::optional<std::string> broken_declaration;
  Profile profile;  ///< The bounds are for a compiler with this profile.
  /// How many noisy runs narrow the bounds (sampling.h). With none, the bounds are sound intervals.
  int samples = 0;
  DType narrowest_float = DType::F64;  ///< This is the narrowest float dtype of any storage in the run.
  /// If this is set, a large input that was only read is left empty here, and is that call's. A model's weights would
  /// otherwise be held once for each profile and each number of noisy runs.
  const Call* lender = nullptr;

  /// The storage of that number, wherever it is held.
  const Storage& storage(size_t number) const;
  Signature signature() const;
  /// The defined values, as they lie in memory.
  CallData to_data() const;
};

/// A program without an `inputs` block has one call.
size_t call_count(const Program& program);

/// Runs the caller's code for one call.
Call make_arguments(const Program& program, size_t call);

/// Finds the signature of `make_arguments` without making the data, unless the `inputs` block has control flow.
Signature signature_of(const Program& program, size_t call);

/// Reports the errors that depend on no data, such as a write that overlaps itself, on every branch. The checker takes
/// conditions as free, so it would blame the compiler for one even on a branch that this call does not take.
/// Returns the first claim that a custom operator breaks.
std::optional<std::string> check_layouts(const Function& graph, const Signature& signature);

/// An observer is shown each statement of the graph once it has run, with where every value lies and the memory as it
/// is then. It does not see into custom operators, and it sees the statements of the graph's primitive form.
using Observer = std::function<void(const Node& node, const IdVector<ValueId, TensorRef>& tensors, const Call& memory)>;

/// The result of a call that is too large to run: its tensors, in storages that hold no elements.
Call layouts_of_result(const Function& graph, const Signature& signature);

/// Runs the graph. What the language calls an error is reported as bad input, at its statement.
Call run(const Function& graph, Call arguments, const Observer& observer = {});

/// Lets a search run a graph on paths of its own choosing, and limits the work that this may take.
struct Steering {
  /// How many elements the statements may still read, write or multiply. A run that needs more is "unsupported".
  double elements_left = 0;
  /// Says which way an `if` goes, or nothing to leave that to its condition.
  std::function<std::optional<bool>(const Node& branch)> force = {};

  void spend(double elements);
};

Call run(const Function& graph, Call arguments, Steering& steering);

}  // namespace fuseproof::reference
