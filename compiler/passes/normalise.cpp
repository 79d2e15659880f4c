#include "compiler/passes/normalise.h"

#include <algorithm>

#include "compiler/alias/alias_db.h"
#include "compiler/passes/rewriter.h"
#include "compiler/types/axes.h"
#include "compiler/types/indexing.h"

namespace fuseproof {
namespace {

class Normaliser {
 public:
  explicit Normaliser(TypedGraph& graph) : graph_(graph), rewriter_(graph) {}

  void run() {
    rewriter_.rewrite_all([&](Node& node) {
      if (!node.blocks.empty()) {
        control(node);
      } else if (node.in_place) {
        write(node, node.self());
        if (!node.results.empty()) rewriter_.replace(node.results[0], node.self());
      } else if (node.results.empty()) {
        if (node.callee || node.op == Op::Print) rewriter_.keep(std::move(node));
      } else if (const std::optional<ValueId> result = expand(node)) {
        rewriter_.replace(node.results[0], *result);
        std::swap(graph_.function.values[node.results[0]].name, graph_.function.values[*result].name);
      } else {
        rewriter_.keep(std::move(node));
      }
    });
  }

 private:
  Argument emit(Op op, ArgumentList args) { return {rewriter_.emit(op, std::move(args))}; }
  TensorType type_of(const Argument& tensor) const { return rewriter_.type_of(tensor.value()); }

  Argument narrowed(const Argument& tensor, size_t axis, int64_t start, int64_t end) {
    if (start == 0 && end == type_of(tensor).shape[axis]) return tensor;
    return emit(Op::Slice, {tensor, {static_cast<int64_t>(axis)}, {start}, {end}});
  }

  void control(Node& node) {
    if (node.op == Op::For && node.args[0].integer() == 0) {
      for (size_t i = 0; i < node.results.size(); ++i) rewriter_.replace(node.results[i], node.args[i + 1].value());
      return;
    }
    for (size_t i = node.results.size(); i < node.blocks[0].results.size(); ++i)
      node.results.push_back(rewriter_.declare("unused", rewriter_.type_of(node.blocks[0].results[i])));
    rewriter_.keep(std::move(node));
  }

  void write(const Node& node, ValueId target) {
    const TensorType type = rewriter_.type_of(target);
    if (element_count(type.shape) == 0) return;
    if (is_scatter(node)) {
      if (element_count(indexing_of(node, graph_.types).domain) > 0) scatter(node, {target});
      return;
    }
    Argument source{int64_t{0}};
    if (node.info().family != Family::Write) source = emit(node.op, node.args);
    if (node.op == Op::Copy || node.op == Op::Fill) source = node.args[1];
    if (source.is_number()) source = emit(Op::Full, {Argument::list_of({}), source, {type.dtype}});
    rewriter_.emit_in_place(Op::Copy, {{target}, source});
  }

  /// Like every sum, a scatter that adds into f16 or bf16 is computed in f32.
  void scatter(const Node& node, const Argument& target) {
    ArgumentList args = node.args;
    const bool widens = accumulates(node) && is_half(type_of(target).dtype);
    args[0] = widens ? emit(Op::To, {target, {DType::F32}}) : target;
    Argument& source = args[node.op == Op::IndexPut ? 2 : 3];
    if (widens) source = emit(Op::To, {source, {DType::F32}});
    rewriter_.emit_in_place(node.op, args);
    if (widens) rewriter_.emit_in_place(Op::Copy, {target, args[0]});
  }

