// Brings one operand to the array's edge in three cycles: it reads the scratchpad, subtracts the
// zero point, and gives 0 for every byte that the access leaves out.
module systola_array_feed
  import systola_pkg::*;
#(
    parameter int Width = 2
) (
    input logic            clk_i,
    input logic            rst_ni,
    input access_t         access_i,
    input operand_format_t format_i,

    output access_t               read_o,
    input  logic [Width-1:0][7:0] read_data_i,

    output array_operand_t operands_o[Width]
);
  operand_format_t reading_q, arriving_q;
  logic [Width-1:0] present_q;

  always_ff @(posedge clk_i) begin
    read_o <= access_i;
    if (!rst_ni) read_o.valid <= 1'b0;
    present_q  <= read_o.valid ? Width'(byte_mask(read_o.first, read_o.limit)) : '0;
    reading_q  <= format_i;
    arriving_q <= reading_q;
  end

  for (genvar i = 0; i < Width; i++) begin : g_byte
    array_operand_t code;
    assign code = {arriving_q.is_signed && read_data_i[i][7], read_data_i[i]};
    always_ff @(posedge clk_i) operands_o[i] <= present_q[i] ? code - arriving_q.zero_point : '0;
  end
endmodule
