// Debian's mimalloc has an `operator new` that aborts when memory runs out. These throw, so that there is a message.

#ifdef FUSEPROOF_HAS_MIMALLOC

#include <mimalloc.h>

#include <new>

void* operator new(std::size_t bytes) {
  void* memory = mi_malloc(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void* operator new[](std::size_t bytes) { return operator new(bytes); }
void operator delete(void* memory) noexcept { mi_free(memory); }
void operator delete[](void* memory) noexcept { mi_free(memory); }

#endif
