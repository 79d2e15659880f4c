#include "fuzz/functional/observed_references.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <span>

namespace fuseproof::fuzz::functional {
namespace {

/// Values that may share a storage are in one class, which keeps the time at which it is last observed.
class Survey {
 public:
  Survey(const Function& graph, const Signature& signature) : parents_(graph.values.size()), last_(parents_.size()) {
    std::iota(parents_.begin(), parents_.end(), 0);
    std::map<size_t, ValueId> first_in_storage;
    for (size_t i = 0; i < signature.inputs.size(); ++i) {
      const ValueId param = graph.body.params[i];
      unite(param, first_in_storage.try_emplace(signature.inputs[i].storage, param).first->second);
    }
    visit(graph.body, SIZE_MAX);
  }

  std::set<std::pair<const Node*, size_t>> observed() {
    std::set<std::pair<const Node*, size_t>> found;
    for (const auto& [node, position, value, time] : passed_) {
      if (last_[class_of(value)] > time) found.emplace(node, position);
    }
    return found;
  }

 private:
  size_t class_of(ValueId value) {
    size_t at = index_of(value);
    while (parents_[at] != at) at = parents_[at] = parents_[parents_[at]];
    return at;
  }

  void unite(ValueId a, ValueId b) {
    const size_t kept = class_of(b);
    last_[kept] = std::max(last_[kept], last_[class_of(a)]);
    parents_[class_of(a)] = kept;
  }

  void observe(ValueId value, size_t time) { last_[class_of(value)] = std::max(last_[class_of(value)], time); }

  /// Inside a loop, all that follows `loop_start` may also come later.
  void visit(const Block& block, size_t loop_start) {
    for (const Node& node : block.nodes) {
      ++now_;
      if (node.blocks.empty()) {
        visit_plain(node);
      } else {
        visit_control(node, node.op == Op::If ? loop_start : std::min(loop_start, now_));
      }
    }
  }

  void visit_plain(const Node& node) {
    std::vector<ValueId> aliased = node.destinations();
    for (ValueId destination : aliased) observe(destination, now_);
    if (node.info().family == Family::View || node.op == Op::To || node.op == Op::Contiguous) aliased = {node.self()};
    const bool addresses_storage = node.op == Op::AsStrided || node.op == Op::AsStridedCopy ||
                                   (node.op == Op::View && !node.arg("dtype").is_none());
    if (addresses_storage) observe(node.self(), SIZE_MAX);
    for (ValueId result : node.results) {
      for (ValueId other : aliased) unite(result, other);
    }
  }

  void visit_control(const Node& node, size_t loop_start) {
    for (const Block& block : node.blocks) visit(block, loop_start);
    const Block& first = node.blocks[0];
    const size_t count = first.results.size() - (node.op == Op::While ? 1 : 0);
    const std::vector<ValueId> operands = node.operands();
    for (size_t i = 0; i < count; ++i) {
      const ValueId yielded = std::span(first.results).last(count)[i];
      if (!node.results.empty()) unite(yielded, node.results[i]);
      if (node.op == Op::If) {
        unite(yielded, node.blocks[1].results[i]);
      } else {
        unite(yielded, first.params[i + 1]);
        unite(yielded, std::span(operands).last(count)[i]);
      }
      passed_.emplace_back(&node, i, yielded, std::min(loop_start, now_));
    }
  }

  std::vector<size_t> parents_;
  std::vector<size_t> last_;
  size_t now_ = 0;
  std::vector<std::tuple<const Node*, size_t, ValueId, size_t>> passed_;
};

}  // namespace

std::set<std::pair<const Node*, size_t>> observed_references(const Function& graph, const Signature& signature) {
  return Survey(graph, signature).observed();
}

}  // namespace fuseproof::fuzz::functional
