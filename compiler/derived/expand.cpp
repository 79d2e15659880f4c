#include "compiler/derived/expand.h"

#include <algorithm>
#include <set>

#include "compiler/derived/statement.h"
#include "compiler/derived/tape.h"
#include "compiler/ir/custom_op.h"

namespace fuseproof::derived {
namespace {

bool has_derived_statement(const Function& function) {
  bool found = false;
  for_each_node(function.body, [&](const Node& node) {
    found = found || is_derived(node) || (node.callee && has_derived_statement(node.callee->body));
  });
  return found;
}

std::vector<ValueId> values_of(const ArgumentList& tensors) {
  std::vector<ValueId> values;
  for (const Argument& tensor : tensors) values.push_back(tensor.value());
  return values;
}

/// What the expansions of one graph and of the operators that it calls have in common.
struct Job {
  Typing typing;
  Reader reader;
  NamePool operator_names = {};
};

class Expander {
 public:
  Expander(const Function& source, Job& job)
      : source_(source),
        job_(job),
        b_(job.typing, job.reader),
        copies_(source.values.size()),
        is_named_(source.values.size()) {}

  Function run(const std::vector<TensorType>& arguments, bool is_graph) {
    for (const ValueInfo& value : source_.values) b_.reserve(value.name);
    Function& function = b_.function();
    function.loc = source_.loc;
    function.number_results = source_.number_results;
    function.body.params = declare(source_.body.params, arguments);
    for (size_t i = 0; i < arguments.size(); ++i)
      function.values[function.body.params[i]].declared_type = source_.values[source_.body.params[i]].declared_type;
    if (is_graph) start_tape();
    function.body.results = values_of(statements(source_.body));
    function.body.loc = source_.body.loc;
    return std::move(function);
  }

  std::vector<TensorType> types_of(const std::vector<ValueId>& copies) const {
    std::vector<TensorType> types;
    for (ValueId copy : copies) types.push_back(b_.type({copy}));
    return types;
  }

 private:
  void start_tape() {
    std::vector<ValueId> leaves;
    for (const Node& node : source_.body.nodes) {
      if (node.op != Op::Grad) continue;
      last_grad_ = &node;
      for (const Argument& input : node.arg("inputs").as<ArgumentList>()) {
        if (std::ranges::count(source_.body.params, input.value()) == 0)
          bad_input(node.loc, "grad: {} is not a parameter of the graph", source_.name_of(input.value()));
        leaves.push_back(copies_[input.value()]);
      }
    }
    if (last_grad_ != nullptr) tape_.emplace(b_, leaves);
  }

  /// A value that is new takes the user's name, unless an earlier iteration of an unrolled loop has.
  void bind(const std::vector<ValueId>& values, const ArgumentList& copies) {
    for (size_t i = 0; i < values.size(); ++i) {
      const ValueId copy = copies_[values[i]] = copies[i].value();
      if (is_named_[values[i]] || !named_copies_.insert(copy).second) continue;
      is_named_[values[i]] = true;
      b_.rename(copy, source_.values[values[i]].name);
    }
  }

  std::vector<ValueId> declare(const std::vector<ValueId>& params, const std::vector<TensorType>& types) {
    ArgumentList copies;
    for (const TensorType& type : types) copies.push_back({b_.declare(type)});
    bind(params, copies);
    return values_of(copies);
  }

  /// Gives what the block yields.
  ArgumentList statements(const Block& block) {
    for (const Node& node : block.nodes) bind(node.results, located_at(node.loc, [&] { return statement(node); }));
    ArgumentList results;
    for (ValueId result : block.results) results.push_back({copies_[result]});
    return results;
  }

  void stand_at(const Node& node) {
    b_.set_origin(node.loc, node.results.empty() ? "tmp" : source_.values[node.results[0]].name);
  }

  ArgumentList statement(const Node& node) {
    Node copy{node.op, node.in_place, node.args, {}, {}, node.loc, node.callee, node.inlined_at};
    for_each_leaf(copy.args, [&](Argument& argument) {
      if (argument.is_value()) argument = {copies_[argument.value()]};
    });
    stand_at(node);
    switch (node.op) {
      case Op::If: return branch(node, std::move(copy));
      case Op::For: return b_.is_recorded() ? unrolled(node, copy) : loop(node, std::move(copy));
      case Op::While: return conditional_loop(node, copy);
      case Op::Call: return call(std::move(copy));
      case Op::Grad: return gradients(node, copy);
      default: return expand_statement(b_, copy);
    }
  }

  Block copy_of(const Block& block, const std::vector<TensorType>& arguments) {
    return b_.nested([&](Block& copy) {
      copy.params = declare(block.params, arguments);
      copy.results = values_of(statements(block));
      copy.loc = block.loc;
    });
  }

  ArgumentList branch(const Node& node, Node copy) {
    for (const Block& arm : node.blocks) copy.blocks.push_back(copy_of(arm, {}));
    const std::vector<TensorType> types = types_of(copy.blocks[0].results);
    return b_.add(std::move(copy), types);
  }

