// Carries types through a function: its parameters, its statements and its blocks.

#include "compiler/types/infer.h"

#include "compiler/types/axes.h"

namespace fuseproof {
namespace {

bool same_layout(const TensorType& a, const TensorType& b) {
  if (a.dtype != b.dtype || a.shape != b.shape) return false;
  if (element_count(a.shape) == 0) return true;
  for (size_t axis = 0; axis < a.shape.size(); ++axis) {
    if (a.shape[axis] != 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

void require_yields(const std::vector<TensorType>& yielded, const std::vector<TensorType>& expected, SourceLoc loc,
                    std::string_view expected_by) {
  if (yielded.size() != expected.size()) {
    bad_input(loc, "this block yields {} values, but {} has {}", yielded.size(), expected_by, expected.size());
  }
  for (size_t i = 0; i < yielded.size(); ++i) {
    if (same_layout(yielded[i], expected[i])) continue;
    bad_input(loc, "this block yields {} with strides {}, but {} has {} with strides {}", to_string(yielded[i]),
              to_string(yielded[i].strides), expected_by, to_string(expected[i]), to_string(expected[i].strides));
  }
}

std::vector<TensorType> infer_block(const Block& block, const std::vector<TensorType>& arguments, TypeTable& types);

void require_condition(const Node& node, const TensorType& type, SourceLoc loc) {
  if (type.dtype != DType::Bool || element_count(type.shape) != 1)
    bad_input(loc, "{}: the condition must be a bool tensor of one element, but is {}", node.name(), to_string(type));
}

std::vector<TensorType> infer_if(const Node& node, TypeTable& types) {
  require_condition(node, types[node.self()], node.loc);
  std::vector<TensorType> results = infer_block(node.blocks[0], {}, types);
  require_yields(infer_block(node.blocks[1], {}, types), results, node.blocks[1].loc, "the other branch");
  return results;
}

std::vector<TensorType> infer_loop(const Node& node, TypeTable& types) {
  std::vector<TensorType> carried;
  for (ValueId initial : node.operands()) carried.push_back(types[initial]);
  const auto take_condition = [&](std::vector<TensorType>& values, SourceLoc loc) {
    if (node.op != Op::While) return;
    if (values.empty()) bad_input(loc, "while: the block must yield the next condition, and then the carried values");
    require_condition(node, values.front(), loc);
    values.erase(values.begin());
  };
  take_condition(carried, node.loc);
  std::vector<TensorType> arguments = carried;
  arguments.insert(arguments.begin(), TensorType::contiguous(DType::I64, {}));
  std::vector<TensorType> yielded = infer_block(node.blocks[0], arguments, types);
  take_condition(yielded, node.blocks[0].loc);
  require_yields(yielded, carried, node.blocks[0].loc, "the loop's 'with'");
  return carried;
}

std::vector<TensorType> infer_node(const Node& node, TypeTable& types) {
  if (node.op == Op::If) return infer_if(node, types);
  if (node.op == Op::For || node.op == Op::While) return infer_loop(node, types);
  return infer_results(node, types);
}

std::vector<TensorType> infer_block(const Block& block, const std::vector<TensorType>& arguments, TypeTable& types) {
  for (size_t i = 0; i < arguments.size(); ++i) types[block.params[i]] = arguments[i];
  for (const Node& node : block.nodes) {
    std::vector<TensorType> results = infer_node(node, types);
    if (!node.results.empty() && node.results.size() != results.size()) {
      bad_input(node.loc, "{} has {} results here, but {} are named", node.name(), results.size(), node.results.size());
    }
    for (size_t i = 0; i < node.results.size(); ++i) types[node.results[i]] = std::move(results[i]);
  }
  std::vector<TensorType> results;
  results.reserve(block.results.size());
  for (ValueId result : block.results) results.push_back(types[result]);
  return results;
}

}  // namespace

TypeTable infer_types(const Function& function, const std::vector<TensorType>& arguments) {
  const std::vector<ValueId>& params = function.body.params;
  if (params.size() != arguments.size()) {
    bad_input(function.loc, "the graph takes {} arguments, but is given {}", params.size(), arguments.size());
  }
  for (size_t i = 0; i < params.size(); ++i) {
    located_at(function.loc, [&] { require_valid_shape(arguments[i].shape); });
    const auto& declared = function.values[params[i]].declared_type;
    if (declared && (declared->dtype != arguments[i].dtype || declared->shape != arguments[i].shape)) {
      bad_input(function.loc, "{} is declared as {}, but is given {}", function.name_of(params[i]),
                to_string(*declared), to_string(arguments[i]));
    }
  }
  TypeTable types(function.values.size());
  infer_block(function.body, arguments, types);
  return types;
}

}  // namespace fuseproof
