// The reference's error bounds against real arithmetic. Each statement is evaluated as some correct compiler might:
// on any operands that their own bounds allow, in any order, in f32 or wider, with or without fused multiply-adds.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "fuzz/check/outcome.h"
#include "oracle/reference/layout.h"
#include "oracle/reference/relaxations.h"
#include "oracle/reference/scalar.h"
#include "props/property.h"

namespace fuseproof::test {
namespace {

using reference::Element;
using reference::Tensor;
using Numbers = std::vector<double>;

/// One way to compute, whose every step rounds to one dtype.
class Evaluation {
 public:
  Evaluation(fuzz::Choices& choices, DType accumulator) : choices_(choices), dtype_(accumulator) {}

  /// The results for one row of a reduction, a scan or a softmax.
  Numbers of_row(const Node& node, const Numbers& row) {
    const auto count = static_cast<double>(row.size());
    switch (node.op) {
      case Op::Sum: return {sum(row)};
      case Op::Mean: return {rounded(sum(row) / count)};
      case Op::Prod: return {in_any_order(row, 1, std::multiplies<>())};
      case Op::Var: {
        const double mean = rounded(sum(row) / count);
        const Numbers apart = each(row, [&](double x) { return x - mean; });
        const Argument& correction = node.arg("correction").is_none() ? node.arg("unbiased") : node.arg("correction");
        return {rounded(dot(apart, apart) / rounded(std::max(count - correction.real(), 0.0)))};
      }
      case Op::Cumsum: {
        Numbers totals;
        for (auto end = row.begin(); end != row.end();) totals.push_back(sum({row.begin(), ++end}));
        return totals;
      }
      default: {
        const double top = std::ranges::max(row);
        const Numbers powers = each(row, [&](double x) { return std::exp(rounded(x - top)); });
        return each(powers, [total = sum(powers)](double x) { return x / total; });
      }
    }
  }

  double dot(const Numbers& a, const Numbers& b) {
    // Several running totals, as several threads would have.
    Numbers totals(static_cast<size_t>(choices_.between(1, 8)));
    const bool fuses = choices_.percent(50);
    for (size_t i = 0; i < a.size(); ++i) {
      double& total = totals[choices_.index_below(totals.size())];
      total = fuses ? multiply_add(a[i], b[i], total) : rounded(total + rounded(a[i] * b[i]));
    }
    return sum(totals);
  }

 private:
  double rounded(double real) const { return reference::round_to(dtype_, real); }

  double multiply_add(double a, double b, double c) const {
    if (dtype_ == DType::F64) return std::fma(a, b, c);
    return rounded(std::fma(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c)));
  }

  Numbers each(Numbers row, const std::function<double(double)>& function) const {
    for (double& x : row) x = rounded(function(x));
    return row;
  }

  /// A random tree, a chain, or the chain that takes the largest first and so loses most.
  double in_any_order(Numbers terms, double identity, const std::function<double(double, double)>& combine) {
    const int64_t way = choices_.between(0, 2);
    if (way == 2) std::ranges::sort(terms, {}, [](double x) { return std::isnan(x) ? 0 : std::abs(x); });
    if (terms.empty()) return identity;
    for (; terms.size() > 1; terms.pop_back()) {
      if (way == 0) std::swap(terms.back(), terms[choices_.index_below(terms.size())]);
      double& other = terms[way == 0 ? choices_.index_below(terms.size() - 1) : terms.size() - 2];
      other = rounded(combine(other, terms.back()));
    }
    return terms[0];
  }

  double sum(const Numbers& terms) { return in_any_order(terms, 0, std::plus<>()); }

  fuzz::Choices& choices_;
  DType dtype_;
};

enum class Accumulator : uint8_t { Legal, AsNarrowAsTheResult };

class BoundsCheck {
 public:
  BoundsCheck(const Subject& subject, Accumulator accumulator)
      : choices_(subject.choices()), accumulator_(accumulator) {
    reference::run(subject.program.graph, reference::make_arguments(subject.program, 0),
                   [this](const Node& node, const reference::Tensors& tensors, const reference::Call& memory) {
                     memory_ = &memory;
                     check(node, tensors);
                   });
  }

  std::optional<std::string> miss;
  std::map<Op, int64_t> inexact;  ///< Results that differ from the defined value, and so need their bound.

 private:
  std::vector<Element> bounds_of(const Tensor& tensor) const {
    std::vector<Element> bounds;
    for (int64_t offset : reference::offsets_of(tensor))
      bounds.push_back(memory_->storages[tensor.storage].read(tensor.type.dtype, offset));
    return bounds;
  }

  /// The rows along the marked axes, with a number from each element's bound.
  std::vector<Numbers> rows_of(const Tensor& tensor, const std::vector<bool>& inner) {
    std::vector<Numbers> rows;
    Tensor row = reference::only_axes(tensor, inner, true);
    for (int64_t start : reference::offsets_of(reference::only_axes(tensor, inner, false))) {
      row.offset = start;
      Numbers& numbers = rows.emplace_back();
      for (const Element& bound : bounds_of(row))
        numbers.push_back(reference::round_to(reference::working_dtype(tensor.type.dtype),
                                              choices_.one_of({bound.low, bound.high, bound.real})));
    }
    return rows;
  }

