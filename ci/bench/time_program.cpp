// fuseproof_time COPIES [FLAG...] <PROGRAM
//
// Prints, as JSON, the traffic of a program with typed parameters and the time that a call takes on the GPU: the median
// of several batches, each timed by a pair of events. Calls take turns among COPIES sets of tensors, so that none finds
// its inputs in the cache. The flags are those of `fuseproof check`; `--target cuda-host` tries this program without a
// GPU.

#include <algorithm>
#include <deque>
#include <iostream>
#include <sstream>

#include "compiler/ir/parser.h"
#include "compiler/pipeline.h"
#include "compiler/reports/statistics.h"
#include "compiler/runtime/cuda_driver.h"
#include "compiler/runtime/executor.h"
#include "compiler/runtime/image_cache.h"
#include "compiler/types/verifier.h"
#include "fuzz/builtin/host_driver.h"
#include "fuzz/cases/setup.h"
#include "oracle/reference/interpreter.h"
#include "oracle/reference/random.h"
#include "oracle/reference/scalar.h"

namespace fuseproof {
namespace {

constexpr int kBatches = 7;
constexpr size_t kCallsInBatch = 48;

/// A short run of random numbers, repeated. The reference would take longer to make the data than the timing takes.
Bytes random_storage(const StorageType& type) {
  constexpr size_t kPeriod = 65'521;
  const auto size = static_cast<size_t>(size_of(type.dtype));
  Bytes bytes(static_cast<size_t>(type.elements) * size);
  reference::Random random(1);
  for (size_t at = 0; at < std::min(bytes.size(), kPeriod * size); at += size) {
    reference::store(&bytes[at], type.dtype, reference::convert({.real = random.normal()}, DType::F64, type.dtype));
  }
  for (size_t at = kPeriod * size; at < bytes.size(); ++at) bytes[at] = bytes[at - (kPeriod * size)];
  return bytes;
}

/// Times work on the device's stream.
class Stopwatch {
 public:
  explicit Stopwatch(const runtime::Device& device)
      : driver_(device.driver()), stream_(device.stream()), releases_(driver_) {
    for (runtime::Event& event : events_) {
      check(driver_, driver_.event_create(&event, 0), "cuEventCreate");
      releases_.add("cuEventDestroy", [this, event] { return driver_.event_destroy(event); });
    }
  }

  double microseconds(const std::function<void()>& work) const {
    check(driver_, driver_.event_record(events_[0], stream_), "cuEventRecord");
    work();
    check(driver_, driver_.event_record(events_[1], stream_), "cuEventRecord");
    check(driver_, driver_.stream_synchronize(stream_), "cuStreamSynchronize");
    float milliseconds = 0;
    check(driver_, driver_.event_elapsed_time(&milliseconds, events_[0], events_[1]), "cuEventElapsedTime");
    return 1000.0 * milliseconds;
  }

 private:
  const runtime::Driver& driver_;
  runtime::Stream stream_;
  std::array<runtime::Event, 2> events_{};
  runtime::Releases releases_;
};

/// Returns the line to print.
std::string time_program(const std::string& text, size_t copies, const fuzz::Setup& setup) {
  const Program program = parse_program(text);
  verify_program(program);
  const Signature signature = reference::signature_of(program, 0);
  const plan::Plan plan = compile(program.graph, signature, setup.options).plan;
  CallData call{{}, signature.inputs, {}};
  for (const StorageType& type : signature.storages) call.storages.push_back(random_storage(type));

  const runtime::Device device(
      setup.target.backend() == fuzz::BackendKind::CudaHost ? fuzz::host_driver() : runtime::cuda_driver(),
      runtime::default_cache_folder());
  std::deque<runtime::Executor> executors;
  while (executors.size() < copies) executors.emplace_back(device, plan).run(call);

  const Stopwatch stopwatch(device);
  std::array<double, kBatches> batches{};
  for (double& batch : batches) {
    batch = stopwatch.microseconds([&] {
      for (size_t i = 0; i < kCallsInBatch; ++i) executors[i % copies].enqueue();
    });
  }
  std::ranges::sort(batches);
  return fmt::format(R"({{"microseconds": {:.2f}, "dram_bytes": {}}})", batches[kBatches / 2] / kCallsInBatch,
                     statistics_of(plan).dram_bytes);
}

}  // namespace
}  // namespace fuseproof

int main(int argc, char** argv) {
  try {
    std::ostringstream text;
    text << std::cin.rdbuf();
    std::string flags;
    for (int i = 2; i < argc; ++i) flags += std::string(" ") + argv[i];
    const size_t copies = argc > 1 ? std::max(std::stoi(argv[1]), 1) : 1;
    fmt::print("{}\n", fuseproof::time_program(text.str(), copies, fuseproof::fuzz::with_flags({}, flags)));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
