// Reads SCALE-Sim's topology files: a row for each convolution or matrix product.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace systola::scalesim {

// A layer's height or its width.
struct Axis {
  int64_t input = 1;
  int64_t filter = 1;
  int64_t stride = 1;

  // The last window may hang over the input's end.
  int64_t output() const { return (input - filter + stride - 1) / stride + 1; }
  int64_t overhang() const { return (output() - 1) * stride + filter - input; }
};

// A GEMM row is a convolution of M x K inputs with N filters of 1 x K, as it is in SCALE-Sim.
struct Layer {
  std::string name;  // unique in its file
  Axis height;
  Axis width;
  int64_t channels = 1;
  int64_t filters = 1;  // of each channel, if depthwise
  bool depthwise = false;
  int64_t batch = 1;
  int64_t kept = 4;  // the most weights that are not zero among each 4 of its channels
};

struct SparseLayer {
  std::string text;  // as a message names it
  int64_t kept = 0;
};

struct Topology {
  std::vector<Layer> layers;
  std::vector<std::string> notices;  // how the file was read, and what in it has no effect
  SparseLayer sparse_layer;          // the first of the densest; or empty
};

// Judges by the ending.
bool is_topology(const std::filesystem::path& file);
// Refuses with the file, the line and the cause.
Topology parse_topology(std::string_view text, const std::string& file_name);

}  // namespace systola::scalesim
