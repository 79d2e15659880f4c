#include "fuzz/functional/form.h"

#include <algorithm>
#include <span>

#include "fuzz/functional/join.h"
#include "fuzz/functional/observed_references.h"
#include "fuzz/functional/prune.h"
#include "fuzz/functional/strided.h"
#include "oracle/reference/calls.h"
#include "oracle/reference/expansion.h"
#include "oracle/reference/operators.h"

namespace fuseproof::fuzz::functional {
namespace {

/// A tensor of the source.
struct Tensor {
  Reference reference;
  std::string name;
  /// A view is read from the tensor that it was taken of, as `in_parent` says, so that a compiler gets the program's
  /// own chain of transposes and slices. Without `in_parent` it is a dtype view.
  std::shared_ptr<const Tensor> parent = {};
  std::optional<TensorRef> in_parent = {};
};
using TensorPtr = std::shared_ptr<const Tensor>;
using Tensors = std::vector<TensorPtr>;

/// The values of one function: the graph, or the definition of a derived statement.
struct Frame {
  const Function& function;
  IdVector<ValueId, TensorPtr> tensors{function.values.size()};

  Tensors of(std::span<const ValueId> values) const {
    Tensors found;
    for (ValueId value : values) found.push_back(tensors[value]);
    return found;
  }
};

/// The views that the statement gives of a tensor that lies so, if it gives views.
std::optional<std::vector<TensorRef>> views_of(Node node, const TensorRef& self) {
  if (reference::operator_of(node).view == nullptr) return std::nullopt;
  reference::Tensors only;
  node.args[0] = {only.add(self)};
  return reference::view_results(node, only);
}

/// Any shape with the right number of elements would do, and the first input's own spares the most reshapes.
Shape shape_for(const StorageType& storage, const TensorType& first) {
  if (first.dtype != storage.dtype || element_count(first.shape) != storage.elements) return {storage.elements};
  if (is_contiguous(first.shape, first.strides)) return first.shape;
  std::multimap<int64_t, int64_t, std::greater<>> by_stride;
  for (size_t axis = 0; axis < first.shape.size(); ++axis) by_stride.emplace(first.strides[axis], first.shape[axis]);
  Shape shape;
  for (const auto& [stride, size] : by_stride) shape.push_back(size);
  return shape;
}

class Translator {
 public:
  Translator(const Function& source, const Signature& signature, const std::set<Op>& whole)
      : source_(source), signature_(signature), whole_(whole), observed_(observed_references(source, signature)) {}

  Form run() && {
    Frame frame{source_};
    Block& body = out_.function().body;
    for (size_t i = 0; i < signature_.inputs.size(); ++i) {
      const auto& [storage, offset, type] = signature_.inputs[i];
      const std::string& name = source_.values[source_.body.params[i]].name;
      if (storage == body.params.size()) add_storage(name, signature_.storages[storage], type);
      frame.tensors[source_.body.params[i]] = tensor({{type, {{{storage, offset}, {true}}}}, name});
    }
    for (const TensorPtr& result : statements(source_.body, frame)) add_result(read(result), result->name);
    std::vector<size_t> written;
    for (size_t storage = 0; storage < body.params.size(); ++storage) {
      if (memory_.contents.at(storage) == body.params[storage]) continue;
      written.push_back(storage);
      add_result(memory_.contents.at(storage), out_.function().values[body.params[storage]].name + ".final");
    }
    out_.function().loc = source_.loc;
    return {pruned(out_.function()), written};
  }

 private:
  /// What was last read from a tensor, with the versions of its storages at that time.
  using Cache = std::map<TensorPtr, std::pair<ValueId, std::vector<ValueId>>>;

  static TensorPtr tensor(Tensor made) { return std::make_shared<const Tensor>(std::move(made)); }

  void add_storage(const std::string& name, const StorageType& storage, const TensorType& first) {
    out_.name_results(name);
    const ValueId param = out_.declare(storage.dtype, shape_for(storage, first));
    out_.function().values[param].declared_type = out_.type(param);
    out_.function().body.params.push_back(param);
    memory_.fresh(param);
  }

