// Independent jobs on a few threads.
#pragma once

#include <functional>
#include <vector>

namespace systola {

// Jobs start in order, and each is dropped, with all that it holds, once it has run. After a job
// throws no other starts, and the earliest job's exception is passed on.
void run_jobs(std::vector<std::function<void()>> jobs, int threads);

}  // namespace systola
