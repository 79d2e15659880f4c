// The programs that a target takes. The generator makes no others for it, and it is sent no others.

#pragma once

#include <bitset>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "compiler/ir/graph.h"
#include "compiler/ir/named.h"
#include "compiler/plan/call.h"

namespace fuseproof::fuzz {

/// What a program may need of a target besides operators and dtypes. The protocol calls these `features`.
enum class Capability : uint8_t {
  Mutation,
  Broadcasting,
  Promotion,
  NumberOperands,
  OptionalArguments,
  DtypeViews,
  EmptyTensors,
  ScalarTensors,
  StridedInputs,
  SharedInputs,
  SeveralCalls,
  NumberArguments,
  OutArguments,
};

/// A worker that lists no features is given those up to `several-calls`. A later one must be asked for by name.
inline constexpr auto kCapabilities = std::to_array<Named<Capability>>({
    {Capability::Mutation, "mutation"},
    {Capability::Broadcasting, "broadcasting"},
    {Capability::Promotion, "promotion"},
    {Capability::NumberOperands, "number-operands"},
    {Capability::OptionalArguments, "optional-arguments"},
    {Capability::DtypeViews, "dtype-views"},
    {Capability::EmptyTensors, "empty-tensors"},
    {Capability::ScalarTensors, "scalar-tensors"},
    {Capability::StridedInputs, "strided-inputs"},
    {Capability::SharedInputs, "shared-inputs"},
    {Capability::SeveralCalls, "several-calls"},
    {Capability::NumberArguments, "number-arguments"},
    {Capability::OutArguments, "out-arguments"},
});

class Capabilities {
 public:
  /// It takes every dtype, the features that need not be asked for, and the operators with one of these kinds of
  /// support.
  explicit Capabilities(const std::set<Support>& supported = {Support::Core});

  static const Capabilities& of_our_compiler();

  /// Each replaces one part with the names that a worker has listed. A name that means nothing is bad input.
  void list_operators(std::span<const std::string> names);
  void list_dtypes(std::span<const std::string> names);
  void list_features(std::span<const std::string> names);

  bool takes(Op op, bool in_place = false) const { return forms_[place_of(op, in_place)]; }
  bool takes(DType dtype) const { return dtypes_.contains(dtype); }
  bool takes(Capability feature) const { return features_.contains(feature); }
  const std::set<DType>& dtypes() const { return dtypes_; }
  bool has_in_place_operator() const;

  /// These name something that is needed and not taken, if there is such a thing. What stands in the blocks or the
  /// body of a single statement is not looked at.
  std::optional<std::string> lack_for(const Node& node, const TypeTable& types,
                                      std::span<const TensorType> results) const;
  std::optional<std::string> lack_for(const Function& graph, std::span<const Signature> calls) const;

  bool operator==(const Capabilities&) const = default;

 private:
  using Lack = std::optional<std::string>;

  static size_t place_of(Op op, bool in_place) { return (2 * index_of(op)) + (in_place ? 1 : 0); }
  bool limits_only_operators() const;
  Lack lack_of(const std::set<Capability>& needs) const;
  Lack lack_for_type(const TensorType& type) const;
  Lack lack_for_call(const Signature& call) const;
  Lack lack_in(const Function& function, const std::vector<TensorType>& arguments) const;
  Lack lack_of_operator_in(const Function& function) const;

  std::bitset<size_t{2} << (8 * sizeof(Op))> forms_;
  std::set<DType> dtypes_;
  std::set<Capability> features_;
};

}  // namespace fuseproof::fuzz
