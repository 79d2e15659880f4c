// The bytes are a MiniMalloc table. It is refused with a message, or else it is packed, proved and written back.

#include "compiler/memory/arena.h"
#include "fuzz/check/packing.h"
#include "fuzz/libfuzzer/support.h"

namespace fuseproof::fuzz {
namespace {

void test_one(const std::string& text) {
  minimalloc::Problem problem;
  if (!is_accepted([&] { problem = minimalloc::read_problem(text); })) return;
  is_accepted([&] { check_imported(plan_of(problem, std::nullopt), hasty_solver()); });
  if (!is_accepted([&] { pack_table(problem, 0, {100'000}); })) return;
  const std::string solution = write_solution(problem);
  minimalloc::Problem again;
  if (is_accepted([&] { again = minimalloc::read_problem(solution); }) && write_solution(again) != solution)
    report_finding("the solution does not read back as it was written", solution);
}

}  // namespace

}  // namespace fuseproof::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fuseproof::fuzz::test_one({data, data + size});
  return 0;
}
