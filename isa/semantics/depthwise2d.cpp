// A depthwise product whose channel n runs down column n of the array, past a cell for each tap.
#include "core/error.h"
#include "isa/semantics/depthwise.h"

namespace systola::isa {
namespace {

void check_block(const Config& config, const Matrix& matrix) {
  const Window& window = matrix.data;
  if (window.taps_y > config.depthwise_taps_y || window.taps_x > config.depthwise_taps_x) {
    refuse("it has {} by {} taps, and the most are {} by {}", window.taps_y, window.taps_x,
           config.depthwise_taps_y, config.depthwise_taps_x);
  }
  if (window.taps_y > 1 && window.out_width > config.depthwise_width) {
    refuse("it has {} positions across, and its line buffers hold {}", window.out_width,
           config.depthwise_width);
  }
  if ((window.taps_y > 1 && window.out_height > 1 && window.ky_step != window.y_step) ||
      (window.taps_x > 1 && window.out_width > 1 && window.kx_step != window.x_step)) {
    refuse("its taps must be as far apart as its positions");
  }
  if (matrix.depth > kLongestTapRow)
    refuse("its depth is {}, and the most is {}", matrix.depth, kLongestTapRow);
}

}  // namespace

const MatrixSemantics kDepthwise2d{
    .suits =
        [](const ProductFacts& product) {
          return is_depthwise(product) && product.gains_from_tap_blocks;
        },
    .per_channel = true,
    .slides = true,
    .check = check_block,
    .execute = [](const Matrix& batch, int64_t tile,
                  Array& array) { add_depthwise(batch, tile, batch.depth, array); },
};

}  // namespace systola::isa
