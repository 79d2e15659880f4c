#pragma once

#include "oracle/checker/traces/graph_terms.h"

namespace fuseproof::checker::traces {

/// A loop's store at an arbitrary point of its axes. Its value is held, and converted to the dtype of the memory.
struct LoopStore {
  std::vector<values::Index> point;
  std::optional<values::Index> index;
  values::TermId value{};
};

/// States what Inductor's loops compute, as terms.
class LoopTerms {
 public:
  /// With `graph`, a load from the home of a computed version is that version's term in it, and each conversion to 16
  /// bits may round. Without it each does round, so the graph must allow that.
  LoopTerms(values::Terms& terms, Sources& sources, const Lowering& lowering, GraphTerms* graph = nullptr)
      : terms_(terms), sources_(sources), lowering_(lowering), graph_(graph) {}

  const LoopStore& store_of(const Loop& loop);

  /// The terms so far load these buffers.
  std::set<std::string> loaded;
  /// One of them has been written in place by then, and its term does not say when.
  bool loads_a_written_buffer = false;

 private:
  class Body;
  values::TermId load(const std::string& buffer, DType dtype, const values::Index& index);
  values::TermId inlined(const Loop& loop, const values::Index& index);

  values::Terms& terms_;
  Sources& sources_;
  const Lowering& lowering_;
  GraphTerms* graph_;
  std::map<const Loop*, LoopStore> stores_;
};

}  // namespace fuseproof::checker::traces
