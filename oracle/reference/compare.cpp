#include "oracle/reference/compare.h"

#include <algorithm>
#include <map>

#include "compiler/ir/printer.h"
#include "oracle/reference/bounds.h"
#include "oracle/reference/layout.h"

namespace fuseproof::reference {
namespace {

/// A bound wider than this share of its tensor's root mean square would let real mistakes through, so it is not
/// counted as a check.
constexpr double kWidestUsefulBound = 1.0 / 8;

double root_mean_square(const std::vector<Element>& elements) {
  long double squares = 0;
  int64_t count = 0;
  for (const Element& element : elements) {
    if (!std::isfinite(element.real)) continue;
    squares += static_cast<long double>(element.real) * element.real;
    ++count;
  }
  return count == 0 ? 0 : static_cast<double>(std::sqrt(squares / count));
}

std::vector<Element> bounds_of(const Storage& storage, const TensorRef& tensor) {
  const DType dtype = tensor.type.dtype;
  const std::vector<int64_t> offsets = offsets_of(tensor);
  std::vector<Element> bounds(offsets.size());
  bool has_ranges = false;
  for (size_t i = 0; i < offsets.size(); ++i) {
    bounds[i] = storage.read(dtype, offsets[i]);
    if (is_float(dtype) && !is_held_exactly(bounds[i], dtype)) bounds[i] = rounded(bounds[i], dtype);
    has_ranges = has_ranges || !bounds[i].is_point();
  }
  if (!has_ranges) return bounds;
  const double widest = root_mean_square(bounds) * kWidestUsefulBound;
  for (Element& bound : bounds) bound = bound.undecided_if(!bound.is_point() && bound.high - bound.low > widest);
  return bounds;
}

TensorRef whole_of(const Storage& storage, size_t number = 0) {
  return {number, 0, TensorType::contiguous(storage.type.dtype, {storage.type.elements})};
}

bool allows(const Element& bound, DType dtype, Scalar actual) {
  if (!is_float(dtype)) return actual.integer == bound.integer;
  if (bound.is_nan() || std::isnan(actual.real)) return bound.is_nan() && std::isnan(actual.real);
  return !ordered_below(actual.real, bound.low) && !ordered_below(bound.high, actual.real);
}

std::string describe_miss(const Element& bound, DType dtype, Scalar actual) {
  if (!is_float(dtype)) return fmt::format("is {}, expected {}", actual.integer, bound.integer);
  const std::string range =
      bound.is_point() ? "" : fmt::format(" (any of {} to {} would do)", print_real(bound.low), print_real(bound.high));
  return fmt::format("is {}, expected {}{}", print_real(actual.real), print_real(bound.real), range);
}

Shape coordinates_of(size_t position, const Shape& shape) {
  Shape coordinates(shape.size());
  auto rest = static_cast<int64_t>(position);
  for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) coordinates[axis] = rest % shape[axis];
  return coordinates;
}

/// Whether the two lie in one storage, with their ranges of bytes overlapping.
bool can_show_sharing(const TensorRef& a, const TensorRef& b) {
  const auto range_of = [](const TensorRef& tensor) {
    int64_t last = tensor.offset;
    for (size_t i = 0; i < tensor.type.shape.size(); ++i) last += (tensor.type.shape[i] - 1) * tensor.type.strides[i];
    return std::pair(tensor.offset * size_of(tensor.type.dtype), (last + 1) * size_of(tensor.type.dtype));
  };
  if (a.storage != b.storage || element_count(a.type.shape) == 0 || element_count(b.type.shape) == 0) return false;
  return range_of(a).first < range_of(b).second && range_of(b).first < range_of(a).second;
}

class Comparer {
 public:
  Comparer(const Call& expected, const CallData& actual) : expected_(expected), actual_(actual) {}

  Comparison run(const Function& graph) {
    if (expected_.outputs.size() != actual_.outputs.size()) {
      fail("wrong count",
           fmt::format("there are {} outputs, expected {}", actual_.outputs.size(), expected_.outputs.size()));
      return result_;
    }
    for (size_t i = 0; i < expected_.outputs.size(); ++i) {
      const TensorRef& want = expected_.outputs[i];
      result_.tallies.at(index_of(want.type.dtype)) += tensor(name_of_output(graph, i), want, actual_.outputs[i]);
    }
    size_t seen = 0;
    for (size_t i = 0; i < expected_.inputs.size(); ++i) {
      if (expected_.inputs[i].storage != seen) continue;
      const TensorRef whole = whole_of(expected_.storages[seen], seen);
      ++seen;
      tensor(fmt::format("the storage of input {}", graph.name_of(graph.body.params[i])), whole, whole);
    }
    printed();
    for (size_t i = 0; i < expected_.outputs.size(); ++i) sharing(graph, i);
    return result_;
  }

 private:
  static std::string name_of_output(const Function& graph, size_t output) {
    return fmt::format("output {} ({})", output, graph.name_of(graph.body.results[output]));
  }

