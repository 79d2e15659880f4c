// Proves each step safe in itself, given that its operands are intact when it starts. The dataflow between steps can
// then treat it as one atomic action, which defines all that it claims to write.

#include "compiler/plan/printer.h"
#include "oracle/checker/coverage.h"
#include "oracle/checker/footprint.h"
#include "oracle/checker/obligations.h"

namespace fuseproof::checker {
namespace {

class StepChecker {
 public:
  StepChecker(Proof& proof, const plan::Step& step)
      : proof_(proof), plan_(proof.plan()), step_(step), where_(describe(step)) {}

  void run() {
    for (const plan::Access& read : step_.reads) check_in_bounds(read);
    for (const plan::Access& write : step_.writes) check_in_bounds(write);
    for (size_t i = 0; i < step_.writes.size(); ++i) {
      check_no_self_overlap(step_.writes[i]);
      check_written_in_full(step_.writes[i]);
      for (size_t j = 0; j < i; ++j) check_apart(step_.writes[j], step_.writes[i]);
    }
    if (step_.kernel) {
      check_kernel(proof_, step_, *step_.kernel);
      return;
    }
    for (const plan::Access& write : step_.writes) {
      check_one_writer(write);
      for (const plan::Access& read : step_.reads) check_in_place(write, read);
    }
  }

 private:
  const plan::Value& value_of(const plan::Access& access) const { return plan_.values[access.value]; }
  const std::string& space_of(const plan::Access& access) const { return plan_.spaces[value_of(access).space].name; }
  Footprint footprint(const plan::Access& access) const { return footprint_of(plan_, step_, access); }

  void check_in_bounds(const plan::Access& access) {
    if (!access.index) return;
    const plan::Value& value = value_of(access);
    if (access.dtype && !is_aligned_for(plan_, value, *access.dtype)) {
      refute({Hazard::Misaligned,
              fmt::format("{} takes {} for {}, for which it is not aligned", where_, describe(value),
                          name_of(*access.dtype)),
              step_.name});
    }
    if (!is_by_axis(value, access)) {
      check_position_in_bounds(access);
      return;
    }
    for (size_t axis = 0; axis < value.type.shape.size(); ++axis) {
      const Affine& index = (*access.index)[axis];
      require_within(access, index.lowest(step_.domain), index.highest(step_.domain), value.type.shape[axis]);
    }
  }

  void require_within(const plan::Access& access, int64_t lowest, int64_t highest, int64_t size) const {
    if (lowest >= 0 && highest < size) return;
    const std::string range =
        lowest == highest ? fmt::format("at {}", lowest) : fmt::format("from {} to {}", lowest, highest);
    refute({Hazard::OutOfBounds,
            fmt::format("{} indexes {} {}, where it has {} elements", where_, describe(value_of(access)), range, size),
            step_.name});
  }

  /// Over a box an index reaches its extremes, so only an access with guards or quotients needs the solver.
  void check_position_in_bounds(const plan::Access& access) {
    const Footprint all = footprint(access);
    if (all.is_empty()) return;
    const int64_t size = elements_in(value_of(access), dtype_of(plan_, access));
    const Affine distance = all.address - value_of(access).offset;
    int64_t lowest = distance.lowest(all.extents) / all.bytes;
    int64_t highest = distance.highest(all.extents) / all.bytes;
    if (!all.guards.empty() && (lowest < 0 || highest >= size)) {
      Query query{"in-bounds"};
      const Instance one(query, all);
      query.formula = one.happens() && outside(one(distance), size * all.bytes);
      const std::optional<Point> point = proof_.find(query, where_);
      if (!point) return;
      lowest = highest = one(distance).at(*point) / all.bytes;
    }
    require_within(access, lowest, highest, size);
  }

  /// If two elements of a written value shared a byte, storing one would destroy the other.
  void check_no_self_overlap(const plan::Access& write) {
    const TensorType& type = value_of(write).type;
    if (element_count(type.shape) == 0 || is_contiguous(type.shape, type.strides)) return;
    const Footprint whole = footprint_of(value_of(write));
    Query query{"self-overlap"};
    const Instance a(query, whole);
    const Instance b(query, whole);
    const Affine position(0, contiguous_strides(type.shape));
    query.formula = a.overlaps(b) && less(a(position), b(position));
    if (const auto point = proof_.find(query, where_)) {
      const int64_t byte = a.shared_byte(b, *point);
      refute({Hazard::Race,
              fmt::format("{} writes {}, whose elements {} and {} are both at {}+{}", where_, describe(value_of(write)),
                          a(position).at(*point), b(position).at(*point), space_of(write), byte),
              step_.name, space_of(write), byte});
    }
  }

  /// An update keeps the elements that it does not write, and a write without an index is whole by definition.
  void check_written_in_full(const plan::Access& write) {
    if (write.updates || !write.index) return;
    if (const auto byte = find_uncovered(proof_, footprint_of(value_of(write)), {footprint(write)}, where_)) {
      refute({Hazard::PartialWrite,
              fmt::format("{} defines {}, but never writes its element at {}+{}", where_, describe(value_of(write)),
                          space_of(write), *byte),
              step_.name, space_of(write), byte});
    }
  }

