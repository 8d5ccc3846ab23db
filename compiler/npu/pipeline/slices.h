// A kernel cut down to a box of its results, and the box of another kernel's that it then reads.
#pragma once

#include <optional>

#include "compiler/npu/lower/nest.h"

namespace systola::npu {

bool fills_buffer(const KernelList& list, const Operand& result);
// Whether its weights are stored in one form for all its channels.
bool packs_whole_layer(const Target& target, const KernelList& list, const Kernel& kernel);

// The least box around this one that the kernel can compute by itself: whole groups of channels,
// and whole rows if it reduces them.
Box widened(const Target& target, const KernelList& list, const Kernel& kernel, Box box);

// Nothing if the box reads only padding, or has a single position of an axis that an argument cuts.
std::optional<Kernel> slice(const Kernel& kernel, const Box& box);

// A layout in the coordinates of the dense result that it reads.
struct Reading {
  Box box;
  Dims shape;
  Dims start;
  std::vector<Dims> steps;  // for each of its axes

  // The same elements, if only a box from `origin` on is stored, with this layout.
  Layout within(const Layout& stored, const Dims& origin) const;
};
// `written` must fill its buffer. Nothing if `reader` steps backwards.
std::optional<Reading> reading_of(const Layout& reader, const Layout& written);

// A dense layout of this shape, with its axes in the order that they have in `like`.
Layout dense_like(const Layout& like, const Dims& shape);

// Whether `later` may read what `earlier` writes.
bool depends_on(const Kernel& later, const Kernel& earlier);
// Whether they could run in either order.
bool are_independent(const Kernel& a, const Kernel& b);

// The terms of all its sums, or the number of its results if it is no product.
double volume(const Kernel& kernel);
// Roughly, and without a tiling.
double array_cycles(const Target& target, const MatrixKernel& kernel);

}  // namespace systola::npu
