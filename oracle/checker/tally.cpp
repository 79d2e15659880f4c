#include "oracle/checker/tally.h"

#include <algorithm>

#include "compiler/plan/plan.h"

namespace fuseproof::checker {
namespace {

/// Counts the items that can run, and notes whether any of them touches a byte.
class Counter {
 public:
  explicit Counter(const plan::Plan& plan) : plan_(plan) { count(plan.body); }

  void touch(plan::ValueId value) {
    touches_memory = touches_memory || element_count(plan_.values[value].type.shape) > 0;
  }

  Tally tally;
  bool touches_memory = false;

 private:
  void count(const plan::Sequence& sequence) {
    for (const plan::Item& item : sequence) std::visit([&](const auto& content) { count(content); }, item.content);
  }

  void count(const plan::Step& step) {
    ++tally.steps;
    tally.kernels += step.kernel ? 1 : 0;
    tally.reads += std::ssize(step.reads);
    tally.writes += std::ssize(step.writes);
    for (const plan::Access& read : step.reads) touch(read.value);
    for (const plan::Access& write : step.writes) touch(write.value);
  }

  void count(const plan::Print& print) {
    ++tally.reads;
    touch(print.tensor.value);
  }

  void count(const plan::Branch& branch) {
    count(branch.then_body);
    count(branch.else_body);
  }

  void count(const plan::Loop& loop) {
    if (loop.trip_count > 0) count(loop.body);
  }

  const plan::Plan& plan_;
};

std::vector<plan::ValueId> values_at_exit(const plan::Plan& plan) {
  std::vector<plan::ValueId> values = plan.at_exit;
  for (const plan::Result& result : plan.results) {
    for (const plan::Choice& choice : result) values.push_back(choice.tensor.value);
  }
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  return values;
}

}  // namespace

Tally& Tally::operator+=(const Tally& other) {
  for (int64_t Tally::* count :
       {&Tally::plans, &Tally::graphs, &Tally::steps, &Tally::kernels, &Tally::kernels_with_values, &Tally::reads,
        &Tally::writes, &Tally::values, &Tally::spaces, &Tally::at_entry, &Tally::at_exit, &Tally::capacities})
    this->*count += other.*count;
  return *this;
}

Tally tally_of(const plan::Plan& plan) {
  Tally tally = Counter(plan).tally;
  tally.plans = 1;
  tally.graphs = plan.graph.empty() ? 0 : 1;
  tally.values = static_cast<int64_t>(plan.values.size());
  tally.spaces = static_cast<int64_t>(plan.spaces.size());
  tally.at_entry = std::ssize(plan.at_entry);
  tally.at_exit = std::ssize(values_at_exit(plan));
  tally.capacities = std::ssize(plan.capacities);
  return tally;
}

bool is_vacuous(const plan::Plan& plan) {
  Counter counter(plan);
  for (plan::ValueId value : values_at_exit(plan)) counter.touch(value);
  for (const plan::Tensor& argument : plan.arguments) counter.touch(argument.value);
  const auto is_limited = [&](const plan::Space& space) {
    return space.bytes > 0 && plan.capacities.contains(space.tier);
  };
  return !counter.touches_memory && plan.graph.empty() && std::ranges::none_of(plan.spaces, is_limited);
}

}  // namespace fuseproof::checker
