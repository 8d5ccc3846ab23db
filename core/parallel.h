// The cores that there are, and independent jobs on a few threads.
#pragma once

#include <functional>
#include <vector>

namespace systola {

// Or worker processes.
constexpr int kMostThreads = 1024;

// The processors that this process may run on.
int available_cores();

// Jobs start in order, and each is dropped, with all that it holds, once it has run. After a job
// throws no other starts, and the earliest job's exception is passed on.
void run_jobs(std::vector<std::function<void()>> jobs, int threads);

}  // namespace systola
