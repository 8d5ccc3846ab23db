#include "compiler/cpu/products/winograd.h"

#include <algorithm>

#include "compiler/cpu/products/gemm_space.h"
#include "compiler/cpu/products/winograd_kernels.h"
#include "core/arithmetic.h"

namespace systola::cpu {
namespace {

using namespace loops;

// The part of the convolution that gives these images and rows of its result.
void add_band(Schedules& schedules, const Product& whole, int tile, const GemmTiling& tiling,
              const Dims& origin, const Dims& extent) {
  graph::Node node = whole.node;
  graph::Conv& conv = std::get<graph::Conv>(node.op);
  const auto macs_before = [&](int64_t image, int64_t row) {
    const Dims& shape = whole.node.type.shape;
    return static_cast<int64_t>(static_cast<__int128>(whole.node.product()->model_macs) *
                                (image * shape[1] + row) / (shape[0] * shape[1]));
  };
  conv.model_macs = macs_before(origin[0] + extent[0] - 1, origin[1] + extent[1]) -
                    macs_before(origin[0], origin[1]);
  node.type.shape = extent;

  Dims part = whole.data.shape();
  const int64_t top = origin[1] - conv.window[0].pad_before;
  const int64_t first = std::clamp<int64_t>(top, 0, part[1] - 1);
  part[0] = extent[0];
  part[1] = std::clamp<int64_t>(top + extent[1] + 2, first + 1, part[1]) - first;
  conv.window[0].pad_before = first - top;
  Product band{node, whole.data.with(whole.data.layout.box({origin[0], first, 0, 0}, part)),
               whole.weights, whole.bias, whole.epilogue};
  for (Layout* layout : band.epilogue.layouts()) *layout = layout->box(origin, extent);
  add_winograd_kernels(schedules, band, tile, tiling);
}

// A large image goes in bands, so that the transformed data and sums stay in the caches. A band is
// whole rows of tiles, so its size changes no bit.
class Bands {
 public:
  Bands(const Schedules& schedules, const Product& product, int tile)
      : schedules_(schedules),
        tiles_(tiles_of(product, tile)),
        points_((tile + 2) * (tile + 2)),
        channels_(product.data.shape().back()),
        outputs_(product.node.type.shape.back()) {}

  // Images, and tiles down and across each, in a band of about so many tiles.
  Dims band(int64_t most) const {
    return {even_block(tiles_[0], most / (tiles_[1] * tiles_[2])),
            even_block(tiles_[1], most / tiles_[2]), tiles_[2]};
  }
  int64_t all_tiles() const { return element_count(tiles_); }
  int64_t least_tiles() const {
    constexpr int64_t kMostBands = 64;  // each is three launches
    return element_count(band(all_tiles() / kMostBands));
  }
  int64_t usual_tiles() const {
    constexpr int64_t kLeastTiles = 96;
    const int64_t tile_bytes = 4 * points_ * (channels_ + outputs_);
    return element_count(band(
        std::max({kLeastTiles, 8 * schedules_.target().l2_bytes / tile_bytes, least_tiles()})));
  }

  GemmShape gemm_shape(int64_t band_tiles) const {
    return {.rows = band_tiles,
            .columns = outputs_,
            .depth = channels_,
            .lanes = schedules_.width(),
            .weight_bytes = schedules_.float16 ? 2 : 4,
            .batches = points_,
            .line = channels_};
  }

 private:
  const Schedules& schedules_;
  Dims tiles_;
  int64_t points_;
  int64_t channels_;
  int64_t outputs_;
};

}  // namespace

Dims winograd_tiles(const Schedules& schedules, const Product& product) {
  if (!product.node.is<graph::Conv>()) return {0};
  const graph::Conv& conv = *product.node.as<graph::Conv>();
  const auto suits = [](const graph::WindowAxis& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  const int64_t channels = product.data.shape().back();
  const int64_t outputs = product.node.type.shape.back();
  constexpr int64_t kLeastChannels = 8;
  if (conv.window.size() != 2 || !std::ranges::all_of(conv.window, suits) || conv.groups != 1 ||
      product.node.type.dtype != DType::f32 || std::min(channels, outputs) < kLeastChannels ||
      !schedules.planner.constant_of(product.weights)) {
    return {0};
  }
  // The transformed weights are larger, and come from memory on each inference.
  constexpr double kMemoryBytesPerCycle = 5;
  const int64_t lanes = schedules.width();
  const auto product_cycles = [&](int64_t batches, int64_t rows, int64_t depth) {
    const double arithmetic =
        choose_tiling(schedules.target(), {rows, outputs, depth, lanes}).cycles;
    const double fetch =
        static_cast<double>(depth * outputs * (schedules.float16 ? 2 : 4)) / kMemoryBytesPerCycle;
    return static_cast<double>(batches) *
           (std::max(arithmetic, fetch) + std::min(arithmetic, fetch) / 4);
  };
  double least = product_cycles(1, product.node.type.count() / outputs, 9 * channels);
  Dims tiles{0};
  // The larger tile would magnify the rounding of float16 weights some ten times.
  for (int tile = 2; tile <= (schedules.float16 ? 2 : 4); tile += 2) {
    constexpr int64_t kCyclesPerPoint = 5;
    const int64_t points = (tile + 2) * (tile + 2);
    const int64_t count = element_count(tiles_of(product, tile));
    const double cycles =
        product_cycles(points, count, channels) +
        static_cast<double>(kCyclesPerPoint * points * count *
                            (ceil_div(channels, lanes) + ceil_div(outputs, lanes)));
    tiles.insert(cycles < least ? tiles.begin() : tiles.end(), tile);
    least = std::min(least, cycles);
  }
  return tiles;
}

void add_winograd(Schedules& schedules, const Product& product, int tile, const Chooser& chooser) {
  const Bands bands(schedules, product, tile);
  int64_t band_tiles = bands.usual_tiles();
  GemmTiling tiling = choose_tiling(schedules.target(), bands.gemm_shape(band_tiles));
  std::vector<Knob> knobs = knobs_of(tiling, bands.gemm_shape(bands.all_tiles()));
  knobs.push_back({"band_tiles", &band_tiles, bands.least_tiles(), bands.all_tiles()});
  chooser.choose("cpu.product.2", knobs,
                 [&] { return gemm_candidates(schedules.target(), bands.gemm_shape(band_tiles)); });

  const Dims& shape = product.node.type.shape;
  const Dims band = bands.band(band_tiles);
  const int64_t images = band[0];
  const int64_t rows = tile * band[1];
  for (int64_t image = 0; image < shape[0]; image += images) {
    for (int64_t row = 0; row < shape[1]; row += rows) {
      add_band(
          schedules, product, tile, tiling, {image, row, 0, 0},
          {std::min(images, shape[0] - image), std::min(rows, shape[1] - row), shape[2], shape[3]});
    }
  }
}

}  // namespace systola::cpu
