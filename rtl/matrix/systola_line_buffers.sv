// Gives one column of the array the lines of its channel for `depthwise2d`. All cells of a row of
// taps see the same stream, and sums move down a cell a cycle, so each cell takes the pixel after
// that of the cell above. The next row of taps sees the line before, as much later as it is lower.
module systola_line_buffers
  import systola_isa_pkg::*;
  import systola_pkg::*;
(
    input  logic           clk_i,
    input  array_operand_t data_i,
    // That of each row of taps, when its stream has it.
    input  pixel_t         pixels_i [DepthwiseTapsY],
    output array_operand_t streams_o[DepthwiseTapsY]
);
  /* verilator no_inline_module */

  // The last row of taps passes nothing on, and it may be the only one.
  logic unused_last;

  assign unused_last  = ^{clk_i, pixels_i[DepthwiseTapsY-1]};
  assign streams_o[0] = data_i;

  for (genvar g = 1; g < DepthwiseTapsY; g++) begin : g_line
    array_operand_t line_q[LinePixels], above;
    pixel_t pixel;

    assign pixel = pixels_i[g-1];
    // What was never written stays out of the array.
    always_comb begin
      above = '0;
      for (int x = 0; x < LinePixels; x++) begin
        above |= pixel.valid && 32'(pixel.lines) >= g && 32'(pixel.column) == x ? line_q[x] : '0;
      end
    end
    for (genvar x = 0; x < LinePixels; x++) begin : g_pixel
      always_ff @(posedge clk_i) begin
        if (pixel.valid && 32'(pixel.column) == x) line_q[x] <= streams_o[g-1];
      end
    end
    systola_delay #(.Bits($bits(array_operand_t)), .Cycles(DepthwiseTapsX)) u_lower (
        .clk_i, .data_i(above), .data_o(streams_o[g]));
  end
endmodule
