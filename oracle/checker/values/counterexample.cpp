#include "oracle/checker/values/counterexample.h"

#include <algorithm>
#include <ranges>

#include "compiler/plan/printer.h"
#include "oracle/checker/values/every_thread.h"
#include "oracle/checker/values/print.h"
#include "oracle/checker/values/trial.h"
#include "oracle/checker/values/walk.h"
#include "oracle/reference/random.h"

namespace fuseproof::checker::values {
namespace {

// These count statements. A trial takes all the blocks of a kernel if that costs less than the first.
constexpr double kSmallLaunch = 3e5;
constexpr double kLargestRunOnTerms = 3e6;
constexpr double kMostWorkToSearch = 6e8;
constexpr double kMostWorkToShrink = 1e8;

constexpr int kTrials = 4 * kKindsOfCycle;

class Search {
 public:
  Search(Terms& terms, Goals& goals, const Doubt& doubt)
      : terms_(terms),
        goals_(goals),
        step_(*doubt.step),
        trials_(terms, goals, step_, doubt.store),
        blocks_(kernel_of(step_).blocks()) {
    for (const plan::Step* step : goals.steps()) {
      for (const plan::Access& read : step->reads) {
        if (!goals.is_partials(read)) add_source(read.value);
      }
      for (const plan::Access& write : step->writes) {
        if (write.updates && !write.lookups.empty()) add_source(*write.updates);
      }
    }
    std::vector<TermId> wanted;
    for (const auto& [write, goal] : trials_.goals()) wanted.push_back(goal.value);
    indices_ = sources_of_indices(terms, wanted);
  }

  std::optional<Witness> run() {
    if (work_of(goals_, step_, trials_.has_scatter() ? blocks_ : 1) > kMostWorkToSearch) return std::nullopt;
    // Where there is time for few trials, these data show most.
    std::optional<WrongNumber> wrong =
        work_of(goals_, step_, 1) > kLargestRunOnTerms ? try_sparse_data() : std::nullopt;
    for (int trial = 0; trial < kTrials && !wrong && has_time(); ++trial) {
      draw(trial);
      wrong = trials_.run({data_, launch_for(trial)});
      if (!wrong && trial == kKindsOfCycle - 1) wrong = try_what_the_terms_suggest();
    }
    if (!wrong) wrong = try_the_ends_of_the_dtypes();
    if (!wrong) wrong = try_sparse_data();
    if (!wrong) wrong = try_spikes();
    if (!wrong) return std::nullopt;
    WrongNumber plainest = shrunk(*wrong);
    // A bad index belongs to no element by itself, but the terms show one that depends on it.
    if (const auto differs = plainest.bad_index ? compare_terms(launch_of(plainest.block)) : std::nullopt)
      std::tie(plainest.write, plainest.element) = std::pair(differs->write, differs->element);
    return witness_of(plainest);
  }

 private:
  bool has_time() const { return trials_.work() < kMostWorkToSearch; }
  bool is_free(SourceId source) const { return goals_.version(source).kind != Version::Kind::Literal; }
  NameOf names() const {
    return [this](SourceId source) { return goals_.version(source).name; };
  }

  void add_source(plan::ValueId id) {
    const plan::Value& value = goals_.plan().values[id];
    const SourceId source = goals_.source_of(id);
    Filling& filling = data_[source] = {value.name, value.type.dtype};
    if (is_free(source) || element_count(value.type.shape) == 0) return;
    const Bytes& bytes = goals_.plan().spaces[value.space].data;
    filling.cycle.clear();
    for (int64_t element = 0; element < element_count(value.type.shape); ++element)
      filling.cycle.push_back(reference::load(
          &bytes.at(static_cast<size_t>(value.offset + (element * size_of(filling.dtype)))), filling.dtype));
  }

  void draw(int trial) {
    for (auto& [source, filling] : data_) {
      if (!is_free(source)) continue;
      filling.exceptions.clear();
      filling.cycle = indices_.contains(source) ? draw_indices(filling.dtype, indices_[source], trial, index_of(source))
                                                : draw_cycle(filling.dtype, trial, index_of(source));
    }
  }

  void fill(int64_t number) {
    for (auto& [source, filling] : data_) {
      if (is_free(source))
        filling = {filling.name,
                   filling.dtype,
                   {reference::convert({indices_.contains(source) ? 0 : number}, DType::I64, filling.dtype)}};
    }
  }

  Launch launch_of(int64_t block) const {
    return trials_.has_scatter() ? whole_launch(step_) : Launch{&step_, {block}};
  }

