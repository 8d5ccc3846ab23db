#include "explore/sweep/sweep_file.h"

#include <algorithm>
#include <set>

#include "core/io/files.h"
#include "core/io/text_file.h"
#include "core/text.h"
#include "explore/sweep/measures.h"
#include "explore/sweep/parameter_list.h"
#include "isa/config/choices.h"
#include "isa/spec/literals.h"
#include "runtime/generate/decoder.h"

namespace systola::explore {
namespace {

namespace fs = std::filesystem;
using isa::excerpt;
using isa::Node;
using isa::refuse_at;

constexpr int kVersion = 1;
constexpr const char* kNeedsGeneration = "needs a model with 'prompt_length' and 'tokens'";

fs::path beside(const isa::Place& place, const std::string& name) {
  return fs::path(place.file).parent_path() / name;
}

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

int64_t positive(const Node& node) {
  if (node.integer() < 1) refuse_at(node.place, "{} must be at least 1", excerpt(node.text()));
  return node.integer();
}

int64_t read_size(const Node& node) {
  if (node.integer() < 0) refuse_at(node.place, "{} must be at least 0", excerpt(node.text()));
  return node.integer();
}

void read_limit(const Node& constraints, std::string_view key, std::optional<double>& limit) {
  const Node* node = constraints.find(key);
  if (node == nullptr) return;
  limit = node->number();
  if (*limit <= 0) refuse_at(node->place, "{} must be above 0", key);
}

void read_limits(const Node& constraints, std::vector<std::string_view> keys, Limits& limits) {
  for (const Measure& measure : kMeasures) keys.emplace_back(measure.key);
  constraints.allow_keys(keys);
  for (const Measure& measure : kMeasures) {
    read_limit(constraints, measure.key, limits.*measure.limit);
  }
}

void refuse_token_limits(const Node* constraints) {
  for (const Measure& measure : kTokenMeasures) {
    const Node* node = constraints != nullptr ? constraints->find(measure.key) : nullptr;
    if (node != nullptr) refuse_at(node->place, "{} {}", measure.key, kNeedsGeneration);
  }
}

void read_generation(const Node& node, ModelEntry& model) {
  if (node.find("prompt_length") == nullptr && node.find("tokens") == nullptr) {
    return refuse_token_limits(node.find("constraints"));
  }
  model.prompt_length = positive(node.at("prompt_length"));
  model.tokens = positive(node.at("tokens"));
  if (model.tokens < 2) refuse_at(node.at("tokens").place, "a rate needs at least 2 tokens");
  if (std::max(model.prompt_length, model.tokens) > runtime::kMostTokens) {
    refuse_at(node.place, "a sequence has at most {} tokens", with_commas(runtime::kMostTokens));
  }
}

// [1, 3, 224, 224], or 1x3x224x224 as on the command line.
Dims read_shape(const Node& node) {
  Dims shape;
  if (node.kind != Node::Kind::scalar) {
    for (const Node& size : node.items()) shape.push_back(read_size(size));
    return shape;
  }
  Node size = node;
  for (size_t start = 0; start <= node.scalar.size(); start += size.scalar.size() + 1) {
    size.scalar = node.scalar.substr(start, node.scalar.find('x', start) - start);
    shape.push_back(read_size(size));
  }
  return shape;
}

void read_calibration(const Node& node, ModelEntry& model) {
  if (const Node* samples = node.find("calibrate")) {
    model.calibrate = beside(samples->place, samples->text());
    std::error_code ignored;
    if (samples->text().empty() || !fs::exists(*model.calibrate, ignored)) {
      refuse_at(samples->place,
                "there is no file or folder '{}'; the path starts from the sweep file's folder",
                model.calibrate->string());
    }
  }
  if (const Node* precision = node.find("precision")) {
    const std::string name = precision->text();
    model.precision =
        within(precision->place.text(), [&] { return runtime::precision_named(name); });
  }
  if (const Node* weights = node.find("weights")) {
    if (weights->text() != "int4") {
      refuse_at(weights->place, "weights can only be int4, not {}", excerpt(weights->text()));
    }
    model.int4_weights = true;
  }
  read_limit(node, "max_error", model.max_error);
  if (model.max_error && !model.calibrate) {
    refuse_at(node.at("max_error").place, "max_error needs samples in 'calibrate'");
  }
}

runtime::StepChoices read_training(const Node& node, const ModelEntry& model) {
  if (model.calibrate || model.tokens > 0 || model.int4_weights || model.assume_sparse)
    refuse_at(node.place, "train does not go with calibrate, tokens, weights or assume_sparse");
  runtime::StepChoices choices;
  if (node.kind != Node::Kind::map)
    refuse_at(node.place,
              "train takes a map, such as {{trainable: all}}, or {{}} for the defaults");
  node.allow_keys({"trainable", "loss", "optimizer", "batch_size"});
  if (const Node* names = node.find("trainable")) {
    if (names->kind == Node::Kind::scalar) {
      choices.trainable = {names->text()};
    } else {
      for (const Node& name : names->items()) choices.trainable.push_back(name.text());
    }
  }
  if (const Node* loss = node.find("loss")) {
    const std::string name = loss->text();
    choices.loss = within(loss->place.text(), [&] { return runtime::loss_named(name); });
  }
  if (const Node* optimizer = node.find("optimizer")) {
    const std::string name = optimizer->text();
    choices.optimizer =
        within(optimizer->place.text(), [&] { return runtime::optimizer_named(name); });
  }
  if (const Node* batch = node.find("batch_size")) choices.batch = positive(*batch);
  return choices;
}

ModelEntry read_model(const Node& node, const Limits& limits) {
  ModelEntry model{.limits = limits, .place = node.place};
  const bool is_map = node.kind == Node::Kind::map;
  if (is_map) {
    node.allow_keys({"file", "name", "shapes", "dims", "constraints", "calibrate", "precision",
                     "max_error", "weights", "prompt_length", "tokens", "assume_sparse", "train"});
    model.assume_sparse = node.flag_at("assume_sparse");
    read_calibration(node, model);
    read_generation(node, model);
    if (const Node* train = node.find("train")) model.train = read_training(*train, model);
    model.name = node.text_at("name");
    if (const Node* shapes = node.find("shapes")) {
      for (const Node& input : shapes->entries()) model.shapes[input.key] = read_shape(input);
    }
    if (const Node* dims = node.find("dims")) {
      for (const Node& dim : dims->entries()) model.dims[dim.key] = read_size(dim);
    }
    if (const Node* constraints = node.find("constraints")) {
      read_limits(*constraints, {}, model.limits);
    }
  }
  for (const Measure& measure : kTokenMeasures) {
    if (model.tokens == 0) (model.limits.*measure.limit).reset();
  }
  const Node& file = is_map ? node.at("file") : node;
  model.file = beside(file.place, file.text());
  if (!is_file(model.file)) {
    refuse_at(file.place,
              "there is no file '{}'; a model's path starts from the sweep file's folder",
              model.file.string());
  }
  return model;
}

// A model is called after its file, or after its path if another file has the same name.
void name_models(std::vector<ModelEntry>& models, const fs::path& folder) {
  std::multiset<fs::path> stems;
  for (const ModelEntry& model : models) {
    if (model.name.empty()) stems.insert(model.file.stem());
  }
  std::set<std::string> names;
  for (ModelEntry& model : models) {
    if (model.name.empty()) {
      const fs::path stem = model.file.stem();
      model.name = stems.count(stem) == 1 ? stem : model.file.lexically_proximate(folder);
    }
    if (!names.insert(model.name).second) {
      refuse_at(model.place, "two models are called {}; give each a 'name'", excerpt(model.name));
    }
  }
}

std::vector<ModelEntry> read_models(const Node& node, const Limits& limits) {
  std::vector<ModelEntry> models;
  if (node.kind == Node::Kind::scalar) {
    models.push_back(read_model(node, limits));
  } else {
    for (const Node& item : node.items()) models.push_back(read_model(item, limits));
  }
  if (models.empty()) refuse_at(node.place, "there are no models");
  name_models(models, fs::path(node.place.file).parent_path());
  return models;
}

Reference base_named(const std::string& name, const isa::Place& place) {
  const std::vector<std::string> presets = isa::preset_names();
  if (std::ranges::count(presets, name) != 0) return {name, place};
  if (!is_file(beside(place, name))) {
    refuse_at(place, "the base {} is neither a file nor a preset ({}){}", excerpt(name),
              join(presets), suggestion(name, presets));
  }
  return {beside(place, name), place};
}

void read_bases(const Node& root, SweepFile& file) {
  const Node* base = root.find(kBaseKey);
  const auto swept = std::ranges::find(file.parameters, kBaseKey, &SweepParameter::key);
  if (swept == file.parameters.end()) {
    const std::string name = base != nullptr ? base->text() : std::string(runtime::kDefaultConfig);
    file.bases[name] = base_named(name, (base != nullptr ? *base : root).place);
    return;
  }
  if (base != nullptr) refuse_at(base->place, "'base' is also among the parameters");
  const isa::Place& place = root.at("parameters").at(kBaseKey).place;
  for (const std::string& name : swept->values) file.bases[name] = base_named(name, place);
}

void read_objective(const Node& node, SweepFile& file) {
  using enum Objective;
  const std::vector<std::string> names{"area",
                                       "latency",
                                       "energy",
                                       "balanced",
                                       "time_to_first_token_ms",
                                       "tokens_per_second",
                                       "energy_mj_per_token"};
  constexpr std::array<std::pair<Objective, Phase>, 7> kMeanings{{{area, Phase::whole},
                                                                  {latency, Phase::whole},
                                                                  {energy, Phase::whole},
                                                                  {balanced, Phase::whole},
                                                                  {latency, Phase::first_token},
                                                                  {latency, Phase::each_token},
                                                                  {energy, Phase::each_token}}};
  const auto found = std::ranges::find(names, node.text());
  if (found == names.end()) {
    refuse_at(node.place, "the objective is one of {}, not {}{}", join(names), excerpt(node.text()),
              suggestion(node.text(), names));
  }
  std::tie(file.objective, file.phase) = kMeanings.at(found - names.begin());
  if (file.phase != Phase::whole && std::ranges::none_of(file.models, &ModelEntry::tokens)) {
    refuse_at(node.place, "{} {}", *found, kNeedsGeneration);
  }
}

Sampling read_sample(const Node& node) {
  if (node.kind == Node::Kind::scalar) return {positive(node)};
  node.allow_keys({"points", "seed"});
  const Node* seed = node.find("seed");
  return {positive(node.at("points")),
          seed != nullptr ? static_cast<uint64_t>(seed->integer()) : 0};
}

void count_points(const Node& root, SweepFile& file) {
  const Node* sample = root.find("sample");
  if (sample != nullptr) file.sample = read_sample(*sample);
  for (const SweepParameter& parameter : file.parameters) {
    if (parameter.tied_to.empty() &&
        __builtin_mul_overflow(file.grid_points, parameter.values.size(), &file.grid_points)) {
      refuse_at(file.parameters_place, "the grid has more than 2^63 points");
    }
  }
  const int64_t points = file.chosen_points();
  if (points > kMostPoints && !file.searched) {
    refuse_at(sample != nullptr ? sample->place : file.parameters_place,
              "these are {} points, and a sweep has at most {}{}", with_commas(points),
              with_commas(kMostPoints),
              sample != nullptr ? ""
                                : "; 'sample: {points: 1000}' takes a random part of a grid, "
                                  "and systola.search in Python looks for its front");
  }
}

}  // namespace

SweepFile read_sweep_file(const fs::path& path, bool searched) {
  return parse_sweep_file(read_text_file(path, kMostSettingsBytes), path, searched);
}

SweepFile parse_sweep_file(std::string_view text, const fs::path& path, bool searched) {
  const Node root = isa::parse_document(text, path.string());
  if (root.kind != Node::Kind::map) {
    refuse("{}: a sweep file is YAML, with the keys 'models' and 'parameters'", path.string());
  }
  root.check_version(kVersion);
  root.allow_keys({"version", "base", "models", "parameters", "sample", "constraints", "objective",
                   "technology"});
  const fs::path isa_path = data_directory() / "isa" / "npu.yaml";
  SweepFile file{.name = path.filename(),
                 .isa = isa::read_description(read_file(isa_path), isa_path.string()),
                 .searched = searched};
  isa::check_base_set(*file.isa);

  Limits limits;
  if (const Node* constraints = root.find("constraints")) {
    read_limits(*constraints, {"area_mm2"}, limits);
    read_limit(*constraints, "area_mm2", file.area_limit_mm2);
  }
  file.parameters = read_parameter_list(root.at("parameters"), *file.isa);
  file.parameters_place = root.at("parameters").place;
  count_points(root, file);
  read_bases(root, file);
  file.models = read_models(root.at("models"), limits);
  if (std::ranges::none_of(file.models, &ModelEntry::tokens)) {
    refuse_token_limits(root.find("constraints"));
  }
  if (const Node* objective = root.find("objective")) read_objective(*objective, file);
  if (const Node* table = root.find("technology")) {
    const fs::path own = beside(table->place, table->text());
    const bool is_path = is_file(own) || own.extension() == ".yaml";
    file.technology = {is_path ? own.string() : table->text(), table->place};
  }
  return file;
}

}  // namespace systola::explore
