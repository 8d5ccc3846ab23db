#include "core/parallel.h"

#include <sched.h>
#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <fstream>
#include <thread>
#include <utility>

namespace systola {

int available_cores() {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(std::thread::hardware_concurrency());
  // A container may see more cores than it has time on. Without a limit, this file says "max".
  int64_t quota = 0;
  int64_t period = 0;
  const bool is_limited = std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0;
  const int64_t usable = is_limited ? std::min<int64_t>(cores, quota / period) : cores;
  return static_cast<int>(std::clamp<int64_t>(usable, 1, kMostThreads));
}

void run_jobs(std::vector<std::function<void()>> jobs, int threads) {
  std::vector<std::exception_ptr> errors(jobs.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < jobs.size(); i = next++) {
      try {
        std::exchange(jobs[i], nullptr)();
      } catch (...) {
        errors[i] = std::current_exception();
        next = jobs.size();
      }
    }
  };
  {
    std::vector<std::jthread> others;
    for (int i = 1; i < threads && i < std::ssize(jobs); ++i) others.emplace_back(work);
    work();
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace systola
