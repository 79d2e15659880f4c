// Debian's mimalloc has an `operator new` that aborts when memory runs out. These throw, so that there is a message.
//
// mimalloc also goes through a whole page before it uses a freed block again, so most small blocks are cold in the
// processor's cache. Handing out the latest freed block first saves about a sixth of a campaign's time. tcmalloc does
// that by itself, but it needs a newer libstdc++ than the systems of the wheel have.

#ifdef FUSEPROOF_HAS_MIMALLOC

#include <mimalloc.h>

#include <array>
#include <new>

namespace {

constexpr std::size_t kGrain = 8;
constexpr std::size_t kLargestKept = 512;
constexpr std::size_t kMostKept = 128;

struct FreedBlocks {
  std::size_t count;
  std::array<void*, kMostKept> blocks;
};

/// The blocks at position n hold at least n grains.
thread_local std::array<FreedBlocks, (kLargestKept / kGrain) + 1> freed;

}  // namespace

void* operator new(std::size_t bytes) {
  if (bytes <= kLargestKept) {
    FreedBlocks& own = freed[(bytes + kGrain - 1) / kGrain];
    if (own.count > 0) return own.blocks[--own.count];
  }
  void* memory = mi_malloc(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void operator delete(void* memory, std::size_t bytes) noexcept {
  if (memory == nullptr || bytes > kLargestKept || freed[bytes / kGrain].count == kMostKept) {
    mi_free(memory);
    return;
  }
  FreedBlocks& own = freed[bytes / kGrain];
  own.blocks[own.count++] = memory;
}

void* operator new[](std::size_t bytes) { return operator new(bytes); }
void operator delete(void* memory) noexcept { mi_free(memory); }
void operator delete[](void* memory) noexcept { mi_free(memory); }

#endif
