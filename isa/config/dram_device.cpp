#include "isa/config/dram_device.h"

#include <algorithm>
#include <bit>
#include <filesystem>

#include "core/io/files.h"
#include "core/io/text_file.h"
#include "core/text.h"
#include "isa/spec/document.h"
#include "isa/spec/literals.h"

namespace systola::isa {
namespace {

constexpr int kDeviceVersion = 1;

template <class Number>
struct DeviceKey {
  const char* name;
  Number DramDevice::* member;
  Number min;
  Number max;
};

constexpr auto kRealKeys = std::to_array<DeviceKey<double>>({
    {"clock_ns", &DramDevice::clock_ns, 0.05, 100},
    {"controller_ns", &DramDevice::controller_ns, 0, 5000},
    {"bit_pj", &DramDevice::bit_pj, 0, 1e3},
    {"activate_pj", &DramDevice::activate_pj, 0, 1e6},
    {"standby_mw", &DramDevice::standby_mw, 0, 1e6},
});

// These are powers of two, since they are bits of an address.
constexpr auto kSizeKeys = std::to_array<DeviceKey<int64_t>>({
    {"access_bytes", &DramDevice::access_bytes, 4, 1024},
    {"row_bytes", &DramDevice::row_bytes, 4, 1 << 20},
    {"bank_groups", &DramDevice::bank_groups, 1, 16},
    {"banks_per_group", &DramDevice::banks_per_group, 1, 64},
});

constexpr int64_t kLongest = 1000;
constexpr auto kCountKeys = std::to_array<DeviceKey<int64_t>>({
    {"queue_depth", &DramDevice::queue_depth, 1, 256},
    {"tBURST", &DramDevice::burst, 1, kLongest},
    {"CL", &DramDevice::cl, 1, kLongest},
    {"CWL", &DramDevice::cwl, 1, kLongest},
    {"tRCD", &DramDevice::rcd, 1, kLongest},
    {"tRP", &DramDevice::rp, 1, kLongest},
    {"tRAS", &DramDevice::ras, 1, kLongest},
    {"tCCD_S", &DramDevice::ccd_s, 0, kLongest},
    {"tCCD_L", &DramDevice::ccd_l, 0, kLongest},
    {"tRRD_S", &DramDevice::rrd_s, 1, kLongest},
    {"tRRD_L", &DramDevice::rrd_l, 1, kLongest},
    {"tFAW", &DramDevice::faw, 0, kLongest},
    {"tWR", &DramDevice::wr, 0, kLongest},
    {"tRTP", &DramDevice::rtp, 0, kLongest},
    {"tWTR_S", &DramDevice::wtr_s, 0, kLongest},
    {"tWTR_L", &DramDevice::wtr_l, 0, kLongest},
    {"tRTRS", &DramDevice::rtrs, 0, kLongest},
    {"tRFC", &DramDevice::rfc, 0, 100 * kLongest},
    {"tREFI", &DramDevice::refi, 1, 1'000'000'000},
});

constexpr std::array<std::string_view, 3> kAddressParts{"column", "group", "bank"};

std::filesystem::path devices_folder() {
  return data_directory() / "configs" / "dram";
}

void for_each_key(const auto& visit) {
  std::ranges::for_each(kRealKeys, visit);
  std::ranges::for_each(kSizeKeys, visit);
  std::ranges::for_each(kCountKeys, visit);
}

void read_address_order(const Node& list, DramDevice& device) {
  std::vector<std::string_view> names;
  for (const Node& item : list.items()) names.push_back(item.text());
  if (!std::ranges::is_permutation(names, kAddressParts)) {
    refuse_at(list.place, "address_order must list column, group and bank, each once");
  }
  for (size_t i = 0; i < names.size(); ++i) {
    device.address_order.at(i) = static_cast<AddressPart>(
        std::ranges::find(kAddressParts, names[i]) - kAddressParts.begin());
  }
}

void check_device(const Node& map, const DramDevice& device) {
  for (const DeviceKey<int64_t>& key : kSizeKeys) {
    if (std::has_single_bit(static_cast<uint64_t>(device.*key.member))) continue;
    refuse_at(map.at(key.name).place, "{} must be a power of two, not {}", key.name,
              device.*key.member);
  }
  if (device.row_bytes < device.access_bytes) {
    refuse_at(map.at("row_bytes").place, "row_bytes is less than access_bytes");
  }
  const int64_t least = device.rp + device.rfc + device.ras + device.rcd + device.rtp + device.cwl +
                        device.burst + device.wr;
  if (device.refi <= least) {
    refuse_at(map.at("tREFI").place,
              "tREFI is {}, but a refresh and one access take {} clocks; timings are in clocks",
              device.refi, least);
  }
}

DramDevice device_of(const Node& map, std::string name) {
  std::vector<std::string_view> known{"version", "name", "address_order"};
  for_each_key([&](const auto& key) { known.emplace_back(key.name); });
  map.check_version(kDeviceVersion);
  map.allow_keys(known);
  DramDevice device{map.find("name") != nullptr ? map.text_at("name") : std::move(name)};
  for_each_key([&]<class Number>(const DeviceKey<Number>& key) {
    const Node& node = map.at(key.name);
    Number& value = device.*key.member;
    if constexpr (std::is_integral_v<Number>) {
      value = node.integer();
    } else {
      value = node.number();
    }
    if (value < key.min || value > key.max) {
      refuse_at(node.place, "{} must be from {} to {}, not {}", key.name, key.min, key.max, value);
    }
  });
  read_address_order(map.at("address_order"), device);
  check_device(map, device);
  return device;
}

}  // namespace

std::vector<std::string> dram_device_names() {
  return yaml_names_in(devices_folder());
}

DramDevice read_dram_device(const Node& node, const std::string& folder) {
  if (node.kind == Node::Kind::map) return device_of(node, "a custom device");
  const std::string name(trimmed(node.text()));
  std::vector<std::string> names = dram_device_names();
  const std::filesystem::path path = std::ranges::count(names, name) > 0
                                         ? devices_folder() / (name + ".yaml")
                                         : std::filesystem::path(folder) / name;
  if (std::error_code error; !std::filesystem::is_regular_file(path, error)) {
    names.insert(names.begin(), "flat");
    refuse_at(node.place, "dram.device must be a file of timings or one of {}, not {}{}",
              join(names), excerpt(name), suggestion(name, names));
  }
  return device_of(parse_document(read_text_file(path, kMostSettingsBytes), path.string()), name);
}

std::string dram_device_yaml(const DramDevice& device) {
  std::vector<std::string> order;
  for (const AddressPart part : device.address_order)
    order.emplace_back(kAddressParts.at(static_cast<size_t>(part)));
  std::string text = fmt::format("name: {}, address_order: [{}]", quote(device.name), join(order));
  for_each_key(
      [&](const auto& key) { text += fmt::format(", {}: {}", key.name, device.*key.member); });
  return "{" + text + "}";
}

}  // namespace systola::isa
