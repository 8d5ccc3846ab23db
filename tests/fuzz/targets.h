// The fuzz targets: for each of our parsers, what is done with an input and where inputs start.
#pragma once

#include <cstdint>
#include <filesystem>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace systola::fuzz {

using Random = std::minstd_rand;
using Seeds = std::vector<std::string>;

struct Target {
  std::string_view name;
  void (*run)(std::string_view input);
  // Inputs that `run` accepts.
  Seeds (*seeds)();
  // Makes a change that libFuzzer's own, which know only bytes, seldom hit upon.
  void (*mutate)(std::string& input, Random& random);
};

extern const Target kAssembly, kCompile, kConfiguration, kCpu, kGpu, kGraph, kImage, kInstructions,
    kIsa, kLabels, kOnnx, kProgram, kPtx, kRow, kSearch, kStages, kStatements, kSweep, kTechnology,
    kTensor, kTopology, kTuning;
std::span<const Target* const> targets();

// False if the input is refused. Any other exception is a finding, and is let through.
bool accepts(const Target& target, std::string_view input);

// A small number, or one beside a power of two at which arithmetic may overflow.
int64_t edge_number(Random& random);
// These put such a number in place of one in text, and of any eight bytes.
void mutate_text(std::string& input, Random& random);
void mutate_words(std::string& input, Random& random);

// For parsers that take a path. The file lies alone in a temporary folder, until the next call.
std::filesystem::path scratch_file(std::string_view contents);
// For text that may name other files, and must not lead out of that folder.
std::string without_paths(std::string_view text);
// Of a file in the checkout.
std::string source_text(const std::string& relative_path);

}  // namespace systola::fuzz
