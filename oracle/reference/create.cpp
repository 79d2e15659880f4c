#include "oracle/reference/create.h"

#include <algorithm>

#include "oracle/reference/bounds.h"
#include "oracle/reference/cast.h"
#include "oracle/reference/random.h"
#include "oracle/reference/scalar.h"

namespace fuseproof::reference {
namespace {

Element range_element(const Node& node, DType dtype, int64_t position) {
  const Argument start = node.args[0].is_none() || node.args[1].is_none() ? Argument{int64_t{0}} : node.args[0];
  const Argument& step = node.args[2];
  if (!is_float(dtype))
    return Element::of_integer(wrapping_add(start.integer(), wrapping_mul(step.integer(), position)));
  const Arithmetic math(DType::F64);
  const Element steps = math.mul(math.constant(step.real()), math.constant(static_cast<double>(position)));
  return rounded(math.add(math.constant(start.real()), steps), dtype);
}

/// Data is the same to every back end, so it has one value even where a cast could round in two ways.
Element datum(const Argument& number, DType dtype) {
  const Element element = literal(number, dtype);
  return is_float(dtype) ? Element::of_real(element.real) : element;
}

}  // namespace

Row created_elements(const Node& node, DType dtype, int64_t count) {
  Row elements(static_cast<size_t>(count));
  Random random(node.arg("seed").is_none() ? 0 : static_cast<uint64_t>(node.arg("seed").integer()));
  switch (node.op) {
    case Op::Tensor:
      std::ranges::transform(flat_data(node.args[0]), elements.begin(),
                             [&](const Argument& number) { return datum(number, dtype); });
      break;
    case Op::Arange:
      for (int64_t i = 0; i < count; ++i) elements[static_cast<size_t>(i)] = range_element(node, dtype, i);
      break;
    case Op::Randn:
      for (Element& element : elements) element = Element::of_real(round_to(dtype, random.normal()));
      break;
    case Op::Randint: {
      const int64_t low = node.args[0].integer();
      const int64_t high = node.args[1].integer();
      for (Element& element : elements) {
        const Scalar drawn = convert({random.integer(low, high)}, DType::I64, dtype);
        element = {drawn.integer, drawn.real, drawn.real, drawn.real};
      }
      break;
    }
    default: {
      const Argument& fill = node.arg("fill_value");
      const bool is_one = node.op == Op::Ones || node.op == Op::OnesLike;
      elements.assign(static_cast<size_t>(count), datum(fill.is_none() ? Argument{is_one} : fill, dtype));
    }
  }
  return elements;
}

}  // namespace fuseproof::reference
