#include "fuzz/generate/draft.h"

#include <algorithm>

#include "compiler/alias/alias_db.h"
#include "compiler/ir/custom_op.h"
#include "oracle/reference/overlap.h"

namespace fuseproof::fuzz {
namespace {

constexpr int64_t kMostElements = 40'000;
constexpr size_t kMostAxes = 5;
constexpr size_t kMostResults = 4;
constexpr size_t kLeastHistory = 24;
constexpr auto kRetiredStorage = static_cast<StorageId>(UINT32_MAX);

constexpr int64_t kMostTerms = 120'000;

/// About how many terms each element of a layer's result is made of.
int64_t terms_of(const Node& node, const TypeTable& types) {
  using enum Op;
  const auto shape_of = [&](std::string_view param) { return types[node.arg(param).value()].shape; };
  if (node.op == Attention) return 8 * shape_of("key").rbegin()[1];
  if (node.op == ScatterReduce) return std::ranges::max(shape_of("index"));
  if (node.op == Addmm || node.op == Baddbmm) return types[node.args[1].value()].shape.back();
  if (node.op == Matmul || node.op == Mm || node.op == Bmm || node.op == Linear) return types[node.self()].shape.back();
  if (node.info().family != Family::Window) return 1;
  return node.arg("weight").is_value() ? 2 * element_count(shape_of("weight")) / shape_of("weight")[0] : 16;
}

}  // namespace

ValueId Draft::declare(const TensorType& type, std::vector<Region> regions) {
  const ValueId value = function_.values.add(
      {std::string_view("vap").at(index_of(part_)) + std::to_string(function_.values.size()), std::nullopt});
  types_.add(type);
  largest_tensor_ = std::max(largest_tensor_, element_count(type.shape));
  regions_.add(std::move(regions));
  visible_.push_back(value);
  return value;
}

ValueId Draft::declare_fresh(const TensorType& type) {
  const auto storage = static_cast<StorageId>(types_.size());
  storage_bytes_[storage] = element_count(type.shape) * size_of(type.dtype);
  return declare(type, {{storage, 0, type}});
}

/// The list is empty for a fresh result. There is no list if the statement is one that a compiler need not support.
std::optional<std::vector<std::vector<Region>>> Draft::regions_of_results(const Node& node,
                                                                          const std::vector<TensorType>& types) const {
  std::vector<std::vector<Region>> all(types.size());
  if (node.callee) {
    std::vector<Region> anywhere =
        node.callee->kind == AliasKind::Pure ? std::vector<Region>{} : storages_of(node.operands());
    anywhere.push_back({static_cast<StorageId>(types_.size())});
    std::ranges::fill(all, anywhere);
  } else if (is_view(node, types_)) {
    const Region& base = regions_[node.self()].front();
    if (regions_[node.self()].size() > 1 || !base.offset) {
      if (node.op == Op::AsStrided || size_of(types[0].dtype) > size_of(types_[node.self()].dtype)) return std::nullopt;
      std::ranges::fill(all, storages_of({node.self()}));
      return all;
    }
    const std::vector<int64_t> offsets = view_offsets(node, base.type, *base.offset);
    for (size_t i = 0; i < all.size(); ++i) all[i] = {{base.storage, offsets[i], types[i]}};
  }
  return all;
}

Draft::Value Draft::add_node(Node node) {
  if (swarm_.target != nullptr && !swarm_.target->takes(node.op, node.in_place)) return std::nullopt;
  if (node.in_place && node.info().family != Family::Foreach && !node.args[0].is_value()) return std::nullopt;
  std::vector<TensorType> results;
  std::optional<std::vector<std::vector<Region>>> regions;
  try {
    results = infer_results(node, types_);
    regions = regions_of_results(node, results);
  } catch (const Error&) {
    return std::nullopt;
  }
  if (swarm_.target != nullptr && swarm_.target->lack_for(node, types_, results)) return std::nullopt;
  const auto is_too_large = [](const TensorType& type) {
    return element_count(type.shape) > kMostElements || type.shape.size() > kMostAxes;
  };
  if (!results.empty() && terms_of(node, types_) * element_count(results[0].shape) > kMostTerms) return std::nullopt;
  if (!regions || results.size() > kMostResults || std::ranges::any_of(results, is_too_large)) return std::nullopt;

  const std::vector<ValueId> operands = node.operands();
  const std::vector<ValueId> destinations = node.destinations();
  if (std::ranges::any_of(destinations, [&](ValueId value) { return is_kept_for_backward(value); }))
    return std::nullopt;
  for (ValueId destination : destinations) add_storages_of(destination, written_);
  for (ValueId operand : operands) {
    if (std::ranges::count(operands, operand) > std::ranges::count(destinations, operand)) used_.insert(operand);
  }
  for (size_t i = 0; !node.in_place && !node.out() && i < results.size(); ++i)
    node.results.push_back((*regions)[i].empty() ? declare_fresh(results[i]) : declare(results[i], (*regions)[i]));
  has_side_effects_ = has_side_effects_ || node.op == Op::Print;
  const ValueId first = node.results.empty() ? node.out().value_or(operands[0]) : node.results[0];
  follow_gradient(node);
  record(std::move(node));
  return first;
}

void Draft::record(Node node) {
  if (history_.size() == 2 * kLeastHistory) history_.erase(history_.begin(), history_.begin() + kLeastHistory);
  history_.push_back(node);
  block_->nodes.push_back(std::move(node));
  ++statements_;
}

void Draft::take_back_last() {
  for (ValueId result : block_->nodes.back().results) std::erase(visible_, result);
  block_->nodes.pop_back();
  history_.pop_back();
  --statements_;
}

void Draft::follow_gradient(const Node& node) {
  using enum Op;
  const std::vector<ValueId> operands = node.operands();
  if (node.info().family == Family::Create ||
      std::ranges::none_of(operands, [&](ValueId value) { return is_differentiable(value); }))
    return;
  const std::vector<ValueId> results = node.in_place ? node.destinations() : node.results;
  for (ValueId result : results) add_storages_of(result, differentiable_);

  // This follows what eager PyTorch keeps for its backward pass. If it keeps more, it refuses the program.
  constexpr std::array kKeepNothing = {Neg,  Add,    Sub,   To,   Clone, Contiguous, Sum,
                                       Mean, Cumsum, Floor, Ceil, Round, Trunc,      Sign};
  constexpr std::array kKeepOnlyResult = {Exp, Sqrt, Rsqrt, Reciprocal, Tanh, Sigmoid, Relu, Softmax, LogSoftmax};
  constexpr std::array kKeepResultToo = {Pow,   Amax, Amin, Prod, Std,  LogSumExp, Attention, ScatterReduce,
                                         Expm1, Exp2, Tan,  Elu,  Sort, TopK,      Max,       Min};
  const Family family = node.info().family;
  const bool moves =
      family == Family::View || family == Family::ViewCopy || family == Family::Move || family == Family::Write;
  if (moves || !is_differentiable(results.empty() ? operands[0] : results[0]) ||
      std::ranges::count(kKeepNothing, node.op) > 0)
    return;
  const bool keeps_only_result = std::ranges::count(kKeepOnlyResult, node.op) > 0;
  for (ValueId value : keeps_only_result ? std::vector<ValueId>() : operands)
    add_storages_of(value, kept_for_backward_);
  if (!keeps_only_result && std::ranges::count(kKeepResultToo, node.op) == 0) return;
  for (ValueId result : results) add_storages_of(result, kept_for_backward_);
}

void Draft::differentiate_by(ValueId leaf) {
  leaves_.push_back(leaf);
  add_storages_of(leaf, differentiable_);
  add_storages_of(leaf, kept_for_backward_);
}

void Draft::stop_differentiating() {
  leaves_.clear();
  differentiable_.clear();
  kept_for_backward_.clear();
}

Draft::Value Draft::add_input(DType dtype, const Shape& shape, Input kind) {
  if (element_count(shape) > kMostElements || shape.size() > kMostAxes || !swarm_.target->takes(dtype))
    return std::nullopt;
  if (part_ != Part::Graph) return add(Op::Full, {Argument::list_of(shape), {true}, {dtype}});
  const ValueId value = declare_fresh(TensorType::contiguous(dtype, shape));
  late_inputs_.push_back({value, kind});
  if (kind == Input::Weight && is_float(dtype) && !leaves_.empty() && choices_.percent(80)) differentiate_by(value);
  return value;
}

std::optional<Node> try_node(Op op, ArgumentList args, std::vector<Keyword> keywords) {
  try {
    return make_node(op, std::move(args), std::move(keywords));
  } catch (const Error&) {
    return std::nullopt;
  }
}

Draft::Value Draft::try_add(Op op, ArgumentList args, std::vector<Keyword> keywords) {
  std::optional<Node> node = try_node(op, std::move(args), std::move(keywords));
  return node ? add_statement(std::move(*node)) : std::nullopt;
}

Draft::Value Draft::add(Op op, ArgumentList args, std::vector<Keyword> keywords) {
  return add_node(make_node(op, std::move(args), std::move(keywords)));
}

Draft::Value Draft::add_statement(Node node) {
  const std::vector<ValueId> destinations = node.destinations();
  for (ValueId destination : destinations) {
    if (reference::overlaps_itself({0, 0, types_[destination]}) || is_kept_for_backward(destination))
      return std::nullopt;
  }
  const Family family = node.info().family;
  const bool is_elementwise = family == Family::Pointwise || family == Family::Write;
  const size_t first = node.in_place ? 1 : 0;
  std::span sources =
      std::span(node.args).subspan(first, node.op == Op::BatchNorm ? 3 : node.info().params.size() - first);
  for_each_leaf(sources, [&](Argument& source) {
    const auto is_in_the_way = [&](ValueId destination) {
      return may_overlap(source.value(), destination) && (source.value() != destination || !is_elementwise);
    };
    if (source.is_value() && std::ranges::any_of(destinations, is_in_the_way))
      source = {add(Op::Clone, {source}).value_or(source.value())};
  });
  return add_node(std::move(node));
}

bool Draft::add_in_place(Op op, ArgumentList args) {
  Node node = make_node(op, std::move(args));
  node.in_place = true;
  return add_statement(std::move(node)).has_value();
}

Draft::Value Draft::add_call(std::shared_ptr<const CustomOp> callee, ArgumentList args) {
  return add_node(make_call(std::move(callee), std::move(args)));
}

void Draft::add_control(Node node) {
  for (ValueId operand : node.operands()) used_.insert(operand);
  record(std::move(node));
}

bool Draft::is_visible(ValueId value) const { return std::ranges::find(visible_, value) != visible_.end(); }

Block Draft::nested(const std::function<void(Block&)>& fill) {
  Block block;
  const size_t outer_values = visible_.size();
  Block* outer = std::exchange(block_, &block);
  ++depth_;
  fill(block);
  --depth_;
  block_ = outer;
  visible_.resize(outer_values);
  return block;
}

void Draft::retire_old_values() {
  // Programs of the sizes that campaigns use never get this far.
  constexpr size_t kMostAtFirst = 1200;
  constexpr size_t kKept = 200;
  const size_t params = function_.body.params.size();
  if (visible_.size() < params + (retired_.empty() ? kMostAtFirst : 2 * kKept)) return;
  const auto first = visible_.begin() + static_cast<ptrdiff_t>(params);
  retired_.insert(retired_.end(), first, visible_.end() - kKept);
  visible_.erase(first, visible_.end() - kKept);

  // The storages that no visible value is known to be in count as one from now on, which only adds aliases.
  std::set<StorageId> own;
  for (ValueId value : visible_) {
    if (regions_[value].size() == 1) own.insert(regions_[value][0].storage);
  }
  for (ValueId value : visible_) {
    if (std::erase_if(regions_[value], [&](const Region& region) { return !own.contains(region.storage); }) > 0)
      regions_[value].push_back({kRetiredStorage});
  }
}

ValueId Draft::pick() {
  // After an operator or two, little is left of a table of edge values.
  if (swarm_.has(Feature::EdgeTable) && part_ == Part::Graph && choices_.percent(75)) return pick_input();
  const auto reach = std::min(visible_.size(), choices_.one_of<size_t>({1, 1, 2, 4, 16}));
  return visible_[visible_.size() - 1 - choices_.index_below(reach)];
}

Draft::Value Draft::pick(const std::function<bool(ValueId)>& suits) {
  constexpr size_t kMostCandidates = 6;
  std::vector<ValueId> candidates;
  for (auto value = visible_.rbegin(); value != visible_.rend() && candidates.size() < kMostCandidates; ++value) {
    if (suits(*value)) candidates.push_back(*value);
  }
  return candidates.empty() ? std::nullopt : Value(choices_.one_of(candidates));
}

Draft::Value Draft::pick_broadcasting_to(const Shape& shape) {
  const bool takes_an_input = swarm_.has(Feature::EdgeTable) && choices_.percent(75);
  return pick([&](ValueId value) {
    if (takes_an_input && index_of(value) >= function_.body.params.size()) return false;
    const Shape& own = types_[value].shape;
    return own.size() <= shape.size() &&
           std::equal(own.rbegin(), own.rend(), shape.rbegin(), [](int64_t a, int64_t b) { return a == 1 || a == b; });
  });
}

Draft::Value Draft::pick_like(const TensorType& type) {
  return pick([&](ValueId value) { return reference::is_same_view({0, 0, type}, {0, 0, types_[value]}); });
}

ValueId Draft::pick_alias_of(ValueId value) {
  return pick([&](ValueId other) { return may_share_storage(value, other); }).value_or(value);
}

std::vector<Region> Draft::storages_of(const std::vector<ValueId>& values) const {
  std::set<StorageId> storages;
  for (ValueId value : values) {
    for (const Region& region : regions_[value]) storages.insert(region.storage);
  }
  std::vector<Region> regions;
  for (StorageId storage : storages) regions.push_back({storage});
  return regions;
}

bool Draft::may_share_storage(ValueId a, ValueId b) const {
  return std::ranges::find_first_of(regions_[a], regions_[b], {}, &Region::storage, &Region::storage) !=
         regions_[a].end();
}

bool Draft::may_overlap(ValueId a, ValueId b) const {
  return std::ranges::find_first_of(regions_[a], regions_[b], fuseproof::may_overlap) != regions_[a].end();
}

bool Draft::lies_in(const std::set<StorageId>& storages, ValueId value) const {
  return std::ranges::any_of(regions_[value], [&](const Region& region) { return storages.contains(region.storage); });
}

void Draft::add_storages_of(ValueId value, std::set<StorageId>& storages) const {
  for (const Region& region : regions_[value]) storages.insert(region.storage);
}

}  // namespace fuseproof::fuzz
