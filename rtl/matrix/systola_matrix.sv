// MATRIX. A step that the sequencer takes in cycle t reaches the array's edge in t + 8 and is
// written to the accumulator in t + Rows + Cols + 9, or a cycle later through a result bus. Nothing
// on the way can stall. If the ISA file gives it a longer latency, the rest are stages behind the
// sequencer.
module systola_matrix
  import systola_isa_pkg::*;
  import systola_pkg::*;
(
    input  logic       clk_i,
    input  logic       rst_ni,
    output logic       ready_o,
    input  logic       start_i,
    input  semantics_t semantics_i,
    input  matrix_t    fields_i,
    output logic       issued_o,
    output logic       done_o,
    output logic       busy_o,

    output access_t                  data_read_o,
    input  logic [  8*DataBytes-1:0] data_i,
    output access_t                  weight_read_o,
    // The last byte of a sparse line may have bits to spare.
    /* verilator lint_off UNUSEDSIGNAL */
    input  logic [8*WeightBytes-1:0] weights_i,
    /* verilator lint_on UNUSEDSIGNAL */

    output row_access_t       update_o,
    output logic              accumulate_o,
    output accumulator_data_t sums_o  // two cycles after `update_o`
);
  localparam int FeedCycles = ReadCycles + 2;
  localparam int UpdateCycles = FeedCycles + Rows + Cols - 1 + int'(TakesBlocks);
  localparam int SequencerStages = MatrixLatencyCycles - (AddressCycles + UpdateCycles + 3);

  matrix_step_t addressed, step;
  logic is_addressed, valid;
  array_operand_t data[DataBytes], bytes[LongSide], weights[LongSide], lower_weights[Cols];

  systola_matrix_sequencer u_sequencer (
      .clk_i, .rst_ni, .ready_o, .start_i, .semantics_i, .fields_i, .busy_o, .issued_o,
      .valid_o(is_addressed), .step_o(addressed));

  systola_stages #(.data_t(matrix_step_t), .Cycles(SequencerStages)) u_stages (
      .clk_i, .rst_ni, .valid_i(is_addressed), .data_i(addressed), .valid_o(valid), .data_o(step));

  systola_array_feed #(.Width(DataBytes)) u_data (
      .clk_i, .rst_ni,
      .access_i   (only_if(valid, step.data)),
      .format_i   (step.data_format),
      .read_o     (data_read_o),
      .read_data_i(data_i),
      .operands_o (data)
  );

  systola_array_feed #(.Width(LongSide)) u_weights (
      .clk_i, .rst_ni,
      .access_i   (only_if(valid, step.weights)),
      .format_i   (step.weight_format),
      .read_o     (weight_read_o),
      .read_data_i(weights_i[8*LongSide-1:0]),
      .operands_o (bytes)
  );

  array_control_t control;
  array_control_t [FeedCycles-1:0] control_q;
  logic [Cols-1:0][1:0] places_q;

  assign control = valid ? step.control : '0;
  always_ff @(posedge clk_i) control_q <= rst_ni ? {control_q[FeedCycles-2:0], control} : '0;

  if (HasMatmulSparse) begin : g_places
    always_ff @(posedge clk_i) places_q <= weights_i[8*Cols+:2*Cols];
  end else begin : g_no_places
    assign places_q = '0;
  end

  pixel_t pixel;

  systola_delay #(.Bits($bits(pixel_t)), .Cycles(FeedCycles)) u_pixel (
      .clk_i,
      .data_i({valid && step.pixel.valid, step.pixel.lines, step.pixel.column}),
      .data_o(pixel)
  );

  localparam int PixelCycles = FeedCycles + TapRows + ShortSide;
  logic [$clog2(PixelCycles+1)-1:0] sliding_q;
  logic lines_clk;

  always_ff @(posedge clk_i) begin
    if (!rst_ni) sliding_q <= '0;
    else if (valid && step.pixel.valid) sliding_q <= $bits(sliding_q)'(PixelCycles);
    else if (sliding_q != '0) sliding_q <= sliding_q - 1'b1;
  end

  systola_clock_gate u_lines_gate (
      .clk_i, .enable_i(!rst_ni || sliding_q != '0), .clk_o(lines_clk));

  logic [$clog2(MatrixLatencyCycles+2)-1:0] in_flight_q;
  logic started_q, array_clk;

  always_ff @(posedge clk_i) begin
    started_q <= rst_ni && start_i;
    if (!rst_ni) in_flight_q <= '0;
    else if (started_q != done_o) in_flight_q <= done_o ? in_flight_q - 1'b1 : in_flight_q + 1'b1;
  end

  systola_clock_gate u_gate (.clk_i, .enable_i(!rst_ni || in_flight_q != '0), .clk_o(array_clk));

  systola_array u_array (
      .clk_i       (array_clk),
      .lines_clk_i (lines_clk),
      .rst_ni,
      .data_i      (data),
      .pixel_i     (pixel),
      .control_i   (control_q[FeedCycles-1]),
      .places_i    (places_q),
      .weights_i   (weights),
      .lower_weights_i(lower_weights),
      .sums_o
  );

  row_t update_row;
  logic [UpdateCycles-1:0] valid_q;
  logic [UpdateCycles+1:0] last_q;

  systola_delay #(.Bits($bits(row_t) + 1), .Cycles(UpdateCycles)) u_row (
      .clk_i,
      .data_i({step.sums.row, step.accumulate}),
      .data_o({update_row, accumulate_o})
  );

  always_ff @(posedge clk_i) begin
    valid_q <= rst_ni ? {valid_q[UpdateCycles-2:0], valid && step.sums.valid} : '0;
    last_q  <= rst_ni ? {last_q[UpdateCycles:0], valid && step.last} : '0;
  end

  assign update_o = '{valid: valid_q[UpdateCycles-1], row: update_row};
  assign done_o   = last_q[UpdateCycles+1];

  if (HasMatmul4) begin : g_nibbles
    logic [ReadCycles:0] words_q, codes_q;
    logic upper_valid, lower_valid;
    array_operand_t upper[Cols], lower[Cols];

    always_ff @(posedge clk_i) begin
      words_q <= rst_ni ? {words_q[ReadCycles-1:0], valid && step.words} : '0;
      codes_q <= rst_ni ? {codes_q[ReadCycles-1:0], valid && step.codes} : '0;
    end
    systola_nibble_feed u_nibbles (
        .clk_i        (array_clk),
        .rst_ni,
        .words_i      (words_q[ReadCycles]),
        .codes_i      (codes_q[ReadCycles]),
        .line_i       (weights_i[8*Cols-1:0]),
        .upper_valid_o(upper_valid),
        .upper_o      (upper),
        .lower_valid_o(lower_valid),
        .lower_o      (lower)
    );
    always_comb begin
      weights = bytes;
      for (int c = 0; c < Cols; c++) begin
        if (upper_valid) weights[c] = upper[c];
        lower_weights[c] = lower_valid ? lower[c] : bytes[c];
      end
    end
  end else begin : g_bytes
    logic unused_kinds;
    assign unused_kinds  = step.words || step.codes;
    assign weights       = bytes;
    assign lower_weights = '{default: '0};
  end
endmodule
