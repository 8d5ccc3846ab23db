// Carries four of `matmul_sparse`'s depth across the rows of the array that share them. Each cell
// picks one by the place that came with its weight.
module systola_sparse_feed
  import systola_isa_pkg::*;
  import systola_pkg::*;
#(
    localparam int Kept = 4 / SparseFactor
) (
    input  logic                      clk_i,
    input  array_operand_t [     3:0] data_i,  // when the first of the rows takes its data
    input  logic [Kept-1:0][Cols-1:0] load_i,  // these cells take their next weight
    input  logic [Cols-1:0][     1:0] places_i,
    output array_operand_t            picked_o[Kept][Cols]
);
  /* verilator no_inline_module */

  // Entry i is that of i cycles ago.
  array_operand_t [3:0] data[Cols+Kept-1];

  assign data[0] = data_i;
  for (genvar i = 1; i < Cols + Kept - 1; i++) begin : g_stage
    systola_delay #(.Bits($bits(data_i)), .Cycles(1)) u_stage (
        .clk_i, .data_i(data[i-1]), .data_o(data[i]));
  end

  for (genvar r = 0; r < Kept; r++) begin : g_row
    for (genvar c = 0; c < Cols; c++) begin : g_cell
      logic [1:0] place, place_q;

      assign place = load_i[r][c] ? places_i[c] : place_q;
      assign picked_o[r][c] = data[r+c][place];
      always_ff @(posedge clk_i) place_q <= place;
    end
  end
endmodule
