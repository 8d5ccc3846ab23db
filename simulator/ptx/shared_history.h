// Which threads have touched each byte of a shared array since the last barrier. That finds a race
// in whichever order the simulator happens to run the threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "simulator/ptx/simd.h"

namespace systola::sim::ptx {

class SharedHistory {
 public:
  struct Access {
    const Row& offsets_bytes;
    Mask lanes;
    int first_thread;
  };

  void start_block(size_t size_bytes);
  void pass_barrier();

  // These throw a LaneFault that names the array.
  template <int kSizeBytes>
  void read(const Access& access, const std::string& name) {
    typename Marks<kSizeBytes>::Vector wrong{};
    for_lanes(access.lanes, [&](int lane) {
      Marks<kSizeBytes> writers(writers_, access.offsets_bytes[lane]);
      Marks<kSizeBytes> readers(readers_, access.offsets_bytes[lane]);
      const auto me = decltype(wrong){} + mark_of(access.first_thread + lane);
      wrong |= ~((writers.marks == kBeforeBarrier) | (writers.marks == me));
      readers.marks = me | ~((readers.marks == kNobody) | (readers.marks == me));
      readers.store();
    });
    was_read_ = true;
    if (Marks<kSizeBytes>::any(wrong)) explain_read(access, kSizeBytes, name);
  }

  template <int kSizeBytes>
  void write(const Access& access, const std::string& name) {
    for_lanes(access.lanes, [&](int lane) {
      Marks<kSizeBytes> writers(writers_, access.offsets_bytes[lane]);
      Marks<kSizeBytes> readers(readers_, access.offsets_bytes[lane]);
      const auto me = decltype(writers.marks){} + mark_of(access.first_thread + lane);
      if (Marks<kSizeBytes>::any(((writers.marks > kNobody) & (writers.marks != me)) |
                                 ((readers.marks != kNobody) & (readers.marks != me)))) {
        explain_write(access, lane, name);
      }
      writers.marks = me;
      writers.store();
    });
    was_written_ = true;
  }

 private:
  using Mark = int16_t;  // a thread's number plus one, or one of these:
  static constexpr Mark kNobody = 0;
  static constexpr Mark kBeforeBarrier = -1;  // of a writer
  static constexpr Mark kSeveral = -1;  // of readers; all ones, as a vector's comparison gives

  static Mark mark_of(int thread) { return static_cast<Mark>(thread + 1); }

  template <int kCount>
  struct Marks {
    typedef Mark Vector __attribute__((vector_size(kCount * sizeof(Mark))));
    Mark* place;
    Vector marks;

    Marks(std::vector<Mark>& all, size_t first) : place(&all[first]) {
      std::memcpy(&marks, place, sizeof(marks));
    }
    void store() const { std::memcpy(place, &marks, sizeof(marks)); }

    static bool any(const Vector& flags) {
      uint64_t words[(kCount + 3) / 4] = {};
      std::memcpy(words, &flags, sizeof(flags));
      uint64_t all = 0;
      for (const uint64_t word : words) all |= word;
      return all != 0;
    }
  };

  [[noreturn]] void explain_read(const Access& access, int size_bytes,
                                 const std::string& name) const;
  [[noreturn]] void explain_write(const Access& access, int lane, const std::string& name) const;

  std::vector<Mark> writers_;
  std::vector<Mark> readers_;
  bool was_read_ = false;
  bool was_written_ = false;
};

}  // namespace systola::sim::ptx
