// One channel of a DRAM device with its controller, as a file of configs/dram/ describes it.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace systola::isa {

struct Node;

enum class AddressPart : uint8_t { column, group, bank };

struct DramDevice {
  std::string name;
  double clock_ns = 0;
  double controller_ns = 0;  // the round trip through the interconnect, the controller and the PHY

  int64_t access_bytes = 0;  // of one read or write command
  int64_t row_bytes = 0;
  int64_t bank_groups = 0;
  int64_t banks_per_group = 0;
  std::array<AddressPart, 3> address_order{};  // from the low bits up; the row is above them
  int64_t queue_depth = 0;                     // accesses among which the controller reorders

  // In the device's clocks, under their data sheets' names.
  int64_t burst = 0;
  int64_t cl = 0;
  int64_t cwl = 0;
  int64_t rcd = 0;
  int64_t rp = 0;
  int64_t ras = 0;
  int64_t ccd_s = 0;
  int64_t ccd_l = 0;
  int64_t rrd_s = 0;
  int64_t rrd_l = 0;
  int64_t faw = 0;
  int64_t wr = 0;
  int64_t rtp = 0;
  int64_t wtr_s = 0;
  int64_t wtr_l = 0;
  int64_t rtrs = 0;
  int64_t rfc = 0;
  int64_t refi = 0;

  double bit_pj = 0;
  double activate_pj = 0;
  double standby_mw = 0;  // with refresh

  double clocks_per_cycle(double clock_mhz) const { return 1000 / clock_mhz / clock_ns; }
  double peak_bytes_per_cycle(double clock_mhz) const {
    return static_cast<double>(access_bytes) / static_cast<double>(burst) *
           clocks_per_cycle(clock_mhz);
  }
  // Of a read that opens a row, to its first data.
  double latency_ns() const { return controller_ns + static_cast<double>(rcd + cl) * clock_ns; }
};

// Those of configs/dram/, in alphabetical order.
std::vector<std::string> dram_device_names();
// From a name of those, a file, or a map with a file's keys. A file's path starts from `folder`.
DramDevice read_dram_device(const Node& node, const std::string& folder);
// As such a map, on one line.
std::string dram_device_yaml(const DramDevice& device);

}  // namespace systola::isa
