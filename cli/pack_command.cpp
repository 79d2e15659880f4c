#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "cli/commands.h"
#include "cli/input.h"
#include "cli/json_output.h"
#include "cli/text.h"
#include "fuzz/check/packing.h"
#include "fuzz/system/files.h"

namespace fuseproof::cli {
namespace {

constexpr int kProofPerReading = 6;

std::string summary_of(const Packing& packing, std::optional<int64_t> capacity) {
  std::string text = fmt::format("{} in {} bytes, which is {} the peak of live bytes",
                                 counted(std::ssize(packing.offsets), "buffer"), packing.bytes,
                                 packing.bytes == packing.peak
                                     ? "just"
                                     : fmt::format("{} ({:.2f}%) above", packing.bytes - packing.peak,
                                                   100 * static_cast<double>(packing.bytes - packing.peak) /
                                                       static_cast<double>(std::max<int64_t>(packing.peak, 1))));
  if (!capacity) return text + "\n";
  if (packing.bytes <= *capacity) return fmt::format("fits: {}\n", text);
  return fmt::format("does not fit: {}\n  that is {} too many; {}\n", text, packing.bytes - *capacity,
                     packing.least > *capacity ? fmt::format("no packing takes fewer than {}", packing.least)
                                               : "a longer --time may find a better packing");
}

std::string checks_of(const minimalloc::Problem& problem, int64_t fixed) {
  std::string text =
      fmt::format("  checked {} for overlap and alignment{}\n", counted(std::ssize(problem.buffers), "buffer"),
                  fixed > 0 ? fmt::format(", {} of them at a fixed offset", fixed) : "");
  if (!problem.ignored_columns.empty())
    text += fmt::format("  ignored the columns: {}\n", fmt::join(problem.ignored_columns, ", "));
  return text;
}

}  // namespace

Verdict pack_command(const SourceFile& file, const PackOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  minimalloc::Problem problem = minimalloc::read_problem(file.text);
  const auto fixed = std::ranges::count_if(problem.buffers,
                                           [](const minimalloc::Buffer& buffer) { return buffer.offset.has_value(); });
  // Proving and writing the answer take a few times as long as reading the table did.
  const auto reserve = (std::chrono::steady_clock::now() - start) * kProofPerReading;
  const auto limit = std::chrono::duration_cast<std::chrono::nanoseconds>(std::min(options.time, fuzz::Seconds(1e9)));
  const Effort effort{std::numeric_limits<int64_t>::max() / 4, start + limit - reserve};
  const Packing packing = fuzz::pack_table(problem, options.capacity.value_or(0), effort);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;

  const int64_t excess = std::max<int64_t>(packing.bytes - options.capacity.value_or(packing.bytes), 0);
  const bool prints_table = options.output.empty() && !options.json;
  // Over its own input, a solution only adds offsets. But another try would have to know which of them were fixed.
  const bool spares_input = excess > 0 && fixed > 0 && is_same_file(file.path, options.output);
  if (spares_input)
    fmt::print(stderr, "{} is left as it was, since it says which offsets are fixed\n", options.output.string());
  if (!options.output.empty() && !spares_input) fuzz::write_file(options.output, minimalloc::write_solution(problem));
  if (prints_table) fmt::print("{}", minimalloc::write_solution(problem));
  if (options.json) {
    print_json({{"fits", excess == 0},
                {"bytes", packing.bytes},
                {"excess", excess},
                {"peak_bytes", packing.peak},
                {"least_bytes", packing.least},
                {"buffers", problem.buffers.size()},
                {"fixed_buffers", fixed},
                {"capacity", options.capacity ? Json(*options.capacity) : Json()},
                {"ignored_columns", problem.ignored_columns},
                {"seconds", taken.count()}});
  } else {
    fmt::print(prints_table ? stderr : stdout, "{}{}", summary_of(packing, options.capacity),
               checks_of(problem, fixed));
  }
  return excess == 0 ? Verdict::Pass : Verdict::Fail;
}

}  // namespace fuseproof::cli