  Numbers evaluate(const Node& node, const reference::Tensors& tensors, Evaluation evaluation) {
    Numbers results;
    const Tensor& self = tensors[node.self()];
    if (node.op == Op::Matmul) {
      const auto [left, right] = reference::matmul_operands(self, tensors[node.args[1].value()]);
      std::vector<bool> last(left.type.shape.size());
      last.back() = true;
      const std::vector<Numbers> rows = rows_of(left, last);
      for (const Numbers& column : rows_of(right, last))
        results.push_back(evaluation.dot(rows[results.size()], column));
      return results;
    }
    for (const Numbers& row : rows_of(self, reference::inner_axes(node, self.type.shape.size())))
      std::ranges::copy(evaluation.of_row(node, row), std::back_inserter(results));
    return results;
  }

  /// Row by row, as `evaluate` gives the results.
  std::vector<Element> result_bounds(const Node& node, const Tensor& result) const {
    if (node.op != Op::Cumsum && node.op != Op::Softmax) return bounds_of(result);
    const std::vector<bool> inner = reference::inner_axes(node, result.type.shape.size());
    std::vector<Element> bounds;
    Tensor row = reference::only_axes(result, inner, true);
    for (int64_t start : reference::offsets_of(reference::only_axes(result, inner, false))) {
      row.offset = start;
      std::ranges::copy(bounds_of(row), std::back_inserter(bounds));
    }
    return bounds;
  }

  void check(const Node& node, const reference::Tensors& tensors) {
    // Each prefix of a scan is summed afresh.
    constexpr int64_t kLongestScan = 300;
    const std::set reordered = {Op::Sum, Op::Mean, Op::Prod, Op::Var, Op::Cumsum, Op::Softmax, Op::Matmul};
    if (!reordered.contains(node.op) || node.results.empty()) return;
    const Tensor& result = tensors[node.results[0]];
    const DType dtype = result.type.dtype;
    const int64_t count = element_count(result.type.shape);
    if (!is_float(dtype) || tensors[node.self()].type.dtype != dtype || count == 0) return;
    if (node.op == Op::Cumsum && count > kLongestScan) return;

    const DType working = reference::working_dtype(dtype);
    // A composite is bounded through its decomposition, whose steps are in the working dtype. Only a sum may be wider.
    const bool may_widen = node.op == Op::Sum || node.op == Op::Cumsum;
    const DType legal = may_widen && choices_.percent(25) ? DType::F64 : working;
    const Numbers values = evaluate(node, tensors, {choices_, accumulator_ == Accumulator::Legal ? legal : dtype});
    const std::vector<Element> bounds = result_bounds(node, result);
    for (size_t i = 0; i < bounds.size() && !miss; ++i) {
      const Element& bound = bounds[i];
      const double value =
          reference::round_to(choices_.one_of({working, dtype}), reference::round_to(working, values[i]));
      if (bound.is_undecided() || (bound.is_nan() && std::isnan(value))) continue;
      inexact[node.op] += value != bound.real ? 1 : 0;
      if (const bool is_within = bound.low <= value && value <= bound.high; !is_within) {
        miss = fmt::format("the {} on line {} can give {}, outside its bound of {} to {}", node.name(), node.loc.line,
                           value, bound.low, bound.high);
      }
    }
  }

  fuzz::Choices choices_;
  Accumulator accumulator_;
  const reference::Call* memory_ = nullptr;
};

TEST(Property, BoundsContainEveryLegalOrderOfEvaluation) {
  std::map<Op, int64_t> inexact;
  int64_t narrow_caught = 0;
  const auto property = [&](const Subject& subject) {
    const BoundsCheck legal(subject, Accumulator::Legal);
    if (legal.miss) falsified("{}", *legal.miss);
    for (const auto& [op, count] : legal.inexact) inexact[op] += count;
    narrow_caught += BoundsCheck(subject, Accumulator::AsNarrowAsTheResult).miss ? 1 : 0;
  };
  if (!for_all_programs(property, {.share = 2})) return;
  EXPECT_GE(std::ranges::count_if(inexact, [](const auto& entry) { return entry.second > 0; }), 6);
  EXPECT_GT(narrow_caught, 20) << "Bounds that contain everything would pass.";
}

// A later bound need not contain the strict one: wider terms can have ends whose sum is exact, which needs no slack.
TEST(Property, RelaxedBoundsHoldTheDefinedResult) {
  reference::Profile loosest;
  for (size_t i = 0; i < reference::kRelaxationNames.size(); ++i)
    loosest.relaxations.insert(static_cast<reference::Relaxation>(i));
  int64_t widened = 0;
  const auto property = [&](const Subject& subject) {
    const reference::Call& strict = subject.expected[0];
    const reference::Call loose = reference::expected_results(subject.program, loosest)[0];
    if (loose.to_data().storages != strict.to_data().storages) falsified("the relaxations change the defined result");
    if (const auto mismatch = reference::compare(subject.program.graph, loose, strict.to_data()).mismatch)
      falsified("{}", *mismatch);
    const auto is_same = [](const Element& a, const Element& b) {
      return a.is_nan() || (a.low == b.low && a.high == b.high);
    };
    for (size_t i = 0; i < strict.storages.size(); ++i) {
      const auto& ours = strict.storages[i].elements;
      const auto& theirs = loose.storages[i].elements;
      widened += std::ranges::equal(ours, theirs, is_same) ? 0 : 1;
    }
  };
  if (for_all_programs(property)) {
    EXPECT_GT(widened, 50);
  }
}

}  // namespace
}  // namespace fuseproof::test