  void sharing(const Function& graph, size_t output) {
    const auto compare_with = [&](const TensorRef& want, const TensorRef& got, const auto& name) {
      const bool should_share = want.storage == expected_.outputs[output].storage;
      if (should_share == (got.storage == actual_.outputs[output].storage) || result_.mismatch) return;
      if (expected_.profile.allows(Relaxation::UnseenSharing) && !can_show_sharing(want, expected_.outputs[output]) &&
          !can_show_sharing(got, actual_.outputs[output]))
        return;
      fail("wrong sharing", fmt::format(should_share ? fmt::runtime("{} does not share storage with {}, but should")
                                                     : fmt::runtime("{} shares storage with {}, but should not"),
                                        name_of_output(graph, output), name()));
    };
    for (size_t i = 0; i < expected_.inputs.size(); ++i)
      compare_with(expected_.inputs[i], actual_.inputs[i],
                   [&] { return "input " + graph.name_of(graph.body.params[i]); });
    for (size_t i = 0; i < output; ++i)
      compare_with(expected_.outputs[i], actual_.outputs[i], [&] { return name_of_output(graph, i); });
  }

  void printed() {
    if (expected_.printed.size() != actual_.printed.size()) {
      fail("wrong count",
           fmt::format("{} values are printed, expected {}", actual_.printed.size(), expected_.printed.size()));
      return;
    }
    for (size_t i = 0; i < expected_.printed.size(); ++i) {
      const auto& [shape, storage] = expected_.printed[i];
      const Printed& got = actual_.printed[i];
      tensor(fmt::format("printed value {}", i), storage, {0, 0, TensorType::contiguous(storage.type.dtype, shape)},
             got.storage, {0, got.offset, got.type});
    }
  }

  void fail(std::string_view kind, std::string why) {
    if (result_.mismatch) return;
    result_.kind = kind;
    result_.mismatch = std::move(why);
  }

  Tally tensor(const std::string& name, const TensorRef& want, const TensorRef& got) {
    return tensor(name, expected_.storages[want.storage], want, actual_.storages.at(got.storage), got);
  }

  Tally tensor(const std::string& name, const Storage& storage, const TensorRef& want, const Bytes& bytes,
               const TensorRef& got) {
    const DType dtype = want.type.dtype;
    if (got.type.dtype != dtype || got.type.shape != want.type.shape) {
      fail("wrong type", fmt::format("{} is {}, expected {}", name, to_string(got.type), to_string(want.type)));
      return {};
    }
    const std::vector<Element> bounds = bounds_of(storage, want);
    const std::vector<Scalar> values = elements_of(bytes, got);

    Tally tally{std::ssize(bounds), 0};
    std::vector<size_t> wrong;
    for (size_t i = 0; i < bounds.size(); ++i) {
      if (bounds[i].is_undecided()) {
        ++tally.undecided;
      } else if (!allows(bounds[i], dtype, values[i])) {
        wrong.push_back(i);
      }
    }
    if (!wrong.empty()) {
      fail("wrong value",
           fmt::format("{} at {} {}; wrong in {} of {} elements", name,
                       to_string(coordinates_of(wrong[0], want.type.shape)),
                       describe_miss(bounds[wrong[0]], dtype, values[wrong[0]]), wrong.size(), bounds.size()));
    }
    return tally;
  }

  const Call& expected_;
  const CallData& actual_;
  Comparison result_;
};

}  // namespace

Comparison compare(const Function& graph, const Call& expected, const CallData& actual) {
  return Comparer(expected, actual).run(graph);
}

Bounds bounds_of(const Call& expected) {
  Bounds bounds;
  for (const TensorRef& output : expected.outputs)
    bounds.outputs.push_back(bounds_of(expected.storages[output.storage], output));
  for (const Storage& storage : std::span(expected.storages).first(expected.signature().storages.size()))
    bounds.storages.push_back(bounds_of(storage, whole_of(storage)));
  for (const auto& [shape, storage] : expected.printed) bounds.printed.push_back(bounds_of(storage, whole_of(storage)));
  return bounds;
}

std::vector<size_t> storage_numbers(const CallData& call) {
  std::map<size_t, size_t> seen;
  std::vector<size_t> numbers;
  for (const auto* tensors : {&call.inputs, &call.outputs}) {
    for (const TensorRef& tensor : *tensors)
      numbers.push_back(seen.try_emplace(tensor.storage, seen.size()).first->second);
  }
  return numbers;
}

std::vector<Scalar> elements_of(const Bytes& bytes, const TensorRef& tensor) {
  const int64_t size = size_of(tensor.type.dtype);
  const std::vector<int64_t> offsets = offsets_of(tensor);
  const auto is_outside = [count = std::ssize(bytes) / size](int64_t offset) { return offset < 0 || offset >= count; };
  if (std::ranges::any_of(offsets, is_outside)) execution_error("a result lies outside its storage");
  std::vector<Scalar> values(offsets.size());
  for (size_t i = 0; i < offsets.size(); ++i)
    values[i] = load(&bytes[static_cast<size_t>(offsets[i] * size)], tensor.type.dtype);
  return values;
}

}  // namespace fuseproof::reference
