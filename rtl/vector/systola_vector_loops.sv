// The loops of a VECTOR instruction over channel groups, positions and taps, and where the current
// step's streams lie. Groups are the outer loop, unless `rows_outer_i`.
module systola_vector_loops
  import systola_isa_pkg::*;
  import systola_pkg::*;
(
    input logic    clk_i,
    input logic    rst_ni,
    // The operands and flags are the sequencer's business.
    /* verilator lint_off UNUSEDSIGNAL */
    input vector_t op_i,
    /* verilator lint_on UNUSEDSIGNAL */
    input logic    rows_outer_i,
    input logic    advance_i,

    output logic next_group_o,
    output logic next_position_o,
    output logic ends_result_o,  // all terms of a result have been visited
    output logic last_o,

    output bytes_t channel_o,
    output span_t  lanes_o,  // that have a channel
    output bytes_t position_o,

    output access_t first_o,
    output row_t    accumulator_row_o,
    output column_t accumulator_column_o,
    output bytes_t  second_address_o,
    output bytes_t  result_address_o
);
  typedef logic [31:0] number_t;

  logic last_tap, last_position, last_group, last_in_tile;
  logic [1:0] unused_last;
  number_t channels_left, tile_left, lanes;
  logic [$bits(byte_or_row_t)-1:0] position_q;
  count_t channel_q;
  row_t tile_row_q, positions;

  // A group never spans two tiles of the accumulator, since it is read from one row.
  always_comb begin
    channels_left = number_t'(op_i.channels) - number_t'(channel_q);
    tile_left     = number_t'(op_i.tile_channels) - number_t'(accumulator_column_o);
    last_in_tile  = op_i.from_accumulator && tile_left <= Lanes;
    lanes         = last_in_tile ? tile_left : Lanes;
    last_group    = channels_left <= lanes;
    lanes_o       = span_t'(last_group ? channels_left : lanes);
  end

  assign next_group_o    = advance_i && last_tap && (rows_outer_i || last_position);
  assign next_position_o = advance_i && last_tap && (!rows_outer_i || last_group);
  assign ends_result_o   = last_tap && (last_group || !op_i.across_channels);
  assign last_o          = last_tap && last_position && last_group;

  always_ff @(posedge clk_i) begin
    if (!rst_ni || (next_group_o && last_group)) begin
      {channel_q, accumulator_column_o, tile_row_q} <= '0;
    end else if (next_group_o) begin
      channel_q <= channel_q + count_t'(lanes);
      accumulator_column_o <= last_in_tile ? '0 : accumulator_column_o + column_t'(Lanes);
      if (last_in_tile) tile_row_q <= tile_row_q + positions;
    end
    if (!rst_ni || (next_position_o && last_position)) position_q <= '0;
    else if (next_position_o) position_q <= position_q + 1'b1;
  end

  assign positions         = row_t'(op_i.first.out_height) * row_t'(op_i.first.out_width);
  assign channel_o         = bytes_t'(channel_q);
  assign position_o        = bytes_t'(position_q);
  assign accumulator_row_o = row_t'(op_i.first.address) + tile_row_q + row_t'(position_q);

  systola_window u_first (
      .clk_i, .rst_ni,
      .window_i       (op_i.first),
      .next_position_i(next_position_o),
      .next_tap_i     (advance_i),
      .last_position_o(last_position),
      .last_tap_o     (last_tap),
      .shift_i        ('0),
      .byte_i         (coordinate_t'(channel_q) << element_size_log2(op_i.first_type)),
      .size_i         (lanes_o << element_size_log2(op_i.first_type)),
      .access_o       (first_o)
  );

  bytes_t second_y, second_x, result_y, result_x;

  systola_grid #(.CountBits($bits(count_t)), .OffsetBits($bits(bytes_t))) u_second (
      .clk_i, .rst_ni,
      .y_count_i (op_i.first.out_height),
      .x_count_i (op_i.first.out_width),
      .y_stride_i(op_i.second.y_stride),
      .x_stride_i(op_i.second.x_stride),
      .advance_i (next_position_o),
      .last_o    (unused_last[0]),
      .y_offset_o(second_y),
      .x_offset_o(second_x)
  );

  systola_grid #(.CountBits($bits(count_t)), .OffsetBits($bits(bytes_t))) u_result (
      .clk_i, .rst_ni,
      .y_count_i (op_i.first.out_height),
      .x_count_i (op_i.first.out_width),
      .y_stride_i(op_i.result.y_stride),
      .x_stride_i(op_i.result.x_stride),
      .advance_i (next_position_o),
      .last_o    (unused_last[1]),
      .y_offset_o(result_y),
      .x_offset_o(result_x)
  );

  assign second_address_o = op_i.second.address + second_y + second_x +
      (op_i.second_broadcast ? '0 : channel_o << element_size_log2(op_i.second.dtype));
  assign result_address_o = op_i.result.address + result_y + result_x +
      (op_i.across_channels ? '0 : channel_o << element_size_log2(op_i.result.dtype));
endmodule
