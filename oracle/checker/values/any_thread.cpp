#include "oracle/checker/values/any_thread.h"

#include <algorithm>
#include <ranges>

#include "oracle/checker/values/launches.h"
#include "oracle/checker/values/match.h"

namespace fuseproof::checker::values {
namespace {

class Prover {
 public:
  Prover(Terms& terms, Goals& goals) : terms_(terms), goals_(goals), matcher_(terms) {}

  std::optional<Doubt> prove() {
    for (const plan::Step* step : goals_.steps()) {
      runs_.push_back(run_any_thread(terms_, kernel_of(*step), goals_.reads_of(*step)));
      for (size_t write = 0; write < step->writes.size(); ++write) {
        if (goals_.is_partials(step->writes[write])) continue;
        if (std::optional<Doubt> doubt = prove(*step, write)) return doubt;
      }
      if (!runs_.back().uses_every_lookup)
        return Doubt{step, nullptr, "it looks up an index for nothing that it stores"};
    }
    return std::nullopt;
  }

 private:
  static std::vector<const Store*> stores_to(const ThreadRun& run, size_t write) {
    std::vector<const Store*> stores;
    for (const Store& store : run.stores) {
      if (store.transfer->buffer.index == write) stores.push_back(&store);
    }
    return stores;
  }

  FactsId facts_at(const Store& store) {
    FactsId known{};
    for (const Range& guard : store.guards) known = matcher_.facts.with(known, guard);
    return known;
  }

  bool is_right(const Goal& goal, const Index& element, TermId got, FactsId known) {
    const std::optional<TermId> wanted = goals_.value_at(goal, element, matcher_.facts, known);
    return wanted && matcher_.matches(got, *wanted, known);
  }

  std::optional<Doubt> prove(const plan::Step& step, size_t write) {
    const Goal goal = goals_.goal_of(step, step.writes[write], [&](TermId fold) { return combined(fold); });
    const std::vector<const Store*> stores = stores_to(runs_.back(), write);
    const auto doubt = [&](const Store& store, TermId got) {
      return Doubt{
          &step, store.transfer,
          terms_.why_unknown(goal.value).value_or(terms_.why_unknown(got).value_or("its term is not the graph's"))};
    };
    if (goal.is_scatter && !stores.empty()) {
      const TermId got = updates_of(stores);
      return matcher_.matches(got, goal.value) ? std::nullopt : std::optional(doubt(*stores[0], got));
    }
    for (const Store* store : stores) {
      const FactsId known = facts_at(*store);
      if (matcher_.facts.are_contradictory(known)) continue;
      for (size_t lane = 0; lane < store->lanes.size(); ++lane) {
        if (store->transfer->adds || !is_right(goal, store->index_of_lane(lane), store->lanes[lane], known))
          return doubt(*store, store->lanes[lane]);
      }
    }
    return std::nullopt;
  }

  /// Folds the updates of all the threads. No order is kept, since two updates of one element must add or be equal.
  TermId updates_of(const std::vector<const Store*>& stores) {
    const ScalarOp op = stores[0]->transfer->adds ? ScalarOp::Add : ScalarOp::Or;
    std::optional<TermId> all;
    for (const Store* store : stores) {
      if (store->transfer->adds != stores[0]->transfer->adds)
        return terms_.unknown("a scatter both adds and overwrites");
      for (size_t lane = 0; lane < store->lanes.size(); ++lane) {
        TermId term = terms_.update(store->index_of_lane(lane), store->lanes[lane]);
        for (const Range& guard : std::views::reverse(store->guards))
          term = terms_.guarded(guard, term, terms_.neutral(op, term));
        for (const auto* variables : {&store->loops, &std::as_const(runs_.back()).thread_variables,
                                      &std::as_const(runs_.back()).block_variables}) {
          for (AtomId variable : *variables) term = terms_.fold(op, variable, term);
        }
        all = all ? terms_.apply(op, {*all, term}) : term;
      }
    }
    return all.value_or(TermId{});
  }