  /// One point of the domain makes a write after the write that it builds on.
  std::optional<int64_t> unordered_overlap(const plan::Access& a, const plan::Access& b) {
    if (!a.index || !b.index || !builds_on(step_, b, a))
      return find_overlap(proof_, footprint(a), footprint(b), where_);
    const std::optional<Clash> clash = find_clash(proof_, footprint(a), footprint(b), step_.domain.size(), where_);
    return clash ? std::optional(clash->byte) : std::nullopt;
  }

  void check_apart(const plan::Access& a, const plan::Access& b) {
    if (value_of(a).space != value_of(b).space) return;
    if (const std::optional<int64_t> byte = unordered_overlap(a, b)) {
      refute({Hazard::Race,
              fmt::format("{} writes both {} and {} to {}+{}", where_, describe(value_of(a)), describe(value_of(b)),
                          space_of(a), *byte),
              step_.name,
              space_of(a),
              byte,
              {},
              value_of(b).name,
              value_of(a).name});
    }
  }

  /// Points that differ only along the reduced axes combine their results. Any others that write one element race.
  void check_one_writer(const plan::Access& write) {
    if (!write.index) return;
    const Footprint written = footprint(write);
    const Shape kept(step_.domain.begin(), step_.domain.end() - static_cast<ptrdiff_t>(step_.reduced_axes));
    bool is_plain = proof_.allows_shortcuts() && is_injective(written.address, written.extents);
    for (size_t axis = 0; axis < kept.size(); ++axis)
      is_plain = is_plain && (kept[axis] == 1 || written.address.stride(static_cast<VarId>(axis)) != 0);
    if (is_plain || written.is_empty()) return;
    Query query{"two-writers"};
    const Instance a(query, written);
    const Instance b(query, written);
    const Affine row(0, contiguous_strides(kept));
    query.formula = a.happens() && b.happens() && a.overlaps(b) && less(a(row), b(row));
    const auto point = proof_.find(query, where_);
    if (!point) return;
    const auto coordinates = [&](const Instance& instance) {
      Shape all;
      for (size_t axis = 0; axis < step_.domain.size(); ++axis)
        all.push_back(instance[static_cast<VarId>(axis)].at(*point));
      return to_string(all);
    };
    const int64_t byte = a.shared_byte(b, *point);
    refute(
        {Hazard::Race,
         fmt::format("the points {} and {} of the domain of {} {} write one element of {}, at {}+{}, and differ along "
                     "an axis that is not among its reduced_axes",
                     coordinates(a), coordinates(b), where_, write.lookups.empty() ? "both" : "may both",
                     describe(value_of(write)), space_of(write), byte),
         step_.name, space_of(write), byte});
  }

  /// Without a kernel, the only order is that each point of the domain reads before it writes.
  void check_in_place(const plan::Access& write, const plan::Access& read) {
    const Footprint written = footprint(write);
    const Footprint needed = footprint(read);
    if (value_of(write).space != value_of(read).space || written.is_empty() || needed.is_empty()) return;
    if (proof_.allows_shortcuts() && !ranges_meet(written, needed)) return;
    Query query{"in-place"};
    const Instance writer(query, written);
    const Instance reader(query, needed);
    const Affine position(0, contiguous_strides(step_.domain));
    const bool is_mapped = write.index && read.index && write.loops.empty() && read.loops.empty();
    query.formula = writer.happens() && reader.happens() && writer.overlaps(reader);
    if (is_mapped) query.formula = query.formula && !equal(writer(position), reader(position));
    const auto point = proof_.find(query, where_);
    if (!point) return;
    std::optional<int64_t> byte = writer.shared_byte(reader, *point);
    if (!is_mapped) byte = proof_.confirmed({step_, read.value, write.value, written, *byte, true});
    if (!byte) return;
    const std::string when = is_mapped ? fmt::format("at point {} of its domain, while point {}",
                                                     writer(position).at(*point), reader(position).at(*point))
                                       : "while, in no fixed order, it";
    refute({Hazard::Race,
            fmt::format("{} writes {} to {}+{} {} reads {} there", where_,
                        step_.name == value_of(write).name ? "its result" : describe(value_of(write)), space_of(write),
                        *byte, when, describe(value_of(read))),
            step_.name,
            space_of(write),
            byte,
            {},
            value_of(write).name,
            value_of(read).name});
  }

  Proof& proof_;
  const plan::Plan& plan_;
  const plan::Step& step_;
  std::string where_;
};

}  // namespace

void check_steps(Proof& proof, const plan::Sequence& sequence) {
  for (const plan::Item& item : sequence) {
    if (const auto* step = std::get_if<plan::Step>(&item.content)) {
      StepChecker(proof, *step).run();
    } else if (const auto* branch = std::get_if<plan::Branch>(&item.content)) {
      check_steps(proof, branch->then_body);
      check_steps(proof, branch->else_body);
    } else if (const auto* loop = std::get_if<plan::Loop>(&item.content); loop != nullptr && loop->trip_count > 0) {
      check_steps(proof, loop->body);
    }
  }
  check_fusion(proof, sequence);
}

}  // namespace fuseproof::checker
