#include "oracle/reference/interpreter.h"

#include <algorithm>
#include <map>

#include "oracle/reference/calls.h"
#include "oracle/reference/declarations.h"
#include "oracle/reference/evaluate.h"
#include "oracle/reference/expansion.h"
#include "oracle/reference/limits.h"
#include "oracle/reference/operators.h"
#include "oracle/reference/overlap.h"
#include "oracle/reference/sampling.h"

namespace fuseproof::reference {
namespace {

/// Overlap is judged by listing elements. A walk without values must stay quick, and leaves larger tensors to a run.
constexpr int64_t kMaxListedElements = int64_t{1} << 16;

/// Without values, both branches of an `if` are walked, and one iteration of a loop stands for all.
enum class Mode : uint8_t { Values, LayoutsOnly };

class Interpreter {
 public:
  Interpreter(const Function& function, Call& call, Mode mode, Sampling* sampling, Steering* steering,
              bool is_certain = true)
      : function_(function),
        call_(call),
        tensors_(function.values.size()),
        values_(call, tensors_),
        mode_(mode),
        sampling_(sampling),
        steering_(steering),
        is_certain_(is_certain) {}

  std::vector<Tensor> run(const std::vector<Tensor>& arguments, const Observer& observer = {}) {
    observer_ = observer;
    return block(function_.body, arguments);
  }

 private:
  std::vector<Tensor> block(const Block& block, const std::vector<Tensor>& arguments) {
    for (size_t i = 0; i < arguments.size(); ++i) tensors_[block.params[i]] = arguments[i];
    for (const Node& node : block.nodes) {
      const std::vector<Tensor> results = located_at(node.loc, [&] { return statement(node); });
      for (size_t i = 0; i < node.results.size(); ++i) tensors_[node.results[i]] = results[i];
      if (observer_) observer_(node, tensors_, call_);
      if (sampling_ != nullptr) sampling_->forget_dead(node, tensors_);
    }
    return tensors_of(block.results);
  }

  std::vector<Tensor> statement(const Node& node) {
    if (node.op == Op::If) return branch(node);
    if (node.op == Op::For) return loop(node);
    if (node.callee) return call(node);
    if (node.op == Op::Print) return print(tensors_[node.self()]);
    if (node.op == Op::Apart) return require_apart(node);
    if (node.op == Op::Either) return {tensors_[node.args[truth_of(node) ? 1 : 2].value()]};
    if (auto views = view_results(node, tensors_)) {
      for (const Tensor& view : *views) require_inside_storage(view);
      return *views;
    }
    if (node.in_place) {
      require_no_overlap(node);
      require_time_for(node, {});
      if (sampling_ != nullptr) {
        sampling_->write_in_place(node, tensors_);
      } else if (mode_ == Mode::Values) {
        values_.write_in_place(node);
      }
      return {tensors_[node.self()]};
    }
    std::vector<Tensor> results;
    for (const TensorType& type : result_types(node, tensors_)) {
      const size_t number = results.size();
      require_time_for(node, type.shape);
      results.push_back(fresh(type, mode_ == Mode::Values ? values_.compute(node, type.shape, number) : Row{}));
      if (sampling_ != nullptr) sampling_->narrow_result(node, tensors_, results.back(), number);
    }
    return results;
  }

  std::vector<Tensor> call(const Node& node) {
    const std::vector<Tensor> operands = tensors_of(node.operands());
    if (mode_ == Mode::LayoutsOnly && !call_.broken_declaration)
      call_.broken_declaration = broken_claim(node, operands);
    const Function body = body_run_by(node);
    Interpreter callee(body, call_, mode_, sampling_, steering_, is_certain_);
    callee.repeats_ = repeats_;
    std::vector<Tensor> results = callee.run(operands);
    is_certain_ = callee.is_certain_;
    return results;
  }

  std::vector<Tensor> print(const Tensor& tensor) {
    if (mode_ == Mode::Values)
      call_.printed.push_back(
          {tensor.type.shape, {{tensor.type.dtype, element_count(tensor.type.shape)}, values_.read(tensor)}});
    return {};
  }

  std::vector<Tensor> branch(const Node& node) {
    if (mode_ == Mode::LayoutsOnly) {
      is_certain_ = false;
      block(node.blocks[1], {});
      return block(node.blocks[0], {});
    }
    const std::optional<bool> forced = steering_ != nullptr && steering_->force ? steering_->force(node) : std::nullopt;
    const bool is_taken = forced ? *forced : truth_of(node);
    return block(node.blocks[is_taken ? 0 : 1], {});
  }

  bool truth_of(const Node& node) {
    const Element condition = values_.read(tensors_[node.self()]).front();
    if (condition.is_undecided()) values_.note_undecided(node, "condition");
    return condition.integer != 0;
  }

