#include "core/shape.h"

#include <algorithm>
#include <cstring>

#include "core/arithmetic.h"

namespace systola {
namespace {

constexpr int64_t kTransposeBlock = 32;

// The two innermost axes of a copy.
struct Plane {
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t from_row = 0;
  int64_t from_column = 1;
  int64_t to_row = 0;
  int64_t to_column = 1;
};

template <int64_t Bytes>
void copy_plane(const std::byte* source, std::byte* target, const Plane& p) {
  if (p.from_column == 1 && p.to_column == 1) {
    for (int64_t r = 0; r < p.rows; ++r) {
      std::memcpy(target + r * p.to_row * Bytes, source + r * p.from_row * Bytes,
                  p.columns * Bytes);
    }
    return;
  }
  // Narrow strips keep a transposition's lines in the cache.
  for (int64_t strip = 0; strip < p.columns; strip += kTransposeBlock) {
    const int64_t end = std::min(p.columns, strip + kTransposeBlock);
    for (int64_t r = 0; r < p.rows; ++r) {
      for (int64_t c = strip; c < end; ++c) {
        std::memcpy(target + (r * p.to_row + c * p.to_column) * Bytes,
                    source + (r * p.from_row + c * p.from_column) * Bytes, Bytes);
      }
    }
  }
}

// Removes an axis from both layouts, giving its size and their strides.
void take_axis(std::vector<Layout>& both, size_t axis, int64_t& size, int64_t& from, int64_t& to) {
  size = both[0].shape[axis];
  from = both[0].strides[axis];
  to = both[1].strides[axis];
  for (Layout& layout : both) {
    layout.shape.erase(layout.shape.begin() + static_cast<ptrdiff_t>(axis));
    layout.strides.erase(layout.strides.begin() + static_cast<ptrdiff_t>(axis));
  }
}

// The index of a flat position. Only the first entry can pass its axis's size.
Dims digits(int64_t position, const Dims& shape) {
  Dims index(shape.size());
  for (size_t d = shape.size(); d-- > 1;) {
    index[d] = position % shape[d];
    position /= shape[d];
  }
  index[0] = position;
  return index;
}

}  // namespace

int64_t element_count(const Dims& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count = checked_mul(count, size);
  return count;
}

Dims dense_strides(const Dims& shape) {
  Dims strides(shape.size(), 1);
  for (size_t d = shape.size(); d-- > 1;) strides[d - 1] = checked_mul(strides[d], shape[d]);
  return strides;
}

std::string shape_text(const Dims& shape) {
  std::string text;
  for (const int64_t size : shape) text += (text.empty() ? "" : "x") + std::to_string(size);
  return shape.empty() ? "scalar" : text;
}

bool advance(Dims& index, const Dims& shape) {
  for (size_t d = shape.size(); d-- > 0;) {
    if (++index[d] < shape[d]) return true;
    index[d] = 0;
  }
  return false;
}

Layout Layout::dense(const Dims& shape) {
  return {shape, dense_strides(shape), 0};
}

bool Layout::is_dense() const {
  int64_t expected = 1;
  for (size_t d = shape.size(); d-- > 0;) {
    if (shape[d] != 1 && strides[d] != expected) return element_count(shape) == 0;
    expected *= shape[d];
  }
  return true;
}

int64_t Layout::position(const Dims& index) const {
  int64_t result = offset;
  for (size_t d = 0; d < shape.size(); ++d) result += index[d] * strides[d];
  return result;
}

Layout Layout::permuted(const Dims& permutation) const {
  Layout result{{}, {}, offset};
  for (const int64_t axis : permutation) {
    result.shape.push_back(shape.at(axis));
    result.strides.push_back(strides.at(axis));
  }
  return result;
}

Layout Layout::box(const Dims& origin, const Dims& extent) const {
  return {extent, strides, position(origin)};
}

Layout Layout::broadcast(const Dims& to) const {
  SYSTOLA_ASSERT(to.size() == shape.size());
  Layout result{to, strides, offset};
  for (size_t d = 0; d < shape.size(); ++d) {
    if (shape[d] == 1) result.strides[d] = 0;
  }
  return result;
}

// Each axis of `outer` must move `inner`'s index by a fixed amount, with no carry between axes.
std::optional<Layout> compose(const Layout& outer, const Layout& inner) {
  Layout result{outer.shape, Dims(outer.shape.size(), 0), inner.offset};
  std::vector<Layout> merged{inner};
  collapse_axes(merged);
  const Layout& source = merged[0];
  if (source.shape.empty() || element_count(outer.shape) == 0) return result;

  const Dims first = digits(outer.offset, source.shape);
  Dims lowest = first;
  Dims highest = first;
  result.offset = source.position(first);
  for (size_t d = 0; d < outer.shape.size(); ++d) {
    if (outer.shape[d] == 1) continue;
    const Dims second = digits(outer.offset + outer.strides[d], source.shape);
    for (size_t s = 0; s < first.size(); ++s) {
      const int64_t step = second[s] - first[s];
      (step < 0 ? lowest : highest)[s] += step * (outer.shape[d] - 1);
      result.strides[d] += step * source.strides[s];
    }
  }
  for (size_t s = 0; s < first.size(); ++s) {
    if (lowest[s] < 0 || highest[s] >= source.shape[s]) return std::nullopt;
  }
  return result;
}

void collapse_axes(std::vector<Layout>& layouts) {
  const Dims shape = layouts.front().shape;
  Dims merged;
  for (size_t d = 0; d < shape.size(); ++d) {
    if (shape[d] == 1) continue;
    const bool joins = !merged.empty() && std::ranges::all_of(layouts, [&](const Layout& layout) {
      return layout.strides[merged.size() - 1] == layout.strides[d] * shape[d];
    });
    if (!joins) merged.push_back(1);
    merged.back() *= shape[d];
    for (Layout& layout : layouts) layout.strides[merged.size() - 1] = layout.strides[d];
  }
  for (Layout& layout : layouts) {
    layout.shape = merged;
    layout.strides.resize(merged.size());
  }
}

void copy_elements(const void* source, const Layout& from, void* target, const Layout& to,
                   int64_t element_bytes) {
  SYSTOLA_ASSERT(from.shape == to.shape);
  if (element_count(from.shape) == 0) return;
  std::vector<Layout> both{from, to};
  collapse_axes(both);
  Plane plane;
  if (!both[0].shape.empty()) {
    take_axis(both, both[0].shape.size() - 1, plane.columns, plane.from_column, plane.to_column);
  }
  if (!both[0].shape.empty()) {
    // The rows are the axis along which the source is closest to contiguous.
    const Dims& strides = both[0].strides;
    const auto nearest = std::min_element(strides.rbegin(), strides.rend(),
                                          [](auto a, auto b) { return std::abs(a) < std::abs(b); });
    take_axis(both, strides.rend() - nearest - 1, plane.rows, plane.from_row, plane.to_row);
  }
  const auto copy = element_bytes == 1   ? copy_plane<1>
                    : element_bytes == 2 ? copy_plane<2>
                    : element_bytes == 4 ? copy_plane<4>
                                         : copy_plane<8>;
  Dims index(both[0].shape.size(), 0);
  do {
    copy(static_cast<const std::byte*>(source) + both[0].position(index) * element_bytes,
         static_cast<std::byte*>(target) + both[1].position(index) * element_bytes, plane);
  } while (advance(index, both[0].shape));
}

}  // namespace systola
