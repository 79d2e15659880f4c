#include "oracle/reference/sampling.h"

#include <algorithm>

namespace fuseproof::reference {
namespace {

/// The runs may hold this many elements together. An element takes 16 bytes, so this is 2 GiB.
constexpr int64_t kMostHeldElements = int64_t{1} << 27;

/// The operator's own response, unless its arguments or its value make it another.
Response response_of(const Node& node, const Element& bound) {
  if (adds_by_index(node)) return Response::Linear;
  // Two terms that may cancel leave only their rounding errors, as in `x - to(x)`, and those jump about.
  if ((node.op == Op::Add || node.op == Op::Sub) && bound.may_be_zero()) return Response::Tight;
  return node.arg("rounding_mode").is_none() ? operator_of(node).response : Response::Tight;
}

/// Whether the interval reaches so much farther than the runs do that they must have missed something.
bool runs_fall_short(Response response, double value, double interval_radius, double sampled_radius) {
  switch (response) {
    // Runs that all agree have measured nothing.
    case Response::Linear: return sampled_radius == 0;
    case Response::Curved: return interval_radius > std::max(4 * sampled_radius, std::abs(value));
    case Response::Normalised: return interval_radius > std::max(16 * sampled_radius, std::abs(value));
    case Response::Tight: return interval_radius > 2 * sampled_radius;
  }
  return true;
}

/// Every run may round a small error away where the target does not, so no bound is narrowed below this.
double least_radius(double value, DType dtype) {
  const auto last_place = [&](FloatFormat format) {
    return std::max(std::abs(value), bits::power_of_two(format.min_exponent)) *
           bits::power_of_two(1 - format.precision);
  };
  return std::max(last_place(format_of(dtype)), 2 * last_place(format_of(working_dtype(dtype))));
}

/// Narrows one element's interval by its range in each run, and then fits those ranges to the narrowed bound.
void reconcile(Element& bound, std::span<Sample::Range> ranges, Response response, DType dtype, DType coarsest) {
  const double value = bound.real;
  const double radius = std::max(bound.high - value, value - bound.low);
  const auto is_finite = [](const Sample::Range& range) { return std::isfinite(range.low + range.high); };
  const auto take_interval = [&] { std::ranges::fill(ranges, Sample::Range{bound.low, bound.high}); };
  if (bound.is_point() || bound.is_undecided() || !std::isfinite(value) || !std::ranges::all_of(ranges, is_finite)) {
    take_interval();
    return;
  }

  // Squaring an f64's error could overflow or vanish, where a long double's does not.
  long double squares = 0;
  for (const Sample::Range& range : ranges) {
    const long double distance = std::max(range.high - value, value - range.low);
    squares += distance * distance;
  }
  const double sampled_radius = kSpreads * static_cast<double>(std::sqrt(squares / std::size(ranges)));
  const bool falls_short = runs_fall_short(response, value, radius, sampled_radius);
  if (falls_short && bound.is_wild()) {
    take_interval();
    return;
  }

  const double needed = falls_short ? radius : std::min(radius, least_radius(value, dtype));
  if (!falls_short && response != Response::Tight) {
    // A 16-bit rounding may be skipped, so every run can miss one that the target carries into a wider dtype.
    const double one_rounding = std::abs(value) * bits::power_of_two(1 - format_of(coarsest).precision);
    const double reach = std::max({sampled_radius, 2 * needed, 2 * one_rounding});
    const double largest = format_of(dtype).largest;
    if (value - reach >= -largest) bound.low = greater(bound.low, value - reach);
    if (value + reach <= largest) bound.high = lesser(bound.high, value + reach);
  }
  // The push is doubled, since only half of the runs will draw the far end.
  const double push = sampled_radius < needed ? 2 * needed / kSpreads : 0;
  const auto within = [&](double end) { return lesser(greater(end, bound.low), bound.high); };
  for (Sample::Range& range : ranges)
    range = {within(range.low - push), within(push > 0 ? range.high + push : range.high)};
}

}  // namespace

Sampling::Sampling(const Function& graph, Call& call)
    : call_(call), profile_of_samples_{call.profile.relaxations, 1}, last_uses_(graph.values.size()) {
  call.profile.spreads = kSpreads;
  // The seeds depend on the number of runs, so a second, larger set of runs is independent of the first.
  Random seeds(static_cast<uint64_t>(call.samples));
  for (int i = 0; i < call.samples; ++i) {
    samples_.emplace_back(seeds.next(), i % 2 == 0 ? Sample::Ties::Kept : Sample::Ties::Broken,
                          i % 8 == 7 ? Sample::Roundings::Skipped : Sample::Roundings::ByChance);
  }

  for (const Node& statement : graph.body.nodes) {
    const size_t position = positions_.size();
    positions_[&statement] = position;
    const auto note_uses = [&](const Node& node) {
      for (ValueId value : node.operands()) last_uses_[value] = position;
      for (const Block& block : node.blocks) {
        for (ValueId value : block.results) last_uses_[value] = position;
      }
    };
    note_uses(statement);
    for (const Block& block : statement.blocks) for_each_node(block, note_uses);
  }
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    size_t& until = needed_until_[call.inputs[i].storage];
    until = std::max(until, last_uses_[graph.body.params[i]]);
  }
}

