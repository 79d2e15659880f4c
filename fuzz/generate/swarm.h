#pragma once

#include <array>
#include <set>
#include <string_view>

#include "compiler/ir/shape.h"
#include "compiler/options.h"
#include "fuzz/cases/capabilities.h"
#include "fuzz/generate/choices.h"

namespace fuseproof::fuzz {

enum class Feature : uint8_t {
  MathFunctions,
  Division,
  Rounding,
  Logic,
  Casts,
  Creators,
  Views,
  Reductions,
  Scans,
  Composites,
  Matmuls,
  Moves,
  Indexed,
  DtypeViews,
  Prints,
  Writes,
  ControlFlow,
  CustomOps,
  Recipes,
  StridedInputs,
  SharedInputs,
  SpecialValues,
  SeveralCalls,
  ListedOperators,
  Layers,
  Patterns,
  Forms,
  Gradients,
  ChangingNumbers,
  ChangingSizes,
  Repeats,
  Splices,
  LongPrograms,
  EdgeTable,
};

enum class Focus : uint8_t { All, Aliasing, Layers, Edges, Mixed };

inline constexpr auto kFocuses = std::to_array<Named<Focus>>({
    {Focus::All, "all", "every feature, and sizes round those of vectors, warps and blocks"},
    {Focus::Aliasing, "aliasing", "a few statements on small tensors, most of them copies, views and writes"},
    {Focus::Layers, "layers", "a few layers of a network and the patterns that compilers fuse, often with gradients"},
    {Focus::Edges, "edges", "operators side by side, on every pair of a dtype's edge values"},
    {Focus::Mixed, "mixed", "short programs, each with the features of one of the first three"},
});

struct Donors;

/// What one case may contain. Each case switches on a random subset of the features, so that a rare combination is not
/// crowded out by everything else.
struct Swarm {
  Focus focus = Focus::All;  ///< It is never `Edges` or `Mixed`.
  std::set<Feature> features;
  /// The data are small integers, whose sums are exact in any order. Long reductions occur only then.
  bool exact_data = false;
  std::vector<DType> dtypes;
  /// The case's shapes are all made of these sizes, so that its tensors broadcast against each other.
  Shape base_shape;

  /// What the target takes. It is null for an `inputs` block, whose statements no target sees.
  const Capabilities* target = nullptr;
  const Donors* donors = nullptr;

  bool has(Feature feature) const { return features.contains(feature); }
  bool allows(Op op) const { return target == nullptr || target->takes(op); }
};

Swarm draw_swarm(Choices& choices, Focus focus, const Capabilities& target, const Donors* donors = nullptr);

/// A shape with from two thirds to one and a half times that many elements.
Shape draw_shape_of_size(Choices& choices, int64_t elements);

inline constexpr std::string_view kNormalisingRecipe = "scale and normalise";

/// A small device, a forced scheduler or a pass switched off sends small tensors down the rarer paths.
/// `recipes` are those that the program was woven from.
Options draw_options(Choices& choices, const Swarm& swarm, const std::set<std::string_view>& recipes);

}  // namespace fuseproof::fuzz
