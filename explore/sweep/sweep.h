// Runs a sweep file into a folder: only what the folder lacks, and then the tables and the report.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/progress.h"
#include "explore/sweep/results.h"

namespace systola::explore {

// The points whose number is `index`, modulo `count`.
struct Shard {
  size_t index = 0;
  size_t count = 1;
};

struct SweepOptions {
  using Say = std::function<void(const std::string&)>;

  int jobs = 1;
  Shard shard;
  std::vector<std::filesystem::path> merge;  // other sweeps' folders

  // On the RTL: these points, or if there are none, that many from the top of the front.
  bool verify = false;
  std::vector<size_t> verified_points;
  size_t finalists = 3;

  Say notify = [](const std::string&) {};
  Say announce = [](const std::string&) {};
  Progress progress = [](std::string_view, int64_t, int64_t) {};
  // The sweep then writes what it has, and returns.
  std::function<bool()> should_stop = [] { return false; };
};

struct SweepRun {
  SweepResults results;
  int64_t simulated = 0;  // by this run
  int64_t reused = 0;     // rows that the folder already had
  std::vector<std::string>
      unverified;  // each row that the RTL was asked for and did not run, and why
};

SweepRun run_sweep(const std::filesystem::path& file, const std::filesystem::path& folder,
                   const SweepOptions& options);

}  // namespace systola::explore