  std::vector<Tensor> loop(const Node& node) {
    std::vector<Tensor> carried = tensors_of(node.operands());
    const int64_t trip_count =
        mode_ == Mode::Values ? node.args[0].integer() : std::min<int64_t>(node.args[0].integer(), 1);
    const Repeats outer = std::exchange(repeats_, repeats_.in_loop(trip_count));
    for (int64_t iteration = 0; iteration < trip_count; ++iteration) {
      if (steering_ != nullptr) steering_->spend(1);
      const size_t first_of_iteration = call_.storages.size();
      carried.insert(carried.begin(), fresh(TensorType::contiguous(DType::I64, {}), {Element::of_integer(iteration)}));
      carried = block(node.blocks[0], carried);
      for (size_t storage = first_of_iteration; storage < call_.storages.size(); ++storage) {
        if (std::ranges::find(carried, storage, &Tensor::storage) != carried.end()) continue;
        call_.storages[storage] = {call_.storages[storage].type, {}};
        if (sampling_ != nullptr) sampling_->forget(storage);
      }
    }
    repeats_ = outer;
    is_certain_ = is_certain_ && trip_count == node.args[0].integer();
    return carried;
  }

  void require_time_for(const Node& node, const Shape& result) const {
    if (mode_ != Mode::Values) return;
    auto elements = static_cast<double>(element_count(result));
    if (node.op == Op::Matmul) elements *= static_cast<double>(tensors_[node.self()].type.shape.back());
    for (ValueId operand : node.operands())
      elements = std::max(elements, static_cast<double>(element_count(tensors_[operand].type.shape)));
    repeats_.require_time_for(elements);
    if (steering_ != nullptr) steering_->spend(elements);
  }

  bool can_list(const Tensor& a, const Tensor& b) const {
    return mode_ == Mode::Values ||
           std::max(element_count(a.type.shape), element_count(b.type.shape)) <= kMaxListedElements;
  }

  std::vector<Tensor> require_apart(const Node& node) const {
    const Tensor& target = tensors_[node.self()];
    const Tensor& other = tensors_[node.args[1].value()];
    const bool coincides = node.arg("may_coincide").as<bool>() && is_same_view(target, other);
    if (is_certain_ && can_list(target, other) && !coincides && overlap(target, other)) {
      bad_input({}, "{}: {} overlaps the destination; clone it first", node.arg("writer").as<std::string>(),
                function_.name_of(node.args[1].value()));
    }
    return {};
  }

  void require_no_overlap(const Node& node) const {
    const Tensor& target = tensors_[node.self()];
    if (overlaps_itself(target)) bad_input({}, "{}: the destination overlaps itself", node.name());
    const std::vector<ValueId> operands = node.operands();
    for (size_t i = 1; is_certain_ && i < operands.size(); ++i) {
      const Tensor& source = tensors_[operands[i]];
      if (can_list(source, target) && !may_be_read_by_write(node, source, target))
        bad_input({}, "{}: {} overlaps the destination; clone it first", node.name(), function_.name_of(operands[i]));
    }
  }

  void require_inside_storage(const Tensor& view) const {
    if (element_count(view.type.shape) == 0) return;
    int64_t last = view.offset;
    for (size_t i = 0; i < view.type.shape.size(); ++i)
      last = checked_add(last, checked_mul(view.type.shape[i] - 1, view.type.strides[i]));
    const int64_t size = call_.storages[view.storage].bytes() / size_of(view.type.dtype);
    if (last >= size) bad_input({}, "the view reaches element {} of a storage that has {}", last, size);
  }

  Tensor fresh(const TensorType& type, Row elements) {
    call_.storages.push_back({{type.dtype, element_count(type.shape)}, std::move(elements)});
    return {call_.storages.size() - 1, 0, type};
  }

  std::vector<Tensor> tensors_of(const std::vector<ValueId>& values) const {
    std::vector<Tensor> all;
    all.reserve(values.size());
    for (ValueId value : values) all.push_back(tensors_[value]);
    return all;
  }

