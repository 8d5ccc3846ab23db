#include "explore/sweep/open_sweep.h"

#include <algorithm>
#include <fstream>
#include <map>

#include "core/io/file_guard.h"
#include "core/io/file_set.h"
#include "core/parallel.h"
#include "core/text.h"
#include "explore/sweep/fingerprints.h"
#include "explore/sweep/remote.h"
#include "explore/sweep/tables/csv.h"
#include "explore/sweep/tables/json.h"
#include "explore/sweep/tables/page.h"
#include "explore/sweep/tables/ranking.h"
#include "isa/spec/literals.h"
#include "runtime/npu/sparsity.h"

namespace systola::explore {
namespace {

namespace fs = std::filesystem;
using runtime::DeviceKind;

// Beyond this, only the front keeps its layers, so that the report still opens quickly.
constexpr size_t kMostLayers = 50'000;

sim::Technology technology_of(const SweepFile& file) {
  if (!file.technology) return sim::Technology::standard();
  return within(file.technology->place.text(),
                [&] { return sim::Technology::load(file.technology->target); });
}

std::vector<PreparedModel> prepare_models(const SweepFile& file, const Space& space,
                                          const runtime::Notify& notify) {
  std::vector<PreparedModel> models;
  for (const ModelEntry& entry : file.models) {
    models.push_back(prepare_model(entry, notify));
    // The workers get no weights.
    within(entry.place.text(), [&] {
      if (space.may_be_sparse()) find_sparsity(models.back().graph, entry.assume_sparse);
    });
  }
  return models;
}

// Refuses a folder whose tables are not this sweep's. A sweep may change its values, its
// constraints and some of its models or keys, and still be the same.
std::filesystem::path own_folder(const fs::path& folder, const SweepFile& file) {
  std::error_code ignored;
  for (const char* table : {"results.csv", "results.json", "report.html"}) {
    note_output(folder / table);
    if (fs::exists(folder / table, ignored) && !Store::is_in(folder)) {
      refuse("{}: it is no part of a sweep, and would be replaced; choose another folder",
             (folder / table).string());
    }
  }
  std::ifstream table(folder / "results.json");
  const std::optional<SweepHeading> earlier = parse_heading(table);
  if (!earlier) return folder;
  const auto shares = [](const std::vector<std::string>& old, const auto& now, auto name) {
    return old.empty() || now.empty() ||
           std::ranges::find_first_of(now, old, {}, name) != now.end();
  };
  if (earlier->name != file.name || !shares(earlier->models, file.models, &ModelEntry::name) ||
      !shares(earlier->keys, file.parameters, &SweepParameter::key)) {
    refuse(
        "{}: it holds the tables of another sweep, {} of {}; choose another folder, and give "
        "--merge to reuse these results",
        folder.string(), isa::excerpt(earlier->name), join(earlier->models));
  }
  return folder;
}

bool is_open(const Outcome& outcome) {
  return outcome.status == Status::pending || outcome.status == Status::failed;
}

}  // namespace

OpenSweep::OpenSweep(SweepFile file, const fs::path& folder, const runtime::Notify& notify)
    : folder_(folder),
      file_(std::move(file)),
      space_(file_, notify),
      technology_(technology_of(file_)),
      models_(prepare_models(file_, space_, notify)),
      store_(own_folder(folder, file_)),
      common_key_{.technology = technology_.fingerprint(), .build = build_fingerprint()},
      rtl_fingerprint_(rtl_fingerprint()) {
  std::vector<std::string> bases;
  for (const auto& [name, reference] : file_.bases) bases.push_back(name);
  results_ = {.name = file_.name,
              .base = join(bases),
              .technology = technology_.name(),
              .overclocking = technology_.overclocking_text(),
              .parameters = file_.parameters,
              .area_limit_mm2 = file_.area_limit_mm2,
              .grid_points = file_.grid_points,
              .searched = file_.searched,
              .phase = file_.phase};
  for (const PreparedModel& model : models_) results_.models.push_back(model.facts);
}

DescribedPoint OpenSweep::describe(std::vector<std::string> values) const {
  DescribedPoint described{{.values = std::move(values)}};
  SweepPoint& point = described.point;
  try {
    const isa::Hardware hardware = space_.hardware(point.values);
    point.area = sim::estimate_area(hardware, technology_);
    point.instruction_bytes = hardware.config().instruction_bytes;
    point.overclocked = technology_.is_exceeded_by(hardware.config());
    point.config = config_entries(hardware);
    point.outcomes.resize(models_.size());
    described.hardware_fingerprint = hardware_fingerprint(hardware);
  } catch (const InputError& error) {
    point.outcomes.assign(models_.size(), {Status::invalid, error.what()});
  }
  return described;
}

isa::Hardware OpenSweep::hardware(size_t point) const {
  return space_.hardware(results_.points.at(point).values);
}

std::string OpenSweep::kit() const {
  return kit_bytes(*file_.isa, technology_, models_);
}

void OpenSweep::add(DescribedPoint described) {
  results_.points.push_back(std::move(described.point));
  hardware_fingerprints_.push_back(std::move(described.hardware_fingerprint));
}

// A point takes a millisecond.
void OpenSweep::add_grid(int threads, const Progress& progress) {
  constexpr size_t kBatch = 512;
  const std::vector<int64_t> positions = chosen_positions(file_.grid_points, file_.sample);
  for (size_t start = 0; start < positions.size(); start += kBatch) {
    progress("planning", static_cast<int64_t>(start), std::ssize(positions));
    std::vector<DescribedPoint> batch(std::min(kBatch, positions.size() - start));
    std::vector<std::function<void()>> jobs;
    for (size_t i = 0; i < batch.size(); ++i) {
      jobs.emplace_back(
          [&, i] { batch[i] = describe(values_at(file_.parameters, positions[start + i])); });
    }
    run_jobs(std::move(jobs), threads);
    for (DescribedPoint& described : batch) add(std::move(described));
  }
  progress("planning", std::ssize(positions), std::ssize(positions));
}

ResultKey OpenSweep::key_of(Row row, DeviceKind device) const {
  ResultKey key = common_key_;
  key.model = models_.at(row.model).fingerprint;
  key.hardware = hardware_fingerprints_.at(row.point);
  if (device == DeviceKind::rtl) key.rtl = rtl_fingerprint_;
  return key;
}

std::vector<Row> OpenSweep::open_rows(size_t first_point) const {
  std::vector<Row> rows;
  for (size_t p = first_point; p < results_.points.size(); ++p) {
    for (size_t m = 0; m < models_.size(); ++m) {
      if (is_open(results_.points[p].outcomes[m])) rows.push_back({p, m});
    }
  }
  return rows;
}

int64_t OpenSweep::collect(size_t first_point) {
  int64_t closed = 0;
  for (const Row row : open_rows(first_point)) {
    std::optional<Outcome> stored = store_.load(key_of(row));
    if (!stored) continue;
    Outcome& outcome = outcome_of(row) = std::move(*stored);
    if (!is_open(outcome)) ++closed;
    if (!outcome.figures) continue;
    layer_count_ += outcome.figures->layers.size();
    if (layer_count_ > kMostLayers) outcome.figures->layers = std::vector<LayerFigures>();
    collect_rtl(row);
  }
  return closed;
}

std::string OpenSweep::collect_rtl(Row row) {
  const std::optional<Outcome> stored = store_.load(key_of(row, DeviceKind::rtl));
  if (stored && stored->figures) outcome_of(row).rtl_cycles = stored->figures->cycles;
  return stored ? stored->reason : "";
}

// Rows with one key are run once. The order of the keys' hashes is as good as a shuffle, which
// keeps the estimate of the time left fair, and spreads a partial table over the whole space.
std::vector<Row> OpenSweep::begin(std::span<const Row> rows) {
  // If this run is killed, an earlier sweep's tables must not pass for its own.
  if (!rows.empty() && !wrote_tables_ && fs::exists(folder_ / "results.csv")) write_tables();
  std::map<std::pair<uint64_t, std::string>, Row> by_key;
  for (const Row row : rows) {
    const std::string text = key_of(row).text();
    by_key.emplace(std::pair(fingerprint(text), text), row);
  }
  std::vector<Row> shuffled;
  for (const auto& [key, row] : by_key) shuffled.push_back(row);
  return shuffled;
}

void OpenSweep::record(Row row, const Outcome& outcome, DeviceKind device) const {
  store_.save(key_of(row, device), outcome);
}

void OpenSweep::keep_layers_of_front() {
  for (SweepPoint& point : results_.points) {
    for (Outcome& outcome : point.outcomes) {
      if (outcome.figures) outcome.figures->layers = std::vector<LayerFigures>();
    }
  }
  size_t kept = 0;
  for (const size_t point : shortlist(results_, file_.objective)) {
    for (Row row{point}; row.model < models_.size(); ++row.model) {
      std::optional<Outcome> stored = store_.load(key_of(row));
      if (!stored || !stored->figures) continue;
      kept += stored->figures->layers.size();
      outcome_of(row).figures->layers = std::move(stored->figures->layers);
    }
    if (kept > kMostLayers) return;
  }
}

void OpenSweep::rank() {
  explore::rank(results_, file_.objective);
}

void OpenSweep::write_tables() {
  rank();
  if (layer_count_ > kMostLayers) keep_layers_of_front();
  FileSet files;
  files.add(folder_ / "results.csv", results_csv(results_));
  files.add(folder_ / "results.json", results_json(results_));
  files.add(folder_ / "report.html", sweep_report(results_));
  files.commit();
  wrote_tables_ = true;
}

}  // namespace systola::explore
