// Convolutions and pools. Each pads its input, views it as windows, and multiplies or reduces those:
//
//   [batch, channel, length...] ── pad, unfold ──► [batch, channel, position..., kernel...]

#include <algorithm>
#include <numeric>

#include "compiler/derived/definitions.h"

namespace fuseproof::derived {
namespace {

using enum Op;

/// How windows move along one axis.
struct Slide {
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;

  int64_t span() const { return checked_add(checked_mul(dilation, kernel - 1), 1); }

  /// With `rounds_up` a last window may hang over the padding, as long as it starts before that.
  int64_t positions(int64_t length, bool rounds_up) const {
    const int64_t room = checked_add(length, checked_mul(2, padding)) - span();
    int64_t count = (rounds_up ? ceil_div(room, stride) : floor_div(room, stride)) + 1;
    if (rounds_up && checked_mul(count - 1, stride) >= length + padding) --count;
    if (count < 1) bad_input({}, "a window of {} does not fit an axis of {}", span(), length);
    return count;
  }
};

using Slides = std::vector<Slide>;

/// One number stands for all the axes.
Shape for_each_axis(const Node& node, std::string_view param, size_t axes, int64_t least) {
  Shape numbers = node.arg(param).integers();
  if (numbers.size() == 1) numbers.resize(axes, Shape::value_type{numbers[0]});
  if (numbers.size() != axes || std::ranges::min(numbers) < least || std::ranges::max(numbers) > kMaxElements)
    bad_input({}, "{} must be one integer or {}, of {} or more", param, axes, least);
  return numbers;
}

Slides slides_of(const Node& node, const Shape& kernel) {
  const size_t axes = kernel.size();
  const Shape strides = node.arg("stride").integers().empty() ? kernel : for_each_axis(node, "stride", axes, 1);
  const Shape paddings = for_each_axis(node, "padding", axes, 0);
  const Shape dilations = node.arg("dilation").is_none() ? Shape(axes, 1) : for_each_axis(node, "dilation", axes, 1);
  Slides slides;
  for (size_t axis = 0; axis < axes; ++axis)
    slides.push_back({kernel[axis], strides[axis], paddings[axis], dilations[axis]});
  return slides;
}

/// `amounts` gives what goes before and after each of the last `axes` axes, the first of them first.
Argument padded(Builder& b, const Argument& x, size_t axes, double value,
                const std::function<std::pair<int64_t, int64_t>(size_t)>& amounts) {
  Shape pad;
  for (size_t axis = axes; axis-- > 0;) {
    const auto [before, after] = amounts(axis);
    pad.insert(pad.end(), {before, after});
  }
  return std::ranges::count(pad, 0) == std::ssize(pad) ? x : b(Pad, x, pad, value);
}

Argument with_padding(Builder& b, const Argument& x, const Slides& slides, double value) {
  return padded(b, x, slides.size(), value,
                [&](size_t axis) { return std::pair(slides[axis].padding, slides[axis].padding); });
}

/// `x` has its padding already. What a window that hangs over that finds is `beyond`.
Argument windows_of(Builder& b, Argument x, const Slides& slides, bool rounds_up = false, double beyond = 0) {
  const Shape shape = b.shape(x);
  const size_t first = shape.size() - slides.size();
  x = padded(b, x, slides.size(), beyond, [&](size_t axis) {
    const Slide& slide = slides[axis];
    const int64_t length = shape[first + axis];
    const int64_t reach =
        ((slide.positions(length - (2 * slide.padding), rounds_up) - 1) * slide.stride) + slide.span();
    return std::pair<int64_t, int64_t>(0, std::max<int64_t>(reach - length, 0));
  });
  for (size_t axis = 0; axis < slides.size(); ++axis) {
    x = b(Unfold, x, first + axis, slides[axis].span(), slides[axis].stride);
    if (slides[axis].dilation > 1) x = b(Slice, x, -1, kNone, kNone, slides[axis].dilation);
  }
  return x;
}

Shape last_axes(size_t count) {
  Shape dims(count);
  std::iota(dims.begin(), dims.end(), -std::ssize(dims));
  return dims;
}

/// The weight is [filter, channel of its group, kernel...].
Argument correlated(Builder& b, const Argument& x, const Argument& weight, const Argument& bias, const Slides& slides,
                    int64_t groups) {
  const Shape filters = b.shape(weight);
  const Argument windows = windows_of(b, with_padding(b, x, slides, 0), slides);
  Shape shape = b.shape(windows);
  shape.resize(2 + slides.size());
  if (filters[0] % groups != 0 || shape[1] != filters[1] * groups)
    bad_input({}, "{} channels and {} filters of {} channels do not make {} groups", shape[1], filters[0], filters[1],
              groups);

  Shape order = {0, 1};
  for (size_t axis = 0; axis < 2 * slides.size(); ++axis)
    order.push_back(static_cast<int64_t>(2 + ((axis + slides.size()) % (2 * slides.size()))));
  const int64_t terms = element_count(filters) / filters[0];
  const Argument columns = b(Reshape, b(Permute, windows, order), Shape{shape[0], groups, terms, -1});
  const Argument products = b(Matmul, b(Reshape, weight, Shape{groups, -1, terms}), columns);
  shape[1] = filters[0];

  Shape of_bias(1 + slides.size(), 1);
  of_bias[0] = filters[0];
  require_same_dtype(b, x, bias);
  if (bias.is_value() && b.shape(bias) != Shape{filters[0]})
    bad_input({}, "the bias is {}, but there are {} filters", to_string(b.type(bias)), filters[0]);
  const Argument spread = bias.is_value() ? b(Reshape, bias, of_bias) : bias;
  // Some kernels pass over the padding, where the definition multiplies a weight by 0.
  return b.if_finite(with_bias(b, b(View, products, shape), spread, terms));
}

/// Puts `stride - 1` zeros between the neighbours along an axis.
Argument spread_out(Builder& b, const Argument& x, size_t axis, int64_t stride) {
  if (stride == 1) return x;
  Shape shape = b.shape(x);
  shape[axis] = checked_mul(shape[axis] - 1, stride) + 1;
  return b(SliceScatter, b(Zeros, shape, b.dtype(x)), x, axis, kNone, kNone, stride);
}

/// A transposed convolution is a plain one of the spread-out input with the reversed kernel.
Argument transposed(Builder& b, const Node& node, Argument x, Slides slides, int64_t groups) {
  const Argument& weight = node.args[1];
  // PyTorch adds the products of one position of the kernel at a time, and rounds each partial sum to 16 bits.
  x = b.within(x, {0, element_count(b.shape(weight)) / (b.shape(weight)[0] * b.shape(weight)[1])});
  const Shape extra = for_each_axis(node, "output_padding", slides.size(), 0);
  for (size_t axis = 0; axis < slides.size(); ++axis) {
    if (extra[axis] >= std::max(slides[axis].stride, slides[axis].dilation))
      bad_input({}, "output_padding must be less than the stride or the dilation");
    x = spread_out(b, x, 2 + axis, std::exchange(slides[axis].stride, 1));
  }
  x = padded(b, x, slides.size(), 0,
             [&](size_t axis) { return std::pair(slides[axis].span() - 1, slides[axis].span() - 1 + extra[axis]); });
  x = padded(b, x, slides.size(), 0,
             [&](size_t axis) { return std::pair(-slides[axis].padding, -slides[axis].padding); });
  for (Slide& slide : slides) slide.padding = 0;

  Shape shape = b.shape(weight);
  if (shape[0] % groups != 0) bad_input({}, "{} channels do not make {} groups", shape[0], groups);
  const Argument grouped =
      b(Reshape, b(Flip, weight, last_axes(slides.size())), Shape{groups, shape[0] / groups, shape[1], -1});
  shape[0] = std::exchange(shape[1], shape[0] / groups) * groups;
  return correlated(b, x, b(Reshape, b(Transpose, grouped, 1, 2), shape), node.args[2], slides, groups);
}

Argument convolution(Builder& b, const Node& node, const Argument& x, size_t axes) {
  const Shape filters = b.shape(node.args[1]);
  const int64_t groups = node.arg("groups").integer();
  if (filters.size() != 2 + axes || element_count(filters) == 0)
    bad_input({}, "the weight must have elements and {} axes, but is {}", 2 + axes, to_string(b.type(node.args[1])));
  if (groups < 1 || groups > kMaxElements / filters[1]) bad_input({}, "there cannot be {} groups", groups);
  const Slides slides = slides_of(node, Shape(filters.begin() + 2, filters.end()));
  return node.arg("output_padding").is_none() ? correlated(b, x, node.args[1], node.args[2], slides, groups)
                                              : transposed(b, node, x, slides, groups);
}

Slides slides_of_pool(const Node& node, size_t axes) {
  Slides slides = slides_of(node, for_each_axis(node, "kernel_size", axes, 1));
  for (const Slide& slide : slides) {
    if (slide.padding > slide.kernel / 2) bad_input({}, "the padding may be at most half the kernel");
  }
  return slides;
}

Argument max_pool(Builder& b, const Node& node, const Argument& x, size_t axes) {
  constexpr double kLeast = -std::numeric_limits<double>::infinity();
  const Slides slides = slides_of_pool(node, axes);
  const Shape lengths = b.shape(x);
  for (size_t axis = 0; axis < axes; ++axis) {
    // PyTorch's result is then not defined, and its backward pass writes out of bounds.
    if (slides[axis].padding > 0 && slides[axis].dilation > lengths[2 + axis])
      bad_input({}, "a window could step over the whole input");
  }
  const Argument windows =
      windows_of(b, with_padding(b, x, slides, kLeast), slides, node.arg("ceil_mode").as<bool>(), kLeast);
  if (!b.is_recorded()) return b(Amax, windows, last_axes(axes));
  Shape shape = b.shape(windows);
  shape.resize(2 + axes);
  shape.push_back(-1);
  return first_extreme(b, b(Reshape, windows, shape), argument_of(-1), {false}, true);
}

Argument average_pool(Builder& b, const Node& node, const Argument& x, size_t axes) {
  const Slides slides = slides_of_pool(node, axes);
  const Shape shape = b.shape(x);
  for (size_t axis = 0; node.op == AvgPool3d && axis < axes; ++axis) {
    if (slides[axis].kernel > shape[2 + axis]) bad_input({}, "the kernel is larger than the input");
  }
  const auto sums = [&](const Argument& of, double padding) {
    return b(Sum, windows_of(b, with_padding(b, of, slides, padding), slides, node.arg("ceil_mode").as<bool>()),
             last_axes(axes));
  };
  Argument divisor = node.arg("divisor_override");
  if (divisor.is_none())
    divisor = sums(b(Ones, Shape(shape.begin() + 2, shape.end()), b.dtype(x)), node.arg("count_include_pad").real());
  if (divisor.is_number() && divisor.integer() == 0) bad_input({}, "the divisor must not be 0");
  // Each element may be divided before it is added.
  return b.within(b(Div, sums(b.within(x, {2}), 0), divisor), {2});
}

Argument adaptive_average_pool(Builder& b, const Node& node, Argument x, size_t axes) {
  constexpr int64_t kMostPositions = 4096;
  const Shape sizes = for_each_axis(node, "output_size", axes, 1);
  const Shape shape = b.shape(x);
  if (std::ranges::max(sizes) > kMostPositions) unsupported({}, "the output may be at most {} long", kMostPositions);
  // A kernel adds up a whole window in one pass, where this takes one axis after the other.
  int64_t terms = 1;
  for (size_t axis = 0; axis < axes; ++axis) terms *= ceil_div(shape[2 + axis], sizes[axis]) + 1;
  x = b.within(x, {terms, 1});
  for (size_t axis = 0; axis < axes; ++axis) {
    const int64_t length = shape[2 + axis];
    ArgumentList means;
    for (int64_t at = 0; at < sizes[axis]; ++at) {
      const Argument window =
          b(Slice, x, 2 + axis, at * length / sizes[axis], ceil_div((at + 1) * length, sizes[axis]));
      means.push_back(b(Mean, window, 2 + axis, true));
    }
    x = b(Cat, means, 2 + axis);
  }
  return x;
}

}  // namespace

Argument define_window(Builder& b, const Node& node) {
  const std::string_view name = node.info().name;
  const auto axes = static_cast<size_t>(name[name.size() - 2] - '0');
  Argument x = node.args[0];
  const bool has_batch = b.shape(x).size() == axes + 2;
  if ((!has_batch && b.shape(x).size() != axes + 1) || element_count(b.shape(x)) == 0)
    bad_input({}, "the input must have elements and {} or {} axes, but is {}", axes + 1, axes + 2,
              to_string(b.type(x)));
  if (!has_batch) x = b(Unsqueeze, x, 0);

  if (name.starts_with("conv")) x = convolution(b, node, x, axes);
  if (name.starts_with("max")) x = max_pool(b, node, x, axes);
  if (name.starts_with("avg")) x = average_pool(b, node, x, axes);
  if (name.starts_with("adaptive")) x = adaptive_average_pool(b, node, x, axes);
  return has_batch ? x : b(Squeeze, x, 0);
}

}  // namespace fuseproof::derived