void Sampling::narrow_result(const Node& node, const Tensors& tensors, const Tensor& result, size_t number) {
  const auto is_settled = [](const Element& bound) { return bound.is_point() || bound.is_undecided(); };
  if (std::ranges::all_of(call_.storages[result.storage].elements, is_settled)) return;
  const std::vector<int64_t> offsets = offsets_of(result);
  run_samples(node, tensors, result, offsets, number);
  narrow(node, result, offsets);
}

void Sampling::write_in_place(const Node& node, const Tensors& tensors) {
  const Tensor& target = tensors[node.self()];
  const DType dtype = target.type.dtype;
  if (!is_float(dtype) || dtype != call_.storages[target.storage].type.dtype) {
    // The runs do not model writes through a dtype view, so from here on they draw from the reference's own bounds.
    Evaluator(call_, tensors).write_in_place(node);
    forget(target.storage);
    return;
  }
  const std::vector<int64_t> offsets = offsets_of(target);
  run_samples(node, tensors, target, offsets, 0);
  Evaluator(call_, tensors).write_in_place(node);
  narrow(node, target, offsets);
}

void Sampling::run_samples(const Node& node, const Tensors& tensors, const Tensor& target,
                           const std::vector<int64_t>& offsets, size_t number) {
  const bool runs_differ =
      std::ranges::any_of(node.operands(), [&](ValueId value) { return held_.contains(tensors[value].storage); });
  hold(target.storage);
  const Sample& first = samples_.front();
  Row values;
  for (Sample& sample : samples_) {
    // On exact operands every run computes the same, and most statements of a short program have only those.
    if (&sample != &first && !runs_differ && !first.had_choice()) {
      sample.skip_statement(first);
    } else {
      sample.next_statement();
      Evaluator evaluator(call_, tensors, profile_of_samples_, sample);
      values = node.in_place ? evaluator.compute_in_place(node) : evaluator.compute(node, target.type.shape, number);
    }
    std::vector<Sample::Range>& ranges = sample.ranges_of(target.storage);
    for (size_t i = 0; i < offsets.size(); ++i)
      ranges[static_cast<size_t>(offsets[i])] = {values[i].low, values[i].high};
  }
}

void Sampling::narrow(const Node& node, const Tensor& target, const std::vector<int64_t>& offsets) {
  if (format_of(target.type.dtype).precision < format_of(coarsest_).precision) coarsest_ = target.type.dtype;
  std::vector<Sample::Range> ranges(samples_.size());
  std::vector<std::span<Sample::Range>> runs;
  for (Sample& sample : samples_) runs.emplace_back(sample.ranges_of(target.storage));
  for (const int64_t offset : offsets) {
    const auto at = static_cast<size_t>(offset);
    for (size_t i = 0; i < ranges.size(); ++i) ranges[i] = runs[i][at];
    Element& bound = call_.storages[target.storage].elements[at];
    reconcile(bound, ranges, response_of(node, bound), target.type.dtype, coarsest_);
    for (size_t i = 0; i < ranges.size(); ++i) runs[i][at] = ranges[i];
  }
}

void Sampling::hold(size_t storage) {
  if (!held_.insert(storage).second) return;
  const Row& elements = call_.storages[storage].elements;
  held_elements_ += std::ssize(elements) * std::ssize(samples_);
  if (held_elements_ > kMostHeldElements)
    unsupported({}, "{} noisy runs would hold more than 2^27 elements at once", samples_.size());
  std::vector<Sample::Range> ranges;
  ranges.reserve(elements.size());
  for (const Element& element : elements) ranges.push_back({element.low, element.high});
  for (Sample& sample : samples_) sample.ranges_of(storage) = ranges;
}

void Sampling::forget(size_t storage) {
  if (held_.erase(storage) == 0) return;
  for (Sample& sample : samples_) held_elements_ -= std::ssize(std::exchange(sample.ranges_of(storage), {}));
}

void Sampling::forget_dead(const Node& node, const Tensors& tensors) {
  const auto position = positions_.find(&node);
  if (position == positions_.end()) return;
  for (ValueId result : node.results) {
    size_t& until = needed_until_[tensors[result].storage];
    until = std::max(until, last_uses_[result]);
  }
  for (size_t storage : std::vector(held_.begin(), held_.end())) {
    if (needed_until_[storage] <= position->second) forget(storage);
  }
}

}  // namespace fuseproof::reference
