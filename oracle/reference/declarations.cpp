#include "oracle/reference/declarations.h"

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/ir/custom_op.h"
#include "oracle/reference/calls.h"
#include "oracle/reference/operators.h"

namespace fuseproof::reference {
namespace {

/// Follows each tensor of a body back to the parameters and fresh results that it may be a view of. Each parameter
/// counts as a storage of its own, so a write to the wrong one is found even where the caller passes one tensor twice.
class Audit {
 public:
  Audit(const Node& call, const std::vector<Tensor>& operands)
      : op_(*call.callee), body_(with_calls_entered(body_run_by(call))) {
    tensors_.resize(body_.values.size());
    origins_.resize(body_.values.size());
    for (size_t i = 0; i < operands.size(); ++i) define(body_.body.params[i], operands[i], {body_.body.params[i]});
    while (std::exchange(has_grown_, false)) walk(body_.body);
  }

  std::optional<std::string> verdict() {
    for (size_t r = 0; r < op_.results.size(); ++r) check_result(r);
    return complaint_;
  }

 private:
  bool promises_aliasing() const { return op_.kind == AliasKind::Schema || op_.kind == AliasKind::Pure; }
  bool is_param(ValueId value) const { return index_of(value) < op_.operands.size(); }

  void complain(const std::string& claim, const std::string& fact) {
    if (complaint_) return;
    complaint_ = fmt::format("{} is declared alias={}, so {}, but {}", op_.name, kAliasKindNames.at(index_of(op_.kind)),
                             claim, fact);
  }

  void define(ValueId value, const Tensor& tensor, std::set<ValueId> origins) {
    tensors_[value] = tensor;
    const size_t before = origins_[value].size();
    origins_[value].merge(origins);
    has_grown_ = has_grown_ || origins_[value].size() > before;
  }

  void flow(ValueId from, ValueId to) { define(to, tensors_[from], origins_[from]); }

  void walk(const Block& block) {
    for (const Node& node : block.nodes) {
      if (node.op == Op::For) {
        loop(node);
      } else if (node.op == Op::If) {
        for (const Block& arm : node.blocks) {
          walk(arm);
          for (size_t i = 0; i < node.results.size(); ++i) flow(arm.results[i], node.results[i]);
        }
      } else {
        statement(node);
      }
    }
  }

  void loop(const Node& node) {
    const Block& body = node.blocks[0];
    const int64_t trip_count = node.args[0].integer();
    define(body.params[0], {0, 0, {DType::I64, {}, {}}}, {body.params[0]});
    for (size_t i = 1; i < body.params.size(); ++i) flow(node.args[i].value(), body.params[i]);
    if (trip_count > 0) walk(body);
    for (size_t i = 1; trip_count > 1 && i < body.params.size(); ++i) flow(body.results[i - 1], body.params[i]);
    for (size_t i = 0; i < node.results.size(); ++i)
      flow(trip_count > 0 ? body.results[i] : body.params[i + 1], node.results[i]);
  }

  void statement(const Node& node) {
    if (node.op == Op::Print && op_.kind != AliasKind::Conservative)
      complain("it has no side effect", fmt::format("line {} prints", node.loc.line));
    if (node.in_place) check_write(node);
    if (node.results.empty()) return;
    if (node.in_place) {
      flow(node.self(), node.results[0]);
    } else if (const auto views = view_results(node, tensors_)) {
      for (size_t i = 0; i < views->size(); ++i) define(node.results[i], (*views)[i], origins_[node.self()]);
    } else {
      const std::vector<TensorType> types = result_types(node, tensors_);
      for (size_t i = 0; i < types.size(); ++i) define(node.results[i], {0, 0, types[i]}, {node.results[i]});
    }
  }

  void check_write(const Node& node) {
    for (ValueId origin : origins_[node.self()]) {
      if (!is_param(origin) || !promises_aliasing()) continue;
      if (op_.kind == AliasKind::Schema && op_.operands[index_of(origin)].is_written) continue;
      complain("it does not write " + body_.name_of(origin),
               fmt::format("{} on line {} does", node.name(), node.loc.line));
    }
  }

  void check_result(size_t r) {
    const AliasMark mark = op_.kind == AliasKind::Schema ? op_.results[r] : AliasMark{};
    if (!promises_aliasing() || mark.is_wildcard) return;
    const std::string claim =
        fmt::format("result {} {}", r, mark.sets.empty() ? "is fresh" : "aliases only what it is marked with");
    for (ValueId origin : origins_[body_.body.results[r]]) {
      if (is_param(origin) && !mark.shares_a_set_with(op_.operands[index_of(origin)]))
        complain(claim, "it shares storage with " + body_.name_of(origin));
      for (size_t other = 0; mark.sets.empty() && other < op_.results.size(); ++other) {
        if (other != r && origins_[body_.body.results[other]].contains(origin))
          complain(claim, fmt::format("it shares storage with result {}", other));
      }
    }
  }

  const CustomOp& op_;
  Function body_;
  Tensors tensors_;
  IdVector<ValueId, std::set<ValueId>> origins_;
  bool has_grown_ = true;
  std::optional<std::string> complaint_;
};

}  // namespace

std::optional<std::string> broken_claim(const Node& call, const std::vector<Tensor>& operands) {
  return Audit(call, operands).verdict();
}

}  // namespace fuseproof::reference
