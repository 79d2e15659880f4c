#include <cstdio>

#include "cli/grammar.h"

namespace fuseproof::cli {
namespace {

Verdict verdict_of(ErrorKind kind) {
  if (kind == ErrorKind::BadInput) return Verdict::Error;
  return kind == ErrorKind::Unsupported ? Verdict::Unknown : Verdict::Fail;
}

Verdict run(int argc, char** argv) {
  SourceFile input;
  try {
    const Verdict verdict = run_command_line(argc, argv, input);
    if (std::fflush(stdout) != 0) bad_input({}, "cannot write the result to standard output");
    return verdict;
  } catch (const Error& error) {
    std::fputs(format_error(error, input.path, input.text).c_str(), stderr);
    return verdict_of(error.kind());
  } catch (const FileError& error) {
    std::fputs(error.what(), stderr);
    return Verdict::Error;
  }
}

}  // namespace
}  // namespace fuseproof::cli

int main(int argc, char** argv) {
  using fuseproof::Verdict;

  try {
    return static_cast<int>(fuseproof::cli::run(argc, argv));
  } catch (const std::bad_alloc&) {
    std::fputs("fuseproof: unsupported: this needs more memory than the machine has\n", stderr);
    return static_cast<int>(Verdict::Unknown);
  } catch (const std::system_error& error) {
    std::fprintf(stderr, "fuseproof: error: %s\n", error.what());
    return static_cast<int>(Verdict::Error);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "fuseproof: internal error: %s\n", error.what());
    return static_cast<int>(Verdict::Fail);
  }
}
