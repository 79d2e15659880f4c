// Proves that two threads never touch one byte, one of them writing, unless they are of one block and have passed
// different numbers of barriers. Nothing orders two blocks within a kernel, and the threads of a warp are not assumed
// to run in step. Each pair of sites is one query, over two arbitrary threads.

#include <algorithm>
#include <numeric>
#include <set>

#include "oracle/checker/kernel_proof.h"

namespace fuseproof::checker {
namespace {

using kernel::BufferKind;

Formula agree_on(const Instance& a, const Instance& b, const std::vector<VarId>& vars) {
  std::vector<Formula> parts;
  for (VarId var : vars) parts.push_back(equal(a[var], b[var]));
  return all_of(std::move(parts));
}

/// Whether the numbers of barriers that the two have passed are never equal, by their ranges or their remainders.
bool are_plainly_ordered(const Site& a, const Site& b) {
  const Shape& extents = a.footprint.extents;
  const Affine& first = a.barriers_passed;
  const Affine& second = b.barriers_passed;
  if (first.highest(extents) < second.lowest(extents) || second.highest(extents) < first.lowest(extents)) return true;
  int64_t period = 0;
  for (const Affine* passed : {&first, &second}) {
    for (int64_t stride : passed->strides()) period = std::gcd(period, stride);
  }
  return period != 0 && (first.offset() - second.offset()) % period != 0;
}

/// Says whether the two sites can touch one byte only where they agree on `vars`. Their guards are left out, which can
/// only add accesses, so a yes is sound.
bool meet_only_if_agreed(const KernelProof& k, const Site& a, const Site& b, const std::set<VarId>& vars) {
  const Footprint& one = a.footprint;
  const Footprint& other = b.footprint;
  const auto is_addressed = [&](VarId var) { return one.address.stride(var) != 0 || one.extents[index_of(var)] == 1; };
  if (k.proof.allows_shortcuts() && one.address == other.address && one.extents == other.extents &&
      one.bytes == other.bytes && std::ranges::all_of(vars, is_addressed) && is_injective(one.address, one.extents))
    return true;

  Query query{"race-by-coordinates"};
  const Instance first(query, one);
  const Instance second(query, other);
  query.formula = first.overlaps(second) && !agree_on(first, second, {vars.begin(), vars.end()});
  return k.rules_out(query);
}

/// Proves, from coordinates alone, that two accesses meet only within one thread, and perhaps one iteration.
///
/// Where both lie in the same split and it is one to one, equal coordinates mean equal threads, so the thread numbers
/// can be left out. That keeps the query's time independent of the tensor's size. It may fail for a safe pair.
bool meet_only_in_one_thread(const KernelProof& k, const Site& a, const Site& b, bool and_one_iteration) {
  const bool is_shared = a.buffer().kind == BufferKind::Shared;
  std::set<VarId> identity(k.kernel.thread_vars.begin(), k.kernel.thread_vars.end());
  if (!is_shared) identity.insert(k.kernel.block_vars.begin(), k.kernel.block_vars.end());
  for (VarId loop : a.loops) {
    if (and_one_iteration && std::ranges::find(b.loops, loop) != b.loops.end()) identity.insert(loop);
  }
  for (const Guard& guard : a.footprint.guards) {
    if (std::ranges::find(b.footprint.guards, guard) == b.footprint.guards.end() ||
        !is_injective(guard.flat, a.footprint.extents))
      continue;
    if (!and_one_iteration && !std::ranges::includes(identity, guard.flat.variables())) continue;
    // Shared memory is indexed by thread and not by coordinate, so there only a test such as "lane == 0" helps.
    if (is_shared && !guard.position.is_constant()) continue;
    for (VarId var : guard.flat.variables()) identity.erase(var);
    for (VarId var : guard.position.variables()) identity.insert(var);
  }
  return meet_only_if_agreed(k, a, b, identity);
}

bool is_plainly_safe(const KernelProof& k, const Site& store, const Site& other) {
  if (store.buffer().kind == BufferKind::Shared) {
    return (k.proof.allows_shortcuts() && are_plainly_ordered(store, other)) ||
           meet_only_in_one_thread(k, store, other, false);
  }
  // A load that stands after the store would find the new value even in the same thread and iteration.
  if (!other.is_store() && &other > &store) return false;
  // A scatter's thread may store to one element on several iterations.
  const bool is_scatter = other.is_store() && !k.step.access(store.buffer()).lookups.empty();
  return meet_only_in_one_thread(k, store, other, !is_scatter);
}

void check_pair(const KernelProof& k, const Site& store, const Site& other) {
  Query query{"race"};
  const Instance writer(query, store.footprint);
  Instance second(query, other.footprint);
  second.share(writer, k.owner_of(store));
  const Formula meet = writer.happens() && second.happens() && writer.overlaps(second);
  const Formula unordered = !agree_on(writer, second, k.kernel.block_vars) ||
                            (!agree_on(writer, second, k.kernel.thread_vars) &&
                             equal(writer(store.barriers_passed), second(other.barriers_passed)));
  query.formula = meet && unordered;
  if (const auto point = k.find(query)) {
    if (k.sites.has_uncounted_barrier) {
      k.proof.mark_unknown(k.where + " relies on a barrier inside a split, which the checker does not follow");
      return;
    }
    k.refute_at(Hazard::Race, store, writer.shared_byte(second, *point),
                fmt::format("{} and {}, with no barrier between", k.action(store, writer, *point),
                            k.action(other, second, *point)));
  }
  // Even an ordered store to global memory must not come before a load of the same byte, because the load is meant to
  // see the step's operand as it was when the step began. On-chip memory is left to on_chip_loads.cpp.
  if (is_on_chip(store.buffer().kind) || other.is_store()) return;

  query.name = "overwritten-in-kernel";
  query.formula = meet && less(writer(store.time), second(other.time));
  if (const auto point = k.find(query)) {
    k.refute_at(Hazard::Overwritten, store, writer.shared_byte(second, *point),
                fmt::format("{} before {}", k.action(store, writer, *point), k.action(other, second, *point)));
  }
}

}  // namespace

void check_races(const KernelProof& kernel) {
  for (const Site& store : kernel.sites.accesses) {
    if (!store.is_store() || store.buffer().kind == BufferKind::Local) continue;
    for (const Site& other : kernel.sites.accesses) {
      const bool is_new_pair = !other.is_store() || &other >= &store;
      if (is_new_pair && kernel.may_meet(store, other) && !is_plainly_safe(kernel, store, other))
        check_pair(kernel, store, other);
    }
  }
}

}  // namespace fuseproof::checker
