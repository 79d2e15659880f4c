#pragma once

#include <filesystem>
#include <functional>
#include <string_view>
#include <vector>

#include "compiler/runtime/driver.h"

namespace fuseproof::runtime {

/// Throws an execution error that names the call and the driver's code, unless it succeeded.
void check(const Driver& driver, Result result, std::string_view call);

/// Whether `check` has seen a sticky error, after which only a new process can use the GPU.
bool has_lost_context();

/// Holds the driver objects that must be released, and releases the newest first.
class Releases {
 public:
  explicit Releases(const Driver& driver) : driver_(driver) {}
  Releases(const Releases&) = delete;
  Releases& operator=(const Releases&) = delete;
  /// Anything is left to release here only while another error is on its way, so a failure goes to standard error.
  ~Releases();

  void add(std::string_view call, std::function<Result()> release) { pending_.push_back({call, std::move(release)}); }
  void release_all();

 private:
  struct Pending {
    std::string_view call;
    std::function<Result()> release;
  };
  const Driver& driver_;
  std::vector<Pending> pending_;
};

/// The first GPU's primary context, current on the thread that opened it, and one stream.
class Device {
 public:
  /// A failure here is the machine's fault and not a program's, so it is reported as "unsupported".
  Device(const Driver& driver, std::filesystem::path cache_folder);
  void close() { releases_.release_all(); }

  const Driver& driver() const { return driver_; }
  Stream stream() const { return stream_; }
  /// Says how much of one allocation the L2 cache can be asked to keep, which is 0 if the device cannot do that.
  size_t window_bytes() const { return window_bytes_; }
  std::string image_of(const std::string& source) const;
  /// Names the device's architecture and the compiler that builds for it.
  std::string description() const;

  /// Builds and loads a kernel that does nothing. If that fails, no later failure would be a program's, so it is
  /// "unsupported".
  void require_working_toolkit() const;

 private:
  void open();

  const Driver& driver_;
  std::filesystem::path cache_folder_;
  int architecture_ = 0;
  size_t window_bytes_ = 0;
  Stream stream_ = nullptr;
  Releases releases_;
};

}  // namespace fuseproof::runtime
