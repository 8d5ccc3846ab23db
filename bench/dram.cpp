// usage: build/bin/dram_bench RESULTS.tsv
// Sets the DRAM model's bandwidth beside DRAMsim3's. The table's columns are config, pattern,
// window, two others and GB/s. Goal: within 5% where all are reads, and 15% on the mix.
#include <fmt/core.h>

#include <cmath>
#include <map>
#include <sstream>

#include "bench/dram_patterns.h"
#include "core/io/files.h"
#include "isa/hardware.h"

namespace systola::bench {
namespace {

isa::DramDevice device_of(const std::string& config) {
  const std::map<std::string, std::string> names{{"lpddr4_2400_x32", "lpddr4-2400"},
                                                 {"ddr4_3200_x64", "ddr4-3200"},
                                                 {"ddr4_3200_x64_bg_low", "ddr4-3200"},
                                                 {"hbm2_1ch", "hbm2"}};
  if (!names.contains(config)) refuse("there is no device for '{}'", config);
  const std::array settings{"dram.device=" + names.at(config)};
  isa::DramDevice device = *isa::Hardware::load("edge16", settings).config().dram_device;
  if (config == "ddr4_3200_x64") {
    device.address_order = {isa::AddressPart::column, isa::AddressPart::group,
                            isa::AddressPart::bank};
  }
  return device;
}

// Whether every row meets its goal.
bool compare(const std::filesystem::path& file) {
  std::istringstream table(read_file(file));
  std::string line;
  std::getline(table, line);
  fmt::print("{:22}{:11}{:>6}{:>10}{:>9}{:>8}\n", "config", "pattern", "window", "DRAMsim3",
             "Systola", "error");
  int rows = 0;
  int misses = 0;
  while (std::getline(table, line)) {
    std::istringstream row(line);
    std::string config;
    std::string pattern;
    size_t window = 0;
    double unused = 0;
    double reference = 0;
    if (!(row >> config >> pattern >> window >> unused >> unused >> reference) || window == 0)
      refuse("{}:{}: it is not a row of the table", file.string(), rows + 2);
    const double found = bandwidth_of(device_of(config), pattern, window);
    const double error = found / reference - 1;
    const bool misses_goal = std::abs(error) > (pattern == "mix21" ? 0.15 : 0.05);
    fmt::print("{:22}{:11}{:6}{:10.2f}{:9.2f}{:+7.1f}%{}\n", config, pattern, window, reference,
               found, 100 * error, misses_goal ? "  SHORT" : "");
    ++rows;
    misses += misses_goal ? 1 : 0;
  }
  fmt::print("{} of {} rows meet the goal\n", rows - misses, rows);
  return misses == 0;
}

}  // namespace
}  // namespace systola::bench

int main(int argc, char** argv) try {
  if (argc != 2) systola::refuse("usage: dram_bench RESULTS.tsv");
  return systola::bench::compare(argv[1]) ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
