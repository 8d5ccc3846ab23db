// One row of the systolic array. Data moves right and sums move down, a cell a cycle.
//
// A load token runs a cycle ahead of a tile's first data. Each cell takes its next weight into a
// shadow register as the token passes, and swaps it in as that data arrives, so tiles follow one
// another without a gap.
module systola_array_row
  import systola_isa_pkg::*;
  import systola_pkg::*;
(
    input  logic           clk_i,
    input  array_operand_t data_i,
    input  logic           load_i,
    input  logic           transposed_i,  // the token's weights come along the row, not the columns
    input  array_operand_t row_weight_i,
    input  array_operand_t column_weights_i[Cols],
    input  array_sum_t     sums_i          [Cols],
    output array_sum_t     sums_o          [Cols]
);
  // One copy of a row's code builds far faster than one for each row.
  /* verilator no_inline_module */

  logic [Cols-1:0] load, swap_q, transposed;
  logic [Cols-2:0] transposed_q;

  assign load       = {swap_q[Cols-2:0], load_i};
  assign transposed = {transposed_q, transposed_i};

  always_ff @(posedge clk_i) begin
    swap_q       <= load;
    transposed_q <= transposed[Cols-2:0];
  end

  for (genvar c = 0; c < Cols; c++) begin : g_cell
    array_operand_t data, shadow_q, weight_q, weight;

    if (c == 0) begin : g_edge
      assign data = data_i;
    end else begin : g_inner
      always_ff @(posedge clk_i) data <= g_cell[c-1].data;
    end

    assign weight = swap_q[c] ? shadow_q : weight_q;

    always_ff @(posedge clk_i) begin
      if (load[c]) shadow_q <= HasMatmulT && transposed[c] ? row_weight_i : column_weights_i[c];
      weight_q  <= weight;
      sums_o[c] <= sums_i[c] + array_sum_t'(data) * array_sum_t'(weight);
    end
  end
endmodule
