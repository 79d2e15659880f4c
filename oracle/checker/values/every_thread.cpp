#include "oracle/checker/values/every_thread.h"

#include "oracle/checker/values/match.h"
#include "oracle/checker/values/walk.h"

namespace fuseproof::checker::values {
namespace {

class TermMachine : public StepMachine {
 public:
  struct Stored {
    const kernel::Transfer* transfer;
    int64_t block;
    Index index;
    TermId value;
  };

  TermMachine(Terms& terms, const Goals& goals) : StepMachine(goals), terms_(terms) {}

  Value constant(const kernel::Constant& constant, DType dtype) override {
    return index_of(term_of(terms_, constant, dtype));
  }

  Value compute(ScalarOp op, DType /*from*/, DType to, std::span<const Value> operands) override {
    std::array<TermId, 3> ids{};
    std::ranges::transform(operands, ids.begin(), term);
    return index_of(term_of(terms_, op, to, std::span(ids).first(operands.size())));
  }

  std::optional<std::array<Value, 2>> contest(ScalarOp op, const std::array<Value, 4>& pairs) override {
    const TermId best =
        terms_.apply(op, {terms_.pair(term(pairs[0]), term(pairs[1])), terms_.pair(term(pairs[2]), term(pairs[3]))});
    return {{index_of(terms_.field(best, 0)), index_of(terms_.field(best, 1))}};
  }

  void look_up(Value index, int64_t extent) override { lookups.emplace(term(index), extent); }

  Value load(size_t read, const Address& address) override {
    const plan::Access& access = step().reads[read];
    if (goals().is_partials(access)) return partials_.at({access.value, address.offset});
    return index_of(terms_.element(goals().source_of(access.value), dtype_of(goals().plan(), access), index(address)));
  }

  void store(const kernel::Transfer& transfer, const Address& address, Value value) override {
    const plan::Access& access = step().access(transfer.buffer);
    if (goals().is_partials(access)) {
      partials_[{access.value, address.offset}] = value;
    } else if (is_watched()) {
      stores[transfer.buffer.index].push_back({&transfer, block(), index(address), term(value)});
    }
  }

  std::map<size_t, std::vector<Stored>> stores;
  std::set<std::pair<TermId, int64_t>> lookups;

 private:
  static TermId term(Value value) { return static_cast<TermId>(value); }

  Index index(const Address& address) {
    Index sum(address.offset);
    for (const auto& [source, extent, stride] : address.picks) sum.add(terms_.looked_up(term(source), extent, stride));
    return sum;
  }

  Terms& terms_;
  std::map<std::pair<plan::ValueId, int64_t>, Value> partials_;
};

/// The halves are joined apart, which keeps the term shallow.
TermId joined(Terms& terms, std::span<const TermMachine::Stored> stores) {
  const auto op_of = [](const TermMachine::Stored& store) {
    return store.transfer->adds ? ScalarOp::Add : ScalarOp::Or;
  };
  if (stores.size() == 1)
    return terms.fold(op_of(stores[0]), terms.indices.fresh(1, {}), terms.update(stores[0].index, stores[0].value));
  const size_t half = stores.size() / 2;
  return terms.apply(op_of(stores[0]), {joined(terms, stores.first(half)), joined(terms, stores.subspan(half))});
}

}  // namespace

std::optional<WrongTerm> compare_every_thread(Terms& terms, Goals& goals, const Launch& launch,
                                              std::optional<std::pair<size_t, int64_t>> only) {
  TermMachine machine(terms, goals);
  machine.run(launch);
  Matcher matcher(terms);
  std::vector<TermId> compared;
  for (const auto& [write, stores] : machine.stores) {
    if (only && only->first != write) continue;
    const Goal goal = goals.goal_of(*launch.step, launch.step->writes[write]);
    if (goal.is_scatter) {
      const TermId got = joined(terms, stores);
      if (!matcher.matches(got, goal.value)) return {{write, 0, 0, got, goal.value}};
      compared.push_back(got);
      continue;
    }
    // Only the last store to an element counts.
    std::map<Index, const TermMachine::Stored*> last;
    for (const TermMachine::Stored& store : stores) last[store.index] = &store;
    for (const auto& [index, store] : last) {
      if (only && only->second != index.offset()) continue;
      const TermId wanted =
          goals.value_at(goal, index, matcher.facts, {}).value_or(terms.unknown("no point has the element"));
      if (store->transfer->adds || !matcher.matches(store->value, wanted))
        return {{write, index.offset(), store->block, store->value, wanted}};
      compared.push_back(store->value);
    }
  }
  // An index is compared with the graph's only as a part of what is stored.
  for (AtomId datum : data_under(terms, compared))
    machine.lookups.erase({terms.indices[datum].source, terms.indices[datum].extent});
  if (!only && !machine.lookups.empty() && !goals.is_partials(launch.step->writes.at(0)))
    unsupported({}, "it looks up an index for nothing that it stores");
  return std::nullopt;
}

}  // namespace fuseproof::checker::values
