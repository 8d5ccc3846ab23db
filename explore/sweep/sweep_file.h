// A sweep file, read and checked: the models, the space of hardware and the constraints.
#pragma once

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/shape.h"
#include "explore/sweep/results.h"
#include "isa/spec/description.h"
#include "runtime/figures/precision.h"
#include "runtime/train/trainer.h"

namespace systola::explore {

constexpr int64_t kMostPoints = 100'000;
// The two parameters whose values are names. The second is `kNothingDisabled`, or "a,b".
constexpr std::string_view kBaseKey = "base";
constexpr std::string_view kDisableKey = "disable";
constexpr std::string_view kNothingDisabled = "none";

struct ModelEntry {
  std::string name;
  std::filesystem::path file;
  std::map<std::string, Dims> shapes;
  std::map<std::string, int64_t> dims;
  Limits limits;
  isa::Place place;
  std::optional<std::filesystem::path> calibrate;
  std::optional<runtime::PrecisionMode> precision;
  std::optional<double> max_error;
  bool int4_weights = false;
  int64_t prompt_length = 0;  // 0 unless it generates
  int64_t tokens = 0;
  bool assume_sparse = false;
  std::optional<runtime::StepChoices> train;  // the figures are then those of one step
};

enum class Objective : uint8_t { area, latency, energy, balanced };

struct Sampling {
  int64_t points = 0;
  uint64_t seed = 0;
};

// A preset's or a table's name, or else a path that holds from the working folder.
struct Reference {
  std::string target;
  isa::Place place;
};

struct SweepFile {
  std::string name;
  std::shared_ptr<const isa::Description> isa;
  // By the name that the file gives: `base`, or each value of the parameter of that name.
  std::map<std::string, Reference> bases;
  std::optional<Reference> technology;
  std::vector<ModelEntry> models;
  // A tied parameter has as many values as the one that it moves with, which is not itself tied.
  std::vector<SweepParameter> parameters;
  isa::Place parameters_place;
  int64_t grid_points = 1;
  std::optional<Sampling> sample;
  std::optional<double> area_limit_mm2;
  Objective objective = Objective::balanced;
  Phase phase = Phase::whole;
  bool searched = false;  // then the grid may be of any size

  // The grid's, or the sample's.
  int64_t chosen_points() const {
    return sample ? std::min(grid_points, sample->points) : grid_points;
  }
};

// Refuses, with the line, all that can be seen without opening a model or a configuration.
SweepFile read_sweep_file(const std::filesystem::path& path, bool searched = false);
// As if `path` held the text.
SweepFile parse_sweep_file(std::string_view text, const std::filesystem::path& path, bool searched);

}  // namespace systola::explore
