#include "compiler/derived/builder.h"

namespace fuseproof::derived {
namespace {

/// Loops are unrolled for a gradient, so a few lines could ask for any number.
constexpr size_t kMostValues = 2'000'000;

}  // namespace

ValueId Builder::declare(const TensorType& type) {
  if (types_.size() == kMostValues) unsupported({}, "the program would expand to more than {} values", kMostValues);
  types_.add(type);
  return function_.values.add({names_.claim(name_), std::nullopt});
}

void Builder::append(Node& node, const std::vector<TensorType>& results) {
  if (node.loc.line == 0) node.loc = loc_;
  node.results.clear();
  for (const TensorType& type : results) node.results.push_back(declare(type));
  const Listener listener = is_recorded() ? set_listener({}) : Listener{};
  if (listener.before) listener.before(node);
  block_->nodes.push_back(node);
  if (!listener.after) return;
  listener.after(node);
  set_listener(listener);
}

ArgumentList Builder::add(Node node, const std::vector<TensorType>& results) {
  append(node, results);
  ArgumentList values;
  for (ValueId result : node.results) values.push_back({result});
  return values;
}

Argument Builder::add(Node node) {
  const std::vector<TensorType> types = typing_.results(node, types_);
  if (node.in_place) {
    append(node, {});
    return node.args[0];
  }
  ArgumentList results = add(std::move(node), types);
  return results.size() == 1 ? results[0] : Argument{std::move(results)};
}

bool Builder::is_fresh(const Argument& tensor) const {
  const std::vector<Node>& nodes = block_->nodes;
  return !nodes.empty() && nodes.back().results == std::vector{tensor.value()} && !is_view(nodes.back());
}

size_t Builder::axis(const Argument& tensor, int64_t dim) const {
  const int64_t count = rank(tensor);
  if (dim < -count || dim >= count) bad_input({}, "{} has no axis {}", to_string(type(tensor)), dim);
  return static_cast<size_t>(dim < 0 ? dim + count : dim);
}

Argument Builder::within(const Argument& value, Slack slack, const std::function<Argument()>& magnitude) {
  if (reader_ != Reader::Reference || !is_float(dtype(value))) return value;
  const Listener listener = set_listener({});
  const Argument size = magnitude();
  set_listener(listener);
  return (*this)(Op::Within, value, size, slack.roundings, slack.narrow_roundings, false);
}

Argument Builder::within(const Argument& value, Slack slack) {
  return within(value, slack, [&] { return value; });
}

Argument Builder::if_finite(const Argument& value) {
  if (reader_ != Reader::Reference || !is_float(dtype(value))) return value;
  return (*this)(Op::Within, value, value, 0, 0, true);
}

Argument Builder::unless(const Argument& value, const std::function<Argument()>& mask) {
  return within(value, {1}, [&] { return (*this)(Op::Where, mask(), std::numeric_limits<double>::infinity(), 0.0); });
}

void Builder::require_apart(const Argument& destination, const Argument& other, bool may_coincide,
                            const std::string& writer) {
  if (reader_ == Reader::Reference && other.is_value())
    add(make_node(Op::Apart, {destination, other, {may_coincide}, {writer}}), {});
}

void Builder::set_origin(SourceLoc loc, std::string name) {
  loc_ = loc;
  name_ = std::move(name);
}

Block Builder::nested(const std::function<void(Block&)>& fill) {
  Block block;
  Block* outer = std::exchange(block_, &block);
  ++depth_;
  fill(block);
  --depth_;
  block_ = outer;
  return block;
}

}  // namespace fuseproof::derived
