// A RAM with one read port and one write port with byte enables. A read gives, in the next cycle,
// what the row held before that cycle's write. Replace this module to use a memory macro.
module systola_ram
  import systola_pkg::*;
#(
    parameter int Rows  = 2,
    parameter int Bytes = 4
) (
    input  logic                        clk_i,
    input  logic                        read_i,
    input  logic [index_bits(Rows)-1:0] read_row_i,
    output logic [       8*Bytes-1:0]   read_data_o,
    input  logic                        write_i,
    input  logic [index_bits(Rows)-1:0] write_row_i,
    input  logic [         Bytes-1:0]   write_mask_i,
    input  logic [       8*Bytes-1:0]   write_data_i
);
  logic [8*Bytes-1:0] rows_q[Rows];

  // Synthesis turns this choice back into byte enables. A write per byte would make Verilator
  // test every byte of every bank in every cycle.
  function automatic logic [8*Bytes-1:0] merged(logic [8*Bytes-1:0] old);
    for (int i = 0; i < Bytes; i++) begin
      merged[8*i+:8] = write_mask_i[i] ? write_data_i[8*i+:8] : old[8*i+:8];
    end
  endfunction

  always_ff @(posedge clk_i) begin
    if (read_i) read_data_o <= rows_q[read_row_i];
    if (write_i) rows_q[write_row_i] <= merged(rows_q[write_row_i]);
  end
endmodule
