#include "oracle/checker/values/data.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "compiler/ir/error.h"
#include "oracle/reference/random.h"

namespace fuseproof::checker::values {
namespace {

using reference::Scalar;

/// They are prime, so that no stride of a kernel falls in step with one.
constexpr std::array<size_t, 4> kPeriods = {7, 13, 61, 251};

/// Two large numbers cancel in this kind of cycle, so a sum is small although its parts are not. It shows a part that
/// is rounded before the rest has been added.
constexpr int kCancelling = 8;

size_t period_of(int trial) { return kPeriods.at(static_cast<size_t>(trial / kKindsOfCycle) % kPeriods.size()); }

Scalar of_real(double real, DType dtype) { return reference::convert({.real = real}, DType::F64, dtype); }
Scalar of_integer(int64_t integer, DType dtype) {
  return reference::convert({dtype == DType::Bool ? integer & 1 : integer}, DType::I64, dtype);
}

Scalar edge(DType dtype, reference::Random& random) {
  if (is_float(dtype)) {
    constexpr auto kEdges =
        std::to_array<double>({0, -0.0, 1, -1, 0.5, -2.5, 1e-30, 1e30, HUGE_VAL, -HUGE_VAL, reference::kNan});
    return of_real(kEdges.at(random.next() % kEdges.size()), dtype);
  }
  const auto top = static_cast<int64_t>(uint64_t{1} << ((8 * size_of(dtype)) - 1));
  const std::array<int64_t, 6> edges = {0, 1, -1, top, ~top, static_cast<int64_t>(random.next())};
  return of_integer(edges.at(random.next() % edges.size()), dtype);
}

Scalar draw(DType dtype, int kind, reference::Random& random) {
  const bool has_fractions = is_float(dtype);
  switch (kind) {
    case 0: return of_integer(random.integer(1, 10), dtype);
    case 1: return of_integer(random.integer(-9, 10), dtype);
    case 2: return of_integer(random.integer(0, 2), dtype);
    // A sum of these is exact in f32, and too large for 16 bits.
    case 3: return of_integer(random.integer(1, 256), dtype);
    case 4: return has_fractions ? of_real(random.normal(), dtype) : of_integer(random.integer(-99, 100), dtype);
    case 5: return has_fractions ? of_real(1 + (random.normal() / 16), dtype) : of_integer(random.integer(1, 4), dtype);
    case 6: return of_integer(-random.integer(1, 10), dtype);
    case 7:
      return has_fractions ? of_real(random.normal() * 300, dtype) : of_integer(random.integer(-9999, 10000), dtype);
    case kCancelling: return of_integer(random.integer(-3, 4), dtype);
    default: return edge(dtype, random);
  }
}

std::string listed(const std::vector<std::string>& items, size_t most) {
  const std::string shown = fmt::format(
      "{}", fmt::join(items.begin(), items.begin() + std::min(std::ssize(items), static_cast<ptrdiff_t>(most)), ", "));
  return items.size() > most ? fmt::format("{} and {} more", shown, items.size() - most) : shown;
}

}  // namespace

Scalar Filling::at(int64_t element) const {
  const auto exception = exceptions.find(element);
  return exception != exceptions.end() ? exception->second : cycle[static_cast<size_t>(element) % cycle.size()];
}

Scalar Filling::at(int64_t element, DType as) const {
  if (as == dtype) return at(element);
  const int64_t own = size_of(dtype);
  const int64_t first = element * size_of(as);
  std::array<uint8_t, 8> bytes{};
  for (int64_t byte = 0; byte < size_of(as); byte += own) {
    const Scalar part = at((first + byte) / own);
    if (std::isnan(part.real)) bad_input({}, "the bits of a NaN are not defined");
    reference::store(&bytes.at(static_cast<size_t>(byte)), dtype, part);
  }
  const Scalar scalar = reference::load(&bytes.at(static_cast<size_t>(first % own)), as);
  if (as == DType::Bool && scalar.integer > 1) bad_input({}, "a bool is neither 0 nor 1");
  return scalar;
}

std::vector<Scalar> draw_cycle(DType dtype, int trial, uint64_t seed) {
  reference::Random random((seed * 1'000'003) + static_cast<uint64_t>(trial));
  std::vector<Scalar> cycle(period_of(trial));
  for (Scalar& scalar : cycle) scalar = draw(dtype, trial % kKindsOfCycle, random);
  if (trial % kKindsOfCycle == kCancelling) {
    cycle[cycle.size() / 2] = of_integer(4096, dtype);
    cycle.back() = of_integer(-4096, dtype);
  }
  return cycle;
}

std::vector<Scalar> draw_indices(DType dtype, int64_t extent, int trial, uint64_t seed) {
  reference::Random random((seed * 1'000'003) + static_cast<uint64_t>(trial));
  // A scatter may not store two values in one element, so some of the cycles take each index once.
  const bool takes_each = trial % 3 == 0;
  std::vector<Scalar> cycle(takes_each ? static_cast<size_t>(std::min<int64_t>(extent, 4099)) : period_of(trial));
  const int64_t lowest = trial % kKindsOfCycle == kKindsOfCycle - 1 ? -extent : 0;
  const int64_t end = trial % 3 == 1 ? extent : std::min<int64_t>(extent, 2);
  const auto shift = static_cast<size_t>(random.integer(0, extent));
  for (size_t i = 0; i < cycle.size(); ++i)
    cycle[i] =
        of_integer(takes_each ? static_cast<int64_t>((i + shift) % cycle.size()) : random.integer(lowest, end), dtype);
  return cycle;
}

reference::Element element_of(Scalar scalar, DType dtype) {
  return is_float(dtype) ? reference::Element::of_real(scalar.real) : reference::Element::of_integer(scalar.integer);
}

std::string to_string(Scalar scalar, DType dtype) {
  if (!is_float(dtype)) return std::to_string(scalar.integer);
  if (std::isnan(scalar.real)) return "nan";
  const bool is_whole = scalar.real == std::trunc(scalar.real) && std::abs(scalar.real) < 1e15;
  return dtype == DType::F64 || is_whole ? fmt::format("{}", scalar.real)
                                         : fmt::format("{}", static_cast<float>(scalar.real));
}

std::string describe(const std::vector<Filling>& data) {
  constexpr size_t kMostNumbers = 13;
  std::vector<std::string> clauses;
  std::vector<std::string> exceptions;
  std::map<std::string, std::vector<std::string>> uniform;
  for (const auto& [name, dtype, cycle, others] : data) {
    for (const auto& [element, scalar] : others)
      exceptions.push_back(fmt::format("{}[{}] = {}", name, element, to_string(scalar, dtype)));
    std::vector<std::string> numbers;
    for (Scalar scalar : cycle) numbers.push_back(to_string(scalar, dtype));
    if (numbers.size() == 1) uniform[numbers[0]].push_back(name);
    if (numbers.size() > 1) clauses.push_back(fmt::format("{} repeating [{}]", name, listed(numbers, kMostNumbers)));
  }
  const std::string_view rest = exceptions.empty() ? "all" : "the rest";
  if (!exceptions.empty()) clauses.insert(clauses.begin(), listed(exceptions, kMostNumbers));
  for (const auto& [number, names] : uniform)
    clauses.push_back(fmt::format("{} of {} being {}", rest, fmt::join(names, " and "), number));
  return clauses.empty() ? "any data" : fmt::format("{}", fmt::join(clauses, ", and "));
}

}  // namespace fuseproof::checker::values
