#include "fuzz/campaign/folder.h"

#include <fcntl.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "compiler/runtime/image_cache.h"
#include "fuzz/campaign/records.h"

namespace fuseproof::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kUnfinished = "unfinished-";

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

template <class Decode>
auto load(const fs::path& file, const Decode& decode) {
  const std::string text = read_file(file);
  try {
    return decode(text);
  } catch (const Error& error) {
    bad_input({}, "cannot use {}: {}", file.string(), error.what());
  }
}

std::vector<fs::path> visible_entries(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> entries;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (!entry.path().filename().string().starts_with('.')) entries.push_back(entry.path());
  }
  if (error) bad_input({}, "cannot read the folder {}: {}", folder.string(), error.message());
  std::ranges::sort(entries);
  return entries;
}

std::string report_of(const Finding& finding) {
  return fmt::format("{}{}cause: {}\n\n{}\n", explain(finding.failure),
                     finding.note.empty() ? "" : "note: " + finding.note + "\n", finding.failure.cause,
                     finding.replay());
}

/// The same case can fail with other words: which of many bytes a proof names is up to the solver.
bool holds(const fs::path& folder, const Finding& finding) {
  try {
    const Finding saved = load_finding(folder);
    return saved.failure.text == finding.failure.text && saved.failure.cause == finding.failure.cause &&
           to_flags(saved.failure.setup) == to_flags(finding.failure.setup) && saved.original == finding.original;
  } catch (const Error&) {
    return false;
  }
}

fs::path progress_file(const fs::path& folder, const std::string& identity) {
  return folder / fmt::format("progress-{:016x}.json", runtime::digest_of(identity));
}

}  // namespace

bool is_finding(const fs::path& folder) {
  return is_there(folder / "finding.json") || is_there(folder / "finding.txt");
}

uint64_t seed_in_name(const std::string& name) {
  uint64_t seed = 0;
  if (name.starts_with("seed-")) std::from_chars(&name[5], name.data() + name.size(), seed);
  return seed;
}

Finding load_finding(const fs::path& folder) {
  Finding finding = load(folder / "finding.json", decode_finding);
  finding.folder = folder;
  return finding;
}

std::vector<Finding> load_findings(const fs::path& campaign) {
  std::vector<Finding> findings;
  for (const fs::path& entry : visible_entries(campaign)) {
    if (is_finding(entry)) findings.push_back(load_finding(entry));
  }
  return findings;
}

std::vector<Progress> load_progress(const fs::path& campaign) {
  std::vector<Progress> all;
  for (const fs::path& entry : visible_entries(campaign)) {
    if (entry.filename().string().starts_with("progress-") && entry.extension() == ".json")
      all.push_back(load(entry, decode_progress));
  }
  return all;
}

// These locks belong to the process: a worker does not inherit them, and they end with it however it ends.
bool CampaignFolder::lock(off_t byte, int16_t type, Wait wait) {
  if (!locks_.is_open()) {
    make_folder(path_);
    locks_ = Descriptor(open((path_ / ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
    if (!locks_.is_open()) bad_input({}, "cannot write in {}: {}", path_.string(), std::strerror(errno));
  }
  flock range{};
  range.l_type = type;
  range.l_start = byte;
  range.l_len = 1;
  while (fcntl(locks_.number(), wait == Wait::Yes ? F_SETLKW : F_SETLK, &range) != 0) {
    // Some clusters' file systems have no locks, and that must not stop a campaign.
    if (errno != EINTR) return errno != EACCES && errno != EAGAIN;
  }
  return true;
}

Progress CampaignFolder::claim(const std::string& identity) {
  if (!lock(1 + static_cast<off_t>(runtime::digest_of(identity) >> 34), F_WRLCK, Wait::No))
    bad_input({}, "the same campaign is already running in {}; give this one another --seed or --shard",
              path_.string());
  const fs::path file = progress_file(path_, identity);
  return is_there(file) ? load(file, decode_progress) : Progress{identity};
}

void CampaignFolder::save(const Progress& progress) {
  write_file(progress_file(path_, progress.identity), encode(progress));
}

void CampaignFolder::save_while_locked(Finding& finding) const {
  for (int copy = 1;; ++copy) {
    finding.folder = path_ / fmt::format("seed-{}{}", finding.seed, copy > 1 ? fmt::format("-{}", copy) : "");
    if (!is_there(finding.folder)) break;
    if (holds(finding.folder, finding)) return;
  }
  const fs::path partial = path_ / (".partial-" + finding.folder.filename().string());
  make_folder(partial);
  write_file(partial / "finding.json", encode(finding));
  write_file(partial / "finding.txt", report_of(finding));
  if (!finding.failure.text.empty()) {
    write_file(partial / "case.fuse", finding.failure.text);
    write_file(partial / "original.fuse", finding.original);
  }
  if (const Script& script = finding.failure.script; !script.name.empty())
    write_file(partial / script.name, script.text);
  std::error_code error;
  fs::rename(partial, finding.folder, error);
  if (error) bad_input({}, "cannot make {}: {}", finding.folder.string(), error.message());
}

void CampaignFolder::save(Finding& finding) {
  try {
    lock(0, F_WRLCK, Wait::Yes);
    save_while_locked(finding);
    lock(0, F_UNLCK, Wait::No);
  } catch (const Error& error) {
    bad_input({}, "{}; the failing case is `fuseproof gen --seed {}{}`", error.what(), finding.seed,
              to_flags(finding.failure.setup.target));
  }
}

fs::path CampaignFolder::save_unfinished(const Finding& finding) {
  make_folder(path_);
  fs::path file = path_ / fmt::format("{}{}.fuse", kUnfinished, finding.seed);
  write_file(file, finding.original);
  return file;
}

void CampaignFolder::remove_unfinished(const std::vector<std::string>& names) const {
  std::error_code ignored;
  for (const std::string& name : names) {
    if (name.starts_with(kUnfinished)) fs::remove(path_ / name, ignored);
  }
}

void CampaignFolder::save_index(const fs::path& known_file, std::vector<std::string>& notes) {
  lock(0, F_WRLCK, Wait::Yes);
  std::string text;
  std::vector<Finding> findings;
  for (const fs::path& entry : visible_entries(path_)) {
    try {
      if (is_finding(entry)) findings.push_back(load_finding(entry));
    } catch (const Error&) {
      text += fmt::format("# {} is damaged\n", entry.filename().string());
    }
  }
  std::ranges::sort(findings, {}, [](const Finding& finding) { return std::tie(finding.number, finding.folder); });
  fs::path index = path_ / "groups.txt";
  if (is_same_file(index, known_file)) {
    index = path_ / "groups.new.txt";
    notes.push_back(fmt::format("groups.txt is the --known list, so the causes are in {}", index.string()));
  }
  write_file(index, text + known_list_of(findings));
  lock(0, F_UNLCK, Wait::No);
}

}  // namespace fuseproof::fuzz
