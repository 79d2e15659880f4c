#include "oracle/reference/storage.h"

#include <algorithm>

#include "oracle/reference/bounds.h"
#include "oracle/reference/scalar.h"

namespace fuseproof::reference {
namespace {

using State = Storage::Byte::State;

Storage::Byte byte_of(const Element& element, DType dtype, int64_t position) {
  std::array<uint8_t, sizeof(int64_t)> bytes{};
  store(bytes.data(), dtype, {element.integer, element.real});
  const Element stored = is_float(dtype) ? rounded(element, dtype) : element;
  const bool is_decided = stored.low == stored.high && !ordered_below(stored.low, stored.high);
  return {is_decided ? State::Decided : State::Undecided, bytes.at(static_cast<size_t>(position))};
}

}  // namespace

Storage::Byte Storage::byte_at(int64_t address) const {
  const auto at = static_cast<size_t>(address);
  if (!overlay.empty() && overlay[at].state != State::FromElement) return overlay[at];
  const int64_t size = size_of(type.dtype);
  return byte_of(elements[static_cast<size_t>(address / size)], type.dtype, address % size);
}

Element Storage::read_foreign(DType dtype, int64_t offset) const {
  std::array<uint8_t, sizeof(int64_t)> bits{};
  bool is_undecided = false;
  for (int64_t i = 0; i < size_of(dtype); ++i) {
    const Byte byte = byte_at((offset * size_of(dtype)) + i);
    bits.at(static_cast<size_t>(i)) = byte.value;
    is_undecided = is_undecided || byte.state == State::Undecided;
  }
  const Scalar scalar = load(bits.data(), dtype);
  if (is_float(dtype)) return Element::of_real(scalar.real).undecided_if(is_undecided);
  // A bool that is neither 0 nor 1 has no meaning.
  const int64_t integer = wrap_to(dtype, scalar.integer);
  return Element::of_integer(integer).undecided_if(is_undecided || integer != scalar.integer);
}

void Storage::write(DType dtype, int64_t offset, const Element& element) {
  const int64_t size = size_of(dtype);
  if (written.empty()) written.resize(elements.size());
  if (dtype == type.dtype) {
    written[static_cast<size_t>(offset)] = true;
    elements[static_cast<size_t>(offset)] = element;
    if (!overlay.empty()) std::fill_n(overlay.begin() + (offset * size), size, Byte{});
    return;
  }
  overlay.resize(static_cast<size_t>(bytes()));
  const int64_t own_size = size_of(type.dtype);
  const int64_t first = offset * size / own_size;
  const int64_t end = ceil_div((offset + 1) * size, own_size);
  for (int64_t at = first * own_size; at < end * own_size; ++at) {
    const int64_t position = at - (offset * size);
    overlay[static_cast<size_t>(at)] =
        position >= 0 && position < size ? byte_of(element, dtype, position) : byte_at(at);
  }
  for (int64_t at = first; at < end; ++at) {
    elements[static_cast<size_t>(at)] = read_foreign(type.dtype, at);
    written[static_cast<size_t>(at)] = true;
  }
}

Bytes Storage::to_bytes() const {
  const auto size = static_cast<size_t>(size_of(type.dtype));
  Bytes all(elements.size() * size);
  for (size_t i = 0; i < elements.size(); ++i)
    store(&all[i * size], type.dtype, {elements[i].integer, elements[i].real});
  for (size_t at = 0; at < overlay.size(); ++at) {
    if (overlay[at].state != State::FromElement) all[at] = overlay[at].value;
  }
  return all;
}

void Storage::make_exact() {
  written.clear();
  for (Element& element : elements) element.low = element.high = element.real;
  for (Byte& byte : overlay) byte.state = std::min(byte.state, State::Decided);
}

}  // namespace fuseproof::reference
