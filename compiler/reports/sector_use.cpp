#include "compiler/reports/sector_use.h"

#include <algorithm>
#include <ranges>
#include <set>

namespace fuseproof {
namespace {

constexpr int64_t kSectorBytes = 32;

struct Usage {
  double used = 0;
  double touched = 0;
};

/// The variables of each thread of a warp that is running.
using Warp = std::vector<std::vector<int64_t>>;

template <class Visit>
void sample(int64_t count, double weight, const Visit& visit) {
  visit(0, weight);
  if (count > 2) visit(count / 2, weight * static_cast<double>(count - 2));
  if (count > 1) visit(count - 1, weight);
}

struct Sampler {
  const plan::Plan& plan;
  const plan::Step& step;
  const kernel::Kernel& kernel;
  Usage& usage;

  void run() const {
    sample(kernel.blocks(), 1, [&](int64_t block, double weight) {
      for (int64_t first = 0; first < kernel.threads(); first += kernel::kWarpSize) {
        Warp warp;
        for (int64_t thread = first; thread < std::min(first + kernel::kWarpSize, kernel.threads()); ++thread) {
          bind(kernel.block_vars, block, warp.emplace_back(kernel.variables.size()));
          bind(kernel.thread_vars, thread, warp.back());
        }
        run(kernel.body, warp, weight);
      }
    });
  }

  void bind(const std::vector<VarId>& vars, int64_t position, std::vector<int64_t>& thread) const {
    for (VarId var : std::views::reverse(vars)) {
      thread[index_of(var)] = position % kernel.variables[var].extent;
      position /= kernel.variables[var].extent;
    }
  }

  void run(const kernel::Body& body, Warp warp, double weight) const {
    for (const kernel::Statement& statement : body) {
      if (const auto* transfer = std::get_if<kernel::Transfer>(&statement.content)) count(*transfer, warp, weight);
      if (const auto* lookup = std::get_if<kernel::Lookup>(&statement.content)) run(lookup->body, warp, weight);
      if (const auto* loop = std::get_if<kernel::For>(&statement.content)) {
        sample(kernel.variables[loop->var].extent, weight, [&](int64_t iteration, double trip_count) {
          for (std::vector<int64_t>& thread : warp) thread[index_of(loop->var)] = iteration;
          run(loop->body, warp, trip_count);
        });
      }
      if (const auto* split = std::get_if<kernel::Split>(&statement.content)) {
        Warp inside;
        for (const std::vector<int64_t>& thread : warp) {
          const int64_t flat = split->flat.at(thread);
          if (flat >= 0 && flat < kernel.count(split->coordinates))
            bind(split->coordinates, flat, inside.emplace_back(thread));
        }
        if (!inside.empty()) run(split->body, inside, weight);
      }
    }
  }

  void count(const kernel::Transfer& transfer, const Warp& warp, double weight) const {
    if (is_on_chip(transfer.buffer.kind)) return;
    const plan::Access& access = step.access(transfer.buffer);
    const int64_t size = size_of(dtype_of(plan, access));
    for (int64_t lane = 0; lane < std::ssize(transfer.lanes); lane += transfer.vector_width) {
      std::set<int64_t> addresses;
      std::set<int64_t> sectors;
      for (const std::vector<int64_t>& thread : warp) {
        const int64_t address =
            plan.values[access.value].offset + ((transfer.index.at(thread) + (lane * transfer.lane_stride)) * size);
        addresses.insert(address);
        sectors.insert(address / kSectorBytes);
      }
      usage.used += weight * static_cast<double>(std::ssize(addresses) * transfer.vector_width * size);
      usage.touched += weight * static_cast<double>(std::ssize(sectors) * kSectorBytes);
    }
  }
};

}  // namespace

double sector_use(const plan::Plan& plan) {
  Usage usage;
  plan::for_each_step(plan.body, [&](const plan::Step& step) {
    if (step.kernel) Sampler{plan, step, *step.kernel, usage}.run();
  });
  return usage.touched == 0 ? 1 : usage.used / usage.touched;
}

}  // namespace fuseproof
