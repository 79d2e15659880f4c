#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>

#include "compiler/alias/region.h"
#include "compiler/types/infer.h"
#include "fuzz/generate/swarm.h"

namespace fuseproof::fuzz {

/// A function that is being generated. It takes only statements that type inference and the target accept, so a
/// proposal may be a guess.
class Draft {
 public:
  using Value = std::optional<ValueId>;

  enum class Part : uint8_t { Graph, Inputs, Operator };

  Draft(Choices& choices, const Swarm& swarm, Part part) : choices_(choices), swarm_(swarm), part_(part) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  Choices& choices() { return choices_; }
  const Swarm& swarm() const { return swarm_; }
  Function& function() { return function_; }
  TensorType type_of(ValueId value) const { return types_[value]; }
  int64_t statements() const { return statements_; }
  int64_t largest_tensor() const { return largest_tensor_; }
  const std::vector<ValueId>& visible() const { return visible_; }
  bool is_visible(ValueId value) const;
  bool is_used(ValueId value) const { return used_.contains(value); }

  /// Declares a value that no statement defines, such as a parameter or the result of an `if` or `for`, with the
  /// regions where it may lie.
  ValueId declare(const TensorType& type, std::vector<Region> regions);
  /// Declares a value in a storage of its own.
  ValueId declare_fresh(const TensorType& type);

  /// Adds the statement and gives its first result, unless it is invalid or too large.
  Value add(Op op, ArgumentList args, std::vector<Keyword> keywords = {});
  /// Clones each source that may overlap the destination in a way that the language forbids.
  bool add_in_place(Op op, ArgumentList args);
  /// Adds a statement without blocks in any of its forms, and clones its sources likewise.
  Value add_statement(Node node);
  /// This is `add` for arguments that may not even fit the operator.
  Value try_add(Op op, ArgumentList args, std::vector<Keyword> keywords = {});
  Value add_call(std::shared_ptr<const CustomOp> callee, ArgumentList args);
  void add_control(Node node);
  /// The last statement must have been added to this block, and nothing may refer to its results.
  void take_back_last();
  /// These are the latest statements, also of blocks that have ended.
  const std::vector<Node>& history() const { return history_; }

  /// A gradient is never taken by a buffer, so one may be written.
  enum class Input : uint8_t { Weight, Buffer, PositiveBuffer };
  struct LateInput {
    ValueId value;
    Input kind;
  };
  /// Gives the graph one more parameter, of dense random data. In a custom operator it makes a constant instead.
  Value add_input(DType dtype, const Shape& shape, Input kind = Input::Weight);
  const std::vector<LateInput>& late_inputs() const { return late_inputs_; }

  /// Has the graph return the value, if it is visible at the end.
  void keep(ValueId value) { kept_.insert(value); }
  bool is_kept(ValueId value) const { return kept_.contains(value); }

  /// Follows what depends on this parameter, and refuses the writes that would keep PyTorch from taking a gradient.
  void differentiate_by(ValueId leaf);
  void stop_differentiating();
  const std::vector<ValueId>& leaves() const { return leaves_; }
  bool is_differentiable(ValueId value) const {
    return is_float(types_[value].dtype) && lies_in(differentiable_, value);
  }
  bool is_kept_for_backward(ValueId value) const { return lies_in(kept_for_backward_, value); }
  /// Runs `fill` with a new block as the place for statements. What it declares is visible only there.
  Block nested(const std::function<void(Block&)>& fill);
  size_t depth() const { return depth_; }

  /// Between the top-level statements of a long program, hides all but the parameters and the recent values. A loop
  /// looks at every visible value and every storage that it may be in, so the time would otherwise be cubic.
  void retire_old_values();
  const std::vector<ValueId>& retired() const { return retired_; }

  /// Picks a visible value, most often a recent one.
  ValueId pick();
  /// Picks one of the first parameters.
  ValueId pick_input() { return visible_[choices_.index_below(function_.body.params.size())]; }
  Value pick(const std::function<bool(ValueId)>& suits);
  /// Picks a value whose shape broadcasts to `shape`.
  Value pick_broadcasting_to(const Shape& shape);

  /// Picks a value with that dtype, shape and strides.
  Value pick_like(const TensorType& type);
  /// Picks a value that may be in the same storage.
  ValueId pick_alias_of(ValueId value);

  const std::vector<Region>& regions_of(ValueId value) const { return regions_[value]; }
  /// The whole of each storage that the values may be in.
  std::vector<Region> storages_of(const std::vector<ValueId>& values) const;
  bool may_share_storage(ValueId a, ValueId b) const;
  bool may_overlap(ValueId a, ValueId b) const;
  bool may_be_written(ValueId value) const { return lies_in(written_, value); }
  /// The bytes of the storage, or 0 if they are not known.
  int64_t bytes_of(StorageId storage) const {
    return storage_bytes_.contains(storage) ? storage_bytes_.at(storage) : 0;
  }
  void set_bytes_of(StorageId storage, int64_t bytes) { storage_bytes_[storage] = bytes; }
  bool has_side_effects() const { return has_side_effects_; }

  /// These are the names of the recipes that were woven in.
  std::set<std::string_view>& recipes() { return recipes_; }

 private:
  Value add_node(Node node);
  void record(Node node);
  void follow_gradient(const Node& node);
  bool lies_in(const std::set<StorageId>& storages, ValueId value) const;
  void add_storages_of(ValueId value, std::set<StorageId>& storages) const;
  std::optional<std::vector<std::vector<Region>>> regions_of_results(const Node& node,
                                                                     const std::vector<TensorType>& types) const;

  Choices& choices_;
  const Swarm& swarm_;
  Part part_;
  Function function_;
  Block* block_ = &function_.body;
  size_t depth_ = 0;
  TypeTable types_;
  IdVector<ValueId, std::vector<Region>> regions_;  ///< A storage has the number of its first value.
  std::vector<ValueId> visible_;
  std::vector<ValueId> retired_;
  std::set<ValueId> used_;
  std::set<ValueId> kept_;
  std::set<StorageId> written_;
  std::map<StorageId, int64_t> storage_bytes_;
  std::vector<Node> history_;
  std::vector<LateInput> late_inputs_;
  std::vector<ValueId> leaves_;
  std::set<StorageId> differentiable_;
  std::set<StorageId> kept_for_backward_;
  std::set<std::string_view> recipes_;
  bool has_side_effects_ = false;
  int64_t statements_ = 0;
  int64_t largest_tensor_ = 0;
};

/// The statement, unless the arguments do not fit the operator.
std::optional<Node> try_node(Op op, ArgumentList args, std::vector<Keyword> keywords = {});

inline Argument integer(int64_t number) { return {number}; }

}  // namespace fuseproof::fuzz