  const Function& function_;
  Call& call_;
  Tensors tensors_;
  Evaluator values_;
  Mode mode_;
  Sampling* sampling_;
  Steering* steering_;
  Observer observer_;
  Repeats repeats_;
  /// This turns false once a walk without values has passed a branch or skipped an iteration. The walk then no longer
  /// knows which tensors really share a storage, so it stops reporting overlaps between them.
  bool is_certain_;
};

Call interpreted(const Function& function, Call call, Mode mode, const Observer& observer = {},
                 Steering* steering = nullptr) {
  if (derived::needs_expanding(function)) {
    const Function primitive = primitive_form(function, call.signature().passed(), derived::Reader::Reference);
    return interpreted(primitive, std::move(call), mode, observer, steering);
  }
  const auto sampling = call.samples > 0 ? std::make_unique<Sampling>(function, call) : nullptr;
  call.outputs = Interpreter(function, call, mode, sampling.get(), steering).run(call.inputs, observer);
  for (const Storage& storage : call.storages) {
    if (format_of(storage.type.dtype).precision < format_of(call.narrowest_float).precision)
      call.narrowest_float = storage.type.dtype;
  }
  return call;
}

bool has_control_flow(const Function& function) {
  bool found = false;
  for_each_node(function.body, [&](const Node& node) { found = found || !node.blocks.empty() || node.callee; });
  return found;
}

/// Drops the storages that the caller cannot see, and numbers the rest in order of first appearance.
Call compacted(Call call) {
  std::vector<Storage> kept;
  std::map<size_t, size_t> numbers;
  for (auto* tensors : {&call.inputs, &call.outputs}) {
    for (Tensor& tensor : *tensors) {
      const auto [entry, is_new] = numbers.try_emplace(tensor.storage, kept.size());
      if (is_new) kept.push_back(std::move(call.storages[tensor.storage]));
      tensor.storage = entry->second;
    }
  }
  call.storages = std::move(kept);
  return call;
}

/// The `inputs` block that typed parameters stand for. Like the random numbers, it must never change.
Function implied_inputs(const Function& graph) {
  Function inputs;
  for (ValueId param : graph.body.params) {
    const TensorType type = graph.values[param].declared_type.value_or(TensorType{});
    const Argument shape = Argument::list_of(type.shape);
    const Argument seed{std::ssize(inputs.body.nodes) + 1};
    const Argument low{int64_t{type.dtype == DType::Bool || type.dtype == DType::U8 ? 0 : -9}};
    const Argument high{int64_t{type.dtype == DType::Bool ? 2 : 10}};
    Node node = is_float(type.dtype) ? make_node(Op::Randn, {shape, {type.dtype}, seed})
                                     : make_node(Op::Randint, {low, high, shape, {type.dtype}, seed});
    node.loc = graph.loc;
    node.results = {inputs.values.add(graph.values[param])};
    inputs.body.results.push_back(node.results[0]);
    inputs.body.nodes.push_back(std::move(node));
  }
  return inputs;
}

Call run_inputs(const Program& program, size_t number, Mode mode) {
  const Function implied = program.calls.empty() ? implied_inputs(program.graph) : Function{};
  const Function& inputs = program.calls.empty() ? implied : program.calls.at(number);
  Call call = compacted(interpreted(inputs, {}, has_control_flow(inputs) ? Mode::Values : mode));

  call.inputs = std::exchange(call.outputs, {});
  call.numbers = inputs.number_results;
  // The caller's code is not compiled, so every back end is given exactly these values.
  call.undecided_because.reset();
  call.printed.clear();
  call.narrowest_float = DType::F64;
  for (Storage& storage : call.storages) storage.make_exact();

  return call;
}

}  // namespace

const Storage& Call::storage(size_t number) const {
  const Storage& own = storages[number];
  return lender != nullptr && std::ssize(own.elements) < own.type.elements ? lender->storages[number] : own;
}

Signature Call::signature() const {
  Signature signature{{}, inputs, numbers};
  for (const Tensor& input : inputs) {
    if (input.storage == signature.storages.size()) signature.storages.push_back(storages[input.storage].type);
  }
  return signature;
}

CallData Call::to_data() const {
  CallData data{{}, inputs, outputs};
  for (size_t number = 0; number < storages.size(); ++number) data.storages.push_back(storage(number).to_bytes());
  for (const auto& [shape, storage] : printed)
    data.printed.push_back({storage.to_bytes(), 0, TensorType::contiguous(storage.type.dtype, shape)});

  return data;
}

size_t call_count(const Program& program) { return std::max<size_t>(program.calls.size(), 1); }

Call make_arguments(const Program& program, size_t call) { return run_inputs(program, call, Mode::Values); }

Signature signature_of(const Program& program, size_t call) {
  return run_inputs(program, call, Mode::LayoutsOnly).signature();
}

Call layouts_of_result(const Function& graph, const Signature& signature) {
  Call call;
  call.inputs = signature.inputs;
  call.numbers = signature.numbers;
  for (const StorageType& type : signature.storages) call.storages.push_back({type, {}});
  return compacted(interpreted(graph, std::move(call), Mode::LayoutsOnly));
}

std::optional<std::string> check_layouts(const Function& graph, const Signature& signature) {
  return layouts_of_result(graph, signature).broken_declaration;
}

void Steering::spend(double elements) {
  constexpr double kForAStatement = 20;
  elements_left -= elements + kForAStatement;
  if (elements_left < 0) unsupported({}, "the run would take too long");
}

Call run(const Function& graph, Call arguments, Steering& steering) {
  return compacted(interpreted(graph, std::move(arguments), Mode::Values, {}, &steering));
}

Call run(const Function& graph, Call arguments, const Observer& observer) {
  return compacted(interpreted(graph, std::move(arguments), Mode::Values, observer));
}

}  // namespace fuseproof::reference
