#include "oracle/checker/rewrites/contents.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <variant>

#include "compiler/ir/error.h"

namespace fuseproof::checker {
namespace {

/// A destination whose axes interleave is written row by row.
constexpr int64_t kMaxInterleavedRows = 4096;

Affine without_unit_axes(const Affine& affine, const Shape& box) {
  std::vector<int64_t> strides = affine.strides();
  for (size_t axis = 0; axis < strides.size(); ++axis) strides[axis] = box[axis] == 1 ? 0 : strides[axis];
  return Affine(affine.offset(), std::move(strides));
}

/// Divides a box on part of which `value` is below `threshold`. It cuts the axis with the largest stride, after the
/// longest prefix that lies all on one side.
Division cut_at(const Affine& value, const Shape& box, int64_t threshold) {
  const VarId steepest =
      std::ranges::max(value.variables(), {}, [&](VarId var) { return std::abs(value.stride(var)); });
  const int64_t stride = value.stride(steepest);
  const Affine others = value - Affine::of(steepest, stride);
  const int64_t length = stride > 0 ? ceil_div(threshold - others.highest(box), stride)
                                    : floor_div(others.lowest(box) - threshold, -stride) + 1;
  return {index_of(steepest), std::clamp<int64_t>(length, 1, box[index_of(steepest)] - 1), false};
}

/// Returns the floor of `value / divisor`, which is affine where the remainders never carry. Where they do, it returns
/// a division of the box that comes closer to that.
std::variant<Affine, Division> quotient(const Affine& value, const Shape& box, int64_t divisor) {
  std::vector<int64_t> strides = value.strides();
  for (int64_t& stride : strides) stride /= divisor;
  const Affine whole(0, std::move(strides));
  const Affine rest = value - whole * divisor;
  const int64_t first = floor_div(rest.lowest(box), divisor);
  if (rest.highest(box) < (first + 1) * divisor) return whole + first;
  for (VarId var : rest.variables()) {
    const int64_t period = divisor / std::gcd(divisor, rest.stride(var));
    if (box[index_of(var)] > period) return Division{index_of(var), period, true};
  }
  return cut_at(rest, box, (first + 1) * divisor);
}

struct Outside {};

/// Finds the position in a write's source of each byte at `position`, if the write covers them all. If it covers only
/// some, the box must be divided.
std::variant<Affine, Outside, Division> source_position(const Term& write, const Affine& position, const Shape& box) {
  const TensorBytes& source = write.operands[0];
  Affine found(source.ref.position.offset());
  Affine rest = position - write.target.offset();
  for (size_t axis = 0; axis < source.box.size(); ++axis) {
    const int64_t stride = write.target.strides()[axis];
    const int64_t end = stride * source.box[axis];
    const int64_t lowest = rest.lowest(box);
    const int64_t highest = rest.highest(box);
    if (highest < 0 || lowest >= end) return Outside{};
    if (lowest < 0 || highest >= end) return cut_at(rest, box, lowest < 0 ? 0 : end);
    const auto coordinate = quotient(rest, box, stride);
    if (const auto* division = std::get_if<Division>(&coordinate)) return *division;
    found += std::get<Affine>(coordinate) * source.ref.position.stride(static_cast<VarId>(axis));
    rest = rest - std::get<Affine>(coordinate) * stride;
  }
  return found;
}

struct WriteAxis {
  int64_t target_stride;
  int64_t source_stride;
  int64_t size;
};

/// Lists the axes of a write from the finest on, merging neighbours where both the target and the source step evenly.
std::vector<WriteAxis> axes_of(const Affine& target, const TensorBytes& source) {
  std::vector<WriteAxis> all;
  for (size_t axis = 0; axis < source.box.size(); ++axis) {
    const auto var = static_cast<VarId>(axis);
    if (source.box[axis] > 1) all.push_back({target.stride(var), source.ref.position.stride(var), source.box[axis]});
  }
  std::ranges::sort(all, {}, &WriteAxis::target_stride);
  if (all.empty() || all[0].target_stride != 1) all.insert(all.begin(), {1, 0, 1});
  std::vector<WriteAxis> merged;
  for (const WriteAxis& axis : all) {
    WriteAxis* finer = merged.empty() ? nullptr : &merged.back();
    if (finer != nullptr && axis.target_stride == finer->target_stride * finer->size &&
        axis.source_stride == finer->source_stride * finer->size) {
      finer->size *= axis.size;
    } else {
      merged.push_back(axis);
    }
  }
  return merged;
}

WriteRun joined(const WriteRun& over, const WriteRun& under) {
  return {over.length + under.length, under.under, std::min(over.first_byte, under.first_byte),
          std::max(over.last_byte, under.last_byte), either(over.columns, under.columns)};
}

bool misses(const WriteRun& run, const Affine& position, const Shape& box) {
  return position.highest(box) < run.first_byte || position.lowest(box) > run.last_byte ||
         (run.columns.period > 1 && !run.columns.meets(columns_of(position, box, 1, run.columns.period)));
}

}  // namespace

ContentId Contents::intern(Term term) {
  std::vector<int64_t> key = {static_cast<int64_t>(term.kind), term.bytes, static_cast<int64_t>(term.latest_join),
                              static_cast<int64_t>(term.base)};
  const auto append = [&](const Affine& affine) {
    key.insert(key.end(), {affine.offset(), std::ssize(affine.strides())});
    key.insert(key.end(), affine.strides().begin(), affine.strides().end());
  };
  append(term.target);
  for (ContentId incoming : term.incoming) key.push_back(static_cast<int64_t>(incoming));
  for (const TensorBytes& operand : term.operands) {
    key.push_back(static_cast<int64_t>(operand.ref.content));
    append(Affine(0, operand.box));
    append(operand.ref.position);
    term.latest_join = std::max(term.latest_join, terms_[operand.ref.content].latest_join);
  }
  const auto [entry, is_new] = known_.try_emplace({std::move(key), term.symbol});
  if (is_new) entry->second = terms_.add(std::move(term));
  return entry->second;
}

ContentId Contents::leaf(Term term) {
  term.kind = Term::Kind::Leaf;
  std::erase_if(term.operands, [](const TensorBytes& operand) { return element_count(operand.box) == 0; });
  for (TensorBytes& operand : term.operands) trace(operand.ref, operand.box);
  return intern(std::move(term));
}

// Two runs of one length join, as the digits of a skew binary number do, so a trace takes logarithmic time.
WriteRun Contents::run_from(const WriteRun& one) const {
  const WriteRun& next = terms_[one.under].run;
  if (next.length == 0 || next.length != terms_[next.under].run.length) return one;
  return joined(joined(one, next), terms_[next.under].run);
}

ContentId Contents::write(ContentId base, const Affine& target, TensorBytes source) {
  const int64_t count = element_count(source.box);
  if (count == 0) return base;
  trace(source.ref, source.box);
  const std::vector<WriteAxis> axes = axes_of(target, source);
  Shape box;
  Strides target_strides;
  Strides source_strides;
  int64_t reach = 0;
  int64_t period = 1;  // It becomes the finest stride that leaves a gap.
  bool is_nested = true;
  for (const WriteAxis& axis : axes) {
    if (period == 1 && axis.target_stride > reach + 1) period = axis.target_stride;
    is_nested = is_nested && axis.target_stride > reach;
    reach += axis.target_stride * (axis.size - 1);
    box.insert(box.begin(), axis.size);
    target_strides.insert(target_strides.begin(), axis.target_stride);
    source_strides.insert(source_strides.begin(), axis.source_stride);
  }
  const Affine to(target.offset(), target_strides);
  const Affine from(source.ref.position.offset(), source_strides);

  if (!is_nested) {
    const int64_t rows = std::exchange(box[0], 1);
    if (rows > kMaxInterleavedRows)
      unsupported({}, "a write has more than {} rows that interleave", kMaxInterleavedRows);
    for (int64_t row = 0; row < rows; ++row)
      base = write(base, to + (row * target_strides[0]), {box, {source.ref.content, from + (row * source_strides[0])}});
    return base;
  }
  const int64_t bytes = terms_[base].bytes;
  // No two points of a write share a byte, so one with as many points as the storage has bytes leaves nothing of
  // `base`. If it also copies a whole term in order, it is that term.
  if (count == bytes) {
    if (terms_[source.ref.content].bytes == bytes && without_unit_axes(to, box) == from) return source.ref.content;
    base = undefined(bytes);
  }
  return intern({.kind = Term::Kind::Write,
                 .bytes = bytes,
                 .latest_join = terms_[base].latest_join,
                 .operands = {{box, {source.ref.content, from}}},
                 .base = base,
                 .target = to,
                 .run = run_from({1, base, to.lowest(box), to.highest(box), columns_of(to, box, 1, period)})});
}

ContentId Contents::phi(JoinId join, std::vector<ContentId> incoming) {
  if (std::ranges::count(incoming, incoming[0]) == std::ssize(incoming)) return incoming[0];
  return intern({.kind = Term::Kind::Phi,
                 .bytes = terms_[incoming[0]].bytes,
                 .latest_join = join,
                 .incoming = std::move(incoming)});
}

ContentId Contents::open_phi(JoinId join, ContentId first) {
  return terms_.add({.kind = Term::Kind::Phi, .bytes = terms_[first].bytes, .latest_join = join, .incoming = {first}});
}

std::optional<Division> Contents::trace(Ref& ref, const Shape& box, const Edges& edges) const {
  ref.position = without_unit_axes(ref.position, box);
  while (true) {
    const Term& term = terms_[ref.content];
    if (const auto edge = edges.find(term.latest_join); term.kind == Term::Kind::Phi && edge != edges.end()) {
      ref.content = term.incoming[edge->second];
      continue;
    }
    if (term.kind != Term::Kind::Write) return std::nullopt;
    if (misses(term.run, ref.position, box)) {
      ref.content = term.run.under;
      continue;
    }
    auto found = source_position(term, ref.position, box);
    if (const auto* division = std::get_if<Division>(&found)) return *division;
    if (auto* position = std::get_if<Affine>(&found)) {
      ref = {term.operands[0].ref.content, std::move(*position)};
    } else {
      ref.content = term.base;
    }
  }
}

}  // namespace fuseproof::checker
