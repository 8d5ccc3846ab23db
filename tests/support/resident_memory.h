// How much memory this process holds.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <fstream>

namespace systola::testing {

// What it has allocated and touched, without the pages of its code and other files.
inline double resident_bytes() {
  int64_t total = 0;
  int64_t resident = 0;
  int64_t shared = 0;
  std::ifstream("/proc/self/statm") >> total >> resident >> shared;
  return static_cast<double>((resident - shared) * sysconf(_SC_PAGESIZE));
}

}  // namespace systola::testing
