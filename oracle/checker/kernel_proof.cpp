#include "oracle/checker/kernel_proof.h"

#include "compiler/plan/printer.h"

namespace fuseproof::checker {

using kernel::BufferKind;

KernelProof::KernelProof(Proof& whole, const plan::Step& its_step, const kernel::Kernel& its_kernel)
    : proof(whole),
      plan(whole.plan()),
      step(its_step),
      kernel(its_kernel),
      where(describe(step)),
      sites(find_sites(plan, step, kernel)) {}

bool KernelProof::may_meet(const Site& a, const Site& b) const {
  const bool same_space = is_on_chip(a.buffer().kind) || is_on_chip(b.buffer().kind)
                              ? a.buffer().kind == b.buffer().kind
                              : value_of(a.buffer()).space == value_of(b.buffer()).space;
  return same_space && (!proof.allows_shortcuts() || ranges_meet(a.footprint, b.footprint));
}

std::vector<VarId> KernelProof::owner_of(const Site& site) const {
  if (!is_on_chip(site.buffer().kind)) return {};
  std::vector<VarId> vars = kernel.block_vars;
  if (site.buffer().kind == BufferKind::Local)
    vars.insert(vars.end(), kernel.thread_vars.begin(), kernel.thread_vars.end());
  return vars;
}

std::string KernelProof::who(const Instance& instance, const std::vector<VarId>& loops, const Point& point) const {
  std::string text = fmt::format("thread {} of block {}", instance(kernel.flatten(kernel.thread_vars)).at(point),
                                 instance(kernel.flatten(kernel.block_vars)).at(point));
  for (VarId loop : loops) text += fmt::format(" ({} {})", kernel.variables[loop].name, instance[loop].at(point));
  return text;
}

std::string KernelProof::action(const Site& site, const Instance& instance, const Point& point) const {
  const kernel::BufferRef buffer = site.buffer();
  return fmt::format("{} {} element {} of {}", who(instance, site.loops, point), site.is_store() ? "writes" : "reads",
                     instance(site.element).at(point),
                     is_on_chip(buffer.kind) ? name_of(buffer) : describe(value_of(buffer)));
}

void KernelProof::refute_at(Hazard hazard, const Site& site, int64_t byte, const std::string& what) const {
  const kernel::BufferRef buffer = site.buffer();
  const std::string space =
      is_on_chip(buffer.kind) ? std::string(name_of(buffer.kind)) : plan.spaces[value_of(buffer).space].name;
  refute({hazard, fmt::format("in {}, at {}+{}: {}", where, space, byte, what), step.name, space, byte});
}

}  // namespace fuseproof::checker
