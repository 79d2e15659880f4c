#include "fuzz/generate/swarm.h"

namespace fuseproof::fuzz {
namespace {

/// The percentage of cases that have the feature, under each focus.
struct Chance {
  Feature feature;
  int64_t in_all;
  int64_t in_aliasing;
  int64_t in_layers;
};

// clang-format off
constexpr auto kFeatureChances = std::to_array<Chance>({
    {Feature::MathFunctions,   40,  4, 25},
    {Feature::Division,        40,  4, 15},
    {Feature::Rounding,        30,  3,  5},
    {Feature::Logic,           40, 10, 15},
    {Feature::Casts,           55, 15, 10},
    {Feature::Creators,        30, 25,  5},
    {Feature::Views,           75, 70, 35},
    {Feature::Reductions,      70, 20, 30},
    {Feature::Scans,           25, 10,  5},
    {Feature::Composites,      25,  3, 15},
    {Feature::Matmuls,         25,  8, 10},
    {Feature::Moves,           35, 45, 20},
    {Feature::Indexed,         30, 40, 15},
    {Feature::DtypeViews,      15, 15,  0},
    {Feature::Prints,          10,  2,  0},
    {Feature::Writes,          62, 90, 35},
    {Feature::ControlFlow,     33,  5,  2},
    {Feature::CustomOps,       22, 12,  0},
    {Feature::Recipes,         72, 75,  5},
    {Feature::StridedInputs,   45, 25, 30},
    {Feature::SharedInputs,    25, 12,  0},
    {Feature::SpecialValues,   16,  2,  3},
    {Feature::SeveralCalls,    15,  3,  0},
    {Feature::ListedOperators, 20, 10, 25},
    {Feature::Layers,           5,  0, 55},
    {Feature::Patterns,         4,  0, 70},
    {Feature::Forms,           15, 35,  8},
    {Feature::Gradients,        6, 10, 35},
    {Feature::ChangingNumbers,  4,  4,  7},
    {Feature::ChangingSizes,    4,  4,  4},
    {Feature::Repeats,         55, 25, 15},
    {Feature::Splices,         50, 50, 50},
    {Feature::LongPrograms,     3,  0,  0},
    {Feature::EdgeTable,        5,  0,  0},
});
// clang-format on

/// Sizes gather round the edges of vectors, warps and blocks.
int64_t draw_size(Choices& choices, int64_t most) {
  if (choices.percent(1)) return 0;
  int64_t size = choices.between(1, 6);
  if (choices.percent(55)) {
    size = choices.one_of<int64_t>({4, 8, 8, 12, 16, 16, 24, 32, 32, 64, 128, 256, 512, 1024, 2048, 4096});
    if (choices.percent(30)) size += choices.one_of<int64_t>({-1, 1});
  }
  return size <= most ? size : choices.between(1, std::min<int64_t>(most, 8));
}

Shape draw_shape(Choices& choices, bool allows_long_axes) {
  const auto rank = choices.one_of<size_t>({0, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 5});
  int64_t room = allows_long_axes ? choices.one_of<int64_t>({128, 1024, 4200, 4200, 16400})
                                  : choices.one_of<int64_t>({64, 512, 1100});
  Shape shape;
  for (size_t axis = 0; axis < rank; ++axis) {
    // Equal sizes let a tensor meet its own transpose.
    const bool repeats = !shape.empty() && shape[0] <= room && choices.percent(25);
    const int64_t size =
        repeats ? shape[0] : draw_size(choices, allows_long_axes ? room : std::min<int64_t>(room, 129));
    shape.insert(shape.begin() + static_cast<ptrdiff_t>(choices.index_below(axis + 1)), size);
    room /= std::max<int64_t>(size, 1);
  }
  return shape;
}

/// A few rows, and sometimes one axis that is long enough for a CPU's vectors.
Shape draw_small_shape(Choices& choices) {
  Shape shape(choices.one_of<size_t>({1, 1, 2, 2, 2, 3}));
  for (int64_t& size : shape) size = choices.between(2, shape.size() == 1 ? 12 : 6);
  if (choices.percent(25)) shape.back() = shape.front();
  if (choices.percent(20))
    shape[choices.index_below(shape.size())] = choices.one_of<int64_t>({8, 9, 15, 16, 17, 31, 32, 33, 40, 66});
  return shape;
}

/// Some features make others pointless, or would have most programs drawn again.
void reconcile(std::set<Feature>& features) {
  using enum Feature;
  const auto drop = [&](std::initializer_list<Feature> others) {
    for (Feature other : others) features.erase(other);
  };
  if (features.contains(EdgeTable)) {
    drop({Gradients, LongPrograms, SharedInputs, Layers, Patterns, Recipes, ControlFlow, CustomOps, Indexed, Moves,
          Views});
    features.insert({SpecialValues, MathFunctions, Division, Rounding, Logic});
  }
  if (features.contains(Gradients)) drop({CustomOps, SpecialValues, DtypeViews, LongPrograms});
  if (features.contains(LongPrograms)) {
    drop({Layers, Patterns, SpecialValues, MathFunctions, Composites});
    features.insert(Repeats);
  }
}

Swarm draw_unrestricted(Choices& choices, Focus focus) {
  const bool has_edges = focus == Focus::Edges;
  if (has_edges) focus = Focus::All;
  const bool is_short = focus != Focus::All;
  if (focus == Focus::Mixed)
    focus = choices.one_of({Focus::Aliasing, Focus::Aliasing, Focus::Layers, Focus::Layers, Focus::All});
  Swarm swarm;
  swarm.focus = focus;
  for (const Chance& chance : kFeatureChances) {
    if (choices.percent(std::array{chance.in_all, chance.in_aliasing, chance.in_layers}.at(index_of(focus))))
      swarm.features.insert(chance.feature);
  }
  if (is_short) swarm.features.erase(Feature::LongPrograms);
  if (has_edges) swarm.features.insert({Feature::EdgeTable, Feature::ListedOperators});
  reconcile(swarm.features);
  if (focus == Focus::Layers) {
    swarm.exact_data = choices.percent(25);
    swarm.dtypes = {choices.percent(85) ? DType::F32 : choices.one_of({DType::F16, DType::BF16, DType::F64})};
    swarm.base_shape = draw_small_shape(choices);
    return swarm;
  }
  if (focus == Focus::Aliasing) {
    // With one dtype and exact data, any tensor can be copied to any other, and every element is decided.
    swarm.exact_data = choices.percent(95);
    swarm.dtypes = {choices.percent(80) ? choices.one_of({DType::F32, DType::F32, DType::I64})
                                        : choices.one_of(kAllDTypes)};
    swarm.base_shape = draw_small_shape(choices);
    return swarm;
  }
  swarm.exact_data = choices.percent(50);
  for (int64_t count = choices.between(1, 3); count > 0; --count) {
    swarm.dtypes.push_back(choices.percent(45) ? choices.one_of({DType::F32, DType::F16, DType::BF16})
                                               : choices.one_of(kAllDTypes));
  }
  swarm.base_shape = draw_shape(choices, swarm.exact_data && !is_short);
  if (swarm.has(Feature::LongPrograms)) {
    swarm.exact_data = true;
    swarm.base_shape = choices.percent(50) ? draw_small_shape(choices) : Shape{choices.between(40, 90), 2};
  }
  return swarm;
}

}  // namespace

// Nothing more is drawn for a target that takes everything, so all such targets get the same programs from a seed.
Swarm draw_swarm(Choices& choices, Focus focus, const Capabilities& target, const Donors* donors) {
  Swarm swarm = draw_unrestricted(choices, focus);
  swarm.target = &target;
  swarm.donors = donors;
  const bool takes_numbers = target.takes(Capability::NumberArguments) && target.takes(Capability::SeveralCalls);
  for (const auto& [feature, is_taken] : {std::pair{Feature::Writes, target.takes(Capability::Mutation)},
                                          {Feature::DtypeViews, target.takes(Capability::DtypeViews)},
                                          {Feature::StridedInputs, target.takes(Capability::StridedInputs)},
                                          {Feature::SharedInputs, target.takes(Capability::SharedInputs)},
                                          {Feature::SeveralCalls, target.takes(Capability::SeveralCalls)},
                                          {Feature::ChangingNumbers, takes_numbers},
                                          {Feature::ChangingSizes, takes_numbers},
                                          {Feature::Gradients, target.takes(Op::Grad)},
                                          {Feature::Splices, donors != nullptr},
                                          {Feature::CustomOps, target.takes(Op::Call)}}) {
    if (!is_taken) swarm.features.erase(feature);
  }
  if (swarm.has(Feature::Gradients) && !is_float(swarm.dtypes[0])) swarm.dtypes[0] = DType::F32;
  for (DType& dtype : swarm.dtypes) {
    if (!target.takes(dtype)) dtype = choices.one_of(target.dtypes());
  }
  return swarm;
}

Shape draw_shape_of_size(Choices& choices, int64_t elements) {
  const int64_t total = choices.between(ceil_div(elements * 2, 3), elements * 3 / 2);
  Shape shape;
  for (auto axes = choices.one_of<size_t>({0, 1, 1, 1, 2, 2, 3}); axes > 0; --axes)
    shape.push_back(std::max<int64_t>(draw_size(choices, std::min<int64_t>(total / element_count(shape), 129)), 1));
  const int64_t rest = total / element_count(shape);
  shape.insert(shape.begin() + static_cast<ptrdiff_t>(choices.index_below(shape.size() + 1)), rest);
  return shape;
}

Options draw_options(Choices& choices, const Swarm& swarm, const std::set<std::string_view>& recipes) {
  Options options;
  if (choices.percent(50)) options.device.max_threads = choices.one_of<int64_t>({32, 64, 64, 128});
  if (choices.percent(15)) options.device.vector_bytes = choices.one_of<int64_t>({1, 4, 8});
  if (choices.percent(30)) options.device.shared_bytes = choices.one_of<int64_t>({512, 2048});
  if (choices.percent(30)) options.device.register_bytes = choices.one_of<int64_t>({0, 0, 0, 16, 512});
  if (choices.percent(60)) options.device.multiprocessors = choices.one_of<int64_t>({1, 1, 1, 4});
  if (choices.percent(55)) {
    using enum ReductionScheduler;
    options.scheduler = choices.one_of({Inner, Outer, Grid, Tiled, Tiled});
  }
  // Persistent kernels share registers only over serial rows, and shared memory only where it is scarce.
  if (recipes.contains(kNormalisingRecipe) && choices.percent(75)) {
    options.scheduler = ReductionScheduler::Tiled;
    options.device.register_bytes = choices.one_of<int64_t>({0, 128, 128, 512});
    options.device.shared_bytes = choices.one_of<int64_t>({512, 2048, 2048, 8192});
  }
  if (choices.percent(50)) {
    // L1 gets room for only a few of the case's tensors, so that there is something to decide.
    const int64_t tensor = round_up((element_count(swarm.base_shape) * size_of(swarm.dtypes[0])) + 1, 32);
    options.device.l1_bytes = tensor * choices.one_of<int64_t>({1, 2, 3, 4, 6, 8, 16, 64}) / 2;
    options.policy = choices.percent(50) ? Policy::Auto : choices.one_of(kPolicies).value;
    // Z3 takes as long over the optimum as several whole cases do.
    if (options.policy == Policy::Exact && choices.percent(75)) options.policy = Policy::Auto;
  }
  options.keep_f32 = choices.percent(30);
  for (const Named<Pass>& pass : kPasses) {
    if (choices.percent(pass.value == Pass::Fuse ? 12 : 4)) options.disabled.insert(pass.value);
  }
  return options;
}

}  // namespace fuseproof::fuzz
