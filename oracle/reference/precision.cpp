#include "oracle/reference/precision.h"

#include <algorithm>

#include "compiler/ir/custom_op.h"
#include "oracle/reference/bounds.h"

namespace fuseproof::reference {
namespace {

constexpr double kWidestUsefulBound = 1.0 / 8;

double widest_fine_bound(DType narrowest_float) {
  if (narrowest_float == DType::F64) return 1e-9;
  if (narrowest_float == DType::F32) return 1e-3;
  return narrowest_float == DType::F16 ? 1.0 / 32 : kWidestUsefulBound;
}

/// Estimates the size of a typical element, which for normal data is the root mean square. It is taken from ranks, so
/// that masks of -1e38 cannot excuse wide bounds on the elements among them.
double typical_size(const std::vector<Element>& bounds) {
  constexpr double kMedianOfNormalSizes = 0.6745;
  constexpr double kWidestRange = 1e4;
  std::vector<double> sizes;
  for (const Element& bound : bounds) {
    if (bound.real != 0 && std::isfinite(bound.real)) sizes.push_back(std::abs(bound.real));
  }
  if (sizes.empty()) return 0;
  const auto quantile = [&](ptrdiff_t one_in) {
    const auto at = sizes.begin() + ((std::ssize(sizes) - 1) / one_in);
    std::ranges::nth_element(sizes, at);
    return *at;
  };
  return std::min({quantile(2) / kMedianOfNormalSizes, quantile(20) * kWidestRange, std::ranges::max(sizes)});
}

}  // namespace

std::vector<Element> bounds_of(const Storage& storage, const TensorRef& tensor) {
  const DType dtype = tensor.type.dtype;
  const std::vector<int64_t> offsets = offsets_of(tensor);
  std::vector<Element> bounds;
  bounds.reserve(offsets.size());
  for (const int64_t offset : offsets) {
    Element& bound = bounds.emplace_back(storage.read(dtype, offset));
    if (is_float(dtype) && !is_held_exactly(bound, dtype)) bound = rounded(bound, dtype);
  }
  return bounds;
}

Precision precision_of(const std::vector<Element>& bounds, DType narrowest_float) {
  Precision precision{std::ssize(bounds)};
  if (std::ranges::all_of(bounds, &Element::is_point)) return precision;
  const double typical = typical_size(bounds);
  for (const Element& bound : bounds) {
    if (bound.is_point()) continue;
    const double width =
        bound.is_wild() ? kInfinity : (bound.high - bound.low) / std::max(typical, std::abs(bound.real));
    precision.unbounded += bound.is_wild() ? 1 : 0;
    precision.undecided += width > kWidestUsefulBound ? 1 : 0;
    precision.coarse += width > widest_fine_bound(narrowest_float) ? 1 : 0;
    if (width <= kWidestUsefulBound) precision.resolution = std::max(precision.resolution, width);
  }
  return precision;
}

void LossTracker::name_statements_of(const Function& source) {
  for_each_node(source.body, [&](const Node& node) {
    if (node.callee) name_statements_of(node.callee->body);
    if (is_derived(node.op)) derived_names_.emplace(std::pair(node.loc.line, node.loc.column), node.name());
  });
}

void LossTracker::see(const Function& graph, const Node& node, const Tensors& tensors, const Call& memory) {
  if (&node == &graph.body.nodes.back()) {
    for (ValueId output : graph.body.results) output_storages_.push_back(tensors[output].storage);
  }
  if (!node.blocks.empty()) return;
  const Loss inherited = worst_of(node.operands(), tensors);
  const auto own = [&] {
    const auto derived = derived_names_.find({node.loc.line, node.loc.column});
    const std::string name = derived == derived_names_.end() ? std::string(node.name()) : derived->second;
    return Loss{.statement = fmt::format("the {} on line {}", name, node.loc.line)};
  };
  while (printed_.size() < memory.printed.size()) printed_.push_back(inherited.share > 0 ? inherited : own());

  std::vector<ValueId> changed = node.results;
  if (node.in_place) changed = {node.self()};
  if (node.callee) std::ranges::copy(node.operands(), std::back_inserter(changed));
  for (ValueId value : changed) {
    const Tensor& tensor = tensors[value];
    const Precision precision = precision_of(bounds_of(memory.storages[tensor.storage], tensor), DType::F64);
    if (precision.undecided == 0) continue;
    const double share = static_cast<double>(precision.undecided) / static_cast<double>(precision.elements);
    // One unbounded element can spoil a whole result, but a few wide ones are lost in it.
    const bool inherits = inherited.has_unbounded || 2 * inherited.share > share;
    Loss& loss = storages_[tensor.storage];
    if (share >= loss.share) loss = {(inherits ? inherited : own()).statement, share, precision.unbounded > 0};
  }
}

LossTracker::Loss LossTracker::worst_of(const std::vector<ValueId>& values, const Tensors& tensors) const {
  Loss worst;
  for (ValueId value : values) {
    const Loss loss = loss_of(tensors[value].storage);
    if (std::tie(loss.has_unbounded, loss.share) > std::tie(worst.has_unbounded, worst.share)) worst = loss;
  }
  return worst;
}

LossTracker::Loss LossTracker::loss_of(size_t storage) const {
  const auto found = storages_.find(storage);
  return found == storages_.end() ? Loss{} : found->second;
}

std::string LossTracker::where_precision_was_lost(Result result) const {
  const size_t number = result.kind == Result::Kind::Output ? output_storages_.at(result.number) : result.number;
  const Loss loss = result.kind == Result::Kind::Printed ? printed_.at(number) : loss_of(number);
  // A view can select elements that are too small for the width of their bounds, although the whole tensor was fine.
  return loss.statement.empty() ? "the view that selects it" : loss.statement;
}

}  // namespace fuseproof::reference
