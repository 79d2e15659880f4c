#include "oracle/checker/values/walk.h"

namespace fuseproof::checker::values {

namespace {

template <class Visit>
void for_each_datum(const Indices& indices, const Index& index, const Visit& visit) {
  for (const Index::Part& part : index.parts()) {
    if (indices[part.atom].is_data()) visit(part.atom);
    for_each_datum(indices, indices[part.atom].of, visit);
  }
}

}  // namespace

void for_each_term(const Terms& terms, const std::vector<TermId>& roots,
                   const std::function<void(const Term&, int64_t)>& visit) {
  std::set<std::pair<TermId, int64_t>> seen;
  std::vector<std::pair<TermId, int64_t>> pending;
  for (TermId root : roots) pending.emplace_back(root, 0);
  while (!pending.empty()) {
    const auto [id, extent] = pending.back();
    pending.pop_back();
    if (!seen.emplace(id, extent).second) continue;
    const Term& term = terms[id];
    visit(term, extent);
    for (TermId operand : std::span(term.operands).first(term.arity)) pending.emplace_back(operand, extent);
    for_each_datum(terms.indices, term.index,
                   [&](AtomId atom) { pending.emplace_back(terms.indices[atom].source, terms.indices[atom].extent); });
  }
}

std::set<AtomId> data_under(const Terms& terms, const std::vector<TermId>& roots) {
  std::set<AtomId> data;
  for_each_term(terms, roots, [&](const Term& term, int64_t /*extent*/) {
    for_each_datum(terms.indices, term.index, [&](AtomId atom) { data.insert(atom); });
  });
  return data;
}

std::map<SourceId, int64_t> sources_of_indices(const Terms& terms, const std::vector<TermId>& roots) {
  std::map<SourceId, int64_t> extents;
  for_each_term(terms, roots, [&](const Term& term, int64_t extent) {
    if (term.kind != Term::Kind::Element || extent == 0) return;
    int64_t& least = extents.try_emplace(static_cast<SourceId>(term.number), extent).first->second;
    least = std::min(least, extent);
  });
  return extents;
}

}  // namespace fuseproof::checker::values
