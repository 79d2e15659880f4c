#include "compiler/passes/decompose.h"

#include <algorithm>
#include <limits>

#include "compiler/passes/rewriter.h"
#include "compiler/types/axes.h"

namespace fuseproof {
namespace {

/// The axes that a composite reduces, and how many elements lie along them.
struct Axes {
  Argument dims;
  int64_t count = 1;
};

class Decomposer {
 public:
  explicit Decomposer(TypedGraph& graph) : rewriter_(graph) {}

  void run() {
    rewriter_.rewrite_all([&](Node& node) {
      if (!node.results.empty() && expand(node)) {
        rewriter_.define_last_as(node.results[0]);
      } else {
        rewriter_.keep(std::move(node));
      }
    });
  }

 private:
  Argument emit(Op op, ArgumentList args, std::vector<Keyword> keywords = {}) {
    return {rewriter_.emit(op, std::move(args), std::move(keywords))};
  }

  /// Emits the statement's replacement, if it needs one.
  bool expand(const Node& node) {
    const TensorType result = rewriter_.type_of(node.results[0]);
    if (const std::optional<Argument> fill = constant_result(node)) {
      emit(Op::Full, {Argument::list_of(result.shape), *fill, {result.dtype}});
      return true;
    }
    switch (node.op) {
      case Op::Mean: narrow(mean(wide_input(node), axes_of(node), node.arg("keepdim")), result); return true;
      case Op::Var: narrow(variance(node), result); return true;
      case Op::Softmax:
      case Op::LogSoftmax: narrow(softmax(node), result); return true;
      case Op::LayerNorm:
      case Op::RmsNorm: narrow(norm(node), result); return true;
      default: return false;
    }
  }

  /// The number that fills the result, for operators that have no element to work on.
  std::optional<Argument> constant_result(const Node& node) const {
    const Family family = node.info().family;
    if (family != Family::Reduce && family != Family::Composite) return std::nullopt;
    if (element_count(rewriter_.type_of(node.self()).shape) > 0) return std::nullopt;
    if (node.op == Op::Mean || node.op == Op::Var) return Argument{std::numeric_limits<double>::quiet_NaN()};
    return Argument{int64_t{node.op == Op::Prod || node.op == Op::All ? 1 : 0}};
  }

  Axes axes_of(const Node& node) const {
    const Shape shape = rewriter_.type_of(node.self()).shape;
    const std::vector<bool> reduced = reduced_axes(node, shape.size());
    const Argument& normalized = node.arg("normalized_shape");
    const size_t first = normalized.is_none() ? 0 : shape.size() - normalized.integers().size();
    std::vector<int64_t> dims;
    int64_t count = 1;
    for (size_t axis = first; axis < shape.size(); ++axis) {
      if (!reduced[axis]) continue;
      dims.push_back(static_cast<int64_t>(axis));
      count *= shape[axis];
    }
    return {Argument::list_of(dims), count};
  }

  /// Each use gets a cast of its own, so that each kernel reads the narrow input rather than a stored f32 copy.
  Argument wide_input(const Node& node) {
    Argument input = node.args[0];
    const DType own = rewriter_.type_of(node.self()).dtype;
    const DType asked = node.arg("dtype").dtype_or(own);
    if (asked != own) input = emit(Op::To, {input, {asked}});
    return is_half(asked) ? emit(Op::To, {input, {DType::F32}}) : input;
  }

  void narrow(const Argument& wide, const TensorType& result) {
    if (is_half(result.dtype)) emit(Op::To, {wide, {result.dtype}});
  }

  Argument mean(const Argument& x, const Axes& axes, const Argument& keepdim, double correction = 0) {
    return emit(Op::Div, {emit(Op::Sum, {x, axes.dims, keepdim}),
                          {std::max(static_cast<double>(axes.count) - correction, 0.0)}});
  }

  Argument variance(const Node& node) {
    const Axes axes = axes_of(node);
    const Argument centre = mean(wide_input(node), axes, {true});
    const Argument centred = emit(Op::Sub, {wide_input(node), centre});
    const Argument& correction = node.arg("correction");
    return mean(emit(Op::Mul, {centred, centred}), axes, node.arg("keepdim"),
                (correction.is_none() ? node.arg("unbiased") : correction).real());
  }

  Argument softmax(const Node& node) {
    const Axes axes = axes_of(node);
    const Argument largest = emit(Op::Amax, {wide_input(node), axes.dims, {true}});
    const auto shifted = [&] { return emit(Op::Sub, {wide_input(node), largest}); };
    const Argument powers = emit(Op::Exp, {shifted()});
    const Argument total = emit(Op::Sum, {powers, axes.dims, {true}});
    if (node.op == Op::Softmax) return emit(Op::Div, {powers, total});
    const Argument log_total = emit(Op::Log, {total});
    return emit(Op::Sub, {shifted(), log_total});
  }

  Argument norm(const Node& node) {
    const Axes axes = axes_of(node);
    const Argument centre = node.op == Op::LayerNorm ? mean(wide_input(node), axes, {true}) : Argument{};
    const auto centred = [&] {
      return centre.is_none() ? wide_input(node) : emit(Op::Sub, {wide_input(node), centre});
    };
    Argument eps = node.arg("eps");
    if (eps.is_none()) {
      const bool is_f64 = rewriter_.type_of(node.self()).dtype == DType::F64;
      eps = {is_f64 ? std::numeric_limits<double>::epsilon() : double{std::numeric_limits<float>::epsilon()}};
    }
    const Argument deviation = centred();
    const Argument spread = mean(emit(Op::Mul, {deviation, deviation}), axes, {true});
    const Argument scale = emit(Op::Rsqrt, {emit(Op::Add, {spread, eps})});
    Argument result = emit(Op::Mul, {centred(), scale});
    if (!node.arg("weight").is_none()) result = emit(Op::Mul, {result, node.arg("weight")});
    return node.arg("bias").is_none() ? result : emit(Op::Add, {result, node.arg("bias")});
  }

  Rewriter rewriter_;
};

}  // namespace

void decompose(TypedGraph& graph, Context& /*context*/) { Decomposer(graph).run(); }

}  // namespace fuseproof
