// The seeds of a random test. SYSTOLA_SEEDS=N asks for N of them.
#pragma once

#include <cstdint>
#include <cstdlib>

namespace systola::test {

inline uint64_t seed_count(uint64_t quick) {
  const char* asked = std::getenv("SYSTOLA_SEEDS");
  return asked == nullptr ? quick : std::strtoull(asked, nullptr, 10);
}

}  // namespace systola::test
