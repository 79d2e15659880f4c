// The bytes are an HLO module and then its buffer assignment. They are refused with a message, or get a verdict.

#include "fuzz/libfuzzer/support.h"
#include "oracle/import/xla_plan.h"

namespace fuseproof::fuzz {
namespace {

void test_one(const std::string& text) {
  const size_t cut = std::min(text.find("BufferAssignment:"), text.size());
  is_accepted([&] {
    xla::Module module = xla::parse_hlo(text.substr(0, cut));
    check_imported(plan_of(std::move(module), xla::parse_buffer_assignment(text.substr(cut))), hasty_solver());
  });
}

}  // namespace

}  // namespace fuseproof::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fuseproof::fuzz::test_one({data, data + size});
  return 0;
}
