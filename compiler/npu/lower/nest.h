// Reshapes a kernel's loops into the form that instructions have: any outer axes, then y, x and
// channels. An instruction covers a tile of the last three, at one position of the others.
#pragma once

#include <optional>

#include "compiler/npu/kernel.h"
#include "compiler/npu/target.h"

namespace systola::npu {

// An axis whose outputs and inputs correspond one to one.
bool is_plain(const Nest& nest, int axis);
// An axis along which the weights change with the output position, as in a batched MatMul.
bool varies_weights(const Nest& nest, int axis);

// Cuts a plain axis in two, of which the inner has this size.
void split_axis(Nest& nest, int axis, int64_t inner);
// Channels stay last, and the weights do not vary along y or x.
void shape_for_matrix(Nest& nest);
// Channels become the axis that is most nearly contiguous. It is plain, or else reduced whole. A
// nest that reduces rows keeps them as its channels.
void shape_for_vector(Nest& nest);

struct TileSize {
  int64_t y = 1;
  int64_t x = 1;
  int64_t channels = 1;

  int64_t rows() const { return y * x; }
  // Over all the axes of a nest.
  Dims dims(int rank) const;
  bool operator==(const TileSize&) const = default;
};

// Of those that cover a tile.
int64_t count_parts(const TileSize& tile, const TileSize& part);

struct Box {
  Dims origin;
  Dims extent;

  TileSize size() const;
};

// The boxes of at most `tile` that cover `whole`, in row-major order.
std::vector<Box> cut(const Box& whole, const Dims& tile);
// How many of them cover a shape.
double count_boxes(const Dims& shape, const Dims& tile);
Box box_of(const Dims& shape);
Box box_around(Box a, const Box& b);

// The source positions from the first that some outputs read through some taps to the last.
int64_t reach(const graph::WindowAxis& window, int64_t outputs, int64_t taps);
// The elements from one pixel to the next, where an instruction reads `channels` of each in place.
int64_t pixel_stride(const Operand& source, int64_t channels);

// The part of the source that some outputs read through some taps, and the window with which an
// instruction reads it from address 0: densely once it is loaded, or with its own strides if it
// stays on chip.
struct Patch {
  Operand source;
  isa::Window window;
};
// The last axis of `taps` is the range of source channels.
Patch patch_for(const Nest& nest, const Box& outputs, const Box& taps);
// The room that the largest such patch takes on chip, or nothing if a window's fields could not
// describe it.
std::optional<TileSize> largest_patch(const Limits& limits, const Nest& nest,
                                      const TileSize& outputs, const TileSize& taps);

}  // namespace systola::npu
