#include "oracle/reference/sorting.h"

#include <algorithm>
#include <numeric>

namespace fuseproof::reference {
namespace {

/// A long double holds every integer and every float, and has room for NaN above infinity.
using Key = std::pair<bool, long double>;

Key key_of(const Element& x, double Element::* end, DType dtype) {
  if (!is_float(dtype)) return {false, x.integer};
  return std::isnan(x.*end) ? Key{true, 0} : Key{false, x.*end};
}

std::vector<size_t> order_by(const RowPoint& p, double Element::* end) {
  const Row& row = p.operands.row;
  std::vector<size_t> order(row.size());
  std::iota(order.begin(), order.end(), 0);
  const bool descends = p.node.arg("descending").as<bool>();
  std::ranges::sort(order, [&](size_t a, size_t b) {
    return std::pair(key_of(row[descends ? b : a], end, p.dtype), a) <
           std::pair(key_of(row[descends ? a : b], end, p.dtype), b);
  });
  return order;
}

Row sorted_positions(const RowPoint& p, const std::vector<size_t>& order) {
  const Row& row = p.operands.row;
  Row result;
  for (size_t position : order) result.push_back(Element::of_integer(static_cast<int64_t>(position)));
  if (p.node.arg("stable").as<bool>() && std::ranges::all_of(row, &Element::is_point)) return result;

  // An element's place is certain if the bounds that start below its end, and those that end below its start, differ
  // only by its own.
  std::vector<Key> lows;
  std::vector<Key> highs;
  for (const Element& x : row) {
    lows.push_back(key_of(x, &Element::low, p.dtype));
    highs.push_back(key_of(x, &Element::high, p.dtype));
  }
  std::ranges::sort(lows);
  std::ranges::sort(highs);
  for (size_t i = 0; i < order.size(); ++i) {
    const auto reached = std::ranges::upper_bound(lows, key_of(row[order[i]], &Element::high, p.dtype)) - lows.begin();
    const auto passed = std::ranges::lower_bound(highs, key_of(row[order[i]], &Element::low, p.dtype)) - highs.begin();
    result[i] = result[i].undecided_if(reached - passed > 1);
  }
  return result;
}

/// The n-th value is monotone in every element, so it lies between the n-th of the lower ends and of the upper ends.
Row sorted_values(const RowPoint& p, const std::vector<size_t>& order) {
  const Row& row = p.operands.row;
  Row result;
  for (size_t position : order) result.push_back(row[position]);
  if (!is_float(p.dtype)) return result;
  const std::vector<size_t> by_low = order_by(p, &Element::low);
  const std::vector<size_t> by_high = order_by(p, &Element::high);
  const bool zeros_may_swap = std::ranges::count_if(row, &Element::may_be_zero) > 1;
  for (size_t i = 0; i < result.size(); ++i) {
    result[i].low = zeros_may_swap && row[by_low[i]].low == 0 ? -0.0 : row[by_low[i]].low;
    result[i].high = zeros_may_swap && row[by_high[i]].high == 0 ? 0.0 : row[by_high[i]].high;
  }
  return result;
}

}  // namespace

Row sorted(const RowPoint& p) {
  const std::vector<size_t> order = order_by(p, &Element::real);
  Row result = p.result == 0 ? sorted_values(p, order) : sorted_positions(p, order);
  const bool is_undecided = any_undecided(p.operands.row);
  for (Element& element : result) element = element.undecided_if(is_undecided);
  return result;
}

}  // namespace fuseproof::reference
