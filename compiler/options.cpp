#include "compiler/options.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuseproof {
namespace {

template <class Enum, size_t N>
std::string flag(std::string_view name, const std::array<Named<Enum>, N>& table, Enum value) {
  return fmt::format(" --{} {}", name, std::ranges::find(table, value, &Named<Enum>::value)->name);
}

}  // namespace

std::string to_flags(const Options& options) {
  const DeviceLimits& device = options.device;
  const DeviceLimits usual;
  std::string flags;
  if (device.max_threads != usual.max_threads) flags += fmt::format(" --max-threads {}", device.max_threads);
  if (device.vector_bytes != usual.vector_bytes) flags += fmt::format(" --vector-bytes {}", device.vector_bytes);
  if (device.shared_bytes != usual.shared_bytes) flags += fmt::format(" --shared-bytes {}", device.shared_bytes);
  if (device.register_bytes != usual.register_bytes)
    flags += fmt::format(" --register-bytes {}", device.register_bytes);
  if (device.multiprocessors != usual.multiprocessors)
    flags += fmt::format(" --multiprocessors {}", device.multiprocessors);
  if (options.scheduler != ReductionScheduler::Auto)
    flags += flag("scheduler", kReductionSchedulers, options.scheduler);
  if (device.l1_bytes != usual.l1_bytes) flags += fmt::format(" --l1 {}", device.l1_bytes);
  if (options.policy != Policy::Auto) flags += flag("policy", kPolicies, options.policy);
  for (const auto& [value, tier] : options.pins) flags += fmt::format(" --pin {}={}", value, name_of(tier));
  for (const auto& [value, user] : options.copies) flags += fmt::format(" --copy {}:{}", value, user);
  if (options.keep_f32) flags += " --keep-f32";
  for (Pass pass : options.disabled) flags += flag("disable", kPasses, pass);
  if (options.fault != Fault::None) flags += flag("fault", kFaults, options.fault);
  return flags;
}

}  // namespace fuseproof
