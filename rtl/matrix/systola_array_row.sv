// One row of the systolic array. Data moves right and sums move down, a cell a cycle.
module systola_array_row
  import systola_isa_pkg::*;
  import systola_pkg::*;
(
    input  logic            clk_i,
    input  array_operand_t  data_i,
    input  logic [Cols-1:0] diverts_i,  // these cells take the data below, and not their neighbour's
    input  array_operand_t  diverted_i[Cols],
    input  logic [Cols-1:0] load_i,  // these cells take their next weight
    input  logic [Cols-1:0] transposed_i,  // and these from the row, not from their column
    input  array_operand_t  row_weight_i,
    input  array_operand_t  column_weights_i[Cols],
    input  array_sum_t      sums_i          [Cols],
    output array_sum_t      sums_o          [Cols]
);
  // One copy of a row's code builds far faster than one for each row.
  /* verilator no_inline_module */

  localparam bit Transposes = HasMatmulT && !HoldsInputs;

  for (genvar c = 0; c < Cols; c++) begin : g_cell
    localparam bit CanDivert = HasMatmulSparse || (HasDepthwise2d && c < ShortSide);
    array_operand_t left, data_q, weight_q;

    if (c == 0) begin : g_edge
      assign left = data_i;
    end else begin : g_inner
      assign left = g_cell[c-1].data_q;
    end

    always_ff @(posedge clk_i) begin
      data_q <= CanDivert && diverts_i[c] ? diverted_i[c] : left;
      if (load_i[c]) weight_q <= Transposes && transposed_i[c] ? row_weight_i : column_weights_i[c];
      sums_o[c] <= sums_i[c] + array_sum_t'(data_q) * array_sum_t'(weight_q);
    end
  end
endmodule
