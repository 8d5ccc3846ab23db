// The loops of `depthwise2d` within a tile of channels. It reads each pixel once, line by line: a
// line is the positions across and then the further taps of the last one, and the lines are the
// taps down of the first position and then the further positions.
module systola_slide_sequencer
  import systola_isa_pkg::*;
  import systola_pkg::*;
(
    input  logic       clk_i,
    input  logic       start_i,
    input  logic       starts_sliding_i,
    output logic       slides_o,  // from the next cycle on, as are these three
    input  tap_t       taps_y_i,
    input  tap_t       taps_x_i,
    input  logic [7:0] row_lines_i,  // of weights, from a row of taps to the next

    input logic step_i,
    input logic next_pixel_i,
    input logic next_tile_i,

    // The window's loops, down and across.
    input  logic [1:0] last_position_i,
    input  logic [1:0] last_tap_i,
    output logic [1:0] next_position_o,
    output logic [1:0] next_tap_o,

    output pixel_t pixel_o,
    output logic   has_sums_o,     // the pixel is the first of a position's last row of taps
    output logic   has_weights_o,  // the array's row that loads in this step is a tap
    output bytes_t weight_line_o
);
  logic slides_q, beyond_q, ends_line;
  tap_t lines_q;
  logic [$bits(pixel_o.column)-1:0] column_q;

  assign slides_o = HasDepthwise2d && slides_q;
  assign ends_line = next_pixel_i && last_position_i[0] && last_tap_i[0];
  assign next_position_o = {
    ends_line && last_tap_i[1], next_pixel_i && (!last_position_i[0] || last_tap_i[0])
  };
  assign next_tap_o = {
    ends_line && (!last_tap_i[1] || last_position_i[1]), next_pixel_i && last_position_i[0]
  };
  assign pixel_o = '{valid: slides_o && next_pixel_i, lines: lines_q, column: column_q};
  assign has_sums_o = !beyond_q && last_tap_i[1];

  // The array's first rows have the newest line, and so the last row of taps.
  tap_t group_q, across_q, down;
  logic [10:0] line;

  assign down = taps_y_i - group_q - 1'b1;
  assign has_weights_o = group_q < taps_y_i && across_q < taps_x_i;
  assign line = 11'(down) * 11'(row_lines_i) + 11'(across_q);
  assign weight_line_o = bytes_t'(line);

  always_ff @(posedge clk_i) begin
    if (next_pixel_i) begin
      beyond_q <= last_position_i[0] && !last_tap_i[0];
      column_q <= ends_line ? '0 : column_q + 1'b1;
    end
    if (ends_line && !last_tap_i[1]) lines_q <= lines_q + 1'b1;
    if (step_i && group_q != '1) begin
      across_q <= across_q == tap_t'(DepthwiseTapsX - 1) ? '0 : across_q + 1'b1;
      if (across_q == tap_t'(DepthwiseTapsX - 1)) group_q <= group_q + 1'b1;
    end
    if (next_tile_i || start_i) {beyond_q, column_q, lines_q, group_q, across_q} <= '0;
    if (start_i) slides_q <= starts_sliding_i;
  end
endmodule
