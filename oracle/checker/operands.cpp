// Derives each step's reads from the graph, element by element, and compares them with those that the step lists.
//
// From the index at which a step writes a value, it follows the graph backwards through views, broadcasts and the
// statements that the step computes itself, until it comes to values that the step loads.

#include "oracle/checker/operands.h"

#include <algorithm>
#include <set>

#include "compiler/plan/printer.h"
#include "oracle/checker/proof.h"
#include "oracle/reference/operators.h"
#include "oracle/reference/rearrange.h"

namespace fuseproof::checker {
namespace {

using reference::Tensor;

/// A version of a storage, and the position in it at each point of the domain.
struct Element {
  VersionId version{};
  Affine position;
  std::optional<DType> foreign_dtype = {};
  std::vector<plan::Lookup> lookups = {};

  auto operator<=>(const Element&) const = default;
};

std::vector<plan::Lookup> lookups_of(const reference::Indexed& indexed) {
  std::vector<plan::Lookup> lookups;
  for (const reference::Indexed::Pick& pick : indexed.picks)
    lookups.push_back({pick.extent, pick.extent == 1 ? 0 : pick.stride});
  return lookups;
}

/// Collects what one step needs to read.
///
/// A reduction may take two steps: the first reads the rows and leaves partial results, and the second combines them.
/// Both are then followed over the first one's domain, and what the second needs of the rows is the first one's to
/// read.
class StepMatcher {
 public:
  StepMatcher(const plan::Plan& plan, const GraphFacts& facts, const plan::Step& step, StepMatcher* first = nullptr)
      : plan_(plan), facts_(facts), step_(first != nullptr ? first->step_ : step), reader_(step), first_(first) {
    for (size_t axis = 0; axis < step_.domain.size(); ++axis) {
      Affine& position = axis < step_.domain.size() - step_.reduced_axes ? kept_ : reduced_;
      axes_.push_back(step_.domain[axis] > 1 ? Affine::of(static_cast<VarId>(axis)) : Affine());
      position = position * step_.domain[axis] + axes_.back();
    }
    if (first != nullptr) require_same_rows(step);
    for (const plan::Access& read : step.reads) {
      if (first != nullptr && is_partials(read)) continue;
      loaded_.insert(listed_.insert(element_of(read)).first->version);
    }
  }

  enum class Partials : uint8_t { Refused, Combined };

  void follow_writes(Partials partials) {
    for (const plan::Access& write : reader_.writes) {
      if (partials == Partials::Refused || !is_partials(write)) follow_write(write);
    }
  }

  void compare_reads() const {
    for (const Element& element : needed_) {
      if (listed_.contains(element)) continue;
      const auto other = std::ranges::find(listed_, element.version, &Element::version);
      fail(reader_, fmt::format("must read {}, but reads {}", describe(element),
                                other == listed_.end() ? "none of it" : describe(*other)));
    }
    for (const Element& element : listed_) {
      if (!needed_.contains(element))
        fail(reader_, fmt::format("reads {}, which none of its results needs", describe(element)));
    }
  }

 private:
  [[noreturn]] static void fail(const plan::Step& step, const std::string& what) {
    refute({Hazard::WrongAccess, fmt::format("by the graph, {} {}", plan::describe(step), what), step.name});
  }
  [[noreturn]] void fail(const std::string& what) const { fail(step_, what); }

  std::string describe(const Element& element) const {
    std::string position = element.position.to_string([](VarId axis) { return fmt::format("d{}", index_of(axis)); });
    for (const plan::Lookup& lookup : element.lookups)
      position += fmt::format(" + {} * (an index below {})", lookup.stride, lookup.extent);
    return fmt::format("{}[{}]{}", name(element.version), position,
                       element.foreign_dtype ? fmt::format(" as {}", name_of(*element.foreign_dtype)) : "");
  }

  const std::string& name(VersionId version) const { return facts_.versions[version].name; }
  bool is_partials(const plan::Access& access) const { return facts_.is_scratch(access.value); }

