// Proves that before every load from shared memory or a local buffer, the last store to those bytes went to the same
// buffer. Buffers may lie on each other, so this is what makes their reuse safe.
//
// There are no races by now, so time orders any two accesses to one byte. "The last store" takes a quantifier, which
// Z3 is slow on. So the proof first looks for a *feeder*, a store that plainly comes before each run of the load, and
// then asks without a quantifier whether a store to another buffer can come between the two:
//
//   for row {
//     for t { A[t] = ... }             the feeder, agreeing with the load on row and t
//     for t { ... = A[t]               the load
//             B[t] = ... }             B lies on A. It hits A[t] on iteration t, which is after the load.
//   }
//
// Where that fails, the exact question is asked, and only its answer can be a witness.

#include <algorithm>
#include <ranges>

#include "oracle/checker/coverage.h"
#include "oracle/checker/kernel_proof.h"

namespace fuseproof::checker {
namespace {

/// A store that, before each run of a load, has put the load's element there with the same values of `agreed`.
struct Feeder {
  const Site* store;
  std::vector<VarId> agreed;
};

Affine only(const Affine& affine, const std::vector<VarId>& vars) {
  Affine part;
  for (VarId var : vars) part += Affine::of(var, affine.stride(var));
  return part;
}

bool feeds(const Feeder& feeder, const Site& load) {
  const auto& [store, agreed] = feeder;
  const Shape& extents = load.footprint.extents;
  const Affine common_time = only(store->time, agreed);
  if ((store->time - common_time).highest(extents) >= (load.time - common_time).lowest(extents)) return false;

  // With the agreed variables fixed, what is left of the store must cover what is left of the load.
  Footprint stored = store->footprint;
  Footprint loaded = load.footprint;
  const Affine common_address = only(stored.address, agreed);
  stored.address = stored.address - common_address;
  loaded.address = loaded.address - common_address;
  const auto is_agreed = [&](const Affine& affine) { return (affine - only(affine, agreed)).is_constant(); };
  std::erase_if(stored.guards, [&](const Guard& guard) {
    return is_agreed(guard.flat) && is_agreed(guard.position) && std::ranges::count(loaded.guards, guard) > 0;
  });
  const auto is_free = [&](const Guard& guard) {
    return only(guard.flat, agreed).is_constant() && only(guard.position, agreed).is_constant();
  };
  return std::ranges::all_of(stored.guards, is_free) && plainly_covers(stored, loaded);
}

/// Prefers the store that agrees on most, since it leaves the least time for another to come between.
std::optional<Feeder> find_feeder(const KernelProof& k, const Site& load) {
  std::vector<std::vector<VarId>> agreements = {k.owner_of(load)};
  for (VarId loop : load.loops) {
    agreements.push_back(agreements.back());
    agreements.back().push_back(loop);
  }
  agreements.push_back(k.kernel.variables.ids());
  for (const std::vector<VarId>& agreed : std::views::reverse(agreements)) {
    for (const Site& store : std::views::reverse(k.sites.accesses)) {
      if (store.is_store() && store.buffer() == load.buffer() && feeds({&store, agreed}, load))
        return {{&store, agreed}};
    }
  }
  return std::nullopt;
}

/// Whether the intruder never hits an element between the feeder's store and the load.
bool never_comes_between(const KernelProof& k, const Feeder& feeder, const Site& intruder, const Site& load) {
  const Shape& extents = load.footprint.extents;
  if (intruder.time.highest(extents) < feeder.store->time.lowest(extents) ||
      intruder.time.lowest(extents) > load.time.highest(extents))
    return true;

  Query query{"chip-store-between"};
  const Instance reader(query, load.footprint);
  Instance own(query, feeder.store->footprint);
  own.share(reader, feeder.agreed);
  Instance writer(query, intruder.footprint);
  writer.share(reader, k.owner_of(load));
  query.formula = equal(own.address(), reader.address()) && writer.overlaps(reader) &&
                  less(own(feeder.store->time), writer(intruder.time)) &&
                  less(writer(intruder.time), reader(load.time));
  return k.rules_out(query);
}

/// Holds where no store to the load's buffer writes its element between the time `after` and the load.
Formula is_not_stored(const KernelProof& k, Query& query, const Site& load, const Instance& reader,
                      const Affine& after) {
  std::vector<Formula> misses;
  for (const Site& store : k.sites.accesses) {
    if (!store.is_store() || store.buffer() != load.buffer()) continue;
    const size_t first = query.extents.size();
    Instance writer(query, store.footprint);
    writer.share(reader, k.owner_of(load));
    misses.push_back(!query.exists_from(first, writer.happens() && equal(writer.address(), reader.address()) &&
                                                   less(after, writer(store.time)) &&
                                                   less(writer(store.time), reader(load.time))));
  }
  return all_of(std::move(misses));
}

void check_written(const KernelProof& k, const Site& load) {
  Query query{"chip-unwritten"};
  const Instance reader(query, load.footprint);
  query.formula = reader.happens() && is_not_stored(k, query, load, reader, Affine(-1));
  if (const auto point = k.find(query)) {
    k.refute_at(Hazard::Unwritten, load, reader.address().at(*point),
                fmt::format("{}, which {} has not stored", k.action(load, reader, *point),
                            load.buffer().kind == kernel::BufferKind::Shared ? "its block" : "it"));
  }
}

void check_not_overwritten(const KernelProof& k, const Site& intruder, const Site& load) {
  Query query{"chip-overwritten"};
  const Instance reader(query, load.footprint);
  Instance writer(query, intruder.footprint);
  writer.share(reader, k.owner_of(load));
  query.formula = reader.happens() && writer.happens() && writer.overlaps(reader) &&
                  less(writer(intruder.time), reader(load.time)) &&
                  is_not_stored(k, query, load, reader, writer(intruder.time));
  if (const auto point = k.find(query)) {
    k.refute_at(Hazard::Overwritten, load, writer.shared_byte(reader, *point),
                fmt::format("{} before {}", k.action(intruder, writer, *point), k.action(load, reader, *point)));
  }
}

}  // namespace

void check_on_chip_loads(const KernelProof& kernel) {
  for (const Site& load : kernel.sites.accesses) {
    if (load.is_store() || !is_on_chip(load.buffer().kind)) continue;
    const std::optional<Feeder> feeder = kernel.proof.allows_shortcuts() ? find_feeder(kernel, load) : std::nullopt;
    if (!feeder) check_written(kernel, load);
    for (const Site& intruder : kernel.sites.accesses) {
      if (!intruder.is_store() || intruder.buffer() == load.buffer() || !kernel.may_meet(intruder, load)) continue;
      if (!feeder || !never_comes_between(kernel, *feeder, intruder, load))
        check_not_overwritten(kernel, intruder, load);
    }
  }
}

}  // namespace fuseproof::checker
