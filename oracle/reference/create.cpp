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

int64_t range_length(const Node& node) {
  const bool has_both = !node.args[0].is_none() && !node.args[1].is_none();
  const Argument start = has_both ? node.args[0] : Argument{int64_t{0}};
  const Argument& end = node.args[node.args[1].is_none() ? 0 : 1];
  const Argument& step = node.arg("step");
  if (start.is<double>() || end.is<double>() || step.is<double>()) {
    return static_cast<int64_t>(std::ceil((end.real() - start.real()) / step.real()));
  }
  const int64_t distance = end.integer() - start.integer();
  return distance == 0 ? 0 : ((distance - (distance > 0 ? 1 : -1)) / step.integer()) + 1;
}

Row filled(const Argument& number, DType dtype, int64_t count) {
  Row elements(static_cast<size_t>(count), datum(number, dtype));
  return elements;
}

Random seeded(const Node& node) { return Random(static_cast<uint64_t>(node.arg("seed").integer())); }

}  // namespace

Shape asked_size(const Node& node, const Tensors& /*tensors*/) { return node.arg("size").integers(); }
Shape own_shape(const Node& node, const Tensors& tensors) { return tensors[node.self()].type.shape; }
Shape range_shape(const Node& node, const Tensors& /*tensors*/) { return {range_length(node)}; }

Shape data_shape(const Node& node, const Tensors& /*tensors*/) {
  if (!node.arg("shape").is_none()) return node.arg("shape").integers();
  Shape shape;
  for (const Argument* level = &node.arg("data"); level != nullptr && level->is<ArgumentList>();) {
    const auto& items = level->as<ArgumentList>();
    shape.push_back(std::ssize(items));
    level = items.empty() ? nullptr : items.data();
  }
  return shape;
}

Row zeros(const Node& /*node*/, DType dtype, int64_t count) { return filled({false}, dtype, count); }
Row ones(const Node& /*node*/, DType dtype, int64_t count) { return filled({true}, dtype, count); }
Row fill_values(const Node& node, DType dtype, int64_t count) { return filled(node.arg("fill_value"), dtype, count); }
Row junk(const Node& /*node*/, DType dtype, int64_t count) { return filled({int64_t{113}}, dtype, count); }

Row data_elements(const Node& node, DType dtype, int64_t /*count*/) {
  Row elements;
  for (const Argument& number : flat_data(node.args[0])) elements.push_back(datum(number, dtype));
  return elements;
}

Row range_elements(const Node& node, DType dtype, int64_t count) {
  Row elements(static_cast<size_t>(count));
  for (int64_t i = 0; i < count; ++i) elements[static_cast<size_t>(i)] = range_element(node, dtype, i);
  return elements;
}

Row normal_draws(const Node& node, DType dtype, int64_t count) {
  Row elements(static_cast<size_t>(count));
  Random random = seeded(node);
  for (Element& element : elements) element = Element::of_real(round_to(dtype, random.normal()));
  return elements;
}

Row integer_draws(const Node& node, DType dtype, int64_t count) {
  Row elements(static_cast<size_t>(count));
  Random random = seeded(node);
  const int64_t low = node.args[0].integer();
  const int64_t high = node.args[1].integer();
  for (Element& element : elements) {
    const Scalar drawn = convert({random.integer(low, high)}, DType::I64, dtype);
    element = {drawn.integer, drawn.real, drawn.real, drawn.real};
  }
  return elements;
}

Row loaded_elements(const Node& node, DType dtype, int64_t count) {
  if (!node.read_data) bad_input({}, "load reads a file in the case's folder, and this program was not read from one");
  const std::vector<uint8_t> bytes = (*node.read_data)();
  if (std::ssize(bytes) != count * size_of(dtype)) internal_error("a load was changed after its file was checked");
  Row elements;
  elements.reserve(static_cast<size_t>(count));
  for (size_t at = 0; at < bytes.size(); at += static_cast<size_t>(size_of(dtype))) {
    const Scalar scalar = load(&bytes[at], dtype);
    elements.push_back(is_float(dtype) ? Element::of_real(scalar.real) : Element::of_integer(scalar.integer));
  }
  return elements;
}

}  // namespace fuseproof::reference
