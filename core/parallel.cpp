#include "core/parallel.h"

#include <atomic>
#include <exception>
#include <thread>
#include <utility>

namespace systola {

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
