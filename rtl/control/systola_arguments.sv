// Between fetch and dispatch: it holds an instruction that uses an argument register until its
// fields are known. Any other passes in the same cycle.
module systola_arguments
  import systola_isa_pkg::*;
  import systola_pkg::*;
(
    input  logic              clk_i,
    input  logic              rst_ni,
    input  arguments_t        arguments_i,
    input  logic              valid_i,
    input  logic              uses_arguments_i,
    input  engine_mask_t      target_i,
    // No layout fills the whole word.
    /* verilator lint_off UNUSEDSIGNAL */
    input  instruction_t      instruction_i,
    /* verilator lint_on UNUSEDSIGNAL */
    input  logic              take_i,
    output logic              valid_o,
    output engine_mask_t      skips_o,  // its engine, if it has nothing to do
    // The instruction's fields, as each engine reads them.
    output indexed_transfer_t transfer_o,
    output matrix_t           matrix_o,
    output vector_t           vector_o
);
  localparam int Body = $bits(header_t);
  localparam int Cycles = AffineCycles > 7 ? AffineCycles : 7;

  affines_t affines;
  amount_t fields[2];
  logic [1:0] skips;
  logic [Cycles:1] waited_q;  // bit i: for i cycles, or in the last, for as many or more
  logic starts;
  indexed_transfer_t transfer;
  matrix_t matrix;
  vector_t vector;

  assign affines  = affines_of(instruction_i[Body-1:0]);
  assign transfer = instruction_i[Body+:$bits(indexed_transfer_t)];
  assign matrix   = instruction_i[Body+:$bits(matrix_t)];
  assign vector   = instruction_i[Body+:$bits(vector_t)];
  assign starts   = valid_i && uses_arguments_i && waited_q == '0;
  assign valid_o  = valid_i && (!uses_arguments_i || waited_q[Cycles]);

  always_ff @(posedge clk_i) begin
    waited_q <= {waited_q[Cycles] || waited_q[Cycles-1], waited_q[Cycles-2:1], starts};
    if (waited_q[6]) skips_o <= skips != '0 ? target_i : '0;
    if (!rst_ni || take_i) {waited_q, skips_o} <= '0;
  end

  for (genvar i = 0; i < 2; i++) begin : g_affine
    amount_t given;
    logic is_matrix;
    assign is_matrix = target_i[EngineMatrix];
    always_comb begin
      unique case (affines[i].sets)
        AffineFieldDramAddress: given = amount_t'(transfer.transfer.dram_address);
        AffineFieldRunBytes: given = amount_t'(transfer.transfer.run_bytes);
        AffineFieldCount0: given = amount_t'(transfer.transfer.loops[0].count);
        AffineFieldCount1: given = amount_t'(transfer.transfer.loops[1].count);
        AffineFieldCount2: given = amount_t'(transfer.transfer.loops[2].count);
        AffineFieldOutHeight:
        given = is_matrix ? amount_t'(matrix.data.out_height) : amount_t'(vector.first.out_height);
        AffineFieldOutWidth:
        given = is_matrix ? amount_t'(matrix.data.out_width) : amount_t'(vector.first.out_width);
        AffineFieldDepth: given = amount_t'(matrix.depth);
        default: given = is_matrix ? amount_t'(matrix.channels) : amount_t'(vector.channels);
      endcase
    end
    systola_affine u_affine (
        .clk_i, .arguments_i,
        .phase_i ({waited_q[6:1], starts}),
        .affine_i(affines[i]),
        .field_i (given),
        .field_o (fields[i]),
        .skips_o (skips[i])
    );
  end

  always_comb begin
    {transfer_o, matrix_o, vector_o} = {transfer, matrix, vector};
    for (int i = 0; i < 2; i++) begin
      unique case (affines[i].sets)
        AffineFieldDramAddress: transfer_o.transfer.dram_address = dram_address_t'(fields[i]);
        AffineFieldRunBytes: transfer_o.transfer.run_bytes = byte_count_t'(fields[i]);
        AffineFieldCount0: transfer_o.transfer.loops[0].count = count_t'(fields[i]);
        AffineFieldCount1: transfer_o.transfer.loops[1].count = count_t'(fields[i]);
        AffineFieldCount2: transfer_o.transfer.loops[2].count = count_t'(fields[i]);
        AffineFieldOutHeight:
        {matrix_o.data.out_height, vector_o.first.out_height} = {2{count_t'(fields[i])}};
        AffineFieldOutWidth:
        {matrix_o.data.out_width, vector_o.first.out_width} = {2{count_t'(fields[i])}};
        AffineFieldDepth: matrix_o.depth = count_t'(fields[i]);
        AffineFieldChannels: {matrix_o.channels, vector_o.channels} = {2{count_t'(fields[i])}};
        default: ;
      endcase
    end
  end
endmodule
