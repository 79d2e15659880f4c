// The bytes are a plan in JSON. It is refused with a message, or else it is written back the same and gets a verdict.

#include "fuzz/check/prove.h"
#include "fuzz/libfuzzer/support.h"

namespace fuseproof::fuzz {
namespace {

void test_one(const std::string& text) {
  plan::Plan plan;
  if (!is_accepted([&] { plan = read_plan(text); })) return;
  require_round_trip(plan);

  is_accepted([&] { checker::check_plan(plan, hasty_solver()); });
}

}  // namespace
}  // namespace fuseproof::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fuseproof::fuzz::test_one({data, data + size});
  return 0;
}
