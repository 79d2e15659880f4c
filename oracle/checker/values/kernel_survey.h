#pragma once

#include <map>
#include <set>

#include "compiler/plan/kernel.h"

namespace fuseproof::checker::values {

/// What a run of a kernel must know before it comes to a statement.
class KernelSurvey {
 public:
  explicit KernelSurvey(const kernel::Kernel& kernel);

  bool has_shuffles() const { return has_shuffles_; }
  const std::set<kernel::RegId>& assigned_in(const kernel::For& loop) const { return loops_.at(&loop).assigned; }
  bool is_read_after(kernel::RegId reg, const kernel::For& loop) const {
    return last_reads_[reg] > loops_.at(&loop).end;
  }
  /// Whether the loop picks among registers that were stored to a local buffer together.
  bool picks_registers(const kernel::For& loop) const { return picking_.contains(loop.var); }

 private:
  struct Loop {
    std::set<kernel::RegId> assigned;
    size_t end = 0;
  };

  void survey(const kernel::Body& body);
  void survey(const kernel::Statement& statement);
  void assign(kernel::RegId reg);

  bool has_shuffles_ = false;
  std::map<const kernel::For*, Loop> loops_;
  std::vector<Loop*> open_;
  size_t statements_ = 0;
  IdVector<kernel::RegId, size_t> last_reads_;
  std::set<size_t> stored_together_;
  std::set<VarId> picking_;
};

}  // namespace fuseproof::checker::values
