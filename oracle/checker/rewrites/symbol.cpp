#include "oracle/checker/rewrites/symbol.h"

#include <bit>

namespace fuseproof::checker::symbol {
namespace {

Real real_of(double number) { return {std::bit_cast<uint64_t>(std::isnan(number) ? reference::kNan : number)}; }

struct Flattener {
  const reference::Tensors& tensors;
  std::vector<Attribute>& attributes;

  void operator()(ValueId value) const { attributes.emplace_back(operand(tensors[value].type)); }
  void operator()(double number) const { attributes.emplace_back(real_of(number)); }
  void operator()(const ScalarParam& param) const { internal_error("the number %{} has no value", param.name); }
  void operator()(const Formula& /*formula*/) const { internal_error("a formula has no value"); }

  void operator()(const ArgumentList& list) const {
    attributes.emplace_back(List{list.size()});
    for (const Argument& item : list) std::visit(*this, item.content);
  }

  template <class Plain>
  void operator()(const Plain& plain) const {
    attributes.emplace_back(plain);
  }
};

}  // namespace

Operand operand(const TensorType& type) { return {type.dtype, type.shape}; }

Constant constant(const reference::Element& value, DType dtype) {
  return is_float(dtype) ? Constant{dtype, real_of(value.real)} : Constant{dtype, value.integer};
}

Application application(const Node& node, const reference::Tensors& tensors, size_t result) {
  Application applied{node.op, result, {}};
  Flattener{tensors, applied.attributes}(node.args);
  return applied;
}

}  // namespace fuseproof::checker::symbol
