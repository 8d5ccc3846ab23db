// The input-stationary array: cell (r, c) holds depth r of a block's position c, and the weights of
// a channel a cycle move through. Each column collects its position's sums, until they fill a row of
// the accumulator.
module systola_input_array
  import systola_isa_pkg::*;
  import systola_pkg::*;
(
    input logic           clk_i,
    input logic           rst_ni,
    input logic           load_i,   // a tile of weights begins
    input logic           fresh_i,  // and new data comes with it, a position a cycle
    input array_operand_t data_i[Rows],
    input logic           transposed_i,
    // A row of the tile a cycle or, if transposed, a channel a cycle.
    input array_operand_t weights_i[LongSide],

    output accumulator_data_t sums_o
);
  /* verilator lint_off UNUSEDSIGNAL */
  logic [Rows+2*Cols-1:0] loads;
  /* verilator lint_on UNUSEDSIGNAL */
  logic [Rows+Cols-2:0] fresh;
  logic [Rows-1:0] transposed;
  array_operand_t [Cols-1:0] weight_line;
  array_sum_t [Cols-1:0] collected;
  logic [$bits(collected)-1:0] offered[Cols];

  systola_wave #(.Steps(Rows + 2 * Cols)) u_loads (.clk_i, .rst_ni, .now_i(load_i), .past_o(loads));
  systola_wave #(.Steps(Rows + Cols - 1)) u_fresh (
      .clk_i, .rst_ni, .now_i(fresh_i), .past_o(fresh));
  systola_wave #(.Steps(Rows)) u_transposed (
      .clk_i, .rst_ni, .now_i(HasMatmulT && transposed_i), .past_o(transposed));

  for (genvar r = 0; r < Rows; r++) begin : g_row
    array_operand_t data, skewed, serial, held[Cols], none[Cols];
    array_sum_t above[Cols], sums[Cols];

    if (r == 0) begin : g_top
      assign above = '{default: '0};
    end else begin : g_below
      assign above = g_row[r-1].sums;
    end
    assign held = '{default: data};
    assign none = '{default: '0};

    systola_delay #(.Bits(2 * $bits(array_operand_t)), .Cycles(r)) u_skew (
        .clk_i, .data_i({data_i[r], weights_i[r]}), .data_o({data, skewed}));
    systola_serialiser #(.Length(Cols)) u_weights (
        .clk_i, .load_i(loads[r]), .line_i(weight_line), .operand_o(serial));

    // The cells are those of the weight-stationary array, with the operands exchanged.
    systola_array_row u_row (
        .clk_i,
        .data_i          (HasMatmulT && transposed[r] ? skewed : serial),
        .diverts_i       ('0),
        .diverted_i      (none),
        .load_i          (fresh[r+:Cols]),
        .transposed_i    ('0),
        .row_weight_i    ('0),
        .column_weights_i(held),
        .sums_i          (above),
        .sums_o          (sums)
    );
  end

  for (genvar c = 0; c < Cols; c++) begin : g_column
    array_sum_t [Cols-2:0] earlier_q;
    array_sum_t [Cols-1:0] line;

    assign weight_line[c] = weights_i[c];
    assign line           = {g_row[Rows-1].sums[c], earlier_q};
    assign offered[c]     = loads[Rows+Cols+c] ? line : '0;
    assign sums_o[c]      = 32'($signed(collected[c]));
    always_ff @(posedge clk_i) earlier_q <= line[Cols-1:1];
  end

  systola_result_bus #(.Bits($bits(collected)), .Count(Cols)) u_bus (
      .clk_i, .offered_i(offered), .result_o(collected));
endmodule
