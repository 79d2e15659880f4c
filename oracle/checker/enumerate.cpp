#include "oracle/checker/enumerate.h"

#include <algorithm>

#include "compiler/ir/id.h"

namespace fuseproof::checker {
namespace {

/// In this order, "and" is the minimum and "or" the maximum.
enum class Truth : uint8_t { False, Open, True };

Truth negated(Truth truth) { return static_cast<Truth>(2 - index_of(truth)); }

class Search {
 public:
  Search(const Query& query, int64_t budget) : low_(query.extents.size()), high_(query.extents), budget_(budget) {
    for (int64_t& high : high_) --high;
  }

  /// Says whether some values of `vars` satisfy the formula, and puts the first such values in `found`.
  Truth find(const std::vector<VarId>& vars, const Formula& formula, std::vector<int64_t>* found) {
    if (--budget_ < 0) return Truth::Open;
    const auto open =
        std::ranges::max_element(vars, {}, [&](VarId var) { return high_[index_of(var)] - low_[index_of(var)]; });
    const bool is_point = open == vars.end() || high_[index_of(*open)] == low_[index_of(*open)];
    const Truth truth = evaluate(formula, is_point);
    if (truth == Truth::True && found != nullptr) *found = low_;
    if (truth != Truth::Open || is_point) return truth;

    const size_t at = index_of(*open);
    const int64_t low = low_[at];
    const int64_t high = high_[at];
    high_[at] = low + ((high - low) / 2);
    Truth result = find(vars, formula, found);
    if (result != Truth::True) {
      low_[at] = std::exchange(high_[at], high) + 1;
      result = std::max(result, find(vars, formula, found));
    }
    low_[at] = low;
    high_[at] = high;
    return result;
  }

 private:
  Truth compare(const Formula& formula) const {
    int64_t least = formula.affine.offset();
    int64_t most = least;
    for (size_t i = 0; i < formula.affine.strides().size(); ++i) {
      const int64_t stride = formula.affine.strides()[i];
      least = checked_add(least, checked_mul(stride, stride > 0 ? low_[i] : high_[i]));
      most = checked_add(most, checked_mul(stride, stride > 0 ? high_[i] : low_[i]));
    }
    const bool is_zero = formula.kind == Formula::Kind::IsZero;
    if (is_zero ? least > 0 || most < 0 : least >= 0) return Truth::False;
    const bool holds = is_zero ? least == most : most < 0;
    return holds ? Truth::True : Truth::Open;
  }

  /// A quantifier is searched only once the variables outside it are down to a point.
  Truth evaluate(const Formula& formula, bool is_point) {
    switch (formula.kind) {
      case Formula::Kind::Not: return negated(evaluate(formula.parts[0], is_point));
      case Formula::Kind::Exists:
        return is_point ? find(formula.bound, formula.parts[0], nullptr) : evaluate(formula.parts[0], false);
      case Formula::Kind::All:
      case Formula::Kind::Any: {
        const Truth decisive = formula.kind == Formula::Kind::All ? Truth::False : Truth::True;
        Truth result = negated(decisive);
        for (const Formula& part : formula.parts) {
          const Truth truth = evaluate(part, is_point);
          if (truth == decisive) return truth;
          if (truth == Truth::Open) result = truth;
        }
        return result;
      }
      default: return compare(formula);
    }
  }

  std::vector<int64_t> low_;
  std::vector<int64_t> high_;
  int64_t budget_;
};

}  // namespace

Answer enumerate(const Query& query, int64_t budget) {
  Answer answer;
  const Truth truth = Search(query, budget).find(query.free_variables(), query.formula, &answer.point);
  if (truth != Truth::Open)
    answer.status = truth == Truth::True ? Answer::Status::Possible : Answer::Status::Impossible;
  return answer;
}

}  // namespace fuseproof::checker