  /// Each result is a storage of its own, so that no worker need think of sharing.
  void add_result(ValueId value, const std::string& name) {
    Function& form = out_.function();
    const auto computes_it = [&](const Node& node) {
      return node.blocks.empty() && std::ranges::count(node.results, value) > 0;
    };
    if (std::ranges::none_of(form.body.nodes, computes_it) || std::ranges::count(form.body.results, value) > 0)
      value = out_(out_.type(value), Op::Clone, value);
    form.values[value].name = name;
    form.body.results.push_back(value);
  }

  ValueId read(const TensorPtr& tensor) {
    std::vector<ValueId> versions = memory_.versions_of(tensor->reference);
    if (const auto found = cache_.find(tensor); found != cache_.end() && found->second.second == versions)
      return found->second.first;
    const std::string outer = out_.name_results(tensor->name);
    ValueId value{};
    if (!tensor->parent) {
      value = memory_.read(tensor->reference);
    } else if (tensor->in_parent) {
      value = extracted(out_, read(tensor->parent), *tensor->in_parent);
    } else {
      value = reinterpreted(out_, read(tensor->parent), tensor->reference.type.dtype);
    }
    out_.name_results(outer);
    cache_[tensor] = {value, std::move(versions)};
    return value;
  }

  void write(const TensorPtr& tensor, ValueId value) {
    const TensorType& type = tensor->reference.type;
    value = broadcast(out_, cast(value, type.dtype), type.shape);
    const Tensor* root = tensor.get();
    while (root->parent) root = root->parent.get();
    out_.name_results(root->name);
    memory_.write(tensor->reference, value);
    cache_[tensor] = {value, memory_.versions_of(tensor->reference)};
  }

  ValueId cast(ValueId value, DType dtype) {
    const TensorType type = out_.type(value);
    return type.dtype == dtype ? value : out_(TensorType::contiguous(dtype, type.shape), Op::To, value, dtype);
  }

  Tensors statements(const Block& block, Frame& frame) {
    for (const Node& node : block.nodes) {
      out_.stand_at(node.loc);
      const std::vector<ValueId> named = node.results.empty() ? node.destinations() : node.results;
      out_.name_results(named.empty() ? "tmp" : frame.function.values[named[0]].name);
      bind(frame, node.results, statement(node, frame));
    }
    return frame.of(block.results);
  }

  static void bind(Frame& frame, std::span<const ValueId> values, const Tensors& tensors) {
    for (size_t i = 0; i < values.size(); ++i) {
      Tensor named = *tensors[i];
      named.name = frame.function.values[values[i]].name;
      frame.tensors[values[i]] = tensor(std::move(named));
    }
  }

  Tensors statement(const Node& node, Frame& frame) {
    if (node.op == Op::If) return branch(node, frame);
    if (!node.blocks.empty()) return loop(node, frame);
    if (is_derived(node.op) && !stays_whole(node)) return definition(node, frame);
    if (Tensors views = views_made_by(node, frame); !views.empty()) return views;
    Tensors destinations = frame.of(node.destinations());
    const std::vector<ValueId> values = compute(node, frame);
    if (!destinations.empty()) {
      write(destinations[0], values[0]);
      return destinations;
    }
    Tensors results;
    for (ValueId value : values) results.push_back(tensor({memory_.fresh(value), {}}));
    return results;
  }

  bool stays_whole(const Node& node) const {
    const Family family = node.info().family;
    const bool writes_statistics = node.op == Op::BatchNorm && !node.destinations().empty();
    return whole_.contains(node.op) && family != Family::Foreach && family != Family::ViewCopy && !writes_statistics;
  }

  Tensors definition(const Node& node, const Frame& frame) {
    Function alone;
    Passed passed;
    Node& copy = alone.body.nodes.emplace_back(node);
    for_each_leaf(copy.args, [&](Argument& argument) {
      if (!argument.is_value()) return;
      passed.tensors.push_back(frame.tensors[argument.value()]->reference.type);
      argument = {alone.body.params.emplace_back(alone.values.add(frame.function.values[argument.value()]))};
    });
    for (ValueId& result : copy.results) result = alone.values.add(frame.function.values[result]);
    alone.body.results = copy.results;
    const Function primitive = reference::primitive_form(alone, passed, derived::Reader::Compiler);
    Frame inner{primitive};
    const Tensors operands = frame.of(node.operands());
    for (size_t i = 0; i < operands.size(); ++i) inner.tensors[primitive.body.params[i]] = operands[i];
    return statements(primitive.body, inner);
  }

