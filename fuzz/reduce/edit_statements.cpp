// Edits that remove or replace statements and blocks.

#include <algorithm>
#include <set>

#include "compiler/ir/custom_op.h"
#include "compiler/passes/inline_calls.h"
#include "fuzz/reduce/edits.h"

namespace fuseproof::fuzz {
namespace {

using Values = std::set<ValueId>;

bool has_effects(const Node& node) {
  const auto has_any = [](const Block& block) { return std::ranges::any_of(block.nodes, has_effects); };
  return !node.destinations().empty() || node.callee || node.op == Op::Print ||
         std::ranges::any_of(node.blocks, has_any);
}

/// Removes the statements that read a value that is gone, and so on down the block.
void remove_readers(Block& block, Values& gone) {
  const auto is_gone = [&](ValueId value) { return gone.contains(value); };
  std::vector<Node> kept;
  for (Node& node : block.nodes) {
    bool is_broken = std::ranges::any_of(node.operands(), is_gone);
    for (Block& inner : node.blocks) {
      remove_readers(inner, gone);
      is_broken = is_broken || std::ranges::any_of(inner.results, is_gone);
    }
    if (is_broken) {
      gone.insert(node.results.begin(), node.results.end());
    } else {
      kept.push_back(std::move(node));
    }
  }
  block.nodes = std::move(kept);
}

/// Removes `count` statements from the site on, with all that depends on them. Only the graph can lose results.
void remove_with_readers(Candidate& candidate, const Site& site, size_t count) {
  Values gone;
  const auto end = std::ranges::next(site.position(), static_cast<ptrdiff_t>(count), site.block.nodes.end());
  for (auto node = site.position(); node != end; ++node) gone.insert(node->results.begin(), node->results.end());
  site.block.nodes.erase(site.position(), end);
  remove_readers(site.function.body, gone);
  if (&site.function == &candidate.graph())
    std::erase_if(site.function.body.results, [&](ValueId value) { return gone.contains(value); });
}

void remove_unused_in(Block& block, Values& used) {
  used.insert(block.results.begin(), block.results.end());
  const auto is_needed = [&](ValueId value) { return used.contains(value); };
  for (size_t index = block.nodes.size(); index-- > 0;) {
    Node& node = block.nodes[index];
    if (!has_effects(node) && std::ranges::none_of(node.results, is_needed)) {
      erase_at(block.nodes, index);
      continue;
    }
    for (ValueId operand : node.operands()) used.insert(operand);
    for (Block& inner : node.blocks) remove_unused_in(inner, used);
  }
}

/// Puts a statement in the place of another, whose result it takes over.
void replace_statement(Node& old, Op op, ArgumentList args, std::vector<Keyword> keywords = {}) {
  Node node = make_node(op, std::move(args), std::move(keywords));
  node.in_place = node.in_place || old.in_place;
  node.results = old.results;
  old = std::move(node);
}

/// The block takes the place of the statement, and the values that it yields replace the statement's results.
void splice(const Site& site, const Block& block) {
  const std::vector<ValueId> results = site.node().results;
  site.block.nodes.insert(site.block.nodes.erase(site.position()), block.nodes.begin(), block.nodes.end());
  for (size_t i = 0; i < results.size(); ++i) replace_uses(site.function, results[i], block.results[i]);
}

/// Replaces the statement by one arm of an `if`, or by the first iteration of a loop.
void run_once(const Site& site, size_t which) {
  const Node& control = site.node();
  std::vector<ValueId> initial = control.operands();
  Block block = control.blocks[which];
  if (control.op == Op::While) {
    erase_at(initial, 0);
    erase_at(block.results, 0);
  }
  if (control.op != Op::If && is_used(site.function, block.params[0])) {
    block.nodes.insert(block.nodes.begin(), make_node(Op::Tensor, {{int64_t{0}}}));
    block.nodes[0].results = {block.params[0]};
  }
  splice(site, block);
  for (size_t i = 1; i < block.params.size(); ++i) replace_uses(site.function, block.params[i], initial[i - 1]);
}

/// What read a carried value reads its initial value instead.
void drop_carried(Function& function, Node& loop, size_t index) {
  const size_t position = loop.info().params.size() + index;
  const ValueId initial = loop.args[position].value();
  replace_uses(function, loop.blocks[0].params[index + 1], initial);
  if (!loop.results.empty()) replace_uses(function, loop.results[index], initial);
  erase_at(loop.args, position);
  erase_at(loop.blocks[0].params, index + 1);
}

/// The graph stops returning it too.
void drop_result(Candidate& candidate, const Site& site, size_t index) {
  std::vector<ValueId>& results = site.node().results;
  if (results.empty()) return;
  if (&site.function == &candidate.graph()) std::erase(site.function.body.results, results[index]);
  erase_at(results, index);
}

}  // namespace

bool remove_unused(Candidate& candidate) {
  for (Function* function : candidate.functions()) {
    if (!candidate.is_chosen()) continue;
    Values used;
    remove_unused_in(function->body, used);
    return true;
  }
  return false;
}

bool remove_many(Candidate& candidate) {
  Block& body = candidate.graph().body;
  for (size_t count = (body.nodes.size() + 1) / 2; count > 2; count = (count + 1) / 2) {
    for (size_t part = (body.nodes.size() + count - 1) / count; part-- > 0;) {
      if (!candidate.is_chosen()) continue;
      remove_with_readers(candidate, {candidate.graph(), body, part * count}, count);
      return true;
    }
  }
  return false;
}

bool remove_statement(Candidate& candidate) {
  Block& body = candidate.graph().body;
  for (const Site& site : candidate.sites()) {
    // Returning its operands keeps alive what only this statement used.
    for (const bool returns_operands : {false, true}) {
      if ((returns_operands && &site.block != &body) || !candidate.is_chosen()) continue;
      for (ValueId operand : returns_operands ? site.node().operands() : std::vector<ValueId>()) {
        if (std::ranges::count(body.results, operand) == 0) body.results.push_back(operand);
      }
      remove_with_readers(candidate, site, 1);
      return true;
    }
  }
  return false;
}

bool bypass_statement(Candidate& candidate) {
  for (const Site& site : candidate.sites()) {
    if (site.node().results.empty()) continue;
    for (ValueId operand : site.node().operands()) {
      if (!candidate.is_chosen()) continue;
      for (ValueId result : site.node().results) replace_uses(site.function, result, operand);
      erase_at(site.block.nodes, site.index);
      return true;
    }
  }
  return false;
}

bool make_constant(Candidate& candidate) {
  for (const Site& site : candidate.sites()) {
    Node& node = site.node();
    if (node.results.size() != 1 || node.in_place) continue;
    // An `arange` is the plainest data whose elements differ, and makes a valid index too.
    for (Op op : {Op::Arange, Op::Ones, Op::Zeros}) {
      if (!candidate.is_chosen()) continue;
      const TypeTable types = candidate.types_of(site.function);
      if (!types.contains(node.results[0])) return true;
      const auto& [dtype, shape, strides] = types[node.results[0]];
      if (op == Op::Arange && shape.size() != 1) return true;
      replace_statement(node, op, {op == Op::Arange ? Argument{shape[0]} : Argument::list_of(shape)},
                        {{"dtype", {dtype}}});
      return true;
    }
  }
  return false;
}

bool flatten_block(Candidate& candidate) {
  for (const Site& site : candidate.sites()) {
    for (size_t which = 0; which < site.node().blocks.size(); ++which) {
      if (!candidate.is_chosen()) continue;
      run_once(site, which);
      return true;
    }
  }
  return false;
}

bool drop_yield(Candidate& candidate) {
  for (const Site& site : candidate.sites()) {
    Node& node = site.node();
    const size_t conditions = node.op == Op::While ? 1 : 0;
    for (size_t index = node.blocks.empty() ? 0 : node.blocks[0].results.size() - conditions; index-- > 0;) {
      if (!candidate.is_chosen()) continue;
      if (node.op != Op::If) drop_carried(site.function, node, index);
      for (Block& block : node.blocks) erase_at(block.results, conditions + index);
      drop_result(candidate, site, index);
      return true;
    }
  }
  return false;
}

bool inline_call(Candidate& candidate) {
  for (const Site& site : sites_of(candidate.graph())) {
    if (!site.node().callee || !candidate.is_chosen()) continue;
    Function alone{site.function.values, {{}, {site.node()}, site.node().results, {}}, {}};
    inline_calls(alone);
    site.function.values = std::move(alone.values);
    splice(site, alone.body);
    return true;
  }
  return false;
}

bool shorten_lists(Candidate& candidate) {
  for (const Site& site : candidate.sites()) {
    Node& node = site.node();
    if (node.info().family != Family::Foreach && node.op != Op::Grad) continue;
    // The places of these lists go together, and those of the first with the results.
    std::vector<std::vector<size_t>> groups = {{1}, {0, 2}};
    if (node.op != Op::Grad) groups = {{0, 1, 2}};
    for (const std::vector<size_t>& group : groups) {
      for (size_t place = node.args[group[0]].as<ArgumentList>().size(); place-- > 0;) {
        if (!candidate.is_chosen()) continue;
        for (size_t position : group) {
          auto* list = position < node.args.size() ? std::get_if<ArgumentList>(&node.args[position].content) : nullptr;
          if (list != nullptr) erase_at(*list, place);
        }
        if (group == groups[0]) drop_result(candidate, site, place);
        return true;
      }
    }
  }
  return false;
}

bool drop_out(Candidate& candidate) {
  for (const Site& site : sites_of(candidate.graph())) {
    Node& node = site.node();
    if (!node.out() || !candidate.is_chosen()) continue;
    node.args.pop_back();
    if (node.results.empty()) node.results = {add_value(site.function)};
    if (&site.block == &site.function.body) site.block.results.push_back(node.results[0]);
    return true;
  }
  return false;
}

bool simplify_operator(Candidate& candidate) {
  for (const Site& site : candidate.sites()) {
    Node& node = site.node();
    const std::vector<ValueId> operands = node.operands();
    if (!node.blocks.empty()) continue;
    if (node.in_place && node.args[0].is_value() && candidate.is_chosen()) {
      replace_statement(node, Op::Zero, {node.args[0]});
      return true;
    }
    for (ValueId operand : operands) {
      if (!candidate.is_chosen()) continue;
      replace_statement(node, Op::Neg, {{operand}});
      return true;
    }
    for (size_t other = 1; other < operands.size(); ++other) {
      if (!candidate.is_chosen()) continue;
      replace_statement(node, node.in_place ? Op::Copy : Op::Add, {{operands[0]}, {operands[other]}});
      return true;
    }
    if (node.info().family == Family::Reduce && !node.arg("dim").is_symbolic() && candidate.is_chosen()) {
      replace_statement(node, Op::Sum, {node.args[0], node.arg("dim"), node.arg("keepdim")});
      return true;
    }
  }
  return false;
}

}  // namespace fuseproof::fuzz
