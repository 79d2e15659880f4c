#include "oracle/reference/cast.h"

#include "compiler/ir/error.h"
#include "oracle/reference/bounds.h"
#include "oracle/reference/scalar.h"

namespace fuseproof::reference {
namespace {

Element float_to_integer(const Element& element, DType to) {
  if (to == DType::Bool) {
    return Element::of_integer(element.real != 0 ? 1 : 0).undecided_if(element.may_be_zero() && !element.is_point());
  }
  if (!fits_integer(to, element.real)) bad_input({}, "{} does not fit in {}", element.real, name_of(to));
  return Element::of_integer(static_cast<int64_t>(element.real))
      .undecided_if(std::trunc(element.low) != std::trunc(element.high));
}

}  // namespace

Element cast(const Element& element, DType from, DType to) {
  // A 16-bit value that stayed in f32 needs no instruction here, so it may still be a product on its way into an FMA.
  if (from == to || (is_half(from) && to == DType::F32)) return element;
  if (is_float(from)) return is_float(to) ? rounded(element, to) : float_to_integer(element, to);
  const Scalar converted = convert({element.integer}, from, to);
  if (from == DType::Bool && is_float(to) && element.is_undecided()) return {0, converted.real, 0, 1};
  return (is_float(to) ? Element::of_real(converted.real) : Element::of_integer(converted.integer))
      .undecided_if(element.is_undecided());
}

Element promote(const Element& element, DType from, DType to) {
  const Element converted = cast(element, from, to);
  return is_half(to) ? hull(converted, cast(element, from, DType::F32)) : converted;
}

Element literal(const Argument& number, DType dtype) {
  if (number.is<double>()) return cast(Element::of_real(number.real()), DType::F64, dtype);
  return cast(Element::of_integer(number.integer()), DType::I64, dtype);
}

}  // namespace fuseproof::reference