  /// The second step's domain is the first's kept axes and then the parts. Partial results lie part after part.
  void require_same_rows(const plan::Step& second) const {
    Shape domain(step_.domain.begin(), step_.domain.end() - static_cast<ptrdiff_t>(step_.reduced_axes));
    const int64_t rows = element_count(domain);
    const auto part = static_cast<VarId>(domain.size());
    domain.push_back(second.domain.empty() ? 1 : second.domain.back());
    if (second.domain != domain || second.reduced_axes != 1 || step_.reduced_axes == 0)
      fail(second, fmt::format("must have the kept axes of {}, and one reduced axis", step_.name));

    std::set<plan::ValueId> left;
    for (const plan::Access& write : step_.writes) {
      if (is_partials(write)) left.insert(write.value);
    }
    for (const plan::Access& read : second.reads) {
      if (!is_partials(read)) continue;
      const plan::Value& value = plan_.values[read.value];
      if (left.erase(read.value) == 0 || element_count(value.type.shape) != element_count(domain) || read.dtype ||
          read.index != std::vector{kept_ + Affine::of(part, rows)} || !read.lookups.empty())
        fail(second, fmt::format("must read each row of the {} that {} leaves", value.name, step_.name));
    }
    if (!left.empty()) fail(second, fmt::format("must read {}", plan_.values[*left.begin()].name));
  }

  /// Follows what is reduced. Where a reduction takes two steps, that is the first one's to read.
  void need_reduced(const Element& element) { (first_ != nullptr ? first_ : this)->need(element); }

  Element element_of(const plan::Access& access) const {
    if (!access.index || access.index->size() != 1)
      unsupported({}, "{} must give row-major positions to be matched with the graph", plan::describe(step_));
    const plan::Value& value = plan_.values[access.value];
    return {facts_.of_value[access.value], access.index->front().substitute(axes_),
            access.dtype == value.type.dtype ? std::nullopt : access.dtype, access.lookups};
  }

  /// A position in the storage of an operand of the statement that makes `version`.
  Element in_operand(const Version& version, ValueId operand, const Affine& position) const {
    const VersionId seen = version.operands.at(operand);
    const DType dtype = facts_.tensors[operand].type.dtype;
    return {seen, position, dtype == facts_.versions[seen].type.dtype ? std::nullopt : std::optional(dtype)};
  }

  /// Returns the place in its storage of the element of `tensor` at a row-major `position`.
  ///
  /// Adding up stride * coordinate is the same as stepping evenly and correcting by a jump wherever an axis does not
  /// continue the one inside it. A jump comes `position / inner` times, which is affine if the remainders never carry.
  Affine locate(const Tensor& tensor, const Affine& position) const {
    Affine index(tensor.offset);
    int64_t inner = 1;
    int64_t even_stride = 0;
    for (size_t axis = tensor.type.shape.size(); axis-- > 0;) {
      if (tensor.type.shape[axis] == 1) continue;
      if (const int64_t jump = tensor.type.strides[axis] - even_stride; jump != 0)
        index += quotient(position, inner) * jump;
      inner *= tensor.type.shape[axis];
      even_stride = checked_mul(tensor.type.strides[axis], tensor.type.shape[axis]);
    }
    return index;
  }

  Affine quotient(const Affine& dividend, int64_t divisor) const {
    std::vector<int64_t> strides = dividend.strides();
    for (int64_t& stride : strides) stride /= divisor;
    Affine result(dividend.offset() / divisor, strides);
    const Affine rest = dividend - result * divisor;
    if (rest.lowest(step_.domain) < 0 || rest.highest(step_.domain) >= divisor) {
      unsupported({}, "the domain of {} is not cut finely enough to be matched with the graph", plan::describe(step_));
    }
    return result;
  }

