// The commands of the `systola` program, once their arguments are parsed.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "runtime/generate/sampler.h"
#include "runtime/train/trainer.h"
#include "runtime/workload.h"

namespace systola::cli {

struct SweepArguments {
  std::optional<int> jobs;
  std::optional<std::string> shard;
  std::vector<std::filesystem::path> merge;
  bool verify = false;
  std::optional<int> finalists;
  std::vector<size_t> points;
};

struct SuggestArguments {
  std::vector<std::filesystem::path> models;
  std::optional<int> jobs;
  std::optional<int> top;
};

struct TuneArguments {
  std::optional<double> budget_seconds;
  std::optional<int> trials;
  std::optional<int> seed;
  std::string search = "surrogate";
};

struct SynthesizeArguments {
  std::optional<std::filesystem::path> liberty;
  bool fpga = false;
  std::optional<std::string> module;
  std::optional<double> sram_access_ns;
  std::optional<int> jobs;
};

struct GenerateArguments {
  std::optional<std::string> prompt;
  std::optional<std::filesystem::path> prompt_ids;
  std::optional<int> prompt_length;
  std::optional<std::filesystem::path> score;
  std::optional<int> tokens;
  runtime::SamplingOptions sampling;
};

struct AverageArguments {
  std::vector<std::filesystem::path> models;
  std::vector<double> counts;
};

struct Arguments {
  std::filesystem::path file;
  std::filesystem::path output;
  runtime::GivenOptions options;

  std::optional<std::filesystem::path> labels;
  std::optional<std::filesystem::path> output_dir;
  std::optional<std::filesystem::path> json;
  std::optional<std::filesystem::path> trace;
  std::optional<std::filesystem::path> report;
  std::optional<int> repeats;
  std::optional<runtime::DeviceKind> device;
  std::vector<runtime::DeviceKind> devices;
  std::optional<std::filesystem::path> program;
  std::optional<int> context;
  GenerateArguments generate;
  SweepArguments sweep;
  TuneArguments tune;
  SuggestArguments suggest;
  SynthesizeArguments synthesize;
  runtime::TrainOptions train;
  AverageArguments average;
  std::filesystem::path weights;
};

void inspect(const Arguments& arguments);
void compile(const Arguments& arguments);
void run(const Arguments& arguments);
void generate(const Arguments& arguments);
void train(const Arguments& arguments);
void average(const Arguments& arguments);
void update(const Arguments& arguments);
void compare(const Arguments& arguments);
void write_quantized(const Arguments& arguments);
void assemble(const Arguments& arguments);
void disassemble(const Arguments& arguments);
void check(const Arguments& arguments);
void sweep(const Arguments& arguments);
void suggest(const Arguments& arguments);
void tune(const Arguments& arguments);
void export_rtl(const Arguments& arguments);
void synthesize(const Arguments& arguments);
void export_isa(const Arguments& arguments);

}  // namespace systola::cli