  Tensors views_made_by(const Node& node, const Frame& frame) {
    if (node.args.empty() || !node.args[0].is_value()) return {};
    const TensorPtr& self = frame.tensors[node.self()];
    const TensorType& type = self->reference.type;
    std::vector<Tensor> views;
    for (const auto& [place, flag] : self->reference.places) {
      const auto here = views_of(node, {place.storage, place.offset, type});
      if (!here) return {};
      views.resize(here->size());
      for (size_t i = 0; i < views.size(); ++i) {
        views[i].reference.type = (*here)[i].type;
        Flag& any =
            views[i].reference.places.try_emplace({place.storage, (*here)[i].offset}, Flag{false}).first->second;
        any = out_.select(flag, {true}, any);
      }
    }
    const bool is_dtype_view = node.op == Op::View && !node.arg("dtype").is_none();
    const bool has_parent = node.op != Op::AsStrided && element_count(type.shape) > 0;
    const auto in_parent = has_parent && !is_dtype_view
                               ? views_of(node, {0, 0, TensorType::contiguous(type.dtype, type.shape)})
                               : std::nullopt;
    Tensors results;
    for (size_t i = 0; i < views.size(); ++i) {
      if (has_parent) views[i].parent = self;
      if (in_parent) views[i].in_parent = (*in_parent)[i];
      results.push_back(tensor(std::move(views[i])));
    }
    return results;
  }

  /// The values that the statement returns or stores.
  std::vector<ValueId> compute(const Node& node, const Frame& frame) {
    const auto type_of_self = [&] { return frame.tensors[node.self()]->reference.type; };
    const auto like_self = [&](const Argument& number) {
      return std::vector{out_.filled(
          TensorType::contiguous(node.arg("dtype").dtype_or(type_of_self().dtype), type_of_self().shape), number)};
    };
    const auto operand = [&](size_t position) { return read(frame.tensors[node.args[position].value()]); };
    switch (node.op) {
      case Op::Zero:
      case Op::ZerosLike: return like_self({int64_t{0}});
      case Op::OnesLike: return like_self({int64_t{1}});
      case Op::FullLike: return like_self(node.args[1]);
      case Op::Copy:
      case Op::Fill: return node.args[1].is_value() ? std::vector{operand(1)} : like_self(node.args[1]);
      case Op::Clone:
      case Op::Contiguous: return {operand(0)};
      case Op::To: return {cast(operand(0), node.arg("dtype").as<DType>())};
      case Op::View:
      case Op::Reshape:
        if (const auto views = views_of(node, {0, 0, out_.type(operand(0))}))
          return {reshaped(out_, operand(0), views->front().type.shape)};
        internal_error("a dense tensor has no {}", node.name());
      default: break;
    }
    Node functional{node.op, false, node.args, {}, {}, node.loc, {}, node.inlined_at};
    functional.args.resize(node.info().params.size());
    for_each_leaf(functional.args, [&](Argument& argument) {
      if (argument.is_value()) argument = {read(frame.tensors[argument.value()])};
    });
    return out_.add(std::move(functional));
  }

  /// Where nobody can tell, a reference is passed on as a copy, which needs no flag.
  std::vector<Reference> passed_by(const Node& control, const Tensors& tensors) {
    std::vector<Reference> references;
    for (const TensorPtr& each : tensors) {
      const bool is_observed = observed_.contains({&control, references.size()});
      references.push_back(is_observed ? each->reference : memory_.fresh(read(each)));
    }
    return references;
  }

  static Tensors tensors_of(std::vector<Reference> references) {
    Tensors tensors;
    for (Reference& reference : references) tensors.push_back(tensor({std::move(reference), {}}));
    return tensors;
  }

  /// What is learnt inside a block does not hold after it.
  void inside(Block& block, const std::function<void()>& fill) {
    Memory::Contents contents = memory_.contents;
    Cache cache = cache_;
    const std::string name = out_.name_results("tmp");
    out_.name_results(name);
    out_.inside(block, fill);
    out_.name_results(name);
    memory_.contents = std::move(contents);
    cache_ = std::move(cache);
  }

  static Node control_like(const Node& node, ArgumentList args) {
    return {node.op, false, std::move(args), {}, std::vector<Block>(node.blocks.size()), node.loc, {}, node.inlined_at};
  }

