// The types and the sharing of a run's results. Strides are free, so sharing is compared element by element: a write
// to one tensor must show in just those elements of another in which it would show after the source.

#include <algorithm>
#include <ranges>

#include "oracle/checker/footprint.h"
#include "oracle/checker/traces/prove.h"

namespace fuseproof::checker::traces {
namespace {

/// A tensor that the caller holds after the call. An argument's whole storage is one, as an array of bytes.
struct Held {
  std::string name;
  View source;
  View compiled;
  bool is_result = true;
};

std::string type_of(const std::optional<View>& view) { return view ? view->dtype + to_string(view->shape) : "None"; }

Footprint footprint_of(const View& view) {
  return {view.shape, {}, Affine(0, view.strides) * view.element_bytes + view.offset, view.element_bytes};
}

class ResultChecker {
 public:
  ResultChecker(const Run& run, Solver& solver, Findings& findings) : run_(run), solver_(solver), findings_(findings) {
    for (const Statement& statement : run.source.statements) {
      for (const View& written : statement.writes) last_writers_[written.storage] = &statement;
    }
  }

  void run() {
    for (const Result& result : run_.results) {
      pass_ = &result.pass;
      if (type_of(result.source) != type_of(result.compiled)) {
        object(Hazard::WrongType,
               fmt::format("{} is {}, and should be {}", result.name, type_of(result.compiled), type_of(result.source)),
               {result.name}, lines_of(result.source));
      } else if (result.source && result.compiled && result.has_identity && element_count(result.source->shape) > 0) {
        add({result.name, *result.source, *result.compiled});
      }
    }
  }

 private:
  Lines lines_of(const std::optional<View>& view) const {
    const auto found = view ? last_writers_.find(view->storage) : last_writers_.end();
    return found == last_writers_.end() ? Lines() : found->second->lines;
  }

  Objection& object(Hazard hazard, std::string explanation, std::vector<std::string> names, Lines lines) {
    Witness witness{.hazard = hazard, .explanation = std::move(explanation), .pass = *pass_};
    const Verdict verdict = run_.is_final || hazard == Hazard::WrongType ? Verdict::Fail : Verdict::Unknown;
    std::string reason = "no data are known on which this difference shows: " + witness.explanation;
    findings_.objections.push_back({std::string(kResults), verdict, run_.name, std::move(lines), std::move(witness),
                                    std::move(reason), std::move(names)});
    return findings_.objections.back();
  }

  void add(const Held& result) {
    const Storage& storage = run_.storages[result.compiled.storage];
    if (!storage.constant.empty() && run_.storages[result.source.storage].constant.empty()) {
      object(Hazard::WrongSharing,
             fmt::format("{} is a constant of the compiled code, which every call shares", result.name), {result.name},
             lines_of(result.source));
      return;
    }
    for (size_t id : std::set{result.source.storage, result.compiled.storage}) {
      const View whole{id, 0, "u8", 1, {run_.storages[id].bytes}, {1}};
      const std::string& name = run_.storages[id].input;
      if (!name.empty() && !share_alike(result, {"the storage of " + name, whole, whole, false})) return;
    }
    if (std::ranges::all_of(results_, [&](const Held& other) { return share_alike(result, other); }))
      results_.push_back(result);
  }

  bool share_alike(const Held& a, const Held& b) {
    const bool is_one_in_source = a.source.storage == b.source.storage;
    const bool is_one_in_compiled = a.compiled.storage == b.compiled.storage;
    if ((!is_one_in_source && !is_one_in_compiled) || (a.source == a.compiled && b.source == b.compiled)) return true;

    Query query{"sharing"};
    const std::array footprints = {footprint_of(a.source), footprint_of(b.source), footprint_of(a.compiled),
                                   footprint_of(b.compiled)};
    std::array places = {Instance(query, footprints[0]), Instance(query, footprints[1]), Instance(query, footprints[2]),
                         Instance(query, footprints[3])};
    for (size_t side : {0U, 1U}) {
      std::vector<VarId> axes;
      for (size_t axis = 0; axis < footprints.at(side).extents.size(); ++axis) axes.push_back(static_cast<VarId>(axis));
      places.at(side + 2).share(places.at(side), axes);
    }
    const Formula in_source = is_one_in_source ? places[0].overlaps(places[1]) : any_of({});
    const Formula in_compiled = is_one_in_compiled ? places[2].overlaps(places[3]) : any_of({});
    for (const bool is_lost : {true, false}) {
      query.formula = is_lost ? in_source && !in_compiled : in_compiled && !in_source;
      const Answer answer = solver_.solve(query);
      if (answer.status == Answer::Status::Impossible) continue;
      report(a, b, answer, {&places.at(0), &places.at(1)}, is_lost);
      return false;
    }
    return true;
  }

  void report(const Held& a, const Held& b, const Answer& answer, std::array<const Instance*, 2> places, bool is_lost) {
    Lines lines = lines_of(a.source);
    lines.merge(lines_of(b.source));
    if (answer.status == Answer::Status::Unknown) {
      findings_.objections.push_back({std::string(kResults),
                                      Verdict::Unknown,
                                      run_.name,
                                      lines,
                                      {},
                                      fmt::format("the solver gave up on what {} and {} share", a.name, b.name)});
      return;
    }
    const auto position = [&](const Held& held, const Instance& place) {
      return place(Affine(0, contiguous_strides(held.source.shape))).at(answer.point);
    };
    const int64_t element = position(a, *places[0]);
    object(Hazard::WrongSharing,
           fmt::format("element {} of {} {} {} {} of {}, and in the source it {}", element, a.name,
                       is_lost ? "does not lie on" : "lies on", b.is_result ? "element" : "byte",
                       position(b, *places[1]), b.name, is_lost ? "does" : "does not"),
           {a.name, b.name}, std::move(lines))
        .element = element;
  }

  const Run& run_;
  Solver& solver_;
  Findings& findings_;
  std::map<size_t, const Statement*> last_writers_;
  std::vector<Held> results_;
  const std::string* pass_ = nullptr;  ///< This is the pass of the result that is being checked.
};

}  // namespace

void prove_results(const Run& run, Solver& solver, Findings& findings) { ResultChecker(run, solver, findings).run(); }

}  // namespace fuseproof::checker::traces
