#pragma once

#include "oracle/checker/graph_facts.h"
#include "oracle/checker/values/facts.h"
#include "oracle/checker/values/meaning.h"
#include "oracle/checker/values/thread_run.h"

namespace fuseproof::checker::values {

/// What one write of a step must store.
struct Goal {
  Index index;     ///< This is the element at each point of the step's domain.
  TermId value{};  ///< For a scatter, this is the fold of all of its updates.
  bool is_scatter = false;
};

/// States what the graph gives for the writes of a step, in terms of the values that the step loads. A reduction may
/// take two steps, of which the first leaves partial results. The steps must have been matched with the graph.
class Goals {
 public:
  /// It takes a fold of the graph, and returns the term that the second of two steps must compute for it.
  using Combine = std::function<TermId(TermId)>;

  Goals(Terms& terms, const plan::Plan& plan, const GraphFacts& facts, std::vector<const plan::Step*> steps);

  const std::vector<const plan::Step*>& steps() const { return steps_; }
  const plan::Plan& plan() const { return plan_; }
  const Version& version(SourceId source) const { return facts_.versions[static_cast<VersionId>(source)]; }
  SourceId source_of(plan::ValueId value) const { return static_cast<SourceId>(facts_.of_value[value]); }
  std::vector<Operand> reads_of(const plan::Step& step) const;
  bool is_partials(const plan::Access& access) const { return facts_.is_scratch(access.value); }

  /// The write must not be of partial results.
  Goal goal_of(const plan::Step& step, const plan::Access& write, const Combine& combine = {});
  /// These two return the point and the value of an element, if the facts show that it is one of the goal's.
  std::optional<Bindings> point_of(const Goal& goal, const Index& element, Facts& facts, FactsId known);
  std::optional<TermId> value_at(const Goal& goal, const Index& element, Facts& facts, FactsId known);

  /// This is the row-major position among the kept axes, which both steps share.
  const Index& row() const { return row_; }
  int64_t rows() const { return rows_; }

 private:
  /// The statements that one step computes are followed down to the values that it loads.
  struct Walk {
    const plan::Step* step = nullptr;
    const Combine* combine = nullptr;
    std::map<std::pair<VersionId, Index>, TermId> elements = {};
  };

  Statement statement_of(Walk& walk, const Version& version);
  TermId element(Walk& walk, VersionId id, DType dtype, const Index& index);
  TermId computed(Walk& walk, const Version& version, const Index& position);

  Terms& terms_;
  const plan::Plan& plan_;
  const GraphFacts& facts_;
  std::vector<const plan::Step*> steps_;
  std::vector<Index> point_;
  Variables domain_;
  Index row_;
  int64_t rows_ = 1;
  Shape reduced_;
  Walk first_;
  Walk second_;
};

}  // namespace fuseproof::checker::values
