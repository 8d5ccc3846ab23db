// Two nested affine loops, with x the inner one.
module systola_grid #(
    parameter int CountBits  = 16,
    parameter int OffsetBits = 16
) (
    input  logic                  clk_i,
    input  logic                  rst_ni,
    input  logic [ CountBits-1:0] y_count_i,
    input  logic [ CountBits-1:0] x_count_i,
    input  logic [OffsetBits-1:0] y_stride_i,
    input  logic [OffsetBits-1:0] x_stride_i,
    input  logic                  advance_i,
    output logic                  last_o,
    output logic [OffsetBits-1:0] y_offset_o,
    output logic [OffsetBits-1:0] x_offset_o
);
  logic last_x, last_y;

  assign last_o = last_x && last_y;

  systola_loop #(.CountBits(CountBits), .OffsetBits(OffsetBits)) u_x (
      .clk_i, .rst_ni,
      .count_i (x_count_i),
      .stride_i(x_stride_i),
      .advance_i,
      .last_o  (last_x),
      .offset_o(x_offset_o)
  );

  systola_loop #(.CountBits(CountBits), .OffsetBits(OffsetBits)) u_y (
      .clk_i, .rst_ni,
      .count_i  (y_count_i),
      .stride_i (y_stride_i),
      .advance_i(advance_i && last_x),
      .last_o   (last_y),
      .offset_o (y_offset_o)
  );
endmodule
