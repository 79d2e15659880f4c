#include "oracle/checker/traces/loop_counterexample.h"

#include <algorithm>

#include "oracle/checker/values/evaluate.h"
#include "oracle/checker/values/print.h"
#include "oracle/checker/values/substitution.h"
#include "oracle/checker/values/walk.h"
#include "oracle/reference/random.h"

namespace fuseproof::checker::traces {
namespace {

using reference::Element;
using values::Evaluator;
using values::Index;
using values::SourceId;
using values::TermId;

/// Inductor regroups and approximates, so each operation is taken to be off by this much, and the two sides must then
/// still be apart by the margin. The aim is a wrong formula or a wrong element, and no question of rounding.
constexpr double kSlack = 1e-5;
constexpr double kMargin = 1e-2;
constexpr int64_t kMostWork = 400'000;
constexpr int kPointsPerTrial = 24;

bool are_apart(DType dtype, const Element& a, const Element& b) {
  if (a.is_undecided() || b.is_undecided()) return false;
  if (!is_float(dtype)) return a.integer != b.integer;
  if (!std::isfinite(a.low + a.high + b.low + b.high)) return false;
  const double size = std::max({std::abs(a.low), std::abs(a.high), std::abs(b.low), std::abs(b.high), 1.0});
  return std::max(a.low - b.high, b.low - a.high) > kMargin * size;
}

struct Difference {
  values::Bindings point;
  int64_t element = 0;
  std::string got;
  std::string wanted;
};

class Search {
 public:
  Search(const Lowering& lowering, const LoopClaim& claim)
      : lowering_(lowering),
        graph_(terms_, sources_, lowering, GraphTerms::Homes::Computed),
        loops_(terms_, sources_, lowering, &graph_),
        sides_(sides_of(terms_, lowering, claim, loops_.store_of(claim.loop), graph_)) {}

  std::optional<WrongElement> run(const std::string& subject) {
    if (graph_.unknown || graph_.reads_a_written_version || loops_.loads_a_written_buffer ||
        terms_[sides_.got].dtype != terms_[sides_.wanted].dtype)
      return std::nullopt;
    const std::map<SourceId, int64_t> indices = values::sources_of_indices(terms_, {sides_.wanted, sides_.got});
    values::for_each_term(terms_, {sides_.got, sides_.wanted}, [&](const values::Term& term, int64_t /*extent*/) {
      const auto source = static_cast<SourceId>(term.number);
      if (term.kind == values::Term::Kind::Element) data_[source] = {name_of(source), term.dtype};
    });
    // The last kind of cycle has infinities and NaN, on which Inductor has its own ways.
    for (int trial = 0; trial < values::kKindsOfCycle - 1; ++trial) {
      // Later rounds have longer cycles. One length would not do: a cycle of 7 hides the transpose of 8 by 8 elements.
      const int in_a_later_round = trial * (values::kKindsOfCycle + 1);
      for (auto& [source, filling] : data_) {
        filling.cycle = indices.contains(source)
                            ? values::draw_indices(filling.dtype, indices.at(source), trial, index_of(source))
                            : values::draw_cycle(filling.dtype, in_a_later_round, index_of(source));
      }
      if (const std::optional<Difference> difference = differs(trial)) return explained(*difference, subject);
    }
    return std::nullopt;
  }

 private:
  std::string name_of(SourceId source) const {
    for (const StorageVersion& version : lowering_.versions) {
      if (version.home && version.home->buffer == sources_.name(source)) return version.name;
    }
    return sources_.name(source);
  }

  static std::string text_of(const Element& element, DType dtype) {
    return values::to_string({element.integer, element.real}, dtype);
  }

  std::optional<Difference> differs(int trial) {
    const auto read = [&](SourceId source, DType dtype, int64_t element) {
      if (element < 0) bad_input({}, "an index is out of range");
      return values::element_of(data_.at(source).at(element), dtype);
    };
    Evaluator evaluate(terms_, read, kSlack);
    evaluate.limit = kMostWork;
    try {
      if (terms_[sides_.wanted].sort == values::Term::Sort::Update) return differs_in_updates(evaluate);
      reference::Random random(static_cast<uint64_t>(trial));
      for (int sample = 0; sample < kPointsPerTrial; ++sample) {
        if (std::optional<Difference> difference = differs_at(evaluate, sample, random)) return difference;
      }
    } catch (const Error& error) {
      // These data make an error of the program, or the terms are too large.
      if (error.kind() == ErrorKind::Internal) throw;
    }
    return std::nullopt;
  }

  std::optional<Difference> differs_at(Evaluator& evaluate, int sample, reference::Random& random) {
    values::Bindings point;
    for (const Index& axis : sides_.point) {
      if (axis.is_constant()) continue;
      const values::AtomId variable = axis.parts()[0].atom;
      const int64_t extent = terms_.indices[variable].extent;
      point.emplace_back(variable, Index(sample < 2 ? sample * (extent - 1) : random.integer(0, extent)));
      evaluate.bind(variable, point.back().second.offset());
    }
    for (const auto& [index, count] : sides_.conditions) {
      if (const int64_t value = evaluate(index); value < 0 || value >= count) return std::nullopt;
    }
    const DType dtype = terms_[sides_.got].dtype;
    const Element got = evaluate(sides_.got);
    const Element wanted = evaluate(sides_.wanted);
    if (!are_apart(dtype, got, wanted)) return std::nullopt;
    return Difference{point, evaluate(sides_.position), text_of(got, dtype), text_of(wanted, dtype)};
  }

  /// Only an element that one update reaches on the graph's side is compared, since several must agree or add up.
  std::optional<Difference> differs_in_updates(Evaluator& evaluate) {
    const DType dtype = terms_[sides_.got].dtype;
    auto got = evaluate.arrivals(sides_.got);
    for (const auto& [element, wanted] : evaluate.arrivals(sides_.wanted)) {
      if (wanted.size() > 1 || got[element].size() > 1 || terms_[sides_.got].op != terms_[sides_.wanted].op) continue;
      if (got[element].empty()) return Difference{{}, element, "nothing", text_of(wanted[0], dtype)};
      if (are_apart(dtype, got[element][0], wanted[0]))
        return Difference{{}, element, text_of(got[element][0], dtype), text_of(wanted[0], dtype)};
    }
    return std::nullopt;
  }

  WrongElement explained(const Difference& difference, const std::string& subject) {
    values::Substitution at_the_point(terms_, difference.point);
    const auto text = [&](TermId term) {
      return to_string(terms_, at_the_point(term), [&](SourceId source) { return name_of(source); });
    };
    Witness witness{Hazard::WrongValue,
                    fmt::format("element {} of {} is {}, but the graph gives {}", difference.element, subject,
                                text(sides_.got), text(sides_.wanted))};
    for (const auto& [source, filling] : data_) witness.data.push_back(filling);
    witness.counterexample = fmt::format("with {}, the loops give {} and the graph {}", describe(witness.data),
                                         difference.got, difference.wanted);
    return {witness, difference.element};
  }

  const Lowering& lowering_;
  values::Terms terms_;
  Sources sources_;
  GraphTerms graph_;
  LoopTerms loops_;
  Sides sides_;
  std::map<SourceId, values::Filling> data_;
};

}  // namespace

std::optional<WrongElement> find_wrong_element(const Lowering& lowering, const LoopClaim& claim,
                                               const std::string& subject) {
  return Search(lowering, claim).run(subject);
}

}  // namespace fuseproof::checker::traces
