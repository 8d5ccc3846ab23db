// The loops of a VECTOR instruction over channel groups, positions and taps, and where the current
// step's streams lie. Groups are the outer loop, unless `rows_outer_i`.
module systola_vector_loops
  import systola_isa_pkg::*;
  import systola_pkg::*;
  import systola_lane_pkg::TableLanes;
(
    input logic    clk_i,
    input logic    rst_ni,
    input logic    start_i,
    input logic    uses_tables_i,  // then only the lanes that have tables work
    // The operands and flags are the sequencer's business.
    /* verilator lint_off UNUSEDSIGNAL */
    input vector_t fields_i,
    input vector_t op_i,  // the same, from the next cycle on
    /* verilator lint_on UNUSEDSIGNAL */
    input logic    rows_outer_i,
    input logic    advance_i,

    output logic next_group_o,
    output logic next_position_o,
    output logic ends_result_o,  // all terms of a result have been visited
    output logic last_o,

    output bytes_t  channel_o,
    output span_t   lanes_o,  // that have a channel
    output bytes_t  position_o,
    output column_t accumulator_column_o,
    output bytes_t  second_address_o,
    output bytes_t  result_address_o,

    // These show AddressCycles later.
    output access_t first_o,
    output row_t    accumulator_row_o
);
  typedef logic [31:0] number_t;

  // A group never spans two tiles of the accumulator, since it is read from one row.
  typedef struct packed {
    count_t        channels_left;
    column_count_t tile_left;
    span_t         width;  // unless it is the last
    logic          last_in_tile;
    logic          last;
  } group_t;

  function automatic logic fits(number_t channels, logic narrow);
    return narrow ? channels <= TableLanes : channels <= Lanes;
  endfunction

  function automatic group_t group_of(count_t channels_left, column_count_t tile_left,
                                      logic from_accumulator, logic narrow);
    logic last_in_tile, last;
    last_in_tile = from_accumulator && fits(number_t'(tile_left), narrow);
    last = fits(number_t'(channels_left), narrow) &&
        (!from_accumulator || number_t'(channels_left) <= number_t'(tile_left));
    return {channels_left, tile_left,
            last_in_tile ? span_t'(tile_left) : narrow ? span_t'(TableLanes) : span_t'(Lanes),
            last_in_tile, last};
  endfunction

  group_t group_q, first_group_q;
  logic narrow_q, last_tap, last_position;
  logic [1:0] last_in_grid, last_in_taps, advance_positions;
  logic [$bits(byte_or_row_t)-1:0] position_q;
  count_t channel_q;
  row_t tile_q;

  assign advance_positions = nested(next_position_o, last_in_grid[0]);

  assign last_position   = &last_in_grid;
  assign last_tap        = &last_in_taps;
  assign next_group_o    = advance_i && last_tap && (rows_outer_i || last_position);
  assign next_position_o = advance_i && last_tap && (!rows_outer_i || group_q.last);
  assign ends_result_o   = last_tap && (group_q.last || !op_i.across_channels);
  assign last_o          = last_tap && last_position && group_q.last;
  assign lanes_o         = group_q.last ? span_t'(group_q.channels_left) : group_q.width;

  always_ff @(posedge clk_i) begin
    if (start_i) begin
      narrow_q <= uses_tables_i;
      {group_q, first_group_q} <= {2{group_of(
          fields_i.channels, fields_i.tile_channels, fields_i.from_accumulator, uses_tables_i)}};
    end else if (next_group_o) begin
      group_q <= group_q.last ? first_group_q : group_of(
          group_q.channels_left - count_t'(group_q.width),
          group_q.last_in_tile ? op_i.tile_channels
                               : group_q.tile_left - column_count_t'(group_q.width),
          op_i.from_accumulator, narrow_q);
    end
    if (!rst_ni || (next_group_o && group_q.last)) begin
      {channel_q, accumulator_column_o, tile_q} <= '0;
    end else if (next_group_o) begin
      channel_q <= channel_q + count_t'(group_q.width);
      accumulator_column_o <=
          group_q.last_in_tile ? '0 : accumulator_column_o + column_t'(group_q.width);
      if (group_q.last_in_tile) tile_q <= tile_q + 1'b1;
    end
    if (!rst_ni || (next_position_o && last_position)) position_q <= '0;
    else if (next_position_o) position_q <= position_q + 1'b1;
  end

  assign channel_o  = bytes_t'(channel_q);
  assign position_o = bytes_t'(position_q);

  systola_address #(.Bits($bits(row_t))) u_row (
      .clk_i, .base_i(row_t'(op_i.first.address)), .offset_i(row_t'(position_q)), .index_i(tile_q),
      .stride_i(row_t'(op_i.first.out_height) * row_t'(op_i.first.out_width)),
      .address_o(accumulator_row_o));

  systola_window u_first (
      .clk_i, .rst_ni,
      .load_i         (start_i),
      .load_window_i  (fields_i.first),
      .window_i       (op_i.first),
      .next_position_i(advance_positions),
      .next_tap_i     (nested(advance_i, last_in_taps[0])),
      .mark_i         (1'b0),
      .rewind_i       (1'b0),
      .last_position_o(last_in_grid),
      .last_tap_o     (last_in_taps),
      .shift_i        ('0),
      .byte_i         (coordinate_t'(channel_q) << element_size_log2(op_i.first_type)),
      .size_i         (lanes_o << element_size_log2(op_i.first_type)),
      .access_o       (first_o)
  );

  bytes_t second_y, second_x, result_y, result_x;

  systola_grid #(.Bits($bits(bytes_t))) u_second (
      .clk_i, .rst_ni, .advance_i(advance_positions), .last_i(last_in_grid),
      .y_stride_i(op_i.second.y_stride), .x_stride_i(op_i.second.x_stride),
      .y_offset_o(second_y), .x_offset_o(second_x));
  systola_grid #(.Bits($bits(bytes_t))) u_result (
      .clk_i, .rst_ni, .advance_i(advance_positions), .last_i(last_in_grid),
      .y_stride_i(op_i.result.y_stride), .x_stride_i(op_i.result.x_stride),
      .y_offset_o(result_y), .x_offset_o(result_x));

  assign second_address_o = op_i.second.address + second_y + second_x +
      (op_i.second_broadcast ? '0 : channel_o << element_size_log2(op_i.second.dtype));
  assign result_address_o = op_i.result.address + result_y + result_x +
      (op_i.across_channels ? '0 : channel_o << element_size_log2(op_i.result.dtype));
endmodule