  Tensors branch(const Node& node, Frame& frame) {
    Node copy = control_like(node, {{read(frame.tensors[node.self()])}});
    Join join(out_, memory_);
    const Memory::Contents before = memory_.contents;
    std::array<Join::Edge, 2> edges;
    for (size_t arm = 0; arm < edges.size(); ++arm) {
      inside(copy.blocks[arm],
             [&] { edges.at(arm) = join.leave(passed_by(node, statements(node.blocks[arm], frame)), before); });
    }
    for (size_t arm = 0; arm < edges.size(); ++arm)
      inside(copy.blocks[arm], [&] { copy.blocks[arm].results = join.values_of(edges.at(arm)); });
    return tensors_of(join.enter(out_.add(std::move(copy), join.types())));
  }

  /// Writes the body for all that the join hands over so far, and returns its back edge.
  Join::Edge iteration(const Node& node, Frame& frame, Join& join, Block& into) {
    const Block& body = node.blocks[0];
    const size_t width = join.width();
    const std::vector<TensorType> types = join.types();
    for (const TensorType& type : types) into.params.push_back(out_.declare(type.dtype, type.shape));
    Tensors params = tensors_of(join.enter(into.params));
    out_.name_results(frame.function.values[body.params[0]].name);
    into.params.insert(into.params.begin(), out_.declare(DType::I64, {}));
    params.insert(params.begin(), tensor({memory_.fresh(into.params[0]), {}}));
    bind(frame, body.params, params);

    const Memory::Contents before = memory_.contents;
    Tensors yielded = statements(body, frame);
    if (node.op == Op::While) {
      into.results.push_back(read(yielded[0]));
      yielded.erase(yielded.begin());
    }
    Join::Edge back = join.leave(passed_by(node, yielded), before);
    if (join.width() == width) std::ranges::copy(join.values_of(back), std::back_inserter(into.results));
    return back;
  }

  Tensors loop(const Node& node, Frame& frame) {
    const size_t fixed = node.info().params.size();
    Tensors initial = frame.of(node.operands());
    if (node.op == Op::While) initial.erase(initial.begin());
    if (node.args[fixed - 1].integer() == 0) return initial;
    Node copy = control_like(node, {node.args.begin(), node.args.begin() + static_cast<ptrdiff_t>(fixed)});
    if (node.op == Op::While) copy.args[0] = {read(frame.tensors[node.self()])};

    Join join(out_, memory_);
    const Join::Edge entry = join.leave(passed_by(node, initial), memory_.contents);
    Join::Edge back;
    for (size_t width = SIZE_MAX; std::exchange(width, join.width()) != join.width();) {
      Block& body = copy.blocks[0] = {};
      inside(body, [&] { back = iteration(node, frame, join, body); });
    }
    for (ValueId value : join.values_of(entry)) copy.args.push_back({value});
    std::vector<Reference> results = join.enter(out_.add(std::move(copy), join.types()));
    // A `for` runs at least once, so its results lie only where an iteration leaves them.
    for (size_t i = 0; node.op == Op::For && i < results.size(); ++i) {
      std::map<Place, Flag>& places = results[i].places;
      std::erase_if(places, [&](const auto& place) { return !back.references[i].places.contains(place.first); });
      if (places.size() == 1) places.begin()->second = {true};
    }
    return tensors_of(std::move(results));
  }

  const Function& source_;
  const Signature& signature_;
  const std::set<Op>& whole_;
  std::set<std::pair<const Node*, size_t>> observed_;
  Writer out_;
  Memory memory_{out_};
  Cache cache_;
};

}  // namespace

const TensorType& type_of_storage(const Function& form, size_t storage) {
  const std::optional<TensorType>& type = form.values[form.body.params.at(storage)].declared_type;
  if (!type) internal_error("a parameter of a functional form has no type");
  return *type;
}

Form form_of(const Function& graph, const Signature& signature, const std::set<Op>& whole) {
  const Passed passed = signature.passed();
  const bool has_gradient = std::ranges::count(graph.body.nodes, Op::Grad, &Node::op) > 0;
  const Function source = reference::with_calls_entered(
      has_gradient ? reference::primitive_form(graph, passed, derived::Reader::Compiler) : specialised(graph, passed));
  return Translator(source, signature, whole).run();
}

}  // namespace fuseproof::fuzz::functional
