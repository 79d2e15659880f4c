#pragma once

#include "fuzz/cases/case_file.h"
#include "fuzz/harness/harness.h"
#include "fuzz/system/subprocess.h"

namespace fuseproof::fuzz {

/// What came of checking a program's text.
struct Judgement {
  Verdict verdict = Verdict::Pass;
  std::vector<Alarm> alarms = {};
  std::string reason = {};  ///< Of an error, or of "unknown".
  SourceLoc loc = {};       ///< Of an error.
  Script script = {};
  int64_t elements = 0;  ///< That were compared without an alarm.
};

/// Checks programs in a child process, where a crash, a hang or a blow-up of memory is an alarm like any other.
/// A target that this machine lacks is thrown as "unsupported".
class Sandbox {
 public:
  Sandbox(Limits limits, const std::filesystem::path& cache_folder = {});

  /// `file` is the case in whose folder a `load` looks.
  Judgement judge(const std::string& text, const Setup& setup, const std::filesystem::path& file = {});

  /// The same in two halves, for a caller that keeps several sandboxes busy.
  void start(const std::string& text, const Setup& setup, const std::filesystem::path& file = {});
  std::optional<Judgement> poll();
  const Subprocess& process() const { return process_; }

 private:
  Limits limits_;
  Subprocess process_;
};

}  // namespace fuseproof::fuzz
