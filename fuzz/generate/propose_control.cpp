#include <algorithm>

#include "fuzz/generate/proposals.h"
#include "oracle/reference/overlap.h"

namespace fuseproof::fuzz {
namespace {

using Value = Draft::Value;

void fill_block(Draft& draft) {
  for (int64_t count = draft.choices().between(0, 3); count > 0; --count) propose_statement(draft);
}

/// Draws a value with the layout of `like`, which is either a fresh tensor or a reference to one that exists.
ValueId draw_yield(Draft& draft, ValueId like) {
  const TensorType type = draft.type_of(like);
  if (is_contiguous(type.shape, type.strides) && draft.choices().percent(50)) return add_successor(draft, like);
  return draft.pick_like(type).value_or(like);
}

Value draw_condition(Draft& draft) {
  Choices& choices = draft.choices();
  const Value known = draft.pick([&](ValueId value) {
    return draft.type_of(value).dtype == DType::Bool && element_count(draft.type_of(value).shape) == 1;
  });
  if (known && choices.percent(50)) return known;
  // One element of a larger tensor lies at an offset.
  const ValueId x = draft.pick();
  if (const Shape shape = draft.type_of(x).shape;
      element_count(shape) > 1 && shape.size() <= 2 && choices.percent(35)) {
    Value element =
        draft.type_of(x).dtype == DType::Bool ? x : draft.add(Op::Gt, {{x}, integer(choices.between(0, 2))});
    for (int64_t size : shape)
      element =
          element ? draft.add(Op::Select, {{*element}, integer(0), integer(choices.between(0, size - 1))}) : element;
    if (element) return element;
  }
  const Value total = draft.add(Op::Sum, {{x}});
  if (!total) return std::nullopt;
  if (const Value condition = draft.add(Op::Gt, {{*total}, integer(choices.between(-1, 20))})) return condition;
  // The target may take no number as an operand.
  const Value other = draft.add(Op::Sum, {{draft.pick()}});
  return other ? draft.add(Op::Gt, {{*total}, {*other}}) : std::nullopt;
}

/// A statement that was to give a value the right layout may be one that the target does not take.
bool have_one_layout(const Draft& draft, ValueId a, ValueId b) {
  return reference::is_same_view({0, 0, draft.type_of(a)}, {0, 0, draft.type_of(b)});
}

Value add_branch(Draft& draft, const std::function<std::vector<ValueId>(size_t)>& fill) {
  const Value condition = draft.swarm().allows(Op::If) ? draw_condition(draft) : std::nullopt;
  return condition ? add_branch_on(draft, *condition, fill) : std::nullopt;
}

std::vector<ValueId> draw_yields(Draft& draft, std::vector<ValueId> likes) {
  fill_block(draft);
  for (ValueId& value : likes) value = draw_yield(draft, value);
  return likes;
}

void finish_loop(Draft& draft, Node node, const std::vector<ValueId>& initial, const IterationBuilder& fill) {
  node.blocks.push_back(draft.nested([&](Block& block) {
    // What a later iteration yields is not known yet, so a carried value may be anything older of its dtype.
    for (ValueId value : initial) {
      std::vector<ValueId> suspects = draft.visible();
      std::erase_if(suspects, [&](ValueId other) { return draft.type_of(other).dtype != draft.type_of(value).dtype; });
      node.args.push_back({value});
      block.params.push_back(draft.declare(draft.type_of(value), draft.storages_of(suspects)));
    }
    const ValueId counter = draft.declare_fresh({DType::I64, {}, {}});
    block.results = fill(counter, block.params);
    for (size_t i = 0; i < block.results.size(); ++i) {
      if (!have_one_layout(draft, block.results[i], block.params[i])) block.results[i] = block.params[i];
    }
    block.params.insert(block.params.begin(), counter);
    if (node.op == Op::While) block.results.insert(block.results.begin(), draw_condition(draft).value_or(node.self()));
  }));
  std::vector<ValueId> suspects = node.blocks[0].results;
  if (node.op == Op::While || node.args[0].integer() == 0)
    suspects.insert(suspects.end(), initial.begin(), initial.end());
  for (ValueId value : initial)
    node.results.push_back(draft.declare(draft.type_of(value), draft.storages_of(suspects)));
  draft.add_control(std::move(node));
}

/// The carried values are of one layout, and change places in each iteration.
void propose_rotation(Draft& draft) {
  Choices& choices = draft.choices();
  const ValueId model = add_successor(draft, draft.pick());
  std::vector<ValueId> initial(static_cast<size_t>(choices.between(2, 6)));
  for (ValueId& value : initial) value = draw_yield(draft, model);
  add_loop(draft, choices.between(2, 7), initial, [&](ValueId /*counter*/, const std::vector<ValueId>& carried) {
    std::vector<ValueId> yielded = carried;
    std::ranges::rotate(yielded, yielded.begin() + 1);
    if (choices.percent(30)) std::swap(yielded[0], yielded[choices.index_below(yielded.size())]);
    for (ValueId& value : yielded) {
      if (choices.percent(20)) value = add_successor(draft, value);
    }
    if (draft.swarm().has(Feature::Writes) && choices.percent(70)) propose_write_to(draft, choices.one_of(carried));
    return yielded;
  });
}

}  // namespace

ValueId add_successor(Draft& draft, ValueId like) {
  const TensorType type = draft.type_of(like);
  const Op op = draft.choices().one_of({Op::Add, Op::Add, Op::Mul, Op::Maximum});
  const ValueId other = draft.pick_broadcasting_to(type.shape).value_or(like);
  const Value mixed =
      is_float(type.dtype) || !is_float(draft.type_of(other).dtype) ? draft.add(op, {{like}, {other}}) : std::nullopt;
  if (mixed && draft.type_of(*mixed).dtype == type.dtype) return *mixed;
  return draft.add(Op::To, {{mixed.value_or(like)}, {type.dtype}, {false}, {true}}).value_or(like);
}

Draft::Value add_branch_on(Draft& draft, ValueId condition, const std::function<std::vector<ValueId>(size_t)>& fill) {
  const TensorType type = draft.type_of(condition);
  // No gradient can be taken through a branch.
  if (!draft.swarm().allows(Op::If) || !draft.leaves().empty() || type.dtype != DType::Bool ||
      element_count(type.shape) != 1)
    return std::nullopt;
  Node node = make_node(Op::If, {{condition}});
  for (size_t arm = 0; arm < 2; ++arm)
    node.blocks.push_back(draft.nested([&](Block& block) { block.results = fill(arm); }));
  const auto agree = [&](ValueId a, ValueId b) { return have_one_layout(draft, a, b); };
  if (!std::ranges::equal(node.blocks[0].results, node.blocks[1].results, agree)) {
    for (Block& arm : node.blocks) arm.results.clear();
  }
  for (size_t i = 0; i < node.blocks[0].results.size(); ++i) {
    const ValueId first = node.blocks[0].results[i];
    node.results.push_back(draft.declare(draft.type_of(first), draft.storages_of({first, node.blocks[1].results[i]})));
  }
  const Value result = node.results.empty() ? std::nullopt : Value(node.results[0]);
  draft.add_control(std::move(node));
  return result;
}

Draft::Value add_choice_between(Draft& draft, ValueId a, ValueId b) {
  return add_branch(draft, [&](size_t arm) { return std::vector{arm == 0 ? a : b}; });
}

void add_loop(Draft& draft, int64_t trip_count, const std::vector<ValueId>& initial, const IterationBuilder& fill) {
  if (draft.swarm().allows(Op::For)) finish_loop(draft, make_node(Op::For, {integer(trip_count)}), initial, fill);
}

void propose_loop_round(Draft& draft, const std::function<void()>& fill) {
  const Value zero = draft.add(Op::Zeros, {Argument::list_of({}), {DType::F64}});
  if (!zero) return;
  add_loop(draft, draft.choices().between(1, 3), {*zero},
           [&](ValueId /*counter*/, const std::vector<ValueId>& carried) {
             const size_t outside = draft.visible().size();
             fill();
             Value total = carried[0];
             for (ValueId value :
                  std::vector(draft.visible().begin() + static_cast<ptrdiff_t>(outside), draft.visible().end())) {
               const Value sum = draft.is_used(value) ? std::nullopt : draft.add(Op::Sum, {{value}});
               if (sum && total) total = draft.add(Op::Add, {{*total}, {*sum}});
             }
             return std::vector{total.value_or(carried[0])};
           });
}

void propose_control(Draft& draft) {
  Choices& choices = draft.choices();
  if (draft.depth() >= kDeepestNesting || (draft.depth() + 1 == kDeepestNesting && choices.percent(60))) return;
  std::vector<ValueId> likes(choices.one_of<size_t>({0, 1, 1, 1, 2, 2, 3}));
  for (ValueId& like : likes) like = draft.pick();
  const auto iterate = [&](ValueId /*counter*/, const std::vector<ValueId>& carried) {
    return draw_yields(draft, carried);
  };
  const int64_t kind = choices.between(0, 9);
  if (kind < 4) {
    add_branch(draft, [&](size_t /*arm*/) { return draw_yields(draft, likes); });
  } else if (kind < 8) {
    add_loop(draft, choices.one_of<int64_t>({0, 1, 2, 2, 3, 3, 4, 5}), likes, iterate);
  } else if (kind == 8) {
    propose_rotation(draft);
  } else if (const Value condition =
                 draft.swarm().allows(Op::While) && draft.leaves().empty() ? draw_condition(draft) : std::nullopt) {
    finish_loop(draft, make_node(Op::While, {{*condition}, integer(choices.between(1, 4))}), likes, iterate);
  }
}

}  // namespace fuseproof::fuzz
