// Turns `matmul4`'s lines into weights for both halves of the array. A line of codes takes a cycle
// longer than a line of bytes, so the sequencer reads it a cycle earlier.
module systola_nibble_feed
  import systola_isa_pkg::*;
  import systola_pkg::*;
(
    input logic                 clk_i,
    input logic                 rst_ni,
    input logic                 words_i,  // this line is the low or the high bytes of a group's words
    input logic                 codes_i,
    input logic [Cols-1:0][7:0] line_i,

    output logic           upper_valid_o,  // two cycles later
    output array_operand_t upper_o[Cols],
    output logic           lower_valid_o,  // and HalfRows after that
    output array_operand_t lower_o[Cols]
);
  localparam int Groups = WordLines / 2;

  logic [WordLines-1:0][Cols-1:0][7:0] words_q;  // the first line ends up lowest
  logic [HalfRows+1:0] valid_q;
  logic [index_bits(Groups)-1:0] groups[2];  // of each half's row

  assign {lower_valid_o, upper_valid_o} = {valid_q[HalfRows+1], valid_q[1]};
  always_ff @(posedge clk_i) begin
    if (words_i) words_q <= {line_i, words_q[WordLines-1:1]};
    valid_q <= rst_ni ? {valid_q[HalfRows:0], codes_i} : '0;
  end

  for (genvar h = 0; h < 2; h++) begin : g_half
    if (Groups == 1) begin : g_one_group
      assign groups[h] = '0;
    end else begin : g_groups
      // Every tile then follows its own words.
      logic [$clog2(WeightGroup)-1:0] row_q;
      always_ff @(posedge clk_i) begin
        if (codes_i) row_q <= 32'(row_q) == WeightGroup - 1 ? '0 : row_q + 1'b1;
        if (codes_i && 32'(row_q) == WeightGroup - 1 && 32'(groups[h]) != Groups - 1) begin
          groups[h] <= groups[h] + 1'b1;
        end
        if (words_i) begin
          row_q     <= $bits(row_q)'(h * HalfRows % WeightGroup);
          groups[h] <= index_bits(Groups)'(h * HalfRows / WeightGroup);
        end
      end
    end

    for (genvar c = 0; c < Cols; c++) begin : g_column
      logic [15:0] word;
      logic signed [4:0] centred_q;
      logic signed [11:0] factor_q;
      /* verilator lint_off UNUSEDSIGNAL */
      logic signed [15:0] exact;  // its fraction is dropped
      /* verilator lint_on UNUSEDSIGNAL */
      array_operand_t weight_q;

      assign word  = {words_q[2*groups[h]+1][c], words_q[2*groups[h]][c]};
      assign exact = 16'(centred_q) * 16'(factor_q) + 16'sd64;
      always_ff @(posedge clk_i) begin
        if (codes_i) {centred_q, factor_q} <= {5'(line_i[c][4*h+:4]) - 5'(word[3:0]), word[15:4]};
        if (valid_q[0]) weight_q <= exact[15:7];
      end
      if (h == 0) begin : g_upper
        assign upper_o[c] = weight_q;
      end else begin : g_lower
        systola_delay #(.Bits($bits(array_operand_t)), .Cycles(HalfRows)) u_wait (
            .clk_i, .data_i(weight_q), .data_o(lower_o[c]));
      end
    end
  end
endmodule
