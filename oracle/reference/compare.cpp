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

class Comparer {
 public:
  Comparer(const Call& expected, const CallData& actual) : expected_(expected), actual_(actual) {}

  Comparison run(const Function& graph) {
    if (expected_.outputs.size() != actual_.outputs.size()) {
      fail("wrong count",
           fmt::format("there are {} outputs, expected {}", actual_.outputs.size(), expected_.outputs.size()));
      return result_;
    }
    const std::vector<size_t> numbers = storage_numbers(actual_);
    for (size_t i = 0; i < expected_.outputs.size(); ++i) {
      const std::string name = fmt::format("output {} ({})", i, graph.name_of(graph.body.results[i]));
      const TensorRef& want = expected_.outputs[i];
      result_.tallies.at(index_of(want.type.dtype)) += tensor(name, want, actual_.outputs[i]);
      const size_t number = numbers[actual_.inputs.size() + i];
      if (number != want.storage) {
        fail("wrong sharing",
             fmt::format("{} is in storage {}, expected {} (numbered in order of appearance, inputs first)", name,
                         number, want.storage));
      }
    }
    size_t seen = 0;
    for (size_t i = 0; i < expected_.inputs.size(); ++i) {
      if (expected_.inputs[i].storage != seen) continue;
      const StorageType& type = expected_.storages[seen].type;
      const TensorRef whole{seen++, 0, TensorType::contiguous(type.dtype, {type.elements})};
      tensor(fmt::format("the storage of input {}", graph.name_of(graph.body.params[i])), whole, whole);
    }
    printed();
    return result_;
  }

 private:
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
    std::vector<Element> bounds;
    for (int64_t offset : offsets_of(want)) {
      const Element element = storage.read(dtype, offset);
      bounds.push_back(is_float(dtype) ? rounded(element, dtype) : element);
    }
    const double widest = root_mean_square(bounds) * kWidestUsefulBound;
    const std::vector<Scalar> values = elements_of(bytes, got);

    Tally tally{std::ssize(bounds), 0};
    std::vector<size_t> wrong;
    for (size_t i = 0; i < bounds.size(); ++i) {
      if (!bounds[i].is_point() && bounds[i].high - bounds[i].low > widest) {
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
  std::vector<Scalar> values;
  for (int64_t offset : offsets_of(tensor)) {
    if (offset < 0 || (offset + 1) * size > std::ssize(bytes)) execution_error("a result lies outside its storage");
    values.push_back(load(&bytes[static_cast<size_t>(offset * size)], tensor.type.dtype));
  }
  return values;
}

}  // namespace fuseproof::reference