  Launch launch_for(int trial) const {
    const double own_work = work_of(goals_, step_, blocks_) - work_of(goals_, step_, 0);
    if (own_work <= kSmallLaunch) return whole_launch(step_);
    if (trial % 3 < 2) return launch_of(trial % 3 == 0 ? 0 : blocks_ - 1);
    return launch_of(reference::Random(static_cast<uint64_t>(trial)).integer(0, blocks_));
  }

  std::optional<WrongTerm> compare_terms(const Launch& launch, std::optional<std::pair<size_t, int64_t>> only = {}) {
    if (work_of(goals_, step_, std::ssize(launch.blocks)) > kLargestRunOnTerms) return std::nullopt;
    try {
      return compare_every_thread(terms_, goals_, launch, only);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unsupported) throw;
      return std::nullopt;
    }
  }

  /// A maximum that leaves out one element is right on all data but those in which that element stands out.
  std::optional<WrongNumber> try_spike(const std::vector<Cell>& cells, const Launch& launch) {
    for (const auto& [ground, spike] : {std::pair(0, 9), {0, -9}, {1, 0}, {1, 9}}) {
      fill(ground);
      for (const auto& [source, element] : cells) {
        if (!data_.contains(source) || !is_free(source) || indices_.contains(source)) continue;
        data_[source].exceptions[element] = reference::convert({spike}, DType::I64, data_[source].dtype);
      }
      if (const auto wrong = has_time() ? trials_.run({data_, launch}) : std::nullopt) return wrong;
    }
    return std::nullopt;
  }

  std::optional<WrongNumber> try_what_the_terms_suggest() {
    std::optional<WrongTerm> differs = compare_terms(launch_for(0));
    if (!differs && launch_for(0).blocks != launch_for(1).blocks) differs = compare_terms(launch_for(1));
    if (!differs) return std::nullopt;
    for (TermId suspect : find_parting(terms_, differs->got, differs->wanted, names()).suspects) {
      std::vector<Cell> cells;
      for_each_term(terms_, {suspect}, [&](const Term& term, int64_t /*extent*/) {
        if (term.kind == Term::Kind::Element && term.index.is_constant())
          cells.emplace_back(static_cast<SourceId>(term.number), term.index.offset());
      });
      if (const auto wrong = try_spike(cells, launch_of(differs->block))) return wrong;
    }
    return std::nullopt;
  }

  /// A sum of these is exact and small, however long the row is.
  std::optional<WrongNumber> try_sparse_data() {
    fill(0);
    reference::Random random(1);
    for (auto& [source, filling] : data_) {
      const int64_t count = goals_.version(source).type.elements;
      for (size_t i = 1; i < kMostExceptions && count > 0 && is_free(source) && !indices_.contains(source); ++i) {
        const int64_t element = random.integer(0, count);
        filling.exceptions[element] = reference::convert({random.integer(1, 10)}, DType::I64, filling.dtype);
      }
    }
    return has_time() ? trials_.run({data_, launch_for(0)}) : std::nullopt;
  }

  /// A maximum that starts from a very low number is right on all rows but one that is lower throughout.
  std::optional<WrongNumber> try_the_ends_of_the_dtypes() {
    for (ScalarOp op : {ScalarOp::Max, ScalarOp::Min}) {
      fill(0);
      for (auto& [source, filling] : data_) {
        if (is_free(source) && !indices_.contains(source)) filling.cycle = {identities_of(op)->neutral(filling.dtype)};
      }
      if (const auto wrong = has_time() ? trials_.run({data_, launch_for(0)}) : std::nullopt) return wrong;
    }
    return std::nullopt;
  }

  std::optional<WrongNumber> try_spikes() {
    constexpr int kSpikes = 12;
    reference::Random random(0);
    for (int trial = 0; trial < kSpikes && has_time(); ++trial) {
      std::vector<Cell> cells;
      for (plan::ValueId id : goals_.steps().front()->reads | std::views::transform(&plan::Access::value)) {
        const int64_t count = std::max<int64_t>(element_count(goals_.plan().values[id].type.shape), 1);
        // The first block starts at the first elements, and the last ends at the last.
        const int64_t near_an_end = random.integer(0, std::min<int64_t>(count, trial < 2 ? 1 : 1024));
        cells.emplace_back(goals_.source_of(id), trial % 2 == 0 ? near_an_end : count - 1 - near_an_end);
      }
      if (const auto wrong = try_spike(cells, launch_for(trial % 2))) return wrong;
    }
    return std::nullopt;
  }

