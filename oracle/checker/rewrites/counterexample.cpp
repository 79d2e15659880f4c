// Looks for data on which the source and the compiled graph give different results in the reference. It tries the
// call's own data, then random data, and then forces the branches, since the proof takes the source's conditions as
// free.

#include <algorithm>
#include <map>

#include "oracle/checker/rewrites/rewrites.h"
#include "oracle/reference/calls.h"
#include "oracle/reference/compare.h"
#include "oracle/reference/random.h"
#include "oracle/reference/relax_graph.h"
#include "oracle/reference/scalar.h"

namespace fuseproof::checker {
namespace {

using reference::Call;
using reference::Element;

/// Together these keep a search to a few seconds.
constexpr int64_t kMostInputElements = int64_t{1} << 23;
constexpr double kMostWork = 0x1p26;
constexpr uint64_t kForcedRuns = 48;

struct Range {
  int64_t low;
  int64_t high;
};

/// Integers may be indices or divisors, so some draws keep the call's own, and others stay near 0 or away from it.
struct Draw {
  std::optional<Range> floats;  ///< Whole numbers in a range make sums exact. Without one they are normal.
  std::optional<Range> integers;
  bool has_edges = false;  ///< Half of the floats are then zeros of either sign, infinities or NaN.
};

constexpr auto kDraws = std::to_array<Draw>({
    {std::nullopt, std::nullopt},
    {Range{-9, 10}, std::nullopt},
    {Range{1, 10}, Range{1, 10}},
    {std::nullopt, Range{0, 2}},
    {Range{-9, 10}, Range{-9, 10}},
    {Range{-100, 101}, Range{-100, 101}},
    {std::nullopt, std::nullopt, true},
    {std::nullopt, std::nullopt, true},
    {std::nullopt, std::nullopt, true},
});

constexpr std::array kEdges = {-0.0, -0.0, 0.0, reference::kInfinity, -reference::kInfinity, reference::kNan};

Call redrawn(Call call, const Draw& draw, uint64_t seed) {
  reference::Random random(seed);
  for (reference::Storage& storage : call.storages) {
    const DType dtype = storage.type.dtype;
    if (!is_float(dtype) && !draw.integers) continue;
    std::optional<Range> range = is_float(dtype) ? draw.floats : draw.integers;
    if (dtype == DType::Bool) range = {0, 2};
    storage.overlay.clear();
    for (Element& element : storage.elements) {
      double drawn = range ? static_cast<double>(random.integer(range->low, range->high)) : random.normal();
      if (draw.has_edges && is_float(dtype) && random.next() % 2 == 0) drawn = kEdges.at(random.next() % kEdges.size());
      element = is_float(dtype) ? Element::of_real(reference::round_to(dtype, drawn))
                                : Element::of_integer(reference::wrap_to(dtype, static_cast<int64_t>(drawn)));
    }
  }
  return call;
}

/// An `if` of the source, which the compiled graph has at the same place.
using Place = std::array<int, 4>;

Place place_of(const Node& node) {
  return {node.loc.line, node.loc.column, node.inlined_at.line, node.inlined_at.column};
}

class Search {
 public:
  explicit Search(const Translation& translation)
      : translation_(translation), source_(flat_form(translation.source)), compiled_(flat_form(translation.compiled)) {
    if (translation.origin != Origin::Builtin) return;
    for_each_node(source_.body, [&](const Node& node) {
      if (node.op == Op::If) branches_.try_emplace(place_of(node), branches_.size());
    });
  }

  std::optional<std::string> run() {
    Call own = translation_.arguments ? translation_.arguments() : zeros();
    own.profile = translation_.profile;
    if (const auto how = difference_on(own))
      return fmt::format("on {}, {}", translation_.arguments ? "the call's data" : "zeros", *how);
    for (size_t i = 0; i < kDraws.size(); ++i) {
      if (const auto how = difference_on(redrawn(own, kDraws.at(i), i))) return "on random data, " + *how;
    }
    for (uint64_t seed = 1; !branches_.empty() && seed <= kForcedRuns; ++seed) {
      if (const auto how = difference_on(redrawn(own, kDraws.at(seed % kDraws.size()), seed), seed))
        return "on random data and with the branches forced, " + *how;
    }
    return std::nullopt;
  }

 private:
  Function flat_form(const Function& graph) const {
    return reference::with_calls_entered(
        reference::relaxed_graph(graph, translation_.signature.passed(), translation_.profile));
  }

  Call zeros() const {
    Call call;
    call.inputs = translation_.signature.inputs;
    for (const StorageType& type : translation_.signature.storages)
      call.storages.push_back({type, std::vector<Element>(static_cast<size_t>(type.elements))});
    return call;
  }

  /// With a seed, the n-th visit to a branch goes the same way in both graphs.
  Call result_of(const Function& graph, const Call& arguments, std::optional<uint64_t> seed) {
    std::vector<reference::Random> coins;
    for (uint64_t i = 0; seed && i < branches_.size(); ++i) coins.emplace_back(reference::Random(*seed).next() + i);
    steering_.force = [&](const Node& node) -> std::optional<bool> {
      const auto branch = branches_.find(place_of(node));
      if (!seed || branch == branches_.end()) return std::nullopt;
      return coins[branch->second].next() % 2 == 0;
    };
    return reference::run(graph, arguments, steering_);
  }

  std::optional<std::string> difference_on(const Call& arguments, std::optional<uint64_t> seed = std::nullopt) {
    std::optional<Call> expected;
    try {
      expected = result_of(source_, arguments, seed);
      if (expected->undecided_because) return std::nullopt;
      return reference::compare(source_, *expected, result_of(compiled_, arguments, seed).to_data()).mismatch;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::BadInput) throw;
      // Data that make the source itself an error show nothing.
      if (!expected) return std::nullopt;
      return fmt::format("only the compiled graph is an error: {}", error.what());
    }
  }

  const Translation& translation_;
  Function source_;
  Function compiled_;
  std::map<Place, size_t> branches_;
  reference::Steering steering_{kMostWork};
};

}  // namespace

std::optional<std::string> find_counterexample(const Translation& translation) {
  int64_t elements = 0;
  for (const StorageType& type : translation.signature.storages) elements += type.elements;
  if (elements > kMostInputElements) return std::nullopt;
  try {
    return Search(translation).run();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) throw;
    return std::nullopt;
  }
}

}  // namespace fuseproof::checker
