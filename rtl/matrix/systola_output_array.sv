// The output-stationary array: cell (r, c) keeps the sum of a block's position r and channel c. A
// tile brings Rows of depth, as a position's data a cycle. Finished sums leave on their column's
// bus, a row a cycle, while the next block begins behind them.
module systola_output_array
  import systola_isa_pkg::*;
  import systola_pkg::*;
(
    input logic           clk_i,
    input logic           rst_ni,
    input array_operand_t data_i[Rows],
    input logic           load_i,      // a tile begins
    input logic           fresh_i,     // its sums' first
    input logic           finishes_i,  // or their last
    input logic           transposed_i,
    // A row a cycle or, if transposed, a column a cycle.
    input array_operand_t weights_i[LongSide],

    output accumulator_data_t sums_o
);
  /* verilator lint_off UNUSEDSIGNAL */
  logic [LongSide-1:0] loads;
  logic [Cols-1:0] transposed;
  logic [Rows+Cols-1:0] fresh;
  logic [2*Rows+Cols-1:0] finishes;
  array_operand_t [Rows-1:0] data_line, weight_line;
  array_operand_t top_weights[Cols];
  /* verilator lint_on UNUSEDSIGNAL */

  systola_wave #(.Steps(LongSide)) u_loads (.clk_i, .rst_ni, .now_i(load_i), .past_o(loads));
  systola_wave #(.Steps(Cols)) u_transposed (
      .clk_i, .rst_ni, .now_i(transposed_i), .past_o(transposed));
  systola_wave #(.Steps(Rows + Cols)) u_fresh (.clk_i, .rst_ni, .now_i(fresh_i), .past_o(fresh));
  systola_wave #(.Steps(2 * Rows + Cols)) u_finishes (
      .clk_i, .rst_ni, .now_i(finishes_i), .past_o(finishes));

  for (genvar r = 0; r < Rows; r++) begin : g_row
    array_operand_t data, above[Cols];
    /* verilator lint_off UNUSEDSIGNAL */
    array_operand_t weights[Cols];  // the last row passes none on
    /* verilator lint_on UNUSEDSIGNAL */
    accumulator_data_t sums;

    assign {data_line[r], weight_line[r]} = {data_i[r], weights_i[r]};
    if (r == 0) begin : g_top
      assign above = top_weights;
    end else begin : g_below
      assign above = g_row[r-1].weights;
    end

    systola_serialiser #(.Length(Rows)) u_data (
        .clk_i, .load_i(loads[r]), .line_i(data_line), .operand_o(data));
    systola_output_row u_row (
        .clk_i, .data_i(data), .fresh_i(fresh[r+1+:Cols]), .weights_i(above), .weights_o(weights),
        .sums_o(sums));
  end

  for (genvar c = 0; c < Cols; c++) begin : g_column
    array_operand_t skewed;
    logic [31:0] offered[Rows], bus;

    systola_delay #(.Bits($bits(array_operand_t)), .Cycles(c)) u_skew (
        .clk_i, .data_i(weights_i[c]), .data_o(skewed));
    if (HasMatmulT) begin : g_both_ways
      array_operand_t serial;
      systola_serialiser #(.Length(Rows)) u_weights (
          .clk_i, .load_i(loads[c]), .line_i(weight_line), .operand_o(serial));
      assign top_weights[c] = transposed[c] ? serial : skewed;
    end else begin : g_by_rows
      assign top_weights[c] = skewed;
    end

    for (genvar r = 0; r < Rows; r++) begin : g_cell
      assign offered[r] = finishes[Rows+1+r+c] ? g_row[r].sums[c] : '0;
    end
    systola_result_bus #(.Bits(32), .Count(Rows)) u_bus (
        .clk_i, .offered_i(offered), .result_o(bus));
    systola_delay #(.Bits(32), .Cycles(Cols - 1 - c)) u_straighten (
        .clk_i, .data_i(bus), .data_o(sums_o[c]));
  end
endmodule
