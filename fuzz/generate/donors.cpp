#include "fuzz/generate/donors.h"

#include <set>

#include "compiler/runtime/image_cache.h"
#include "compiler/types/verifier.h"
#include "fuzz/cases/case_file.h"
#include "fuzz/system/files.h"

namespace fuseproof::fuzz {

std::shared_ptr<const Donors> read_donors(const std::filesystem::path& folder) {
  std::error_code problem;
  std::set<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder, problem)) {
    if (entry.is_regular_file() && entry.path().extension() == ".fuse" &&
        !entry.path().filename().string().starts_with('.'))
      files.insert(entry.path());
  }
  if (problem) bad_input({}, "cannot read the folder {}: {}", folder.string(), problem.message());

  const auto donors = std::make_shared<Donors>(Donors{folder, {}});
  for (const std::filesystem::path& file : files) {
    const std::string text = read_file(file);
    try {
      // A corpus may keep a case that is meant to be refused.
      if (read_corpus_directives(text).expected_on("")[0].verdict == Verdict::Error) continue;
      const Program program = read_program(text);
      const Passed passed = passed_by(program, 0);
      if (!program.graph.body.nodes.empty())
        donors->all.push_back({specialised(program.graph, passed), types_in_call(program.graph, passed)});
    } catch (const Error& error) {
      bad_input({}, "{}:{}: {}", file.string(), error.loc().line, error.what());
    }
    donors->digest = runtime::digest_of(std::to_string(donors->digest) + text);
  }
  if (donors->all.empty()) bad_input({}, "there is no .fuse file with a statement under {}", folder.string());
  return donors;
}

}  // namespace fuseproof::fuzz
