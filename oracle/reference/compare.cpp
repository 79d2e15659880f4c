#include "oracle/reference/compare.h"

#include <algorithm>
#include <map>

#include "compiler/ir/printer.h"
#include "oracle/reference/layout.h"
#include "oracle/reference/relaxations.h"

namespace fuseproof::reference {
namespace {

/// With fewer coarse elements than one in this many, noisy runs are not worth their time.
constexpr int64_t kRarestCoarse = 20;

TensorRef whole_of(const Storage& storage, size_t number = 0) {
  return {number, 0, TensorType::contiguous(storage.type.dtype, {storage.type.elements})};
}

std::string describe_miss(const Element& bound, DType dtype, Scalar actual, int samples) {
  const std::string miss = is_float(dtype)
                               ? fmt::format("is {}, expected {}", print_real(actual.real), print_real(bound.real))
                               : fmt::format("is {}, expected {}", actual.integer, bound.integer);
  const std::string source =
      samples == 0 ? "its interval" : fmt::format("its sampled bound, from {} noisy runs,", samples);
  if (bound.is_point()) return samples == 0 ? miss : fmt::format("{} ({} allows nothing else)", miss, source);
  return fmt::format("{} ({} is {} to {})", miss, source, print_real(bound.low), print_real(bound.high));
}

Shape coordinates_of(size_t position, const Shape& shape) {
  Shape coordinates(shape.size());
  auto rest = static_cast<int64_t>(position);
  for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) coordinates[axis] = rest % shape[axis];
  return coordinates;
}

std::vector<Element> only_written(const std::vector<Element>& bounds, const std::vector<bool>& written) {
  std::vector<Element> kept;
  for (size_t i = 0; i < bounds.size(); ++i) {
    if (written[i]) kept.push_back(bounds[i]);
  }
  return kept;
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
    result_.samples = expected_.samples;
    if (expected_.undecided_because) {
      result_.unknown_because = expected_.undecided_because;
      result_.is_coarse = true;
      return result_;
    }
    if (expected_.outputs.size() != actual_.outputs.size()) {
      fail("wrong count",
           fmt::format("there are {} outputs, expected {}", actual_.outputs.size(), expected_.outputs.size()));
      return result_;
    }
    for (size_t i = 0; i < expected_.outputs.size(); ++i)
      tensor(name_of_output(graph, i), {Result::Kind::Output, i}, expected_.outputs[i], actual_.outputs[i]);
    size_t seen = 0;
    for (size_t i = 0; i < expected_.inputs.size(); ++i) {
      if (expected_.inputs[i].storage != seen) continue;
      const TensorRef whole = whole_of(expected_.storages[seen], seen);
      tensor(fmt::format("the storage of input {}", graph.name_of(graph.body.params[i])),
             {Result::Kind::Storage, seen++}, whole, whole);
    }
    printed();
    for (size_t i = 0; i < expected_.outputs.size(); ++i) sharing(graph, i);
    const bool has_elements =
        std::ranges::any_of(expected_.storages, [](const Storage& each) { return each.bytes() > 0; });
    if (expected_.outputs.empty() && expected_.printed.empty() && !has_elements)
      result_.unknown_because = "there is nothing to compare: no output, no printed value and no element of an input";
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
      tensor(fmt::format("printed value {}", i), {Result::Kind::Printed, i}, storage,
             {0, 0, TensorType::contiguous(storage.type.dtype, shape)}, got.storage, {0, got.offset, got.type});
    }
  }

  void fail(std::string_view kind, std::string why) {
    if (result_.mismatch) return;
    result_.kind = kind;
    result_.mismatch = std::move(why);
  }

  void tensor(const std::string& name, Result result, const TensorRef& want, const TensorRef& got) {
    tensor(name, result, expected_.storage(want.storage), want, actual_.storages.at(got.storage), got);
  }

  void tensor(const std::string& name, Result result, const Storage& storage, const TensorRef& want, const Bytes& bytes,
              const TensorRef& got) {
    const DType dtype = want.type.dtype;
    if (got.type.dtype != dtype || got.type.shape != want.type.shape) {
      fail("wrong type", fmt::format("{} is {}, expected {}", name, to_string(got.type), to_string(want.type)));
      return;
    }
    const bool is_unwritten = result.kind == Result::Kind::Storage && storage.written.empty();
    if (is_unwritten) result_.unwritten_elements += storage.type.elements;
    // Most inputs are only read, and comparing their bytes is quicker. Those that differ may still be equal as NaNs.
    if (is_unwritten && storage.to_bytes() == bytes) return;
    std::vector<Element> bounds = bounds_of(storage, want);
    const std::vector<Scalar> values = elements_of(bytes, got);
    std::vector<size_t> wrong;
    for (size_t i = 0; i < bounds.size(); ++i) {
      if (!bounds[i].is_undecided() && !allows(bounds[i], dtype, values[i])) wrong.push_back(i);
    }
    if (!wrong.empty()) {
      fail("wrong value", fmt::format("{} at {} {}; wrong in {} of {} elements", name,
                                      to_string(coordinates_of(wrong[0], want.type.shape)),
                                      describe_miss(bounds[wrong[0]], dtype, values[wrong[0]], expected_.samples),
                                      wrong.size(), bounds.size()));
    }

    if (is_unwritten) return;
    // Only the written elements count here. Otherwise one undecided new row of a large cache would hide among the exact
    // old ones.
    if (result.kind == Result::Kind::Storage) bounds = only_written(bounds, storage.written);
    const Precision precision = precision_of(bounds, expected_.narrowest_float);
    result_.tallies.at(index_of(dtype)) += {std::ssize(values), precision.undecided};
    record(name, result, precision);
  }

  void record(const std::string& name, Result result, const Precision& precision) {
    result_.resolution = std::max(result_.resolution, precision.resolution);
    result_.is_coarse = result_.is_coarse || kRarestCoarse * precision.coarse > precision.elements;
    if (!precision.is_mostly_undecided() || result_.unknown_because) return;
    result_.vague_result = result;
    result_.unknown_because = fmt::format("{} is undecided in {} of {} {}elements", name, precision.undecided,
                                          precision.elements, result.kind == Result::Kind::Storage ? "written " : "");
  }

  const Call& expected_;
  const CallData& actual_;
  Comparison result_;
};

}  // namespace

bool allows(const Element& bound, DType dtype, Scalar actual) {
  if (!is_float(dtype)) return actual.integer == bound.integer;
  if (bound.is_nan() || std::isnan(actual.real)) return bound.is_nan() && std::isnan(actual.real);
  return !ordered_below(actual.real, bound.low) && !ordered_below(bound.high, actual.real);
}

Comparison compare(const Function& graph, const Call& expected, const CallData& actual) {
  return Comparer(expected, actual).run(graph);
}

Bounds bounds_of(const Call& expected) {
  Bounds bounds;
  for (const TensorRef& output : expected.outputs)
    bounds.outputs.push_back(bounds_of(expected.storage(output.storage), output));
  const size_t input_storages = expected.signature().storages.size();
  for (size_t number = 0; number < input_storages; ++number)
    bounds.storages.push_back(bounds_of(expected.storage(number), whole_of(expected.storage(number))));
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
