#include "simulator/ptx/shared_history.h"

#include <algorithm>

#include "core/error.h"
#include "simulator/ptx/context.h"

namespace systola::sim::ptx {
namespace {

[[noreturn]] void race(int lane, std::string_view verb, size_t byte, const std::string& name,
                       const std::string& other) {
  throw LaneFault{lane,
                  fmt::format("a race in shared memory: it {} byte {} of {}, which {} with no "
                              "barrier between",
                              verb, byte, name, other)};
}

}  // namespace

void SharedHistory::start_block(size_t size_bytes) {
  writers_.assign(size_bytes, kNobody);
  readers_.assign(size_bytes, kNobody);
}

void SharedHistory::pass_barrier() {
  if (std::exchange(was_read_, false)) std::ranges::fill(readers_, kNobody);
  if (std::exchange(was_written_, false)) {
    for (Mark& writer : writers_) writer = writer == kNobody ? kNobody : kBeforeBarrier;
  }
}

void SharedHistory::explain_read(const Access& access, int size_bytes,
                                 const std::string& name) const {
  for_lanes(access.lanes, [&](int lane) {
    for (int i = 0; i < size_bytes; ++i) {
      const size_t byte = access.offsets_bytes[lane] + i;
      const Mark writer = writers_[byte];
      if (writer == kNobody) {
        throw LaneFault{lane,
                        fmt::format("it reads unwritten shared memory, byte {} of {}", byte, name)};
      }
      if (writer != kBeforeBarrier && writer != mark_of(access.first_thread + lane)) {
        race(lane, "reads", byte, name, fmt::format("thread {} wrote", writer - 1));
      }
    }
  });
  fail_assertion("a byte that was wrong to read", __FILE__, __LINE__);
}

void SharedHistory::explain_write(const Access& access, int lane, const std::string& name) const {
  const Mark me = mark_of(access.first_thread + lane);
  for (size_t byte = access.offsets_bytes[lane]; byte < writers_.size(); ++byte) {
    const Mark writer = writers_[byte];
    const Mark reader = readers_[byte];
    if (writer > kNobody && writer != me) {
      race(lane, "writes", byte, name, fmt::format("thread {} wrote", writer - 1));
    }
    if (reader == kSeveral) race(lane, "writes", byte, name, "other threads read");
    if (reader != kNobody && reader != me) {
      race(lane, "writes", byte, name, fmt::format("thread {} read", reader - 1));
    }
  }
  fail_assertion("a byte that was wrong to write", __FILE__, __LINE__);
}

}  // namespace systola::sim::ptx
