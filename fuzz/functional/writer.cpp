#include "fuzz/functional/writer.h"

#include "compiler/types/infer.h"

namespace fuseproof::fuzz::functional {

ValueId Writer::declare(DType dtype, const Shape& shape) {
  // A loop's body is written again whenever it turns out to carry more, so a deep nest could go on for very long.
  constexpr size_t kMostValues = 2'000'000;
  if (types_.size() == kMostValues) unsupported({}, "its functional form takes more than {} values", kMostValues);
  types_.add(TensorType::contiguous(dtype, shape));
  return function_.values.add({name_, std::nullopt});
}

std::vector<ValueId> Writer::add(Node node, const std::vector<TensorType>& results) {
  if (node.loc.line == 0) node.loc = loc_;
  node.results.clear();
  for (const TensorType& result : results) node.results.push_back(declare(result.dtype, result.shape));
  return block_->nodes.emplace_back(std::move(node)).results;
}

std::vector<ValueId> Writer::add(Node node) {
  const std::vector<TensorType> results = infer_results(node, types_);
  return add(std::move(node), results);
}

ValueId Writer::filled(const TensorType& type, const Argument& number) {
  return (*this)(type, Op::Full, type.shape, number, type.dtype);
}

ValueId Writer::tensor_of(const Flag& flag) {
  return flag.is_value() ? flag.value() : filled(TensorType::contiguous(DType::Bool, {}), flag);
}

void Writer::inside(Block& block, const std::function<void()>& fill) {
  Block* outer = std::exchange(block_, &block);
  fill();
  block_ = outer;
}

ValueId Writer::select(const Flag& flag, const std::function<ValueId()>& then,
                       const std::function<ValueId()>& otherwise) {
  if (!flag.is_value()) return flag.as<bool>() ? then() : otherwise();
  Node branch = make_node(Op::If, {flag});
  // The proof pairs branches by their places, and none of the source's is in column 0.
  branch.loc = {loc_.line, 0};
  for (const auto* arm : {&then, &otherwise}) {
    Block& block = branch.blocks.emplace_back();
    inside(block, [&] { block.results = {(*arm)()}; });
  }
  const TensorType result = type(branch.blocks[0].results[0]);
  return add(std::move(branch), {result}).front();
}

Flag Writer::select(const Flag& flag, const Flag& then, const Flag& otherwise) {
  if (!flag.is_value()) return flag.as<bool>() ? then : otherwise;
  if (then == otherwise) return then;
  if (then == Flag{true} && otherwise == Flag{false}) return flag;
  return {select(flag, [&] { return tensor_of(then); }, [&] { return tensor_of(otherwise); })};
}

}  // namespace fuseproof::fuzz::functional
