#include "oracle/checker/sites.h"

namespace fuseproof::checker {
namespace {

struct Length {
  int64_t ticks = 0;
  int64_t barriers = 0;
};

Length length_of(const kernel::Body& body, const kernel::Kernel& kernel, bool counts_barriers) {
  Length total;
  for (const kernel::Statement& statement : body) {
    Length length{std::holds_alternative<kernel::Transfer>(statement.content) ? 1 : 0, 0};
    if (std::holds_alternative<kernel::Barrier>(statement.content)) length = {1, counts_barriers ? 1 : 0};
    if (const auto* split = std::get_if<kernel::Split>(&statement.content))
      length = length_of(split->body, kernel, false);
    if (const auto* lookup = std::get_if<kernel::Lookup>(&statement.content))
      length = length_of(lookup->body, kernel, false);
    if (const auto* loop = std::get_if<kernel::For>(&statement.content)) {
      const Length iteration = length_of(loop->body, kernel, counts_barriers);
      const int64_t trip_count = kernel.variables[loop->var].extent;
      length = {checked_mul(iteration.ticks, trip_count), checked_mul(iteration.barriers, trip_count)};
    }
    total = {checked_add(total.ticks, length.ticks), total.barriers + length.barriers};
  }
  return total;
}

class SiteFinder {
 public:
  SiteFinder(const plan::Plan& plan, const plan::Step& step, const kernel::Kernel& kernel)
      : plan_(plan), step_(step), kernel_(kernel) {}

  Sites run() && {
    walk(kernel_.body);
    return std::move(sites_);
  }

  void operator()(const kernel::Transfer& s) {
    const int64_t size = size_of(dtype_of(plan_, step_, kernel_, s.buffer));
    const int64_t base =
        is_on_chip(s.buffer.kind) ? kernel_.buffer(s.buffer).offset : plan_.values[step_.access(s.buffer).value].offset;
    Shape extents = kernel_.extents();
    const Affine element =
        s.index + Affine::of(static_cast<VarId>(extents.size()), s.lanes.size() > 1 ? s.lane_stride : 0);
    extents.push_back(std::ssize(s.lanes));
    sites_.accesses.push_back({&s, {extents, guards_, element * size + base, size}, element, time_, barriers_, loops_});
    time_ += Affine(1);
  }

  void operator()(const kernel::Barrier& /*s*/) {
    add_sync_point(true);
    time_ += Affine(1);
    barriers_ += Affine(guards_.empty() ? 1 : 0);
    sites_.has_uncounted_barrier = sites_.has_uncounted_barrier || !guards_.empty();
  }

  void operator()(const kernel::Shuffle& /*s*/) { add_sync_point(false); }

  void operator()(const kernel::For& s) {
    const Length iteration = length_of(s.body, kernel_, guards_.empty());
    const int64_t trip_count = kernel_.variables[s.var].extent;
    const Affine time_after = time_ + checked_mul(iteration.ticks, trip_count);
    const Affine barriers_after = barriers_ + (iteration.barriers * trip_count);
    time_ += Affine::of(s.var, iteration.ticks);
    barriers_ += Affine::of(s.var, iteration.barriers);
    loops_.push_back(s.var);
    walk(s.body);
    loops_.pop_back();
    time_ = time_after;
    barriers_ = barriers_after;
  }

  void operator()(const kernel::Split& s) {
    guards_.push_back({s.flat, kernel_.flatten(s.coordinates)});
    walk(s.body);
    guards_.pop_back();
  }

  /// A lookup's variable is left free, so the sites inside it cover every index that it may find.
  void operator()(const kernel::Lookup& s) { walk(s.body); }

  /// The other statements touch only registers.
  template <class Statement>
  void operator()(const Statement& /*s*/) {}

 private:
  void walk(const kernel::Body& body) {
    for (const kernel::Statement& statement : body) std::visit(*this, statement.content);
  }
  void add_sync_point(bool is_barrier) {
    sites_.sync_points.push_back({is_barrier, {kernel_.extents(), guards_, {}, 1}, loops_});
  }

  const plan::Plan& plan_;
  const plan::Step& step_;
  const kernel::Kernel& kernel_;
  Sites sites_;
  std::vector<Guard> guards_;
  std::vector<VarId> loops_;
  Affine time_;
  Affine barriers_;
};

}  // namespace

Sites find_sites(const plan::Plan& plan, const plan::Step& step, const kernel::Kernel& kernel) {
  return SiteFinder(plan, step, kernel).run();
}

}  // namespace fuseproof::checker