  /// Makes all the elements one number, but for as few as it can.
  WrongNumber shrunk(WrongNumber wrong) {
    const Launch launch = launch_of(wrong.block);
    const std::pair place(wrong.write, wrong.element);
    const double deadline = trials_.work() + kMostWorkToShrink;
    const double one_run = work_of(goals_, step_, std::ssize(launch.blocks));
    if (one_run > kMostWorkToShrink / 4) return wrong;
    const Data found = data_;
    std::set<Cell> read;
    if (one_run < kLargestRunOnTerms) trials_.run({data_, launch, place, &read});
    for (int64_t ground : {0, 1}) {
      const auto shows_with = [&](const std::vector<Cell>& cells) {
        fill(ground);
        for (const auto& [source, element] : cells) data_[source].exceptions[element] = found.at(source).at(element);
        return trials_.run({data_, launch, place});
      };
      std::vector<Cell> kept;
      if (!shows_with(kept))
        std::ranges::copy_if(read, std::back_inserter(kept), [&](const Cell& cell) { return is_free(cell.first); });
      for (size_t chunk = (kept.size() + 1) / 2; chunk > 0 && kept.size() / chunk < kMostExceptions; chunk /= 2) {
        for (size_t end = kept.size(); end > 0 && trials_.work() < deadline; end -= std::min(chunk, end)) {
          std::vector<Cell> fewer = kept;
          fewer.erase(fewer.begin() + static_cast<ptrdiff_t>(end - std::min(chunk, end)),
                      fewer.begin() + static_cast<ptrdiff_t>(end));
          if (shows_with(fewer)) kept = std::move(fewer);
        }
      }
      const std::optional<WrongNumber> plainer = kept.size() < kMostExceptions ? shows_with(kept) : std::nullopt;
      if (!plainer) continue;
      trials_.run({data_, launch});
      if (!trials_.was_invalid()) return *plainer;
    }
    data_ = found;
    return wrong;
  }

  std::string explain(const WrongNumber& wrong) {
    const Goal& goal = trials_.goals().at(wrong.write);
    const std::string name = plan::describe(goals_.plan().values[step_.writes[wrong.write].value]);
    const auto text = [&](TermId term) { return to_string(terms_, term, names()); };
    const std::optional<WrongTerm> differs =
        compare_terms(launch_of(wrong.block), std::pair(wrong.write, wrong.element));
    if (!differs && wrong.bad_index)
      return fmt::format("{} is computed with an index that the graph does not look up", name);
    if (!differs) {
      Facts facts(terms_.indices);
      const TermId wanted =
          goal.is_scatter ? goal.value : goals_.value_at(goal, Index(wrong.element), facts, {}).value_or(goal.value);
      return fmt::format("element {} of {} should be {}, but each thread stores {}", wrong.element, name, text(wanted),
                         text(term_of_any_thread(wrong.write)));
    }
    const std::string remark = find_parting(terms_, differs->got, differs->wanted, names()).remark;
    return fmt::format(fmt::runtime(goal.is_scatter ? "element {} of {} is wrong after {}, where the graph has {}{}{}"
                                                    : "element {} of {} is {}, but the graph gives {}{}{}"),
                       wrong.element, name, text(differs->got), text(differs->wanted), remark.empty() ? "" : ": ",
                       remark);
  }

  TermId term_of_any_thread(size_t write) {
    for (const Store& store : run_any_thread(terms_, kernel_of(step_), goals_.reads_of(step_)).stores) {
      if (store.transfer->buffer.index == write) return store.lanes[0];
    }
    return {};
  }

  Witness witness_of(const WrongNumber& wrong) {
    const plan::Access& write = step_.writes[wrong.write];
    const plan::Value& value = goals_.plan().values[write.value];
    const DType dtype = dtype_of(goals_.plan(), write);
    Witness witness{Hazard::WrongValue, fmt::format("in {}, {}", plan::describe(step_), explain(wrong)), step_.name,
                    goals_.plan().spaces[value.space].name, value.offset + (wrong.element * size_of(dtype))};
    for (const auto& [source, filling] : data_) {
      if (is_free(source)) witness.data.push_back(filling);
    }
    const auto& [integer, real, low, high] = wrong.allowed;
    const std::string outcome =
        wrong.bad_index ? fmt::format("looks up the index {}, which is out of range", *wrong.bad_index)
                        : fmt::format("stores {} and the graph gives {}{}", to_string(wrong.stored, dtype),
                                      wrong.allowed.is_point() ? "" : "about ", to_string({integer, real}, dtype));
    witness.counterexample = fmt::format("with {}, the kernel {}", describe(witness.data), outcome);
    return witness;
  }

  static constexpr size_t kMostExceptions = 48;

  Terms& terms_;
  Goals& goals_;
  const plan::Step& step_;
  Trials trials_;
  int64_t blocks_;
  Data data_;
  std::map<SourceId, int64_t> indices_;  ///< These sources give indices, which must lie below their number.
};

}  // namespace

std::optional<Witness> find_counterexample(Terms& terms, Goals& goals, const Doubt& doubt) {
  return Search(terms, goals, doubt).run();
}

}  // namespace fuseproof::checker::values
