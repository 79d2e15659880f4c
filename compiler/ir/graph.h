#pragma once

// The syntax of the tensor IR, which the compiler and the oracle share. A function is in SSA form, with structured
// control flow. A value names a tensor, whose storage may still be written. Nothing here says what a statement means or
// what type it has: the compiler and the oracle each work that out for themselves.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/argument.h"
#include "compiler/ir/error.h"
#include "compiler/ir/id.h"
#include "compiler/ir/ops.h"
#include "compiler/ir/shape.h"

namespace fuseproof {

struct Block;
struct CustomOp;

/// Gives the bytes of a tensor, in row-major order.
using DataReader = std::function<std::vector<uint8_t>()>;

/// One statement.
///
/// An `if` has two blocks, the second perhaps empty. A `for` has one, whose parameters are the counter and then the
/// carried values; their initial values follow the trip count in `args`. A `while` is a `for` with a condition, and its
/// block yields the next condition before the carried values.
struct Node {
  Op op = Op::Clone;
  bool in_place = false;         ///< The trailing-underscore form: it writes its first argument, and returns it.
  ArgumentList args;             ///< It has one for each parameter in the operator table, with defaults filled in.
  std::vector<ValueId> results;  ///< All of the results, or none where the statement leaves them out.
  std::vector<Block> blocks;
  SourceLoc loc;

  std::shared_ptr<const CustomOp> callee;  ///< Only a `Call` has one.
  SourceLoc inlined_at;  ///< A statement from a custom operator's body has the place of the call here.
  /// Only a `Load` has one, and only once its file has been found. The parser opens no file.
  std::shared_ptr<const DataReader> read_data = {};

  const OpInfo& info() const;
  /// The operator as it is spelled, with its underscore.
  std::string name() const;
  /// The argument of that name, or `none` where the operator has no such parameter.
  const Argument& arg(std::string_view param) const;
  /// The first argument, which must be a tensor.
  ValueId self() const { return args.at(0).value(); }
  /// The tensors among the arguments and their lists. Those used in its blocks are not included.
  std::vector<ValueId> operands() const;
  /// What `out=` names. It follows the arguments of the operator table.
  std::optional<ValueId> out() const;
  /// The tensors that the statement itself writes. Those written in its blocks or by its callee are not included.
  std::vector<ValueId> destinations() const;
};

struct Block {
  std::vector<ValueId> params;
  std::vector<Node> nodes;
  std::vector<ValueId> results;  ///< The block returns or yields these.
  SourceLoc loc;                 ///< This is the place of the `return` or `yield`, or else of the closing brace.
};

struct ValueInfo {
  std::string name;  ///< It has no '%', and is unique within the function.
  std::optional<TensorType> declared_type;
};

/// The `graph` or one `inputs` block. It has no types of its own, because they may differ from call to call.
struct Function {
  IdVector<ValueId, ValueInfo> values;
  Block body;
  SourceLoc loc;
  std::vector<ScalarParam> number_params = {};  ///< The graph takes these after its tensors.
  ArgumentList number_results = {};             ///< An `inputs` block returns these after its tensors.

  /// "%name"
  std::string name_of(ValueId value) const { return "%" + values[value].name; }
};

/// The type of each value of a function, for one call.
using TypeTable = IdVector<ValueId, TensorType>;

struct Program {
  std::vector<Function> calls;  ///< The `inputs` blocks.
  Function graph;
};

struct Keyword {
  std::string name;
  Argument value;
};

/// Builds a statement from arguments as a caller writes them, or reports why they do not fit the operator.
Node make_node(Op op, ArgumentList positional, std::vector<Keyword> keywords = {});
Node make_call(std::shared_ptr<const CustomOp> callee, ArgumentList positional, std::vector<Keyword> keywords = {});

/// The numbers of a `tensor(...)` statement in row-major order, however its lists were nested.
ArgumentList flat_data(const Argument& data);

/// Visits every statement in text order, a control statement before those in its blocks.
template <class BlockType, class Visit>
void for_each_node(BlockType& block, const Visit& visit) {
  for (auto& node : block.nodes) {
    visit(node);
    for (auto& inner : node.blocks) for_each_node(inner, visit);
  }
}

}  // namespace fuseproof
