// Bytes that touch a page which may not be read or written, so that a stray access is a signal.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "core/arithmetic.h"
#include "core/error.h"

namespace systola::test {

enum class Fence : uint8_t { before, after };

class FencedMemory {
 public:
  FencedMemory(int64_t size_bytes, Fence fence) {
    const int64_t page_bytes = sysconf(_SC_PAGESIZE);
    const int64_t open_bytes = round_up(size_bytes, page_bytes);
    mapped_bytes_ = open_bytes + 2 * page_bytes;
    mapping_ = mmap(nullptr, mapped_bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    SYSTOLA_ASSERT(mapping_ != MAP_FAILED);
    data_ = static_cast<std::byte*>(mapping_) + page_bytes;
    SYSTOLA_ASSERT(mprotect(data_, open_bytes, PROT_READ | PROT_WRITE) == 0);
    if (fence == Fence::after) data_ += open_bytes - size_bytes;
  }
  FencedMemory(const FencedMemory&) = delete;
  FencedMemory& operator=(const FencedMemory&) = delete;
  ~FencedMemory() { munmap(mapping_, mapped_bytes_); }

  std::byte* data() const { return data_; }

 private:
  void* mapping_ = nullptr;
  int64_t mapped_bytes_ = 0;
  std::byte* data_ = nullptr;
};

}  // namespace systola::test
