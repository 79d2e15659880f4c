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
constexpr auto kRetiredStorage = static_cast<StorageId>(UINT32_MAX);

}  // namespace

ValueId Draft::declare(const TensorType& type, std::vector<Region> regions) {
  const ValueId value = function_.values.add({prefix_ + std::to_string(function_.values.size()), std::nullopt});
  types_.add(type);
  largest_tensor_ = std::max(largest_tensor_, element_count(type.shape));
  regions_.add(std::move(regions));
  visible_.push_back(value);
  return value;
}

ValueId Draft::declare_fresh(const TensorType& type) {
  return declare(type, {{static_cast<StorageId>(types_.size()), 0, type}});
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
  if (!regions || results.size() > kMostResults || std::ranges::any_of(results, is_too_large)) return std::nullopt;

  const std::vector<ValueId> operands = node.operands();
  if (node.in_place) {
    for (const Region& region : regions_[node.self()]) written_.insert(region.storage);
    used_.insert(operands.begin() + 1, operands.end());
  } else {
    used_.insert(operands.begin(), operands.end());
    for (size_t i = 0; i < results.size(); ++i)
      node.results.push_back((*regions)[i].empty() ? declare_fresh(results[i]) : declare(results[i], (*regions)[i]));
  }
  has_side_effects_ = has_side_effects_ || node.op == Op::Print;
  const ValueId first = node.results.empty() ? operands[0] : node.results[0];
  block_->nodes.push_back(std::move(node));
  ++statements_;
  return first;
}

Draft::Value Draft::add(Op op, ArgumentList args, std::vector<Keyword> keywords) {
  return add_node(make_node(op, std::move(args), std::move(keywords)));
}

bool Draft::add_in_place(Op op, ArgumentList args) {
  const ValueId target = args[0].value();
  if (reference::overlaps_itself({0, 0, types_[target]})) return false;
  const Argument* destination = args.data();
  for_each_leaf(args, [&](Argument& source) {
    if (&source == destination || !source.is_value() || !may_overlap(source.value(), target)) return;
    if (source.value() != target || info_of(op).family == Family::Indexed)
      source = {add(Op::Clone, {source}).value_or(source.value())};
  });
  Node node = make_node(op, std::move(args));
  node.in_place = true;
  return add_node(std::move(node)).has_value();
}

Draft::Value Draft::add_call(std::shared_ptr<const CustomOp> callee, ArgumentList args) {
  return add_node(make_call(std::move(callee), std::move(args)));
}

void Draft::add_control(Node node) {
  for (ValueId operand : node.operands()) used_.insert(operand);
  block_->nodes.push_back(std::move(node));
  ++statements_;
}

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
  return pick([&](ValueId value) {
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

bool Draft::may_be_written(ValueId value) const {
  return std::ranges::any_of(regions_[value], [&](const Region& region) { return written_.contains(region.storage); });
}

}  // namespace fuseproof::fuzz
