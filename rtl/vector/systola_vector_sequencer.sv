// Turns a VECTOR instruction into a step a cycle. Before it evaluates a position it spends a cycle
// on each held operand that is out of date: per-row ones, then per-channel ones, then the bias. A
// `serial` instruction also spends one on its second stream, which without a fused residual takes
// the first stream's port and converters.
module systola_vector_sequencer
  import systola_isa_pkg::*;
  import systola_pkg::*;
(
    input  logic    clk_i,
    input  logic    rst_ni,
    output logic    ready_o,
    input  logic    start_i,
    input  vector_t fields_i,
    input  logic    uses_tables_i,

    output logic    busy_o,
    output logic    issued_o,

    // AddressCycles after a step is taken.
    output logic         valid_o,
    output vector_step_t step_o
);
  vector_t op_q;
  operand_mask_t stale_rows_q, stale_channels_q;  // whose registers are out of date
  logic stale_bias_q, second_held_q, restart_q, rows_outer_q;

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic operand_mask_t from(vector_t op, source_t source);
    for (int i = 0; i < Operands; i++) from[i] = op.operands[i].source == source;
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  operand_mask_t is_first, is_second;
  logic [Operands-1:0][31:0] values;

  assign is_first  = from(op_q, SourceFirst);
  assign is_second = from(op_q, SourceSecond);
  for (genvar i = 0; i < Operands; i++) begin : g_operand
    assign values[i] = op_q.operands[i].value;
  end

  // What this cycle does.
  operand_mask_t stale, hold;
  logic hold_row, hold_operand, hold_bias, streaming, read_second, fire;
  bytes_t held_address;

  always_comb begin
    hold_row     = stale_rows_q != '0;
    hold_operand = hold_row || stale_channels_q != '0;
    stale        = hold_row ? stale_rows_q : stale_channels_q;
    hold         = stale & -stale;
    hold_bias    = !hold_operand && stale_bias_q;
    streaming    = busy_o && !hold_operand && !stale_bias_q;
    read_second  = streaming && !second_held_q;
    fire         = streaming && (second_held_q || !op_q.serial);

    held_address = hold_operand ? '0 : op_q.bias_address;
    for (int i = 0; i < Operands; i++) begin
      if (hold[i]) held_address = held_address | bytes_t'(values[i]);
    end
  end

  logic next_group, next_position, ends_result, last;
  span_t lanes;
  access_t window;
  row_t accumulator_row;
  column_t column;
  bytes_t channel, position, second_address, result_address;

  systola_vector_loops u_loops (
      .clk_i, .rst_ni, .start_i, .fields_i, .uses_tables_i,
      .op_i             (op_q),
      .rows_outer_i     (rows_outer_q),
      .advance_i        (fire),
      .next_group_o     (next_group),
      .next_position_o  (next_position),
      .ends_result_o    (ends_result),
      .last_o           (last),
      .channel_o        (channel),
      .lanes_o          (lanes),
      .position_o       (position),
      .first_o          (window),
      .accumulator_row_o(accumulator_row),
      .accumulator_column_o(column),
      .second_address_o (second_address),
      .result_address_o (result_address)
  );

  function automatic access_t elements(logic is_read, bytes_t address, span_t count,
                                       element_t element);
    return '{
        valid: is_read, address: address, first: '0, limit: count << element_size_log2(element)};
  endfunction

  // The step, but for what the window and the accumulator's row add.
  typedef struct packed {
    vector_step_t known;
    logic         reads_window;
    bytes_t       held_offset;
  } partial_t;

  partial_t taken, late;
  access_t held, second;
  logic borrows, reads_first, keeps_totals;

  // A reduction that spans instructions keeps each channel in its own lane, even in narrow steps.
  assign keeps_totals =
      systola_lane_pkg::ReducesTables && (op_q.suspend || op_q.resume) && !op_q.across_channels;
  assign reads_first = fire && is_first != '0;
  assign borrows = !HasFusedResidual && read_second && !fire;
  assign held = elements(
      hold_operand || hold_bias, held_address, hold_row ? span_t'(1) : lanes, ElementFloat32);
  assign second = elements(
      read_second && is_second != '0, second_address,
      op_q.second_broadcast ? span_t'(1) : lanes, op_q.second.dtype);

  assign taken.reads_window = reads_first && !op_q.from_accumulator;
  assign taken.held_offset = borrows ? '0 : (hold_row ? position : channel) << 2;
  assign taken.known.first = borrows ? second : held;
  assign taken.known.second = HasFusedResidual ? second : '0;
  assign taken.known.accumulator = '{valid: reads_first && op_q.from_accumulator, row: '0};
  assign taken.known.column = column;
  assign taken.known.step = '{
      take_first: fire ? is_first : borrows ? is_second : hold,
      take_second: HasFusedResidual && read_second ? is_second : '0,
      take_immediate: fire ? from(op_q, SourceImmediate) : '0,
      immediates: values,
      take_bias: hold_bias,
      add_bias: fire && op_q.has_bias,
      first_type: borrows ? op_q.second.dtype : !fire ? ElementFloat32
          : op_q.from_accumulator ? ElementInt32 : op_q.first_type,
      first_zero_point: borrows ? op_q.second.zero_point : op_q.first_zero_point,
      first_broadcast: borrows ? op_q.second_broadcast : hold_row,
      present: lane_mask_t'(byte_mask('0, lanes)),
      second_type: op_q.second.dtype,
      second_zero_point: op_q.second.zero_point,
      second_broadcast: op_q.second_broadcast,
      fire: fire,
      restart: restart_q,
      across_channels: op_q.across_channels,
      sum_shift: op_q.sum_shift,
      first_total: keeps_totals ? lane_t'(channel) : '0,
      result: elements(fire && ends_result && !op_q.suspend, result_address,
                       op_q.across_channels ? span_t'(1) : lanes, op_q.result.dtype),
      result_type: op_q.result.dtype,
      result_zero_point: op_q.result.zero_point,
      stops: stops_of(op_q),
      last: fire && last
  };
  assign issued_o = fire && last;
  assign ready_o  = !busy_o || issued_o;

  always_ff @(posedge clk_i) begin
    busy_o           <= rst_ni && (start_i || !ready_o);
    stale_rows_q     <= next_position ? from(op_q, SourceRow) : stale_rows_q & ~hold;
    stale_channels_q <= next_group ? from(op_q, SourceChannel) : stale_channels_q & ~hold;
    stale_bias_q     <= next_group ? op_q.has_bias : stale_bias_q && !hold_bias;
    second_held_q    <= read_second && !fire;
    if (fire) restart_q <= ends_result && !keeps_totals;
    if (start_i) begin
      op_q             <= fields_i;
      restart_q        <= !fields_i.resume;
      rows_outer_q     <= from(fields_i, SourceRow) != '0 || fields_i.across_channels;
      stale_rows_q     <= from(fields_i, SourceRow);
      stale_channels_q <= from(fields_i, SourceChannel);
      stale_bias_q     <= fields_i.has_bias;
    end
  end

  systola_stages #(.data_t(partial_t), .Cycles(AddressCycles)) u_stages (
      .clk_i, .rst_ni, .valid_i(busy_o), .data_i(taken), .valid_o, .data_o(late));

  // An element is present only if all of its bytes are.
  logic [1:0] size_log2;

  assign size_log2 = element_size_log2(late.known.step.first_type);

  always_comb begin
    step_o                 = late.known;
    step_o.accumulator.row = accumulator_row;
    step_o.first.address   = late.known.first.address + late.held_offset;
    if (late.reads_window) begin
      step_o.first = window;
      step_o.step.present = lane_mask_t'(byte_mask(
          (window.first + (span_t'(1) << size_log2) - 1'b1) >> size_log2,
          window.limit >> size_log2));
    end
  end
endmodule
