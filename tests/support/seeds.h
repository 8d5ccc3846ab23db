// The seeds of a random test. SYSTOLA_TEST_SEEDS=N asks for N times as many.
#pragma once

#include <cstdint>
#include <cstdlib>

namespace systola::test {

inline uint64_t seed_count(uint64_t quick) {
  const char* factor = std::getenv("SYSTOLA_TEST_SEEDS");
  return factor == nullptr ? quick : quick * std::strtoull(factor, nullptr, 10);
}

}  // namespace systola::test