  void follow_write(const plan::Access& write) {
    const Element written = element_of(write);
    if (is_partials(write)) fail(fmt::format("cannot write {}, which no step combines", name(written.version)));
    const Version& version = facts_.versions[written.version];
    if (version.node == nullptr)
      fail(fmt::format("cannot write {}, which no statement computes", name(written.version)));
    const Node& node = *version.node;
    const auto updated = write.updates ? std::optional(facts_.of_value[*write.updates]) : std::nullopt;
    const auto must_update = node.in_place ? std::optional(version.operands.at(node.self())) : std::nullopt;
    if (updated != must_update)
      fail(fmt::format("must update {}, but updates {}", must_update ? name(*must_update) : "nothing",
                       updated ? name(*updated) : "nothing"));
    if (!node.in_place) {
      follow_statement(written, version, node);
      return;
    }
    Element expected = in_operand(version, node.self(),
                                  node.op == Op::Copy ? follow_copy(version, node) : follow_scatter(version, node));
    expected.version = written.version;
    if (node.op != Op::Copy)
      expected.lookups = lookups_of(reference::indexed_of(node, facts_.tensors[node.self()], facts_.tensors));
    if (expected != written) fail(fmt::format("must write {}, but writes {}", describe(expected), describe(written)));
  }

  /// This and `follow_scatter` return the position at which the statement writes.
  Affine follow_copy(const Version& version, const Node& node) {
    const Tensor& target = facts_.tensors[node.self()];
    const ValueId source = node.args[1].value();
    // It copies one element for each row, or else one for each point of the domain.
    const bool is_by_row = kept_.highest(step_.domain) + 1 == element_count(target.type.shape);
    const Affine position = is_by_row ? kept_ : (kept_ * (reduced_.highest(step_.domain) + 1)) + reduced_;
    require_count(position, target, "kept");
    need(
        in_operand(version, source, locate(reference::stretched(facts_.tensors[source], target.type.shape), position)));
    return locate(target, position);
  }

  Affine follow_scatter(const Version& version, const Node& node) {
    const reference::Indexed indexed = reference::indexed_of(node, facts_.tensors[node.self()], facts_.tensors);
    require_count(kept_, reference::only_axes(indexed.base, indexed.picked_axes, false), "kept");
    for (const reference::Indexed::Pick& pick : indexed.picks)
      need(in_operand(version, pick.operand, locate_in_row(pick.index, indexed.picked_axes, kept_)));
    if (indexed.source_operand)
      need(in_operand(version, *indexed.source_operand, locate_in_row(indexed.source, indexed.picked_axes, kept_)));
    return locate_in_row(indexed.base, indexed.picked_axes, kept_);
  }

  void follow_gather(const Version& version, const Node& node, const Affine& position) {
    const reference::Indexed indexed = reference::indexed_of(node, facts_.tensors[node.self()], facts_.tensors);
    for (const reference::Indexed::Pick& pick : indexed.picks)
      need(in_operand(version, pick.operand, locate(pick.index, position)));
    Element picked = in_operand(version, node.self(), locate(indexed.base, position));
    picked.lookups = lookups_of(indexed);
    needed_.insert(picked);
  }

  Tensor flipped(const Node& node) const {
    Tensor tensor = facts_.tensors[node.self()];
    const Strides directions = reference::move_of(node, facts_.tensors).pieces.front().source.type.strides;
    for (size_t axis = 0; axis < directions.size(); ++axis) {
      if (directions[axis] > 0) continue;
      tensor.offset += (tensor.type.shape[axis] - 1) * tensor.type.strides[axis];
      tensor.type.strides[axis] *= -1;
    }
    return tensor;
  }

  void require_count(const Affine& position, const Tensor& tensor, std::string_view axes) const {
    const int64_t count = position.highest(step_.domain) + 1;
    if (count == element_count(tensor.type.shape)) return;
    fail(fmt::format("must cover {} elements along its {} axes, but covers {}", element_count(tensor.type.shape), axes,
                     count));
  }

  /// An element that the step does not load must be computed by the step itself, so its own operands are needed in
  /// turn. One that cannot be computed there must be loaded, and `compare_reads` fails if it is not.
  void need(const Element& element) {
    const Version& version = facts_.versions[element.version];
    if (loaded_.contains(element.version) || element.foreign_dtype || version.node == nullptr ||
        version.node->in_place) {
      needed_.insert(element);
    } else if (followed_.insert(element).second) {
      follow_statement(element, version, *version.node);
    }
  }

