#include "simulator/memory/zeroed_buffer.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "core/error.h"

namespace systola::sim {
namespace {

// `calloc` clears recycled blocks of many megabytes by hand, whereas fresh pages come cleared.
constexpr size_t kMapFromBytes = size_t{1} << 20;

void* allocate(size_t size_bytes) {
  if (size_bytes < kMapFromBytes) return std::calloc(std::max<size_t>(size_bytes, 1), 1);
  void* pages = mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return pages == MAP_FAILED ? nullptr : pages;
}

}  // namespace

ZeroedBuffer::ZeroedBuffer(int64_t size_bytes, std::string_view purpose)
    : data_(static_cast<std::byte*>(allocate(size_bytes)),
            Release{static_cast<size_t>(size_bytes)}) {
  if (!data_) refuse("not enough memory to simulate {} bytes of {}", size_bytes, purpose);
}

void ZeroedBuffer::Release::operator()(std::byte* data) const {
  if (size_bytes < kMapFromBytes) {
    std::free(data);
  } else {
    munmap(data, size_bytes);
  }
}

}  // namespace systola::sim