  static std::vector<TensorType> with_counter(std::vector<TensorType> carried) {
    carried.insert(carried.begin(), TensorType::contiguous(DType::I64, {}));
    return carried;
  }

  ArgumentList loop(const Node& node, Node copy) {
    const std::vector<TensorType> carried = types_of(copy.operands());
    copy.blocks.push_back(copy_of(node.blocks[0], with_counter(carried)));
    return b_.add(std::move(copy), carried);
  }

  /// The backward pass needs the values of every iteration.
  ArgumentList unrolled(const Node& node, const Node& copy) {
    ArgumentList carried(copy.args.begin() + 1, copy.args.end());
    for (int64_t trip = 0; trip < node.args[0].integer(); ++trip) {
      stand_at(node);
      carried.insert(carried.begin(), b_(Op::Full, Shape{}, trip));
      bind(node.blocks[0].params, carried);
      carried = statements(node.blocks[0]);
    }
    return carried;
  }

  /// The condition is carried as a copy, so that it stays false once it is.
  ArgumentList conditional_loop(const Node& node, const Node& copy) {
    const auto as_flag = [&](const Argument& condition) { return b_(Op::Clone, b_(Op::Reshape, condition, Shape{})); };
    Node outer = make_node(Op::For, {copy.args[1]});
    outer.loc = node.loc;
    outer.inlined_at = node.inlined_at;
    outer.args.push_back(as_flag(copy.args[0]));
    outer.args.insert(outer.args.end(), copy.args.begin() + 2, copy.args.end());
    const std::vector<TensorType> carried = types_of(outer.operands());

    outer.blocks.push_back(b_.nested([&](Block& body) {
      body.params = declare(node.blocks[0].params, with_counter({carried.begin() + 1, carried.end()}));
      body.params.insert(body.params.begin() + 1, b_.declare(carried[0]));
      Node inner = make_node(Op::If, {{body.params[1]}});
      inner.loc = {node.loc.line, node.loc.column + 1};
      inner.inlined_at = node.inlined_at;
      inner.blocks.push_back(b_.nested([&](Block& arm) {
        ArgumentList yielded = statements(node.blocks[0]);
        stand_at(node);
        yielded[0] = as_flag(yielded[0]);
        arm.results = values_of(yielded);
      }));
      inner.blocks.push_back({{}, {}, {body.params.begin() + 1, body.params.end()}, node.loc});
      body.results = values_of(b_.add(std::move(inner), carried));
    }));
    const ArgumentList results = b_.add(std::move(outer), carried);
    return {results.begin() + 1, results.end()};
  }

  /// A body expands differently for each call's types, so a call that needs it gets an operator of its own.
  ArgumentList call(Node copy) {
    const CustomOp& callee = *copy.callee;
    const Passed passed{types_of(copy.operands()), copy.args};
    Function body = callee.body;
    for_each_node(body.body, [&](Node& node) { evaluate_numbers(node.args, passed); });
    Expander inner(body, job_);
    Function primitive = inner.run(passed.tensors, false);
    const std::vector<TensorType> types = inner.types_of(primitive.body.results);
    if (has_derived_statement(body)) {
      const auto own = std::make_shared<CustomOp>();
      own->name = job_.operator_names.claim(callee.name);
      own->info = callee.info;
      own->info.name = own->name;
      std::tie(own->kind, own->operands, own->results) = std::tie(callee.kind, callee.operands, callee.results);
      own->body = std::move(primitive);
      copy.callee = own;
    }
    return b_.add(std::move(copy), types);
  }

  ArgumentList gradients(const Node& node, const Node& copy) {
    if (!tape_ || !b_.is_recorded()) bad_input({}, "grad may stand only at the top level of the graph");
    ArgumentList results = tape_->gradients(copy);
    if (&node == last_grad_) b_.set_listener({});
    return results;
  }

  const Function& source_;
  Job& job_;
  Builder b_;
  IdVector<ValueId, ValueId> copies_;
  IdVector<ValueId, bool> is_named_;
  std::set<ValueId> named_copies_;
  std::optional<Tape> tape_;
  const Node* last_grad_ = nullptr;
};

}  // namespace

bool needs_expanding(const Function& function) {
  return has_derived_statement(function) || has_symbolic_numbers(function);
}

Function expanded(const Function& function, const Passed& passed, Typing typing, Reader reader) {
  Function of_call = specialised(function, passed);
  if (!has_derived_statement(of_call)) return of_call;
  Job job{typing, reader};
  return Expander(of_call, job).run(passed.tensors, true);
}

Expansion expanded_with_types(const Function& function, const Passed& passed, Typing typing, Reader reader) {
  const Function of_call = specialised(function, passed);
  Job job{typing, reader};
  Expander expander(of_call, job);
  Expansion expansion{expander.run(passed.tensors, true), {}};
  while (expansion.types.size() < expansion.function.values.size())
    expansion.types.add(expander.types_of({static_cast<ValueId>(expansion.types.size())})[0]);
  return expansion;
}

}  // namespace fuseproof::derived
