// The figures of a technology table, under the keys of its file.
#pragma once

#include <functional>
#include <string>

#include "core/io/byte_stream.h"
#include "simulator/cost/cost.h"

namespace systola::sim {

struct Technology::State {
  std::string name;

  double int8_multiply_pj = 0;
  double int32_add_pj = 0;
  double float32_multiply_pj = 0;
  double float32_add_pj = 0;
  double float32_compare_pj = 0;
  double float32_convert_pj = 0;
  double float32_table_pj = 0;
  double register_bit_pj = 0;
  double sram_8kib_pj = 0;  // for 64 bits
  double sram_32kib_pj = 0;
  double sram_1mib_pj = 0;
  double dram_bit_pj = 0;
  double leakage_mw_per_mm2 = 0;

  double register_bit_um2 = 0;
  double gate_um2 = 0;
  double sram_bit_um2 = 0;

  // A table may leave these out.
  double lane_bit_pj = 0;
  double control_bit_pj = 0;
  double max_clock_mhz = 0;
  double sram_access_ns = 0.305;

  // As a file that has every entry, with its source.
  std::string text(const std::function<std::string(double State::*)>& source_of) const;

  // For another process of the same build.
  void write(ByteWriter& out) const;
  static Technology read(ByteReader& in);
};

}  // namespace systola::sim