  /// Whether the partial results that these stores leave for a row, one from each part, together make the fold. For a
  /// pair there is a store for each field.
  ///
  /// The parts of a row must come from blocks that differ in nothing else. Then they are stored alike, and whichever
  /// thread stores one of them last stores all of them last.
  bool leaves_the_parts_of(TermId fold, const std::vector<const Store*>& fields, int64_t parts) {
    const Store& store = *fields[0];
    const Store& last = *fields.back();
    const std::vector<AtomId>& blocks = runs_.front().block_variables;
    const auto part = std::ranges::find_if(blocks, [&](AtomId variable) {
      return terms_.indices[variable].extent == parts && store.index.factor(variable) == goals_.rows();
    });
    if (part == blocks.end() || store.guards != last.guards || store.loops != last.loops ||
        store.lanes.size() != last.lanes.size())
      return false;
    const FactsId known = facts_at(store);
    for (size_t lane = 0; lane < store.lanes.size(); ++lane) {
      const Index row = store.index_of_lane(lane) - Index::of(*part, goals_.rows());
      const TermId own = fields.size() == 1 ? store.lanes[lane] : terms_.pair(store.lanes[lane], last.lanes[lane]);
      if (((terms_.indices.free(row) | matcher_.facts.free(known)) & terms_.indices[*part].free).any() ||
          store.index_of_lane(lane) != last.index_of_lane(lane) ||
          !is_right({goals_.row(), fold}, row, terms_.fold(terms_[fold].op, *part, own), known))
        return false;
    }
    return true;
  }

  /// The plan does not say which partial results are of which reduction, so each is tried.
  TermId combined(TermId fold) {
    const plan::Step& first = *goals_.steps().front();
    const int64_t parts = goals_.steps().back()->domain.back();
    std::vector<const Store*> partials;
    for (size_t write = 0; write < first.writes.size(); ++write) {
      const std::vector<const Store*> stores = stores_to(runs_.front(), write);
      if (goals_.is_partials(first.writes[write]) && stores.size() == 1) partials.push_back(stores[0]);
    }
    const auto dtype_in = [&](const Store* store) {
      return dtype_of(goals_.plan(), first.access(store->transfer->buffer));
    };
    std::vector<std::vector<const Store*>> candidates;
    for (const Store* value : partials) {
      if (terms_[fold].kind != Term::Kind::Fold || dtype_in(value) != terms_[fold].dtype) continue;
      if (terms_[fold].sort == Term::Sort::Scalar) candidates.push_back({value});
      for (const Store* position : partials) {
        if (terms_[fold].sort == Term::Sort::Pair && dtype_in(position) == DType::I64)
          candidates.push_back({value, position});
      }
    }
    const AtomId part = terms_.indices.variable("part", parts);
    const auto element_in = [&](const Store* store) {
      return terms_.element(goals_.source_of(first.access(store->transfer->buffer).value), dtype_in(store),
                            goals_.row() + Index::of(part, goals_.rows()));
    };
    // Two reductions may be equal, and then the partial results of either will do for both.
    TermId any = terms_.unknown("no partial results are those of the reduction");
    for (const std::vector<const Store*>& fields : candidates) {
      if (!leaves_the_parts_of(fold, fields, parts)) continue;
      const TermId value = element_in(fields[0]);
      any = terms_.either(any, terms_.fold(terms_[fold].op, part,
                                           fields.size() == 1 ? value : terms_.pair(value, element_in(fields[1]))));
    }
    return any;
  }

  Terms& terms_;
  Goals& goals_;
  Matcher matcher_;
  std::vector<ThreadRun> runs_;
};

}  // namespace

std::optional<Doubt> prove_any_thread(Terms& terms, Goals& goals) { return Prover(terms, goals).prove(); }

}  // namespace fuseproof::checker::values
