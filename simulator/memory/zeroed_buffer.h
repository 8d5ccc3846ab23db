// Memory that starts as zeros and, when it is large, costs nothing until it is touched.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

namespace systola::sim {

class ZeroedBuffer {
 public:
  // `purpose` is for the refusal when this machine cannot hold it: "scratchpad".
  ZeroedBuffer(int64_t size_bytes, std::string_view purpose);

  std::byte* data() { return data_.get(); }
  const std::byte* data() const { return data_.get(); }
  size_t size() const { return data_.get_deleter().size_bytes; }

 private:
  struct Release {
    size_t size_bytes;
    void operator()(std::byte* data) const;
  };
  std::unique_ptr<std::byte, Release> data_;
};

}  // namespace systola::sim
