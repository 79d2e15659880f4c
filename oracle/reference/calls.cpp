#include "oracle/reference/calls.h"

#include "compiler/ir/custom_op.h"

namespace fuseproof::reference {
namespace {

enum class Calls : uint8_t { Entered, Kept };

/// One activation of a function: which value of the copy each of its own values is, and which numbers it was passed.
class Frame {
 public:
  Frame(const Function& function, Function& copy, Calls calls, ArgumentList passed, SourceLoc outermost_call = {})
      : function_(function),
        copy_(copy),
        calls_(calls),
        passed_(std::move(passed)),
        outermost_call_(outermost_call),
        values_(function.values.size()) {}

  Block copy_of(const Block& block) {
    Block copied{defined(block.params), {}, {}, block.loc};
    copied.results = append(block, copied.nodes);
    return copied;
  }

 private:
  std::vector<ValueId> defined(const std::vector<ValueId>& values) {
    std::vector<ValueId> fresh;
    fresh.reserve(values.size());
    for (ValueId value : values) fresh.push_back(values_[value] = copy_.values.add(function_.values[value]));
    return fresh;
  }

  ArgumentList evaluated(ArgumentList arguments) const {
    for_each_leaf(arguments, [&](Argument& argument) {
      if (argument.is_value()) {
        argument = {values_[argument.value()]};
      } else if (argument.is<ScalarParam>()) {
        // A parameter that is declared `float` is one even if the call writes an integer.
        const Argument& given = passed_[argument.as<ScalarParam>().position];
        argument = argument.as<ScalarParam>().dtype == DType::F64 ? Argument{given.real()} : given;
      }
    });
    return arguments;
  }

  /// Appends a copy of the block's statements to `output`, and returns the block's results as values of the copy.
  std::vector<ValueId> append(const Block& block, std::vector<Node>& output) {
    for (const Node& node : block.nodes) {
      if (node.callee && calls_ == Calls::Entered) {
        enter(node, output);
        continue;
      }
      Node copied{node.op, node.in_place, evaluated(node.args), {},
                  {},      node.loc,      node.callee,          site_or(node.inlined_at)};
      for (const Block& inner : node.blocks) copied.blocks.push_back(copy_of(inner));
      copied.results = defined(node.results);
      output.push_back(std::move(copied));
    }
    std::vector<ValueId> results;
    results.reserve(block.results.size());
    for (ValueId result : block.results) results.push_back(values_[result]);
    return results;
  }

  void enter(const Node& call, std::vector<Node>& output) {
    const Function& body = call.callee->body;
    Frame callee(body, copy_, calls_, evaluated(call.args), site_or(call.loc));
    const std::vector<ValueId> operands = call.operands();
    for (size_t i = 0; i < operands.size(); ++i) callee.values_[body.body.params[i]] = values_[operands[i]];
    const std::vector<ValueId> returned = callee.append(body.body, output);
    for (size_t i = 0; i < call.results.size(); ++i) values_[call.results[i]] = returned[i];
  }

  SourceLoc site_or(SourceLoc loc) const { return outermost_call_.line != 0 ? outermost_call_ : loc; }

  const Function& function_;
  Function& copy_;
  Calls calls_;
  ArgumentList passed_;
  SourceLoc outermost_call_;
  IdVector<ValueId, ValueId> values_;
};

Function copy_of(const Function& function, Calls calls, ArgumentList passed) {
  Function copy;
  copy.loc = function.loc;
  copy.body = Frame(function, copy, calls, std::move(passed)).copy_of(function.body);
  return copy;
}

}  // namespace

Function with_calls_entered(const Function& function) { return copy_of(function, Calls::Entered, {}); }

Function body_run_by(const Node& call) { return copy_of(call.callee->body, Calls::Kept, call.args); }

}  // namespace fuseproof::reference
