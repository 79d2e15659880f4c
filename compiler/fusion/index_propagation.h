#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>

#include "compiler/fusion/compose.h"
#include "compiler/fusion/fuse_group.h"
#include "compiler/fusion/operand_layouts.h"
#include "compiler/types/indexing.h"

namespace fuseproof {

/// Says how a group's domain is divided into axes so far.
struct DomainSplit {
  Shape domain;
  size_t reduced_axes = 0;
  /// If the group's last result has an element for each point of a row, and not one for each row, this is the position
  /// of that element.
  std::optional<Affine> broadcast_position = {};
};

/// Makes the terms for elements of a group's values, by following operands backwards.
///
/// An operand is a view of a storage, so the position in that storage is an affine function of the domain, provided
/// that the domain is split finely enough. When it is not, the propagation stops and asks for a finer split. Once it
/// has stopped, the terms that it returns are placeholders.
class IndexPropagation {
 public:
  using Instances = std::map<std::pair<StorageId, Affine>, TermId>;
  /// Gives the index of the current point in a tensor that has those strides over an indexing's domain.
  using IndexOf = std::function<Affine(ValueId, const Strides&)>;

  IndexPropagation(const Group& group, const TypedGraph& graph, const AliasDb& storages, const Options& options,
                   const DomainSplit& split);

  Fusion& fusion() { return fusion_; }
  const Instances& instances() const { return instances_; }
  bool failed() const { return failed_; }
  const std::optional<DomainSplit>& better_split() const { return better_split_; }
  bool stopped() const { return failed_ || better_split_; }
  void fail() { failed_ = failed_ || !better_split_; }

  Affine kept_position() const { return fusion_.position_in(0, fusion_.kept_axes()); }
  Affine reduced_position() const { return fusion_.position_in(fusion_.kept_axes(), fusion_.domain.size()); }
  Affine through(const Affine& position, const Layout& layout);
  /// Returns the index in `value` of the element that is broadcast to `position` of `shape`.
  Affine broadcast_index(ValueId value, const Affine& position, const Shape& shape);
  /// Returns the index in the operand of the current point of the row at `position`. The first call sets the length of
  /// a row.
  Affine reduced_index(const ReducedOperand& operand, const Affine& position);

  TermId element(ValueId value, const Affine& index);
  TermId reduce(const Node& node, const Affine& position);
  std::vector<TermId> coordinates(const Indexing& indexing, const IndexOf& index_of);
  /// From now on, meeting a reduction makes the propagation fail.
  void forbid_reductions() { forbids_reductions_ = true; }

 private:
  Terms& terms() { return fusion_.terms; }
  TermId fail(DType dtype);
  void split_axis(const NeedsSplit& need);
  void reduce_along_broadcast(const Affine& position, int64_t length);

  TermId converted(TermId term, DType dtype);
  TermId explicitly_cast(TermId term, DType from, DType to);
  TermId load(const Fusion::Read& read, std::vector<TermId> looked_up = {});
  TermId index_term(const Affine& index);
  TermId element(StorageId id, const Affine& index);
  TermId compute(const Node& node, const Affine& position);
  TermId gather(const Node& node, const Affine& position);
  TermId range_element(const Node& node, const Affine& position, DType dtype);
  TermId pointwise(const Node& node, const Affine& position);
  TermId reduced_input(const ReducedOperand& operand, const Affine& position, DType dtype);

  const Group& group_;
  const TypeTable& types_;
  const AliasDb& storages_;
  bool keep_f32_;
  std::optional<Affine> broadcast_position_;
  Fusion fusion_;
  Instances instances_;
  std::set<const Node*> reduced_;
  bool knows_row_length_;
  bool forbids_reductions_ = false;
  bool failed_ = false;
  std::optional<DomainSplit> better_split_;
};

std::vector<plan::Lookup> lookups_of(const Indexing& indexing);

/// Returns a shape of one axis, or of none if the count is 1.
inline Shape as_axes(int64_t count) { return count == 1 ? Shape{} : Shape{count}; }

}  // namespace fuseproof
