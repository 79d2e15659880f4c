#include "oracle/checker/values/stores.h"

#include <algorithm>
#include <ranges>

namespace fuseproof::checker::values {

std::optional<StoreLog::Hit> StoreLog::hit(const Store& store, const Index& index, const std::vector<Range>& guards) {
  Indices& indices = terms_.indices;
  // Where the index leaves a variable open, the last iteration and the last lane win. Any thread will do, since two
  // that store one element in one iteration would race.
  Bindings writer;
  for (AtomId loop : store.loops) writer.emplace_back(loop, Index(indices[loop].extent - 1));
  if (store.transfer->buffer.kind == kernel::BufferKind::Shared) {
    for (AtomId thread : threads_) writer.emplace_back(thread, Index());
  }
  const AtomId lane = indices.fresh(std::ssize(store.lanes), indices.free(store.index) | indices.free(index));
  const int64_t lane_stride = store.lanes.size() > 1 ? store.transfer->lane_stride : 0;
  writer.emplace_back(lane, Index(std::ssize(store.lanes) - 1));
  Variables unknowns;
  for (const auto& [variable, value] : writer) unknowns |= indices[variable].free;
  const std::optional<Bindings> digits = indices.solve(store.index + Index::of(lane, lane_stride), unknowns, index);
  if (!digits) return std::nullopt;

  Hit hit;
  const auto require = [&](Range range) {
    const auto [low, high] = indices.bounds(range.index);
    if ((low < 0 || high >= range.count) && std::ranges::count(guards, range) == 0)
      hit.conditions.push_back(std::move(range));
  };
  for (auto& [variable, value] : writer) {
    const auto digit = std::ranges::find(*digits, variable, &Bindings::value_type::first);
    hit.has_rivals |= digit == digits->end() && variable != lane && indices[variable].extent > 1;
    if (digit == digits->end()) continue;
    value = digit->second;
    require({value, indices[variable].extent});
  }
  const Index which = writer.back().second;
  writer.pop_back();
  Substitution as_writer(terms_, writer);
  require({as_writer(store.index) + which * lane_stride - index});
  for (const Range& guard : store.guards) require(as_writer(guard));

  const auto [low, high] = indices.bounds(which);
  const auto last = static_cast<size_t>(std::clamp<int64_t>(high, 0, std::ssize(store.lanes) - 1));
  hit.value = as_writer(store.lanes[last]);
  for (auto number = static_cast<int64_t>(last); number-- > std::max<int64_t>(low, 0);)
    hit.value = terms_.guarded({which - number}, as_writer(store.lanes[static_cast<size_t>(number)]), hit.value);
  return hit;
}

TermId StoreLog::load(kernel::BufferRef buffer, const Index& index, const std::vector<Range>& guards) {
  std::vector<Hit> hits;
  for (const auto& [store, is_opaque] : std::views::reverse(entries_)) {
    if (store.transfer->buffer != buffer) continue;
    std::optional<Hit> found = is_opaque ? std::nullopt : hit(store, index, guards);
    if (!found) break;
    hits.push_back(*std::move(found));
    if (hits.back().conditions.empty() || hits.back().has_rivals) break;
  }
  if (hits.size() == 1 && hits[0].conditions.empty()) return hits[0].value;
  TermId older = terms_.unknown("it is not known which store a load from " + name_of(buffer) + " finds");
  for (const Hit& each : std::views::reverse(hits)) {
    TermId term = each.value;
    for (const Range& condition : std::views::reverse(each.conditions)) term = terms_.guarded(condition, term, older);
    older = term;
  }
  return older;
}

size_t StoreLog::start_loop(const kernel::For& loop) {
  const size_t mark = entries_.size();
  // A load must not look past the stores of the earlier iterations.
  for_each_transfer(loop.body, [&](const kernel::Transfer& transfer) {
    if (transfer.is_store && is_on_chip(transfer.buffer.kind)) entries_.push_back({{&transfer}, true});
  });
  return mark;
}

void StoreLog::end_loop(size_t mark, AtomId variable, Substitution& close) {
  const auto is_placeholder = [](const Entry& entry) { return entry.store.lanes.empty(); };
  entries_.erase(std::remove_if(entries_.begin() + static_cast<ptrdiff_t>(mark), entries_.end(), is_placeholder),
                 entries_.end());
  const std::span inside = std::span(entries_).subspan(mark);
  for (auto& [store, is_opaque] : inside) {
    store.index = close(store.index);
    for (TermId& lane : store.lanes) lane = close(lane);
    for (Range& guard : store.guards) guard = close(guard);
    store.loops.insert(store.loops.begin(), variable);
    // The iterations of two stores to one buffer take turns, so neither of them comes last.
    const kernel::BufferRef buffer = store.transfer->buffer;
    is_opaque |= std::ranges::count(inside, buffer, [](const Entry& each) { return each.store.transfer->buffer; }) > 1;
  }
}

std::vector<Store> StoreLog::global_stores() && {
  std::vector<Store> stores;
  for (Entry& entry : entries_) {
    if (entry.store.transfer->buffer.kind == kernel::BufferKind::Write) stores.push_back(std::move(entry.store));
  }
  return stores;
}

}  // namespace fuseproof::checker::values