  /// Emits the statement's replacement, if it needs one.
  std::optional<ValueId> expand(const Node& node) {
    if (node.callee || is_view(node, graph_.types)) return std::nullopt;
    const Argument& self = node.args[0];
    const TensorType result = rewriter_.type_of(node.results[0]);
    const auto filled = [&](const Argument& number) {
      return emit(Op::Full, {Argument::list_of(result.shape), number, {result.dtype}}).value();
    };
    const Family family = node.info().family;
    if ((family == Family::Move || family == Family::Indexed) && element_count(result.shape) == 0)
      return filled({false});
    switch (node.op) {
      case Op::Zeros:
      case Op::ZerosLike: return filled({int64_t{0}});
      case Op::Ones:
      case Op::OnesLike: return filled({int64_t{1}});
      case Op::FullLike: return filled(node.arg("fill_value"));
      case Op::Reshape: return emit(Op::View, {emit(Op::Clone, {self}), node.args[1]}).value();
      case Op::To:
      case Op::Contiguous:
        return result.dtype == type_of(self).dtype ? std::optional(emit(Op::Clone, {self}).value()) : std::nullopt;
      case Op::Roll: return roll(node).value();
      case Op::Repeat: return repeat(node, result.shape).value();
      case Op::Pad: return pad(node, filled(node.arg("value")));
      case Op::SliceScatter:
      case Op::SelectScatter: return replace_part(node);
      default: break;
    }
    if (!is_scatter(node)) return std::nullopt;
    const ValueId copy = emit(Op::Clone, {self}).value();
    write(node, copy);
    return copy;
  }

  ValueId replace_part(const Node& node) {
    ArgumentList args(node.args.begin() + 1, node.args.end());
    const Argument copy = args[0] = emit(Op::Clone, {node.args[0]});
    const Argument part = emit(node.op == Op::SliceScatter ? Op::Slice : Op::Select, args);
    rewriter_.emit_in_place(Op::Copy, {part, node.args[1]});
    return copy.value();
  }

  Argument roll(const Node& node) {
    Argument rolled = node.args[0];
    const TensorType type = type_of(rolled);
    std::vector<int64_t> dims = node.arg("dims").integers();
    const bool is_flat = dims.empty();
    if (is_flat) {
      dims = {0};
      if (!is_contiguous(type.shape, type.strides)) rolled = emit(Op::Clone, {rolled});
      rolled = emit(Op::View, {rolled, Argument::list_of({-1})});
    }
    for (size_t i = 0; i < dims.size(); ++i) {
      const Shape shape = type_of(rolled).shape;
      const size_t axis = wrap_axis(dims[i], shape.size());
      const int64_t size = shape[axis];
      const int64_t cut = (size - (node.arg("shifts").integers()[i] % size)) % size;
      const ArgumentList parts = {narrowed(rolled, axis, cut, size), narrowed(rolled, axis, 0, cut)};
      rolled = emit(Op::Cat, {{parts}, {dims[i]}});
    }
    return is_flat ? emit(Op::View, {rolled, Argument::list_of(type.shape)}) : rolled;
  }

  /// Each repeated axis gets a new one before it, along which the tensor is expanded.
  Argument repeat(const Node& node, const Shape& result) {
    Argument spread = node.args[0];
    const Shape from = type_of(spread).shape;
    Shape shape = node.arg("repeats").integers();
    const size_t lead = shape.size() - from.size();
    for (size_t axis = from.size(); axis-- > 0;) {
      if (shape[lead + axis] == 1 || from[axis] == 1) {
        shape[lead + axis] *= from[axis];
      } else {
        spread = emit(Op::Unsqueeze, {spread, {static_cast<int64_t>(axis)}});
        shape.insert(shape.begin() + static_cast<ptrdiff_t>(lead + axis) + 1, from[axis]);
      }
    }
    const Argument copy = emit(Op::Clone, {emit(Op::Expand, {spread, Argument::list_of(shape)})});
    return emit(Op::View, {copy, Argument::list_of(result)});
  }

  ValueId pad(const Node& node, ValueId result) {
    Argument source = node.args[0];
    Argument inside{result};
    const Shape shape = type_of(source).shape;
    const std::vector<int64_t> pad = node.arg("pad").integers();
    for (size_t i = 0; i < pad.size(); i += 2) {
      const size_t axis = shape.size() - 1 - (i / 2);
      const int64_t start = std::max<int64_t>(-pad[i], 0);
      const int64_t end = shape[axis] + std::min<int64_t>(pad[i + 1], 0);
      source = narrowed(source, axis, start, end);
      inside = narrowed(inside, axis, start + pad[i], end + pad[i]);
    }
    rewriter_.emit_in_place(Op::Copy, {inside, source});
    return result;
  }

  TypedGraph& graph_;
  Rewriter rewriter_;
};

}  // namespace

void normalise(TypedGraph& graph, Context& /*context*/) { Normaliser(graph).run(); }

}  // namespace fuseproof
