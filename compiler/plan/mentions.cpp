#include "compiler/plan/mentions.h"

namespace fuseproof::plan {
namespace {

class MentionFinder {
 public:
  Mentions run(const Plan& plan) && {
    found_.values.resize(plan.values.size());
    for (ValueId value : plan.at_entry) mention({value});
    walk(plan.body);
    found_.exit = ++now_;
    for (ValueId value : plan.at_exit) mention({value});
    for (const Result& result : plan.results) {
      for (const Choice& choice : result) mention({choice.tensor.value, choice.flag});
    }
    return std::move(found_);
  }

 private:
  void mention(std::initializer_list<std::optional<ValueId>> values) {
    for (const std::optional<ValueId>& value : values) {
      if (!value) continue;
      std::optional<Mentions::Span>& span = found_.values[*value];
      span = {span ? span->first : now_, now_};
    }
  }

  void walk(const Sequence& sequence) {
    for (const Item& item : sequence) {
      const size_t first = ++now_;
      std::visit([&](const auto& content) { visit(content); }, item.content);
      found_.items[&item] = {first, now_};
    }
  }

  void visit(const Step& step) {
    for (const Access& read : step.reads) mention({read.value});
    for (const Access& write : step.writes) mention({write.value, write.updates});
  }

  void visit(const Print& print) { mention({print.tensor.value}); }

  void visit(const Branch& branch) {
    mention({branch.condition});
    walk(branch.then_body);
    walk(branch.else_body);
    ++now_;
    for (const Phi& phi : branch.phis) mention({phi.result, phi.then_value, phi.else_value});
  }

  void visit(const Loop& loop) {
    mention({loop.counter});
    for (const Carried& carried : loop.carried) mention({carried.initial, carried.param});
    walk(loop.body);
    ++now_;
    for (const Carried& carried : loop.carried) mention({carried.next, carried.result});
  }

  Mentions found_;
  size_t now_ = 0;
};

}  // namespace

Mentions find_mentions(const Plan& plan) { return MentionFinder().run(plan); }

}  // namespace fuseproof::plan
