// One affine loop: an offset that grows by a stride for `count_i` steps. It then returns to zero by
// itself, so the next instruction can begin without a cycle to set it up.
module systola_loop #(
    parameter int CountBits  = 16,
    parameter int OffsetBits = 16
) (
    input  logic                  clk_i,
    input  logic                  rst_ni,
    input  logic [ CountBits-1:0] count_i,
    input  logic [OffsetBits-1:0] stride_i,
    input  logic                  advance_i,
    output logic                  last_o,
    output logic [OffsetBits-1:0] offset_o
);
  logic [CountBits-1:0] step_q;  // from 1

  assign last_o = step_q == count_i;

  always_ff @(posedge clk_i) begin
    if (!rst_ni || (advance_i && last_o)) begin
      step_q   <= CountBits'(1);
      offset_o <= '0;
    end else if (advance_i) begin
      step_q   <= step_q + 1'b1;
      offset_o <= offset_o + stride_i;
    end
  end
endmodule
