#include <limits>

#include "cli/commands.h"
#include "cli/input.h"
#include "cli/json_output.h"
#include "cli/text.h"
#include "fuzz/files.h"
#include "fuzz/packing.h"

namespace fuseproof::cli {
namespace {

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

}  // namespace

minimalloc::Problem read_table(const Request& request) {
  minimalloc::Problem problem = minimalloc::read_problem(request.text);
  if (problem.ignored_from != 0)
    fmt::print(stderr, "{}:{}: warning: a blank line ends the table, so the rest is ignored\n", request.path,
               problem.ignored_from);
  return problem;
}

ExitStatus pack_command(const Request& request) {
  minimalloc::Problem problem = read_table(request);

  const auto start = std::chrono::steady_clock::now();
  const Effort effort{
      std::numeric_limits<int64_t>::max() / 4,
      start + std::chrono::duration_cast<std::chrono::nanoseconds>(std::min(request.pack_time, fuzz::Seconds(1e9)))};
  const Packing packing = fuzz::pack_table(problem, request.capacity.value_or(0), effort);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;

  const int64_t excess = std::max<int64_t>(packing.bytes - request.capacity.value_or(packing.bytes), 0);
  const bool prints_table = request.output.empty() && !request.json;
  if (!request.output.empty()) fuzz::write_file(request.output, minimalloc::write_solution(problem));
  if (prints_table) fmt::print("{}", minimalloc::write_solution(problem));
  if (request.json) {
    print_json({{"fits", excess == 0},
                {"bytes", packing.bytes},
                {"excess", excess},
                {"peak_bytes", packing.peak},
                {"least_bytes", packing.least},
                {"buffers", problem.buffers.size()},
                {"seconds", taken.count()}});
  } else {
    fmt::print(prints_table ? stderr : stdout, "{}", summary_of(packing, request.capacity));
  }
  return excess == 0 ? ExitStatus::Fine : ExitStatus::Finding;
}

}  // namespace fuseproof::cli
