#include "compiler/runtime/image_cache.h"

#include <fmt/core.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace fuseproof::runtime {
namespace {

constexpr size_t kDigestLength = 16;

std::string digest(std::string_view bytes) { return fmt::format("{:016x}", digest_of(bytes)); }

/// The cache only saves time, so a folder that cannot be written is no error.
void store(const std::filesystem::path& file, const std::string& entry) {
  std::error_code ignored;
  std::filesystem::create_directories(file.parent_path(), ignored);
  // The wheel is for glibc 2.28, which has no gettid().
  const std::filesystem::path partial = fmt::format("{}.{}.partial", file.string(), syscall(SYS_gettid));
  std::ofstream out(partial, std::ios::binary);
  out << entry;
  out.close();
  if (out) std::filesystem::rename(partial, file, ignored);
  std::filesystem::remove(partial, ignored);
}

}  // namespace

uint64_t digest_of(std::string_view bytes) {
  uint64_t hash = 0xCBF29CE484222325;
  for (char byte : bytes) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001B3;
  return hash;
}

std::filesystem::path default_cache_folder() {
  if (const char* folder = std::getenv("FUSEPROOF_CACHE")) return folder;
  if (const char* base = std::getenv("XDG_CACHE_HOME"); base != nullptr && *base != '\0')
    return std::filesystem::path(base) / "fuseproof";
  const char* home = std::getenv("HOME");
  return home != nullptr ? std::filesystem::path(home) / ".cache" / "fuseproof" : std::filesystem::path();
}

std::string cached_image(const std::filesystem::path& folder, const std::string& key,
                         const std::function<std::string()>& build) {
  if (folder.empty()) return build();
  const std::filesystem::path file = folder / digest(key);
  std::ostringstream stored;
  stored << std::ifstream(file, std::ios::binary).rdbuf();
  const std::string entry = stored.str();
  if (entry.starts_with(key) && entry.size() > key.size() + kDigestLength) {
    std::string image = entry.substr(key.size() + kDigestLength);
    if (entry.substr(key.size(), kDigestLength) == digest(image)) return image;
  }
  // Another key with the same digest is too unlikely to tell apart from damage.
  if (!entry.empty())
    fmt::print(stderr, "fuseproof: warning: the kernel cache had a damaged entry, which is built again: {}\n",
               file.string());
  std::string image = build();
  store(file, key + digest(image) + image);
  return image;
}

}  // namespace fuseproof::runtime
