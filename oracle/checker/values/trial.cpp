#include "oracle/checker/values/trial.h"

#include <algorithm>
#include <utility>

#include "oracle/checker/values/evaluate.h"
#include "oracle/reference/compare.h"
#include "oracle/reference/random.h"
#include "oracle/sim/arithmetic.h"

namespace fuseproof::checker::values {
namespace {

/// A run stops comparing further elements after this many operations, and gives one element up after the second.
constexpr int64_t kEnoughWork = 400'000;
constexpr int64_t kMostWork = int64_t{1} << 29;

Scalar read(const Trials::Request& request, SourceId source, DType dtype, int64_t element) {
  const Filling& filling = request.data.at(source);
  for (int64_t byte = 0; request.cells != nullptr && byte < size_of(dtype); byte += size_of(filling.dtype))
    request.cells->emplace(source, ((element * size_of(dtype)) + byte) / size_of(filling.dtype));
  return filling.at(element, dtype);
}

class NumberMachine : public StepMachine {
 public:
  struct Stored {
    const kernel::Transfer* transfer;
    int64_t block;
    Scalar number;
  };
  /// A write, and an element of it.
  using Place = std::pair<size_t, int64_t>;

  NumberMachine(const Goals& goals, const Trials::Request& request) : StepMachine(goals), request_(request) {}

  Value constant(const kernel::Constant& constant, DType dtype) override {
    return packed({constant.integer, constant.real}, dtype);
  }

  Value compute(ScalarOp op, DType from, DType to, std::span<const Value> operands) override {
    if (op == ScalarOp::Select) return operands[0] != 0 ? operands[1] : operands[2];
    const Scalar a = unpacked(operands.front(), from);
    const bool is_cast = op == ScalarOp::Move || op == ScalarOp::Cast;
    return packed(
        is_cast ? reference::convert(a, from, to) : sim::evaluate(op, from, a, unpacked(operands.back(), from)), to);
  }

  std::optional<std::array<Value, 2>> contest(ScalarOp /*op*/, const std::array<Value, 4>& /*pairs*/) override {
    return std::nullopt;
  }

  /// A run goes on after a bad index, so that the graph can be asked about the same elements.
  void look_up(Value index, int64_t extent) override {
    if (std::cmp_greater_equal(index, extent) && !bad_index) bad_index.emplace(block(), static_cast<int64_t>(index));
  }

  Value load(size_t number, const Address& address) override {
    const plan::Access& access = step().reads[number];
    if (goals().is_partials(access)) return partials_.at({access.value, address.offset});
    const DType dtype = dtype_of(goals().plan(), access);
    return packed(read(request_, goals().source_of(access.value), dtype, element_at(address)), dtype);
  }

  void store(const kernel::Transfer& transfer, const Address& address, Value value) override {
    const plan::Access& access = step().access(transfer.buffer);
    const DType dtype = dtype_of(goals().plan(), access);
    const Place place(transfer.buffer.index, element_at(address));
    if (goals().is_partials(access)) partials_[{access.value, place.second}] = value;
    if (goals().is_partials(access) || !is_watched()) return;
    // The simulator's memory rounds what it is given, which only matters for a constant that its dtype cannot hold.
    Scalar number = reference::convert(unpacked(value, dtype), dtype, dtype);
    if (transfer.adds) number = sim::evaluate(ScalarOp::Add, dtype, held_at(place), number);
    stores.insert_or_assign(place, Stored{&transfer, block(), number});
  }

  Scalar held_before(const Place& place) const {
    const plan::Access& write = request_.launch.step->writes[place.first];
    if (!write.updates) unsupported({}, "a store adds to an element that holds nothing");
    return read(request_, goals().source_of(*write.updates), dtype_of(goals().plan(), write), place.second);
  }
  Scalar held_at(const Place& place) const {
    return stores.contains(place) ? stores.at(place).number : held_before(place);
  }

  std::map<Place, Stored> stores;
  std::optional<std::pair<int64_t, int64_t>> bad_index;  ///< This is the block, and the index.

 private:
  static Value packed(Scalar scalar, DType dtype) {
    return is_float(dtype) ? std::bit_cast<Value>(scalar.real) : static_cast<Value>(scalar.integer);
  }
  static Scalar unpacked(Value value, DType dtype) {
    return is_float(dtype) ? Scalar{.real = std::bit_cast<double>(value)} : Scalar{static_cast<int64_t>(value)};
  }

  static int64_t element_at(const Address& address) {
    int64_t element = address.offset;
    for (const auto& [index, extent, stride] : address.picks)
      element += std::cmp_less(index, extent) ? static_cast<int64_t>(index) * stride : 0;
    return element;
  }

