#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace fuseproof::runtime {

/// The digest is FNV-1a, which is the same in every build.
uint64_t digest_of(std::string_view bytes);

/// The folder is $FUSEPROOF_CACHE, or else `fuseproof` under $XDG_CACHE_HOME or ~/.cache. Without any, the path is
/// empty.
std::filesystem::path default_cache_folder();

/// The image stored in `folder` under `key`, or else the one that `build` makes, which is then stored. An entry holds
/// its whole key and a checksum, so a collision or damage costs only a rebuild. An empty `folder` means no cache.
std::string cached_image(const std::filesystem::path& folder, const std::string& key,
                         const std::function<std::string()>& build);

}  // namespace fuseproof::runtime
