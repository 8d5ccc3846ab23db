// An origin is the message of origin.proto, compressed with gzip.
#include <google/protobuf/io/gzip_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <origin.pb.h>

#include "runtime/update/origin.h"

namespace systola::runtime {
namespace {

namespace io = google::protobuf::io;
using Stored = stored::Origin;
template <class T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

void require_whole(bool holds) {
  if (!holds) refuse("what it records of its compile is damaged");
}

void put_all(const std::map<std::string, std::string>& texts, Repeated<Stored::Texts>* all) {
  for (const auto& [key, value] : texts) {
    Stored::Texts* own = all->Add();
    own->set_key(key);
    own->set_value(value);
  }
}

std::map<std::string, std::string> texts_of(const Repeated<Stored::Texts>& all) {
  std::map<std::string, std::string> texts;
  for (const Stored::Texts& own : all) texts[own.key()] = own.value();
  return texts;
}

void put_sizes(const std::string& name, const Dims& sizes, Repeated<Stored::Sizes>* all) {
  Stored::Sizes* own = all->Add();
  own->set_name(name);
  own->mutable_sizes()->Add(sizes.begin(), sizes.end());
}

std::map<std::string, int64_t> numbers_in(const Repeated<Stored::Sizes>& all) {
  std::map<std::string, int64_t> numbers;
  for (const Stored::Sizes& own : all) {
    require_whole(own.sizes_size() == 1);
    numbers[own.name()] = own.sizes(0);
  }
  return numbers;
}

void put_calibration(const quantize::Calibrated& calibrated, Stored::Calibration* all) {
  const auto put_bounds = [](const quantize::Bounds& bounds, auto* numbers) {
    numbers->Add(bounds.low);
    numbers->Add(bounds.high);
  };
  for (const auto& [read, range] : calibrated.ranges) {
    Stored::Range* own = all->add_ranges();
    own->set_reader(read.reader);
    own->set_input(read.input);
    put_bounds(range, own->mutable_bounds());
    if (range.clipped) put_bounds(*range.clipped, own->mutable_bounds());
    for (const quantize::Bounds& channel : range.channels)
      put_bounds(channel, own->mutable_channels());
    own->mutable_shares()->Add(range.shares.begin(), range.shares.end());
  }
  for (const auto& [read, format] : calibrated.formats) {
    Stored::Format* own = all->add_formats();
    own->set_reader(read.reader);
    own->set_input(read.input);
    own->set_bits(format.bits);
    own->set_scales(static_cast<int32_t>(format.scales));
    own->set_at_run_time(format.at_run_time);
  }
}

quantize::Calibrated calibration_of(const Stored::Calibration& all) {
  quantize::Calibrated calibrated;
  for (const Stored::Range& own : all.ranges()) {
    require_whole(own.bounds_size() >= 2 && own.channels_size() == 2 * own.shares_size());
    quantize::Range& range = calibrated.ranges[{own.reader(), own.input()}];
    range = {{own.bounds(0), own.bounds(1)}};
    if (own.bounds_size() == 4) range.clipped = {own.bounds(2), own.bounds(3)};
    for (int c = 0; c < own.channels_size(); c += 2)
      range.channels.push_back({own.channels(c), own.channels(c + 1)});
    range.shares.assign(own.shares().begin(), own.shares().end());
  }
  for (const Stored::Format& own : all.formats()) {
    calibrated.formats[{own.reader(), own.input()}] = {
        own.bits(), static_cast<quantize::OperandFormat::Scales>(own.scales()), own.at_run_time()};
  }
  return calibrated;
}

void put_linkage(const Origin::Linkage& linkage, Stored::Linkage* own) {
  own->mutable_numbers()->Add(linkage.numbers.begin(), linkage.numbers.end());
  int64_t index = 0;
  for (const isa::Relocation& place : linkage.relocations) {
    own->add_indices(place.index - index);
    index = place.index;
    own->add_slots(static_cast<uint32_t>(place.slot));
    own->add_sources(place.number);
    own->add_factors(place.factor);
  }
}

Origin::Linkage linkage_of(const Stored::Linkage& own) {
  const int count = own.indices_size();
  require_whole(own.slots_size() == count && own.sources_size() == count &&
                own.factors_size() == count);
  Origin::Linkage linkage{{own.numbers().begin(), own.numbers().end()}};
  uint64_t index = 0;
  for (int i = 0; i < count; ++i) {
    index += own.indices(i);
    linkage.relocations.push_back({static_cast<int64_t>(index),
                                   static_cast<isa::Relocation::Slot>(own.slots(i)), own.sources(i),
                                   own.factors(i)});
  }
  return linkage;
}

}  // namespace

std::string origin_bytes(const Origin& origin) {
  Stored message;
  const ImportOptions& import = origin.import;
  for (const auto& [name, shape] : import.shapes) put_sizes(name, shape, message.mutable_shapes());
  for (const auto& [name, size] : import.dims) put_sizes(name, {size}, message.mutable_dims());
  for (const std::string& name : import.fetch) message.add_fetch(name);
  put_all(import.states, message.mutable_states());
  message.set_int4_weights(import.int4_weights);
  message.set_context(origin.context);
  if (origin.max_error) message.set_max_error(*origin.max_error);
  put_all(origin.tensors, message.mutable_tensors());
  for (const Signature& nodes : origin.graphs)
    message.add_graphs()->mutable_nodes()->Add(nodes.begin(), nodes.end());
  for (const std::optional<quantize::Calibrated>& calibrated : origin.calibrations) {
    Stored::Calibration* own = message.add_calibrations();
    calibrated ? put_calibration(*calibrated, own) : own->set_is_unreached(true);
  }
  for (const Origin::Linkage& linkage : origin.linkages)
    put_linkage(linkage, message.add_linkages());
  for (const std::string& text : origin.caveats) message.add_caveats(text);
  message.set_code(origin.code);
  message.mutable_probe_moments()->Add(origin.probe.moments.begin(), origin.probe.moments.end());
  message.mutable_probe_bounds()->Add(origin.probe.bounds.begin(), origin.probe.bounds.end());
  for (const auto& [key, knobs] : origin.schedules) {
    Stored::Schedule* own = message.add_schedules();
    own->set_key(key);
    for (const auto& [name, value] : knobs) put_sizes(name, {value}, own->mutable_knobs());
  }
  message.mutable_cpu_products()->Add(origin.cpu_products.begin(), origin.cpu_products.end());

  std::string bytes;
  io::StringOutputStream plain(&bytes);
  io::GzipOutputStream::Options quickly;
  quickly.compression_level = 1;
  io::GzipOutputStream packed(&plain, quickly);
  const bool is_written = message.SerializeToZeroCopyStream(&packed) && packed.Close();
  SYSTOLA_ASSERT(is_written);
  return bytes;
}

Origin parse_origin(std::string_view bytes) {
  io::ArrayInputStream plain(bytes.data(), static_cast<int>(bytes.size()));
  io::GzipInputStream packed(&plain);
  Stored message;
  Origin origin;
  require_whole(message.ParseFromZeroCopyStream(&packed) && packed.ZlibErrorMessage() == nullptr &&
                message.cpu_products_size() == std::ssize(origin.cpu_products));
  ImportOptions& import = origin.import;
  for (const Stored::Sizes& own : message.shapes())
    import.shapes[own.name()].assign(own.sizes().begin(), own.sizes().end());
  import.dims = numbers_in(message.dims());
  import.fetch.assign(message.fetch().begin(), message.fetch().end());
  import.states = texts_of(message.states());
  import.int4_weights = message.int4_weights();
  origin.context = message.context();
  if (message.has_max_error()) origin.max_error = message.max_error();
  origin.tensors = texts_of(message.tensors());
  for (const Stored::Signature& own : message.graphs())
    origin.graphs.emplace_back(own.nodes().begin(), own.nodes().end());
  for (const Stored::Calibration& own : message.calibrations())
    origin.calibrations.push_back(own.is_unreached() ? std::nullopt
                                                     : std::optional(calibration_of(own)));
  for (const Stored::Linkage& own : message.linkages()) origin.linkages.push_back(linkage_of(own));
  origin.caveats.assign(message.caveats().begin(), message.caveats().end());
  origin.code = message.code();
  origin.probe = {{message.probe_moments().begin(), message.probe_moments().end()},
                  {message.probe_bounds().begin(), message.probe_bounds().end()}};
  for (const Stored::Schedule& own : message.schedules())
    origin.schedules[own.key()] = numbers_in(own.knobs());
  std::ranges::copy(message.cpu_products(), origin.cpu_products.begin());
  return origin;
}

}  // namespace systola::runtime