  /// The step's reduced axes run along the `inner` axes of the tensor, and `row` is the position among the others.
  Affine locate_in_row(const Tensor& tensor, const std::vector<bool>& inner, const Affine& row) const {
    Tensor along = reference::only_axes(tensor, inner, true);
    along.offset = 0;
    require_count(reduced_, along, "reduced");
    return locate(reference::only_axes(tensor, inner, false), row) + locate(along, reduced_);
  }

  void follow_statement(const Element& element, const Version& version, const Node& node) {
    const Affine& position = element.position;
    const reference::Operator& entry = reference::operator_of(node);
    const auto* along_rows = std::get_if<reference::RowMap>(&entry.map);
    const bool is_scan = along_rows != nullptr && along_rows->is_scan;
    const auto operand = [&](size_t i) { return facts_.tensors[node.args[i].value()]; };
    if (version.literal) {
      needed_.insert({*version.literal, position});
    } else if (node.op == Op::Flip) {
      need(in_operand(version, node.self(), locate(flipped(node), position)));
    } else if (entry.is<reference::Gathering>()) {
      follow_gather(version, node, position);
    } else if (entry.is<reference::Arithmetical, reference::Selection>() || is_scan) {
      const Shape& shape = facts_.tensors[node.results[0]].type.shape;
      if (is_scan) require_scan_order(node, shape, position);
      for (ValueId value : node.operands())
        need(in_operand(version, value, locate(reference::stretched(facts_.tensors[value], shape), position)));
    } else if (entry.is<reference::Reduction>()) {
      need_reduced(
          in_operand(version, node.self(),
                     locate_in_row(operand(0), reference::inner_axes(node, operand(0).type.shape.size()), position)));

    } else if (entry.is<reference::Contraction>()) {
      const auto [left, right] = reference::matmul_operands(operand(0), operand(1));
      std::vector<bool> contracted(left.type.shape.size());
      contracted.back() = true;
      need_reduced(in_operand(version, node.self(), locate_in_row(left, contracted, position)));
      need_reduced(in_operand(version, node.args[1].value(), locate_in_row(right, contracted, position)));
    } else if (!entry.is<reference::Creation>()) {
      unsupported({}, "the plan's graph has a {} that the checker cannot match with steps", node.name());
    }
  }

  void require_scan_order(const Node& node, const Shape& shape, const Affine& position) const {
    Tensor coordinate{0, 0, {DType::I64, shape, {}}};
    for (bool is_scanned : reference::inner_axes(node, shape.size()))
      coordinate.type.strides.push_back(is_scanned ? 1 : 0);
    if (locate(coordinate, position) != reduced_) fail("must run its reduced axes along the axis of its scan");
  }

  const plan::Plan& plan_;
  const GraphFacts& facts_;
  const plan::Step& step_;    ///< Positions are over the domain of this step.
  const plan::Step& reader_;  ///< The reads and writes are those of this one.
  StepMatcher* first_;
  std::vector<Affine> axes_;
  Affine kept_;
  Affine reduced_;
  std::set<Element> listed_;
  std::set<VersionId> loaded_;
  std::set<Element> needed_;
  std::set<Element> followed_;
};

}  // namespace

void match_step(const plan::Plan& plan, const GraphFacts& facts, const plan::Step& step) {
  StepMatcher matcher(plan, facts, step);
  matcher.follow_writes(StepMatcher::Partials::Refused);
  matcher.compare_reads();
}

void match_steps(const plan::Plan& plan, const GraphFacts& facts, const plan::Step& first, const plan::Step& second) {
  StepMatcher of_first(plan, facts, first);
  StepMatcher of_second(plan, facts, second, &of_first);
  of_first.follow_writes(StepMatcher::Partials::Combined);
  of_second.follow_writes(StepMatcher::Partials::Refused);
  of_first.compare_reads();
  of_second.compare_reads();
}

}  // namespace fuseproof::checker
