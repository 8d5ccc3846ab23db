// The offsets of two loops.
module systola_grid #(
    parameter int Bits = 16
) (
    input  logic            clk_i,
    input  logic            rst_ni,
    input  logic [1:0]      advance_i,  // of y and x
    input  logic [1:0]      last_i,
    input  logic [Bits-1:0] y_stride_i,
    input  logic [Bits-1:0] x_stride_i,
    output logic [Bits-1:0] y_offset_o,
    output logic [Bits-1:0] x_offset_o
);
  systola_offset #(.Bits(Bits)) u_x (
      .clk_i, .rst_ni, .advance_i(advance_i[0]), .last_i(last_i[0]), .stride_i(x_stride_i),
      .offset_o(x_offset_o));
  systola_offset #(.Bits(Bits)) u_y (
      .clk_i, .rst_ni, .advance_i(advance_i[1]), .last_i(last_i[1]),
      .stride_i(y_stride_i), .offset_o(y_offset_o));
endmodule
