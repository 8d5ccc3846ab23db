// The loops of a MATRIX instruction: batches, channel tiles, taps and depth tiles. Within a tile it
// reads a row of data and a row of weights a cycle, and moves on when both have ended and,
// without shadow weights, the array has drained. `matmul4` pauses before a tile for the words of
// any group that begins there, and reads every line a cycle before its turn. `depthwise2d`
// has one tile for all its taps.
//
// The other dataflows walk a block of the positions in each tile, and nest their loops otherwise:
//   output-stationary: batches, channel tiles, blocks, taps, depth tiles
//   input-stationary:  batches, blocks, taps, depth tiles, channel tiles
module systola_matrix_sequencer
  import systola_isa_pkg::*;
  import systola_pkg::*;
(
    input  logic       clk_i,
    input  logic       rst_ni,
    output logic       ready_o,
    input  logic       start_i,
    input  semantics_t semantics_i,
    input  matrix_t    fields_i,

    // One step, in each cycle from the one after the start to the one in which it has issued.
    output logic busy_o,
    output logic issued_o,

    // AddressCycles later.
    output logic         valid_o,
    output matrix_step_t step_o
);
  typedef logic [31:0] number_t;

  matrix_t op_q;
  logic transposed_q, depthwise_q, nibbles_q, sparse_q, first_tile_q, streamed_q, loaded_q;
  logic [$clog2(LongSide+1)-1:0] step_q;  // of the weights' load, where it stops
  count_t depth_q, channel_q;  // at which this tile begins
  count_t depth_left_q, channels_left_q;
  logic last_depth_q, last_channels_q, first_channels_q, sparse;
  bytes_t weight_row_q;  // tap * depth + depth_q, or the lines of nibbles so far
  logic [$clog2(WordLines+2)-1:0] pause_q;  // cycles until the tile's first step
  logic [index_bits(SpanTiles)-1:0] span_tile_q;  // tiles since the last words
  logic running_q, ends_span, reads_words, reads_codes;
  row_t tile_row_q, position_q, next_tile_row;

  number_t load_steps, step;
  span_t tile_width, full_depth, tile_depth, tile_lines, tile_channels;
  logic [1:0] last_in_grid, last_in_taps, advance_positions, advance_taps;
  logic last_position, last_tap, last_batch, starts_depthwise, starts_nibbles, starts_sliding;
  logic slides, has_sums, has_weights;
  pixel_t pixel;
  bytes_t tap_line;
  logic next_position, next_tile, next_depth, next_tap, ends_sums, next_channels, next_batch;
  logic ends_grid, ended_grid_q, last_block, starts_sparse, is_fresh;

  assign starts_sliding   = HasDepthwise2d && semantics_i == SemanticsDepthwise2d;
  assign starts_depthwise = starts_sliding || (HasDepthwise && semantics_i == SemanticsDepthwise);
  assign starts_nibbles   = HasMatmul4 && semantics_i == SemanticsMatmul4;
  assign starts_sparse    = HasMatmulSparse && semantics_i == SemanticsMatmulSparse;
  assign sparse           = HasMatmulSparse && sparse_q;
  assign ends_grid        = &last_in_grid && (!slides || &last_in_taps);
  assign last_position    = ends_grid || (TakesBlocks && step == BlockPositions - 1);
  assign last_block       = !TakesBlocks || (streamed_q ? ended_grid_q : ends_grid);
  assign last_tap         = slides || &last_in_taps;
  assign step             = number_t'(step_q);
  assign load_steps       = TakesBlocks ? (transposed_q == HoldsOutputs ? LongSide : BlockPositions)
                            : transposed_q ? Cols : nibbles_q ? HalfRows : Rows;
  assign tile_width       = depthwise_q ? span_t'(ShortSide) : span_t'(Cols);
  assign full_depth       = sparse ? span_t'(DataBytes) : span_t'(Rows);
  assign tile_depth       = last_depth_q ? span_t'(depth_left_q) : full_depth;
  assign tile_lines       = sparse ? tile_depth >> $clog2(SparseFactor) : tile_depth;
  assign tile_channels    = last_channels_q ? span_t'(channels_left_q) : tile_width;

  logic stepping, drained;

  if (HasShadowWeights) begin : g_no_drain
    assign stepping = running_q;
    assign drained  = TakesBlocks || streamed_q || last_position;
  end else begin : g_drain
    // A row of cells is free Cols - 1 cycles after its last data, and a column Rows - 1.
    localparam int LeadCycles = Rows > Cols ? Rows - Cols : 0;
    logic [$clog2(LongSide)-1:0] lead_q, rest_q;

    assign stepping = running_q && (!transposed_q || lead_q == $bits(lead_q)'(LeadCycles));
    assign drained  = streamed_q && rest_q == $bits(rest_q)'(Cols - 2);

    always_ff @(posedge clk_i) begin
      if (!stepping) lead_q <= lead_q + 1'b1;
      if (streamed_q && !drained) rest_q <= rest_q + 1'b1;
      if (next_tile || start_i) {lead_q, rest_q} <= '0;
    end
  end

  assign next_position = stepping && !streamed_q;
  assign next_tile     = stepping && drained && loaded_q;
  assign next_depth    = next_tile && (!HoldsInputs || last_channels_q);
  assign next_tap      = next_depth && last_depth_q;
  assign ends_sums     = next_tap && last_tap;
  assign next_channels = HoldsInputs ? next_tile : ends_sums && last_block;
  assign next_batch    = ends_sums && last_block && last_channels_q;
  assign issued_o      = next_batch && last_batch;
  assign ready_o       = !busy_o || issued_o;

  assign ends_span   = last_depth_q || number_t'(span_tile_q) == SpanTiles - 1;
  assign reads_words = nibbles_q && (pause_q > 1 || (next_tile && ends_span && !issued_o));
  assign reads_codes = nibbles_q && (pause_q == 1 || (next_tile && !ends_span) ||
                                     (stepping && step < HalfRows - 1));

  logic [1:0] slide_positions, slide_taps;
  logic slide_sums, slide_weights;

  systola_slide_sequencer u_slide (
      .clk_i,
      .start_i,
      .starts_sliding_i(starts_sliding),
      .slides_o        (slides),
      .taps_y_i        (tap_t'(op_q.data.taps_y)),
      .taps_x_i        (tap_t'(op_q.data.taps_x)),
      .row_lines_i     (8'(op_q.depth)),
      .step_i          (stepping),
      .next_pixel_i    (next_position),
      .next_tile_i     (next_tile),
      .last_position_i (last_in_grid),
      .last_tap_i      (last_in_taps),
      .next_position_o (slide_positions),
      .next_tap_o      (slide_taps),
      .pixel_o         (pixel),
      .has_sums_o      (slide_sums),
      .has_weights_o   (slide_weights),
      .weight_line_o   (tap_line)
  );

  assign advance_positions = slides ? slide_positions : nested(next_position, last_in_grid[0]);
  assign advance_taps = slides ? slide_taps : nested(next_tap, last_in_taps[0]);
  assign has_sums = next_position && (HoldsOutputs ? last_depth_q && last_tap : !slides || slide_sums);
  assign is_fresh = HoldsInputs ? first_channels_q || depthwise_q : first_tile_q;
  assign has_weights = slides ? slide_weights :
      step < (transposed_q || depthwise_q ? number_t'(tile_channels) : number_t'(tile_lines));

  bytes_t data_batch_offset, weight_batch_offset, weight_address;
  access_t window_access;

  systola_loop #(.Bits($bits(count_t))) u_batches (
      .clk_i, .load_i(start_i), .load_count_i(fields_i.batches), .count_i(op_q.batches),
      .advance_i(next_batch), .last_o(last_batch));
  systola_offset #(.Bits($bits(bytes_t))) u_data_batches (
      .clk_i, .rst_ni, .advance_i(next_batch), .last_i(last_batch),
      .stride_i(op_q.data_batch_stride), .offset_o(data_batch_offset));
  systola_offset #(.Bits($bits(bytes_t))) u_weight_batches (
      .clk_i, .rst_ni, .advance_i(next_batch), .last_i(last_batch),
      .stride_i(op_q.weight_batch_stride), .offset_o(weight_batch_offset));

  systola_window #(.Rewinds(TakesBlocks)) u_window (
      .clk_i, .rst_ni,
      .load_i         (start_i),
      .load_window_i  (fields_i.data),
      .window_i       (op_q.data),
      .next_position_i(advance_positions),
      .next_tap_i     (advance_taps),
      .mark_i         (ends_sums),
      .rewind_i       (next_tile && !ends_sums),
      .last_position_o(last_in_grid),
      .last_tap_o     (last_in_taps),
      .shift_i        (data_batch_offset),
      .byte_i         (depthwise_q ? coordinate_t'(channel_q) : coordinate_t'(depth_q)),
      .size_i         (depthwise_q ? tile_channels : tile_depth),
      .access_o       (window_access)
  );

  // A depthwise tile reads one row of weights again and again, and keeps only the diagonal.
  systola_address #(.Bits($bits(bytes_t))) u_weight_address (
      .clk_i,
      .base_i   (op_q.weight_address + weight_batch_offset),
      .offset_i (transposed_q ? weight_row_q : nibbles_q ? '0 : bytes_t'(channel_q)),
      .index_i  (slides ? tap_line : (transposed_q ? bytes_t'(channel_q) : weight_row_q) +
                 (depthwise_q || nibbles_q ? '0 : bytes_t'(step))),
      .stride_i (op_q.weight_stride),
      .address_o(weight_address)
  );

  // The step, but for its addresses in the scratchpad.
  matrix_step_t taken, late;

  assign taken = '{
      data: '{valid: next_position && (!HoldsInputs || is_fresh), default: '0},
      pixel: pixel,
      data_format: '{op_q.data_signed, op_q.data_zero_point},
      weights: '{
          valid: nibbles_q ? reads_words || reads_codes : stepping && has_weights,
          address: '0,
          first: depthwise_q && !slides ? span_t'(step) : '0,
          limit: depthwise_q && !slides ? span_t'(step + 1) : transposed_q ? tile_depth
                 : sparse ? span_t'(SparseLineBytes) : tile_channels
      },
      weight_format: '{op_q.weight_signed, op_q.weight_zero_point},
      words: reads_words,
      codes: reads_codes,
      control: '{
          load: stepping && step_q == '0,
          fresh: TakesBlocks && stepping && step_q == '0 && is_fresh,
          finishes: HoldsOutputs && step_q == '0 && has_sums,
          transposed: transposed_q,
          sparse: sparse
      },
      sums: '{valid: has_sums, row: op_q.accumulator_row + tile_row_q + position_q},
      accumulate: op_q.accumulate || (!HoldsOutputs && !first_tile_q),
      last: issued_o
  };

  systola_stages #(.data_t(matrix_step_t), .Cycles(AddressCycles)) u_stages (
      .clk_i, .rst_ni, .valid_i(busy_o), .data_i(taken), .valid_o, .data_o(late));

  always_comb begin
    step_o = late;
    step_o.data = only_if(late.data.valid, window_access);
    step_o.data.address &= ~bytes_t'(DataAlignmentBytes - 1);
    step_o.weights.address = weight_address;
  end

  function automatic logic fits(count_t left, logic is_depthwise, int tiles);
    return is_depthwise ? number_t'(left) <= tiles * ShortSide : number_t'(left) <= tiles * Cols;
  endfunction

  function automatic logic is_shallow(count_t left, logic is_sparse, int tiles);
    return is_sparse ? number_t'(left) <= tiles * DataBytes : number_t'(left) <= tiles * Rows;
  endfunction

  // The row of the next tile of channels' first sums.
  if (HoldsInputs) begin : g_block_rows
    row_t positions_q, block_row_q;

    assign next_tile_row = !last_channels_q ? tile_row_q + positions_q
        : !(last_depth_q && last_tap) ? block_row_q
        : last_block ? tile_row_q + position_q + row_t'(has_sums) : block_row_q + row_t'(Cols);
    // A tile takes at least two cycles, so the product is there when the first one ends.
    always_ff @(posedge clk_i) begin
      positions_q <= row_t'(op_q.data.out_height) * row_t'(op_q.data.out_width);
      if (ends_sums) block_row_q <= next_tile_row;
      if (start_i) block_row_q <= '0;
    end
  end else begin : g_tile_rows
    assign next_tile_row = tile_row_q + position_q + row_t'(has_sums);
  end

  always_ff @(posedge clk_i) begin
    busy_o <= rst_ni && (start_i || !ready_o);
    if (pause_q != '0) begin
      pause_q   <= pause_q - 1'b1;
      running_q <= pause_q == 1;
    end
    if (reads_words || reads_codes) weight_row_q <= weight_row_q + 1'b1;

    if (stepping && step < load_steps) begin
      step_q   <= step_q + 1'b1;
      loaded_q <= step >= load_steps - 2;
    end
    if (has_sums) position_q <= position_q + 1'b1;
    if (next_position) {streamed_q, ended_grid_q} <= {last_position, ends_grid};
    if (next_depth) begin
      depth_q      <= last_depth_q ? '0 : depth_q + count_t'(full_depth);
      depth_left_q <= last_depth_q ? op_q.depth : depth_left_q - count_t'(full_depth);
      last_depth_q <= last_depth_q ? slides || is_shallow(op_q.depth, sparse, 1)
                                   : is_shallow(depth_left_q, sparse, 2);
      first_tile_q <= ends_sums;
      span_tile_q  <= ends_span ? '0 : span_tile_q + 1'b1;
      if (!nibbles_q) weight_row_q <= ends_sums ? '0 : weight_row_q + bytes_t'(tile_lines);
      if (issued_o || (nibbles_q && ends_span)) running_q <= 1'b0;
      if (reads_words) pause_q <= $bits(pause_q)'(WordLines);
    end
    if (next_channels) begin
      channel_q       <= last_channels_q ? '0 : channel_q + count_t'(tile_width);
      channels_left_q <= last_channels_q ? op_q.channels : channels_left_q - count_t'(tile_width);
      last_channels_q <= last_channels_q ? fits(op_q.channels, depthwise_q, 1)
                                         : fits(channels_left_q, depthwise_q, 2);
      tile_row_q      <= next_tile_row;
      first_channels_q <= last_channels_q;
    end
    if (next_tile || start_i) {step_q, loaded_q, streamed_q} <= '0;
    if ((HoldsOutputs ? next_channels : next_tile) || start_i) position_q <= '0;
    if (start_i) begin
      op_q            <= fields_i;
      transposed_q    <= HasMatmulT && semantics_i == SemanticsMatmulT;
      depthwise_q     <= starts_depthwise;
      nibbles_q       <= starts_nibbles;
      sparse_q        <= starts_sparse;
      running_q       <= !starts_nibbles;
      pause_q         <= starts_nibbles ? $bits(pause_q)'(WordLines + 1) : '0;
      depth_left_q    <= fields_i.depth;
      last_depth_q    <= starts_sliding || is_shallow(fields_i.depth, starts_sparse, 1);
      channels_left_q <= fields_i.channels;
      last_channels_q <= fits(fields_i.channels, starts_depthwise, 1);
      {first_tile_q, first_channels_q} <= '1;
      {depth_q, weight_row_q, channel_q, tile_row_q, span_tile_q} <= '0;
    end
    if (!rst_ni) {running_q, pause_q} <= '0;
  end
endmodule
