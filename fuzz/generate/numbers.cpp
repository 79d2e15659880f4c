// The numbers of a program: its literals, and the edges of each dtype.

#include <cmath>
#include <limits>

#include "fuzz/generate/proposals.h"
#include "oracle/reference/scalar.h"

namespace fuseproof::fuzz {

ArgumentList edge_values(DType dtype) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  ArgumentList edges;
  if (dtype == DType::Bool) return {{false}, {true}};
  if (is_float(dtype)) {
    const auto [precision, min_exponent, largest] = reference::format_of(dtype);
    // Halves are the ties of rounding, and from 2^(precision - 1) on every float is whole.
    for (const double real : {0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 7.0, 20.0, 100.0, 1 + std::ldexp(1.0, 1 - precision),
                              std::ldexp(1.0, precision - 1) + 1, std::ldexp(1.0, min_exponent),
                              std::ldexp(1.0, min_exponent - 3), largest, kInfinity})
      edges.insert(edges.end(), {{real}, {-real}});
    edges.insert(edges.end(), 2, {std::numeric_limits<double>::quiet_NaN()});
    return edges;
  }
  const int64_t largest = dtype == DType::U8 ? 255 : std::numeric_limits<int64_t>::max() >> (64 - (8 * size_of(dtype)));
  // The last four are the first integers that bf16, f16, f32 and f64 cannot hold.
  for (const int64_t whole :
       Shape{0, 1, 2, 3, 7, 8, 31, 64, 128, largest - 1, largest, 257, 2049, (1 << 24) + 1, (int64_t{1} << 53) + 1}) {
    if (whole > largest) continue;
    edges.push_back(integer(whole));
    if (dtype != DType::U8) edges.push_back(integer(whole == 0 ? -largest - 1 : -whole));
  }
  return edges;
}

Argument draw_number(Draft& draft, DType dtype) {
  Choices& choices = draft.choices();
  if (dtype == DType::Bool && choices.percent(70)) return {choices.percent(50)};
  if (draft.swarm().has(Feature::SpecialValues) && choices.percent(25)) {
    if (is_float(dtype) && choices.percent(50)) {
      constexpr double kInfinity = std::numeric_limits<double>::infinity();
      return {choices.one_of(
          {-0.0, 0.0, kInfinity, -kInfinity, std::numeric_limits<double>::quiet_NaN(), 65504.0, 1e-7, 1e-40, 3e38})};
    }
    return choices.one_of(edge_values(dtype));
  }
  if (choices.percent(is_float(dtype) ? 50 : 5)) {
    return {draft.swarm().exact_data ? choices.one_of({0.5, -1.5, 2.0, 0.25, 0.0, -0.0, 1.0})
                                     : static_cast<double>(choices.between(-300, 300)) / 100};
  }
  return integer(choices.between(dtype == DType::U8 ? 0 : -4, 6));
}

bool wants_positive_number(const Param& param) {
  return param.name == "eps" || param.name == "momentum" || param.name == "beta" || param.name == "correction";
}

Argument draw_number_for(Draft& draft, const Param& param, DType dtype) {
  if (!wants_positive_number(param)) return draw_number(draft, dtype);
  return is_float(dtype) ? Argument{draft.choices().one_of({0.01, 0.25, 0.5, 1.0, 2.0})} : integer(2);
}

Draft::Value add_literal_tensor(Draft& draft, DType dtype, const Shape& shape) {
  ArgumentList data;
  while (std::ssize(data) < element_count(shape)) {
    if (const Argument number = draw_number(draft, dtype); is_float(dtype) || !number.is<double>())
      data.push_back(number);
  }
  return draft.add(Op::Tensor, {{std::move(data)}, Argument::list_of(shape), {dtype}});
}

}  // namespace fuseproof::fuzz
