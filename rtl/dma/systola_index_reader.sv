// Reads a gather's indices from the scratchpad and turns each into an offset in its table, in three
// cycles: the read, the check, and the multiplication.
module systola_index_reader
  import systola_isa_pkg::*;
  import systola_pkg::*;
(
    input logic clk_i,
    input logic rst_ni,

    input logic          start_i,
    input bytes_t        address_i,
    input index_count_t  limit_i,
    input dram_address_t stride_i,
    input logic          next_i,

    output access_t     read_o,
    input  logic [31:0] read_data_i,

    output logic          busy_o,
    output dram_address_t offset_o,
    output logic          fault_o  // entry 0 stands in for a bad index, so that the bus stays legal
);
  logic reading_q, checking_q, scaling_q;
  bytes_t address_q;
  index_count_t limit_q;
  dram_address_t index_q, stride_q;
  logic [31:0] index;
  logic in_range;

  assign read_o   = '{valid: reading_q, address: address_q, first: '0, limit: span_t'(4)};
  assign index    = read_data_i[31] ? read_data_i + 32'(limit_q) : read_data_i;
  assign in_range = index < 32'(limit_q);
  assign fault_o  = checking_q && !in_range;
  assign busy_o   = reading_q || checking_q || scaling_q;

  always_ff @(posedge clk_i) begin
    {reading_q, checking_q, scaling_q} <= rst_ni ? {start_i || next_i, reading_q, checking_q} : '0;
    if (start_i) begin
      address_q <= address_i;
      limit_q   <= limit_i;
      stride_q  <= stride_i;
    end
    if (reading_q) address_q <= address_q + bytes_t'(4);
    if (checking_q) index_q <= in_range ? dram_address_t'(index) : '0;
    if (scaling_q) offset_o <= index_q * stride_q;
  end
endmodule
