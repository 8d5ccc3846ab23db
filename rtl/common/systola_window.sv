// The address generator of MATRIX and VECTOR. It walks a window's positions and taps, in whichever
// order its engine advances them, and clips each read to the image.
module systola_window
  import systola_isa_pkg::*;
  import systola_pkg::*;
(
    input  logic    clk_i,
    input  logic    rst_ni,
    input  window_t window_i,
    input  logic    next_position_i,
    input  logic    next_tap_i,
    output logic    last_position_o,
    output logic    last_tap_o,

    // Asks for `size_i` bytes from byte `byte_i` of the pixel, in an image that is `shift_i`
    // further on.
    input  bytes_t      shift_i,
    input  coordinate_t byte_i,
    input  span_t       size_i,
    output access_t     access_o  // not valid, and empty, if all of it is padding
);
  coordinate_t position_line, position_column, tap_line, tap_column;

  systola_grid #(.CountBits($bits(count_t)), .OffsetBits(CoordinateBits)) u_positions (
      .clk_i, .rst_ni,
      .y_count_i (window_i.out_height),
      .x_count_i (window_i.out_width),
      .y_stride_i(coordinate_t'(window_i.y_step)),
      .x_stride_i(coordinate_t'(window_i.x_step)),
      .advance_i (next_position_i),
      .last_o    (last_position_o),
      .y_offset_o(position_line),
      .x_offset_o(position_column)
  );

  systola_grid #(.CountBits($bits(line_count_t)), .OffsetBits(CoordinateBits)) u_taps (
      .clk_i, .rst_ni,
      .y_count_i (window_i.taps_y),
      .x_count_i (window_i.taps_x),
      .y_stride_i(coordinate_t'(window_i.ky_step)),
      .x_stride_i(coordinate_t'(window_i.kx_step)),
      .advance_i (next_tap_i),
      .last_o    (last_tap_o),
      .y_offset_o(tap_line),
      .x_offset_o(tap_column)
  );

  coordinate_t line, column, first, limit;

  always_comb begin
    line   = coordinate_t'(window_i.y_origin) + position_line + tap_line;
    column = coordinate_t'(window_i.x_origin) + position_column + tap_column + byte_i;
    first  = column < 0 ? -column : '0;
    limit  = coordinate_t'(window_i.width) - column;
    if (limit > coordinate_t'(size_i)) limit = coordinate_t'(size_i);

    access_o.valid = line >= 0 && line < coordinate_t'(window_i.height) && first < limit;
    access_o.address =
        bytes_t'(window_i.address) + shift_i + bytes_t'(line) * window_i.pitch + bytes_t'(column);
    access_o.first = access_o.valid ? span_t'(first) : '0;
    access_o.limit = access_o.valid ? span_t'(limit) : '0;
  end
endmodule
