#include "fuzz/campaign/build_id.h"

#include <fmt/ranges.h>
#include <link.h>

#include <cstring>
#include <span>

namespace fuseproof::fuzz {
namespace {

size_t padded(size_t bytes) { return (bytes + 3) / 4 * 4; }

/// The notes are each a header, a name and a description.
std::string id_among(std::span<const uint8_t> notes) {
  for (ElfW(Nhdr) header{}; notes.size() >= sizeof header;) {
    std::memcpy(&header, notes.data(), sizeof header);
    const size_t description = sizeof header + padded(header.n_namesz);
    if (description + padded(header.n_descsz) > notes.size()) break;
    if (header.n_type == NT_GNU_BUILD_ID)
      return fmt::format("{:02x}", fmt::join(notes.subspan(description, header.n_descsz), ""));
    notes = notes.subspan(description + padded(header.n_descsz));
  }
  return "";
}

}  // namespace

// The file behind /proc/self/exe would not do: the GPU bundle starts the program through the dynamic loader.
std::string build_id() {
  std::string id;
  const auto read_first = [](dl_phdr_info* program, size_t /*size*/, void* found) {
    for (const auto& segment : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
      const auto* start = reinterpret_cast<const uint8_t*>(program->dlpi_addr + segment.p_vaddr);
      if (segment.p_type == PT_NOTE) *static_cast<std::string*>(found) += id_among({start, segment.p_memsz});
    }
    return 1;
  };
  dl_iterate_phdr(read_first, &id);
  return id;
}

}  // namespace fuseproof::fuzz
