#include "fuzz/corpus/junit.h"

#include <algorithm>

#include "fuzz/system/markup.h"

namespace fuseproof::fuzz {
namespace {

using Status = Replayed::Status;

std::string_view element_of(Status status) {
  constexpr std::array<std::string_view, 6> kElements = {"", "system-out", "failure", "error", "error", "skipped"};
  return kElements.at(index_of(status));
}

std::string test_case(const Replayed& result) {
  const std::string folder = result.file.parent_path();
  const std::string start =
      fmt::format(R"(    <testcase classname="{}" name="{}" time="{:.3f}")", escaped(folder.empty() ? "." : folder),
                  escaped(result.file.filename().string()), result.seconds);
  if (result.status == Status::Passed) return start + "/>\n";
  const std::string summary = escaped(result.message.substr(0, result.message.find('\n')));
  return fmt::format("{0}>\n      <{1}{2}>{3}</{1}>\n    </testcase>\n", start, element_of(result.status),
                     result.status == Status::Expected ? "" : fmt::format(R"( message="{}")", summary),
                     escaped(result.message));
}

}  // namespace

std::string junit_xml(const std::vector<Replayed>& results) {
  const auto count = [&](std::string_view element) {
    return std::ranges::count(results, element, [](const Replayed& result) { return element_of(result.status); });
  };
  double seconds = 0;
  std::string cases;
  for (const Replayed& result : results) {
    seconds += result.seconds;
    cases += test_case(result);
  }
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="fuseproof replay" tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3f}">
{}  </testsuite>
</testsuites>
)",
                     results.size(), count("failure"), count("error"), count("skipped"), seconds, cases);
}

}  // namespace fuseproof::fuzz
