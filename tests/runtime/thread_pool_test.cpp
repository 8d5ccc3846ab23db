// The pool, with kernels written by hand.
#include "runtime/cpu/thread_pool.h"

#include <gmock/gmock.h>

#include <atomic>
#include <cstring>
#include <random>
#include <set>
#include <thread>
#include "core/parallel.h"

namespace systola::runtime {
namespace {

using Task = std::function<std::optional<int64_t>(int64_t task, void* scratch)>;

int32_t run_tasks(void* const* arguments, int64_t first, int64_t last, void* scratch) {
  for (int64_t task = first; task < last; ++task) {
    if (const auto value = (*static_cast<Task*>(arguments[0]))(task, scratch)) {
      std::memcpy(scratch, &*value, sizeof *value);
      return 1;
    }
  }
  return 0;
}

std::optional<int64_t> launch(ThreadPool& pool, int64_t tasks, Task task) {
  void* const argument = &task;
  return pool.run({run_tasks, &argument}, tasks, make_scratch(0).data());
}

void expect_each_task_once(ThreadPool& pool, int64_t tasks) {
  std::vector<int> runs(tasks);
  EXPECT_FALSE(launch(pool, tasks, [&](int64_t task, void*) {
    ++runs[task];
    return std::nullopt;
  }));
  EXPECT_THAT(runs, ::testing::Each(1));
}

void await(const std::atomic<int>& count, int goal) {
  while (count < goal) std::this_thread::yield();
}

TEST(ThreadPool, RunsEachTaskOnce) {
  std::mt19937 random(1);
  for (const int threads : {1, 2, 3, 8}) {
    ThreadPool pool(threads, 0);
    for (int i = 0; i < 300; ++i) expect_each_task_once(pool, random() % 70);
  }
}

TEST(ThreadPool, WakesWorkersThatHaveScratchOfTheirOwn) {
  constexpr int kThreads = 3;
  ThreadPool pool(kThreads, 0);
  for (int round = 0; round < 3; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    std::atomic<int> started = 0;
    std::vector<void*> scratches(kThreads);
    launch(pool, kThreads, [&](int64_t task, void* scratch) {
      scratches[task] = scratch;
      ++started;
      await(started, kThreads);
      return std::nullopt;
    });
    EXPECT_EQ(std::set(scratches.begin(), scratches.end()).size(), kThreads);
  }
}

TEST(ThreadPool, StealsFromASlowThread) {
  ThreadPool pool(2, 0);
  // Task 0 ends only once another thread has reached the end of the same range.
  std::atomic<int> reached = 0;
  EXPECT_FALSE(launch(pool, 16, [&](int64_t task, void*) {
    if (task == 0) await(reached, 1);
    if (task == 7) ++reached;
    return std::nullopt;
  }));
}

TEST(ThreadPool, GivesTheFirstFailureAndGoesOn) {
  for (const int threads : {1, 4}) {
    ThreadPool pool(threads, 0);
    for (int64_t first = 0; first < 40; ++first) {
      const Task task = [&](int64_t t, void*) {
        return t >= first ? std::optional(-t) : std::nullopt;
      };
      EXPECT_EQ(launch(pool, 40, task), -first);
      expect_each_task_once(pool, 40);
    }
  }
}

TEST(ThreadPool, ACallerDoesNotWaitForAnother) {
  ThreadPool pool(2, 0);
  launch(pool, 2, [&](int64_t, void*) {
    std::jthread([&] { expect_each_task_once(pool, 20); }).join();
    return std::nullopt;
  });
}

TEST(ThreadPool, TakesManyCallersAtOnce) {
  ThreadPool pool(3, 0);
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 4; ++caller) {
    callers.emplace_back([&] {
      for (int i = 0; i < 500; ++i) expect_each_task_once(pool, i % 20);
    });
  }
}

TEST(ThreadPool, RefusesNoThreads) {
  EXPECT_THROW(ThreadPool(0, 0), InputError);
  EXPECT_THROW(ThreadPool(kMostThreads + 1, 0), InputError);
}

}  // namespace
}  // namespace systola::runtime
