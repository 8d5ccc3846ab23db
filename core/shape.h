// Shapes, and strided layouts over a flat array of elements.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace systola {

using Dims = std::vector<int64_t>;

// Refuses a shape whose size overflows.
int64_t element_count(const Dims& shape);
Dims dense_strides(const Dims& shape);
// "1x3x224x224", or "scalar".
std::string shape_text(const Dims& shape);
// Steps `index` to the next position of `shape` in row-major order; false once it wraps.
bool advance(Dims& index, const Dims& shape);

// Element `index` of a tensor lies at `offset + sum(index[d] * strides[d])`, in elements.
// Strides may be zero or negative. The stride of an axis of size 1 has no meaning.
struct Layout {
  Dims shape;
  Dims strides;
  int64_t offset = 0;

  static Layout dense(const Dims& shape);
  // Row-major without gaps, from any offset.
  bool is_dense() const;
  int64_t position(const Dims& index) const;
  Layout permuted(const Dims& permutation) const;
  // The box of size `extent` that starts at `origin`.
  Layout box(const Dims& origin, const Dims& extent) const;
  // Repeats axes of size 1. The rank stays.
  Layout broadcast(const Dims& to) const;

  bool operator==(const Layout&) const = default;
};

// `outer` addresses the elements of `inner` as if they were dense. Gives the one layout that reads
// the same elements from `inner`'s own array, where there is one.
std::optional<Layout> compose(const Layout& outer, const Layout& inner);

// Drops axes of size 1, and merges neighbouring axes where every layout allows it. All have one
// shape, before and after, and keep the order of their elements.
void collapse_axes(std::vector<Layout>& layouts);

// Copies elements between two layouts of one shape.
void copy_elements(const void* source, const Layout& from, void* target, const Layout& to,
                   int64_t element_bytes);

}  // namespace systola