  const Trials::Request& request_;
  std::map<std::pair<plan::ValueId, int64_t>, Value> partials_;
};

Element after_updates(ScalarOp op, DType dtype, const Element& before, const std::vector<Element>& arrivals) {
  if (arrivals.empty()) return before;
  if (op == ScalarOp::Add && is_float(dtype)) {
    reference::Sum sum((reference::Arithmetic(dtype)));
    sum.add(before);
    for (const Element& arrival : arrivals) sum.add(arrival);
    return as_result(sum.result(), dtype);
  }
  Element total = op == ScalarOp::Add ? before : arrivals[0];
  for (const Element& arrival : arrivals) {
    const bool is_same = arrival.integer == total.integer &&
                         std::bit_cast<uint64_t>(arrival.real) == std::bit_cast<uint64_t>(total.real);
    if (op != ScalarOp::Add && !is_same) bad_input({}, "duplicate indices store different values");
    if (op == ScalarOp::Add) total = combined(op, dtype, total, arrival);
    if (op != ScalarOp::Add)
      total = is_float(dtype) ? hull(total, arrival) : total.undecided_if(arrival.is_undecided());
  }
  return total;
}

}  // namespace

Trials::Trials(Terms& terms, Goals& goals, const plan::Step& step, const kernel::Transfer* suspect)
    : terms_(terms), goals_(goals), step_(step), suspect_(suspect), facts_(terms.indices) {
  for (size_t write = 0; write < step.writes.size(); ++write) {
    if (!goals.is_partials(step.writes[write]))
      goals_of_writes_.emplace(write, goals.goal_of(step, step.writes[write]));
  }
}

bool Trials::has_scatter() const {
  return std::ranges::any_of(goals_of_writes_, [](const auto& goal) { return goal.second.is_scatter; });
}

std::optional<WrongNumber> Trials::compare(const Request& request) {
  NumberMachine machine(goals_, request);
  machine.run(request.launch);
  Evaluator evaluate(terms_, [&](SourceId source, DType dtype, int64_t element) {
    return element_of(read(request, source, dtype, element), dtype);
  });
  evaluate.limit = kMostWork;

  std::vector<NumberMachine::Place> places;
  std::map<size_t, std::map<int64_t, std::vector<Element>>> arrivals;
  for (const auto& [write, goal] : goals_of_writes_) {
    if (!goal.is_scatter) continue;
    for (const auto& [element, values] : arrivals[write] = evaluate.arrivals(goal.value))
      places.emplace_back(write, element);
  }
  for (const auto& [place, stored] : machine.stores) places.push_back(place);
  // A first run goes in order, so that it names an early element. Later ones get to see other elements in their time.
  reference::Random random(runs_++);
  for (size_t i = places.size(); runs_ > 1 && i > 1; --i) std::swap(places[i - 1], places[random.next() % i]);
  std::vector<NumberMachine::Place> others;
  std::erase_if(places, [&](const NumberMachine::Place& place) {
    const bool is_other = !machine.stores.contains(place) || machine.stores.at(place).transfer != suspect_;
    if (is_other) others.push_back(place);
    return is_other;
  });
  places.insert(places.end(), others.begin(), others.end());

  // The comparison goes on after a wrong number, since the data count only if no element makes an error of them.
  std::optional<WrongNumber> wrong;
  for (const auto& [write, element] : places) {
    const Goal& goal = goals_of_writes_.at(write);
    const bool is_asked = !request.only || request.only == std::pair(write, element);
    if (!goal.is_scatter && (evaluate.work > kEnoughWork || !(is_asked || machine.bad_index))) continue;
    const DType dtype = dtype_of(goals_.plan(), step_.writes[write]);
    Element allowed;
    if (goal.is_scatter) {
      allowed = after_updates(terms_[goal.value].op, dtype, element_of(machine.held_before({write, element}), dtype),
                              arrivals[write][element]);
    } else {
      const std::optional<Bindings> point = goals_.point_of(goal, Index(element), facts_, {});
      if (!point && machine.bad_index) bad_input({}, "an index is out of range");
      if (!point) continue;
      for (const auto& [variable, coordinate] : *point) evaluate.bind(variable, coordinate.offset());
      allowed = evaluate(goal.value);
    }
    if (allowed.is_undecided()) continue;
    if (is_float(dtype)) allowed = reference::rounded(allowed, dtype);
    const Scalar stored = machine.held_at({write, element});
    if (!wrong && is_asked && !reference::allows(allowed, dtype, stored))
      wrong = {write, element, goal.is_scatter ? 0 : machine.stores.at({write, element}).block, stored, allowed};
  }
  work_ += static_cast<double>(evaluate.work);
  if (!machine.bad_index) return wrong;
  if (evaluate.work > kEnoughWork || places.empty()) bad_input({}, "an index is out of range");
  return {{places[0].first, places[0].second, machine.bad_index->first, {}, {}, machine.bad_index->second}};
}

std::optional<WrongNumber> Trials::run(const Request& request) {
  work_ += work_of(goals_, step_, std::ssize(request.launch.blocks));
  was_invalid_ = false;
  try {
    return compare(request);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Internal) throw;
    if (error.kind() == ErrorKind::Unsupported) work_ += kMostWork;
    was_invalid_ = true;
    return std::nullopt;
  }
}

}  // namespace fuseproof::checker::values
