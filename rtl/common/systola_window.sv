// The address generator of MATRIX and VECTOR. It walks a window's positions and taps, in whichever
// order its engine advances them, and clips each read to the image.
module systola_window
  import systola_isa_pkg::*;
  import systola_pkg::*;
#(
    parameter bit Rewinds = 1'b0
) (
    input  logic       clk_i,
    input  logic       rst_ni,
    input  logic       load_i,
    // Only its counts are needed so early.
    /* verilator lint_off UNUSEDSIGNAL */
    input  window_t    load_window_i,
    /* verilator lint_on UNUSEDSIGNAL */
    input  window_t    window_i,  // the same, from the next cycle on
    // Each is down and across.
    input  logic [1:0] next_position_i,
    input  logic [1:0] next_tap_i,
    // If it `Rewinds`: the position after this cycle is marked, or is the one that was.
    input  logic       mark_i,
    input  logic       rewind_i,
    output logic [1:0] last_position_o,
    output logic [1:0] last_tap_o,

    // Asks for `size_i` bytes from byte `byte_i` of the pixel, in an image that is `shift_i`
    // further on. The access shows AddressCycles later. It is not valid, and empty, if all of it is
    // padding.
    input  bytes_t      shift_i,
    input  coordinate_t byte_i,
    input  span_t       size_i,
    output access_t     access_o
);
  coordinate_t position_line, position_column, tap_line, tap_column;

  if (Rewinds) begin : g_blocks
    systola_block_loop #(.Bits($bits(count_t)), .OffsetBits(CoordinateBits)) u_across (
        .clk_i, .load_i, .load_count_i(load_window_i.out_width), .count_i(window_i.out_width),
        .stride_i(coordinate_t'(window_i.x_step)), .advance_i(next_position_i[0]), .mark_i,
        .rewind_i, .last_o(last_position_o[0]), .offset_o(position_column));
    systola_block_loop #(.Bits($bits(count_t)), .OffsetBits(CoordinateBits)) u_down (
        .clk_i, .load_i, .load_count_i(load_window_i.out_height), .count_i(window_i.out_height),
        .stride_i(coordinate_t'(window_i.y_step)), .advance_i(next_position_i[1]), .mark_i,
        .rewind_i, .last_o(last_position_o[1]), .offset_o(position_line));
  end else begin : g_whole
    logic unused_marks;
    assign unused_marks = mark_i || rewind_i;
    systola_loop #(.Bits($bits(count_t))) u_across (
        .clk_i, .load_i, .load_count_i(load_window_i.out_width), .count_i(window_i.out_width),
        .advance_i(next_position_i[0]), .last_o(last_position_o[0]));
    systola_loop #(.Bits($bits(count_t))) u_down (
        .clk_i, .load_i, .load_count_i(load_window_i.out_height), .count_i(window_i.out_height),
        .advance_i(next_position_i[1]), .last_o(last_position_o[1]));
    systola_grid #(.Bits(CoordinateBits)) u_positions (
        .clk_i, .rst_ni, .advance_i(next_position_i), .last_i(last_position_o),
        .y_stride_i(coordinate_t'(window_i.y_step)), .x_stride_i(coordinate_t'(window_i.x_step)),
        .y_offset_o(position_line), .x_offset_o(position_column));
  end

  systola_loop #(.Bits($bits(line_count_t))) u_taps_across (
      .clk_i, .load_i, .load_count_i(load_window_i.taps_x), .count_i(window_i.taps_x),
      .advance_i(next_tap_i[0]), .last_o(last_tap_o[0]));
  systola_loop #(.Bits($bits(line_count_t))) u_taps_down (
      .clk_i, .load_i, .load_count_i(load_window_i.taps_y), .count_i(window_i.taps_y),
      .advance_i(next_tap_i[1]), .last_o(last_tap_o[1]));
  systola_grid #(.Bits(CoordinateBits)) u_taps (
      .clk_i, .rst_ni, .advance_i(next_tap_i), .last_i(last_tap_o),
      .y_stride_i(coordinate_t'(window_i.ky_step)), .x_stride_i(coordinate_t'(window_i.kx_step)),
      .y_offset_o(tap_line), .x_offset_o(tap_column));

  coordinate_t line, column;
  bytes_t address;

  assign line   = coordinate_t'(window_i.y_origin) + position_line + tap_line;
  assign column = coordinate_t'(window_i.x_origin) + position_column + tap_column + byte_i;

  systola_address #(.Bits($bits(bytes_t))) u_address (
      .clk_i, .base_i(bytes_t'(window_i.address) + shift_i), .offset_i(bytes_t'(column)),
      .index_i(bytes_t'(line)), .stride_i(window_i.pitch), .address_o(address));

  // Each number is that of the cycle in which it shows.
  coordinate_t line1_q, column1_q, room2_q;
  line_count_t height1_q;
  byte_count_t width1_q;
  span_t size1_q, size2_q, first2_q, first3_q, limit3_q;
  logic inside2_q, valid3_q, valid;

  assign valid = inside2_q && room2_q > 0 && first2_q < size2_q;
  assign access_o = '{valid: valid3_q, address: address, first: first3_q, limit: limit3_q};

  always_ff @(posedge clk_i) begin
    valid3_q <= valid;
    first3_q <= valid ? first2_q : '0;
    limit3_q <= !valid ? '0 : room2_q > coordinate_t'(size2_q) ? size2_q : span_t'(room2_q);

    inside2_q <= line1_q >= 0 && line1_q < coordinate_t'(height1_q) &&
        column1_q > -coordinate_t'(LineBytes);
    first2_q <= column1_q < 0 ? span_t'(-column1_q) : '0;
    room2_q <= coordinate_t'(width1_q) - column1_q;
    size2_q <= size1_q;

    line1_q <= line;
    column1_q <= column;
    height1_q <= window_i.height;
    width1_q <= window_i.width;
    size1_q <= size_i;
  end
endmodule
