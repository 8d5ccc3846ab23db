// The four engines with their queues and the on-chip memories: all of a core but its fetch.
module systola_core
  import systola_isa_pkg::*;
  import systola_pkg::*;
(
    input  logic        clk_i,
    input  logic        rst_ni,
    input  logic        clear_i,
    input  logic        halt_i,
    input  logic        abort_i,
    output logic        idle_o,
    output fault_t      fault_o,
    output logic [31:0] fault_instruction_o,

    input  logic         valid_i,
    input  instruction_t instruction_i,
    input  engine_mask_t target_i,
    input  logic         uses_arguments_i,
    input  logic         awaits_i,
    input  arguments_t   arguments_i,
    output logic         take_o,

    output engine_mask_t dispatch_o,
    output engine_mask_t start_o,
    output engine_mask_t issued_o,  // for LOAD and STORE, a cycle early
    output engine_mask_t done_o,
    output engine_mask_t busy_o,

    output progress_t             progress_o,
    input  progress_t [Cores-1:0] progress_i,

    input  logic [63:0]        base_i,
    output axi_read_request_t  load_axi_o,
    input  axi_read_reply_t    load_axi_i,
    output axi_write_request_t store_axi_o,
    input  axi_write_reply_t   store_axi_i
);
  localparam int Body = $bits(header_t);
  // MATRIX and VECTOR have at most one instruction in flight for each cycle of their latency.
  localparam int MostInFlight = DmaDepth + MatrixLatencyCycles + VectorLatencyCycles +
      systola_lane_pkg::LongestExpression + systola_sum_pkg::ReducerCycles;
  typedef logic [$clog2(QueueDepth+MostInFlight)-1:0] pending_t;

  // An abort lets the bursts that have begun end, and then resets all that is here.
  logic load_quiet, store_quiet, flush_q, alive;

  always_ff @(posedge clk_i) flush_q <= abort_i && load_quiet && store_quiet;
  assign alive = rst_ni && !flush_q;

  /* verilator lint_off UNUSEDSIGNAL */
  header_t header;  // but for its affines
  /* verilator lint_on UNUSEDSIGNAL */
  semantics_t semantics;
  engine_mask_t full;
  pending_t [Engines-1:0] needs;
  logic met, illegal;
  logic [31:0] index;

  assign header    = instruction_i[Body-1:0];
  assign semantics = semantics_of(header.opcode);

  logic valid;
  indexed_transfer_t transfer_fields;
  matrix_t matrix_fields;
  vector_t vector_fields;
  // These are the engines' own, which see nothing of a skipped instruction.
  engine_mask_t start, issued, done;
  engine_mask_t skips, skipped, skipped_q;

  always_ff @(posedge clk_i) skipped_q <= skipped;
  assign done_o   = done | skipped;
  assign issued_o = issued | skipped & DmaEngines | skipped_q & ~DmaEngines;

  systola_arguments u_arguments (
      .clk_i, .rst_ni(alive), .arguments_i, .valid_i, .uses_arguments_i, .target_i, .instruction_i,
      .take_i    (take_o),
      .valid_o   (valid),
      .skips_o   (skips),
      .transfer_o(transfer_fields),
      .matrix_o  (matrix_fields),
      .vector_o  (vector_fields)
  );

  systola_dispatch #(.pending_t(pending_t)) u_dispatch (
      .clk_i, .rst_ni(alive), .clear_i, .halt_i, .idle_o,
      .valid_i    (valid),
      .drains_i   (skips | engine_mask_t'(awaits_i) << EngineLoad),
      .waits_i    (header.waits),
      .target_i,
      .take_o,
      .illegal_o  (illegal),
      .index_o    (index),
      .full_i     (full),
      .push_o     (dispatch_o),
      .needs_o    (needs),
      .done_i     (done_o),
      .met_o      (met)
  );

  // Memories

  localparam int IndexPort = 0, DataPort = 1, WeightPort = 2;
  localparam int StorePort = 3, FirstPort = 4;
  localparam int Readers = HasFusedResidual ? 6 : 5;
  localparam int LoadPort = 0, ResultPort = 1;

  access_t reads[Readers], writes[2];
  line_t read_data[Readers], write_data[2];
  row_access_t update, accumulator_read;
  logic accumulate, scratchpad_conflict, accumulator_conflict;
  accumulator_data_t sums, accumulator_data;

  systola_scratchpad #(
      .Readers(Readers), .NarrowReaders(FirstPort), .Writers(2), .NarrowWriters(ResultPort)
  ) u_scratchpad (
      .clk_i, .rst_ni(alive),
      .read_i      (reads),
      .read_data_o (read_data),
      .write_i     (writes),
      .write_data_i(write_data),
      .conflict_o  (scratchpad_conflict)
  );

  systola_accumulator u_accumulator (
      .clk_i, .rst_ni(alive),
      .update_i    (update),
      .accumulate_i(accumulate),
      .sums_i      (sums),
      .read_i      (accumulator_read),
      .read_data_o (accumulator_data),
      .conflict_o  (accumulator_conflict)
  );

  // LOAD

  typedef struct packed {
    logic [31:0]       index;
    logic              awaits;
    logic              gather;
    indexed_transfer_t fields;
  } load_entry_t;

  load_entry_t load;
  logic load_ready, load_issued, load_done, bad_index, load_error, awaits, awaiting, awaited;
  logic [31:0] load_index_q;
  logic [8*BusBytes-1:0] loaded;

  systola_queue #(.fields_t(load_entry_t), .pending_t(pending_t)) u_load_queue (
      .clk_i, .rst_ni(alive),
      .push_i     (dispatch_o[EngineLoad]),
      .needs_i    (needs),
      .full_o     (full[EngineLoad]),
      .fields_i   ({index, awaits_i, semantics == SemanticsGather, transfer_fields}),
      .met_i      (met),
      .done_i     (done_o),
      .ready_i    (load_ready && !awaiting),
      .skips_i    (skips[EngineLoad]),
      .start_o    (start[EngineLoad]),
      .taken_o    (start_o[EngineLoad]),
      .skipped_o  (skipped[EngineLoad]),
      .fields_o   (load)
  );

  systola_load u_load (
      .clk_i, .rst_ni(alive),
      .ready_o     (load_ready),
      .start_i     (start[EngineLoad] && !awaits),
      .gather_i    (load.gather),
      .fields_i    (load.fields),
      .issued_o    (load_issued),
      .done_o      (load_done),
      .busy_o      (busy_o[EngineLoad]),
      .bad_index_o (bad_index),
      .bus_error_o (load_error),
      .abort_i,
      .quiet_o     (load_quiet),
      .base_i,
      .axi_o       (load_axi_o),
      .axi_i       (load_axi_i),
      .index_read_o(reads[IndexPort]),
      .index_data_i(read_data[IndexPort][31:0]),
      .write_o     (writes[LoadPort]),
      .write_data_o(loaded)
  );

  assign write_data[LoadPort] = line_t'(loaded);
  assign awaits = HasAwait && load.awaits;
  assign {issued[EngineLoad], done[EngineLoad]} = {load_issued || awaited, load_done || awaited};

  if (HasAwait) begin : g_await
    systola_await u_await (
        .clk_i, .rst_ni(alive), .clear_i, .halt_i, .progress_o, .progress_i,
        .start_i (start[EngineLoad] && awaits),
        .fields_i($bits(peer_t)'(load.fields)),
        .busy_o  (awaiting),
        .done_o  (awaited),
        .loaded_i(done_o[EngineLoad]),
        .stored_i(done_o[EngineStore])
    );
  end else begin : g_alone
    logic unused_progress;
    assign unused_progress = ^progress_i;
    assign {awaiting, awaited, progress_o} = '0;
  end

  always_ff @(posedge clk_i) begin
    if (start[EngineLoad]) load_index_q <= load.index;
  end

  // MATRIX

  typedef struct packed {
    semantics_t semantics;
    matrix_t    fields;
  } matrix_entry_t;

  matrix_entry_t matrix_entry;
  logic matrix_ready;

  systola_queue #(.fields_t(matrix_entry_t), .pending_t(pending_t)) u_matrix_queue (
      .clk_i, .rst_ni(alive),
      .push_i     (dispatch_o[EngineMatrix]),
      .needs_i    (needs),
      .full_o     (full[EngineMatrix]),
      .fields_i   ({semantics, matrix_fields}),
      .met_i      (met),
      .done_i     (done_o),
      .ready_i    (matrix_ready),
      .skips_i    (skips[EngineMatrix]),
      .start_o    (start[EngineMatrix]),
      .taken_o    (start_o[EngineMatrix]),
      .skipped_o  (skipped[EngineMatrix]),
      .fields_o   (matrix_entry)
  );

  systola_matrix u_matrix (
      .clk_i, .rst_ni(alive),
      .ready_o      (matrix_ready),
      .start_i      (start[EngineMatrix]),
      .semantics_i  (matrix_entry.semantics),
      .fields_i     (matrix_entry.fields),
      .issued_o     (issued[EngineMatrix]),
      .done_o       (done[EngineMatrix]),
      .busy_o       (busy_o[EngineMatrix]),
      .data_read_o  (reads[DataPort]),
      .data_i       (read_data[DataPort][8*DataBytes-1:0]),
      .weight_read_o(reads[WeightPort]),
      .weights_i    (read_data[WeightPort][8*WeightBytes-1:0]),
      .update_o     (update),
      .accumulate_o (accumulate),
      .sums_o       (sums)
  );

  // VECTOR

  typedef struct packed {
    opcode_t opcode;
    vector_t fields;
  } vector_entry_t;

  vector_entry_t vector_entry;
  logic vector_ready, bad_value;
  vector_data_t results, second_data;
  /* verilator lint_off UNUSEDSIGNAL */
  access_t second_read;  // goes nowhere without a fused residual
  /* verilator lint_on UNUSEDSIGNAL */

  if (HasFusedResidual) begin : g_second_port
    localparam int SecondPort = 5;
    assign reads[SecondPort] = second_read;
    assign second_data = read_data[SecondPort][32*Lanes-1:0];
  end else begin : g_no_second_port
    assign second_data = '0;
  end

  systola_queue #(.fields_t(vector_entry_t), .pending_t(pending_t)) u_vector_queue (
      .clk_i, .rst_ni(alive),
      .push_i     (dispatch_o[EngineVector]),
      .needs_i    (needs),
      .full_o     (full[EngineVector]),
      .fields_i   ({header.opcode, vector_fields}),
      .met_i      (met),
      .done_i     (done_o),
      .ready_i    (vector_ready),
      .skips_i    (skips[EngineVector]),
      .start_o    (start[EngineVector]),
      .taken_o    (start_o[EngineVector]),
      .skipped_o  (skipped[EngineVector]),
      .fields_o   (vector_entry)
  );

  systola_vector u_vector (
      .clk_i, .rst_ni(alive),
      .ready_o           (vector_ready),
      .start_i           (start[EngineVector]),
      .opcode_i          (vector_entry.opcode),
      .fields_i          (vector_entry.fields),
      .issued_o          (issued[EngineVector]),
      .done_o            (done[EngineVector]),
      .busy_o            (busy_o[EngineVector]),
      .stop_o            (bad_value),
      .first_read_o      (reads[FirstPort]),
      .first_data_i      (read_data[FirstPort][32*Lanes-1:0]),
      .second_read_o     (second_read),
      .second_data_i     (second_data),
      .accumulator_read_o(accumulator_read),
      .accumulator_data_i(accumulator_data),
      .write_o           (writes[ResultPort]),
      .write_data_o      (results)
  );

  assign write_data[ResultPort] = line_t'(results);

  logic [31:0] vectors_done_q;

  always_ff @(posedge clk_i) begin
    if (done_o[EngineVector]) vectors_done_q <= vectors_done_q + 1'b1;
    if (clear_i) vectors_done_q <= '0;
  end

  // STORE

  transfer_t store;
  logic store_ready, store_error;

  systola_queue #(.fields_t(transfer_t), .pending_t(pending_t)) u_store_queue (
      .clk_i, .rst_ni(alive),
      .push_i     (dispatch_o[EngineStore]),
      .needs_i    (needs),
      .full_o     (full[EngineStore]),
      .fields_i   (transfer_fields.transfer),
      .met_i      (met),
      .done_i     (done_o),
      .ready_i    (store_ready),
      .skips_i    (skips[EngineStore]),
      .start_o    (start[EngineStore]),
      .taken_o    (start_o[EngineStore]),
      .skipped_o  (skipped[EngineStore]),
      .fields_o   (store)
  );

  systola_store u_store (
      .clk_i, .rst_ni(alive),
      .ready_o    (store_ready),
      .start_i    (start[EngineStore]),
      .fields_i   (store),
      .issued_o   (issued[EngineStore]),
      .done_o     (done[EngineStore]),
      .busy_o     (busy_o[EngineStore]),
      .bus_error_o(store_error),
      .abort_i,
      .quiet_o    (store_quiet),
      .base_i,
      .axi_o      (store_axi_o),
      .axi_i      (store_axi_i),
      .read_o     (reads[StorePort]),
      .read_data_i(read_data[StorePort][8*BusBytes-1:0])
  );

  assign fault_o = bad_index ? FaultIndex : bad_value ? FaultValue : load_error ? FaultLoad
      : store_error ? FaultStore : illegal ? FaultInstruction
      : scratchpad_conflict || accumulator_conflict ? FaultConflict : FaultNone;
  assign fault_instruction_o =
      bad_index ? load_index_q : bad_value ? vectors_done_q : index;
endmodule
