// One row of the output-stationary array. Data moves right and weights move down, a cell a cycle.
module systola_output_row
  import systola_isa_pkg::*;
  import systola_pkg::*;
(
    input  logic              clk_i,
    input  array_operand_t    data_i,
    input  logic [Cols-1:0]   fresh_i,  // these cells begin a sum
    input  array_operand_t    weights_i[Cols],
    output array_operand_t    weights_o[Cols],
    output accumulator_data_t sums_o
);
  /* verilator no_inline_module */

  for (genvar c = 0; c < Cols; c++) begin : g_cell
    array_operand_t left, data_q;
    logic signed [31:0] so_far;

    if (c == 0) begin : g_edge
      assign left = data_i;
    end else begin : g_inner
      assign left = g_cell[c-1].data_q;
    end

    assign so_far = fresh_i[c] ? '0 : sums_o[c];
    always_ff @(posedge clk_i) begin
      data_q       <= left;
      weights_o[c] <= weights_i[c];
      sums_o[c]    <= so_far + 32'(data_q) * 32'(weights_o[c]);
    end
  end
endmodule
