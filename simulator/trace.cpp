#include "simulator/trace.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/io/json_text.h"
#include "isa/program/assembly.h"
#include "simulator/profile.h"

namespace systola::sim {
namespace {

using Json = nlohmann::json;

// A track is a "process" of the format, and its rows are "threads".
constexpr int kLayerTrack = 1;
constexpr int kFirstEngineTrack = 2;

class TraceWriter {
 public:
  explicit TraceWriter(double clock_mhz) : clock_mhz_(clock_mhz) {}

  void name_track(int track, std::string_view name) {
    add({{"ph", "M"}, {"name", "process_name"}, {"pid", track}, {"args", {{"name", name}}}});
    add({{"ph", "M"},
         {"name", "process_sort_index"},
         {"pid", track},
         {"args", {{"sort_index", track}}}});
    tracks_[track].name = name;
  }

  // Viewers drop a slice that overlaps another on its row, so it takes the first row that is free.
  // A track's slices must come in order of `start`.
  void add_slice(int track, int64_t start, int64_t end, Json event) {
    std::vector<int64_t>& rows = tracks_[track].rows_free_from;
    const auto row =
        std::ranges::find_if(rows, [&](int64_t free) { return free <= start; }) - rows.begin();
    // Thread numbers are global, and one that equals its process's is taken for a main thread.
    const int64_t thread = (row + 1) * 100 + track;
    if (row == std::ssize(rows)) {
      rows.emplace_back();
      add({{"ph", "M"},
           {"name", "thread_name"},
           {"pid", track},
           {"tid", thread},
           {"args", {{"name", tracks_[track].name}}}});
    }
    rows[row] = end;

    event["ph"] = "X";
    event["pid"] = track;
    event["tid"] = thread;
    event["ts"] = nanoseconds(start) / 1000;
    event["dur"] = (nanoseconds(end) - nanoseconds(start)) / 1000;
    event["args"]["start"] = start;
    event["args"]["end"] = end;
    add(event);
  }

  std::string text() const {
    return "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n" + events_ + "\n]}\n";
  }

 private:
  struct Track {
    std::string name;
    std::vector<int64_t> rows_free_from;
  };

  // Whole, as Perfetto keeps them, so that slices that touch do not overlap once rounded.
  double nanoseconds(int64_t cycle) const {
    return std::round(static_cast<double>(cycle) * 1000 / clock_mhz_);
  }

  void add(const Json& event) {
    if (!events_.empty()) events_ += ",\n";
    events_ += json_line(event);
  }

  double clock_mhz_;
  std::array<Track, kFirstEngineTrack + isa::kMostCores * isa::kEngineCount> tracks_;
  std::string events_;
};

void add_layers(const isa::Program& program, const Timeline& timeline, TraceWriter& writer) {
  const Profile figures = profile(program, timeline);
  for (const Stretch& stretch : figures.stretches) {
    const isa::Layer& layer = program.layers[stretch.layer];
    writer.add_slice(kLayerTrack, stretch.start, stretch.end,
                     {{"cat", "layer"},
                      {"name", layer.name},
                      {"args", {{"kind", layer.kind}, {"macs", layer.macs}}}});
  }
}

void add_instructions(const isa::Program& program, const Timeline& timeline, TraceWriter& writer) {
  for (size_t i = 0; i < program.instructions.size(); ++i) {
    const isa::InstructionSpec& spec = program.hardware.spec(program.instructions[i]);
    const InstructionTimes& times = timeline.instructions[i];
    Json args = {{"index", i},
                 {"queued", times.queued},
                 {"issued", times.issued},
                 {"text", isa::instruction_text(program.hardware, program.instructions[i])}};
    if (const auto layer = layer_of(program, i)) args["layer"] = program.layers[*layer].name;
    if (program.hardware.config().cores > 1) args["core"] = program.instructions[i].core;
    writer.add_slice(kFirstEngineTrack + static_cast<int>(engine_number(program, i)), times.start,
                     times.end,
                     {{"cat", "instruction"}, {"name", spec.name}, {"args", std::move(args)}});
  }
}

}  // namespace

std::string chrome_trace(const isa::Program& program, const Timeline& timeline) {
  TraceWriter writer(program.hardware.config().clock_mhz);
  writer.name_track(kLayerTrack, "layers");
  const int64_t cores = program.hardware.config().cores;
  for (int e = 0; e < cores * isa::kEngineCount; ++e) {
    const std::string engine(name_of(static_cast<isa::Engine>(e % isa::kEngineCount)));
    writer.name_track(
        kFirstEngineTrack + e,
        cores == 1 ? engine : fmt::format("core {} {}", e / isa::kEngineCount, engine));
  }
  add_layers(program, timeline, writer);
  add_instructions(program, timeline, writer);
  return writer.text();
}

}  // namespace systola::sim
