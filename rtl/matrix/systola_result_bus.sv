// Carries the one result that is offered, among zeros, across the array. It takes two cycles, so
// that no path spans more than a group of cells and their logic, however large the array is.
module systola_result_bus #(
    parameter int Bits  = 1,
    parameter int Count = 1
) (
    input  logic            clk_i,
    input  logic [Bits-1:0] offered_i[Count],
    output logic [Bits-1:0] result_o
);
  localparam int GroupSize = 8;
  localparam int Groups = (Count + GroupSize - 1) / GroupSize;

  logic [Groups-1:0][Bits-1:0] groups, groups_q;
  logic [Bits-1:0] result;

  always_comb begin
    groups = '0;
    result = '0;
    for (int i = 0; i < Count; i++) groups[i/GroupSize] |= offered_i[i];
    for (int g = 0; g < Groups; g++) result |= groups_q[g];
  end

  always_ff @(posedge clk_i) begin
    groups_q <= groups;
    result_o <= result;
  end
endmodule
