#include "compiler/derived/tape.h"

#include <algorithm>
#include <ranges>

#include "compiler/derived/derivatives.h"

namespace fuseproof::derived {
namespace {

using enum Op;

/// Autograd adds the terms of an adjoint in an order of its own, and rounds each partial sum to the dtype.
constexpr Slack kOfATerm{4, 1};

bool cuts_the_gradient(const Node& view) {
  return view.op == Detach || (view.op == Op::View && !view.arg("dtype").is_none());
}

/// The operands whose values the result depends on smoothly. A magnitude and the model of `zeros_like` are none.
std::vector<ValueId> differentiable_operands(const Node& node) {
  if (node.info().family == Family::Create) return {};
  return node.op == Within ? std::vector{node.self()} : node.operands();
}

Argument flat(Builder& b, const Argument& x) { return b(Reshape, x, Shape{element_count(b.shape(x))}); }

}  // namespace

Tape::Tape(Builder& builder, const std::vector<ValueId>& leaves)
    : b_(builder), leaves_(leaves.begin(), leaves.end()), active_(leaves_) {
  const std::vector<ValueId>& params = b_.function().body.params;
  for (ValueId param : params) storages_[param] = params[0];
  b_.set_listener({[this](const Node& node) { before(node); }, [this](const Node& node) { after(node); }});
}

ValueId Tape::base_of(ValueId value) const {
  for (auto view = views_.find(value); view != views_.end(); view = views_.find(value))
    value = view->second.node.self();
  return value;
}

std::optional<ValueId> Tape::storage_of(ValueId value) const {
  const auto found = storages_.find(value);
  return found == storages_.end() ? value : found->second;
}

void Tape::save_before_write(std::optional<ValueId> storage) {
  std::map<ValueId, ValueId> copies;
  const auto save = [&](ValueId& value) {
    if (saved_copies_.contains(value) || (storage && storage_of(value) && storage_of(value) != storage)) return;
    const auto [copy, is_new] = copies.try_emplace(value);
    if (is_new) saved_copies_.insert(copy->second = b_(Clone, value).value());
    value = copy->second;
  };
  for (Entry& entry : entries_) {
    if (!reads_forward_values(entry.node)) continue;
    for_each_leaf(entry.saved.args, [&](Argument& argument) {
      if (argument.is_value()) save(std::get<ValueId>(argument.content));
    });
    for (ValueId& result : entry.saved.results) save(result);
  }
}

/// A branch or a call may write anything and return anything, and nothing that it uses may depend on a leaf.
void Tape::pass_over(const Node& node) {
  const auto require_constant = [&](const Node& inner) {
    std::vector<ValueId> used = inner.operands();
    for (const Block& block : inner.blocks) used.insert(used.end(), block.results.begin(), block.results.end());
    if (std::ranges::any_of(used, [&](ValueId value) { return is_active(value); }))
      unsupported({}, "a gradient cannot be taken through an if, a while or a custom operator");
  };
  require_constant(node);
  for (const Block& block : node.blocks) for_each_node(block, require_constant);
  save_before_write(std::nullopt);
  for (ValueId result : node.results) storages_[result] = std::nullopt;
}

void Tape::before(const Node& node) {
  if (node.info().family == Family::Effect) return;
  if (node.callee || !node.blocks.empty()) {
    pass_over(node);
    return;
  }
  if (!node.in_place && b_.is_view(node)) {
    for (size_t i = 0; i < node.results.size(); ++i) {
      storages_[node.results[i]] = storage_of(node.self());
      if (!cuts_the_gradient(node)) views_[node.results[i]] = {node, i};
    }
    return;
  }

  Entry entry{node, node, {}};
  entry.saved.results.clear();
  for (ValueId operand : differentiable_operands(node)) {
    if (is_active(operand)) entry.active.insert(operand);
  }
  const ValueId result = node.in_place ? node.self() : node.results[0];
  if (node.in_place && leaves_.contains(base_of(result)))
    bad_input({}, "{}: {} is written before a gradient is taken by it", node.name(),
              b_.function().name_of(base_of(result)));
  is_recording_statement_ = !entry.active.empty() && is_float(b_.dtype({result}));
  if (is_recording_statement_ && node.in_place && !storage_of(result))
    unsupported({}, "a gradient cannot be taken through a write to the result of an if, a while or a custom operator");
  if (is_recording_statement_) entries_.push_back(std::move(entry));
  if (node.in_place) save_before_write(storage_of(result));
}

void Tape::after(const Node& node) {
  if (!std::exchange(is_recording_statement_, false)) return;
  entries_.back().saved.results = node.in_place ? std::vector{node.self()} : node.results;
  active_.insert(base_of(entries_.back().saved.results[0]));
}

Argument Tape::positions_of(ValueId value) {
  if (const auto found = positions_.find(value); found != positions_.end()) return found->second;
  const Shape shape = b_.shape({value});
  const auto view = views_.find(value);
  if (view == views_.end()) return positions_[value] = b_(Op::View, b_(Arange, element_count(shape)), shape);

  Node node = view->second.node;
  // Only then are the positions laid out in their storage as the values are in theirs.
  if (node.op == AsStrided && storages_.contains(node.self()))
    unsupported({}, "a gradient can be taken through as_strided only of a fresh tensor");
  node.args[0] = positions_of(node.self());
  if (node.op == To || node.op == Contiguous) return node.args[0];
  if (node.op == Op::View) node = make_node(Reshape, {node.args[0], node.args[1]});
  const Argument taken = b_.add(std::move(node));
  return positions_[value] = taken.is_value() ? taken : taken.as<ArgumentList>()[view->second.result];
}

/// Gives the adjoint of a value that a statement made or wrote, and leaves zeros in its place.
std::optional<Argument> Tape::take_adjoint(ValueId value) {
  const ValueId base = base_of(value);
  const auto found = adjoints_.find(base);
  if (found == adjoints_.end()) return std::nullopt;
  if (base == value) return adjoints_.extract(found).mapped();
  const Argument all = flat(b_, found->second);
  const Argument where = flat(b_, positions_of(value));
  found->second = b_(Op::View, b_(Scatter, all, 0, where, 0), b_.shape({base}));
  return b_(Op::View, b_(IndexSelect, all, 0, where), b_.shape({value}));
}

void Tape::add_to_adjoint(ValueId value, Argument term) {
  term = b_(To, summed_to(b_, term, b_.shape({value})), b_.dtype({value}));
  const ValueId base = base_of(value);
  const Shape shape = b_.shape({base});
  if (base != value) term = b_(Op::View, sent_back(b_, term, positions_of(value), element_count(shape)), shape);
  const auto [adjoint, is_first] = adjoints_.try_emplace(base, term);
  if (is_first) return;
  const Argument earlier = b_.within(adjoint->second, kOfATerm);
  adjoint->second = b_(Add, earlier, b_.within(term, kOfATerm));
}

void Tape::differentiate(const Entry& entry) {
  const std::optional<Argument> adjoint = take_adjoint(entry.node.in_place ? entry.node.self() : entry.node.results[0]);
  if (!adjoint) return;
  const std::vector<ValueId> operands = differentiable_operands(entry.node);
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!entry.active.contains(operands[i])) continue;
    add_to_adjoint(operands[i], located_at(entry.node.loc, [&] { return derivative(b_, entry.saved, i, *adjoint); }));
  }
}

ArgumentList Tape::gradients(const Node& grad) {
  const Builder::Listener listener = b_.set_listener({});
  const auto& outputs = grad.arg("outputs").as<ArgumentList>();
  adjoints_.clear();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!is_active(outputs[i].value()))
      bad_input({}, "grad: {} depends on no parameter by which a gradient is taken",
                b_.function().name_of(outputs[i].value()));
    add_to_adjoint(outputs[i].value(), grad.arg("grad_outputs").as<ArgumentList>()[i]);
  }
  for (const Entry& entry : std::views::reverse(entries_)) differentiate(entry);

  ArgumentList results;
  for (const Argument& input : grad.arg("inputs").as<ArgumentList>()) {
    const auto adjoint = adjoints_.find(input.value());
    // Which elements are NaN depends on how a derivative is spelled, as in `g * mask` and `where(mask, g, 0)`. So
    // does the sign of a zero, even that of an unused input, through which a compiler may send zeros.
    results.push_back(adjoint == adjoints_.end() ? b_.if_finite(b_(ZerosLike, input))
                                                 : b_(Clone, b_.if_finite(adjoint->second)));
  }
  b_.set_listener(listener);
  return results;
}

}  // namespace fuseproof::derived
