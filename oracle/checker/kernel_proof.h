#pragma once

#include "oracle/checker/proof.h"
#include "oracle/checker/sites.h"

namespace fuseproof::checker {

/// The context for proving one kernel: its sites, and the phrases in which a witness names them.
struct KernelProof {
  KernelProof(Proof& whole, const plan::Step& its_step, const kernel::Kernel& its_kernel);

  Proof& proof;
  const plan::Plan& plan;
  const plan::Step& step;
  const kernel::Kernel& kernel;
  std::string where;
  Sites sites;

  std::optional<Point> find(const Query& query) const { return proof.find(query, where); }
  /// Tries a shortcut: a query that is weaker than a hazard. If it has no solution then neither has the hazard, but a
  /// solution is no witness, and a solver that gives up does not make the verdict `unknown`.
  bool rules_out(const Query& query) const { return proof.solver().solve(query).status == Answer::Status::Impossible; }

  const plan::Value& value_of(kernel::BufferRef buffer) const { return plan.values[step.access(buffer).value]; }
  bool may_meet(const Site& a, const Site& b) const;
  /// The variables that say whose copy of its memory the site uses: the block's, the thread's, or none.
  std::vector<VarId> owner_of(const Site& site) const;

  /// "thread 3 of block 0 (iteration 2)"
  std::string who(const Instance& instance, const std::vector<VarId>& loops, const Point& point) const;
  /// "thread 3 of block 0 reads element 7 of %x (line 2)"
  std::string action(const Site& site, const Instance& instance, const Point& point) const;
  [[noreturn]] void refute_at(Hazard hazard, const Site& site, int64_t byte, const std::string& what) const;
};

// These parts of a kernel's proof have files of their own. Each relies on accesses being in bounds.

/// No two threads race, and no store to global memory overtakes a load.
void check_races(const KernelProof& kernel);

/// Each load from shared memory or a local buffer finds what was stored in that very buffer. There must be no races.
void check_on_chip_loads(const KernelProof& kernel);

}  // namespace fuseproof::checker
