// LaneSum of core/lanes.h: a sum in fixed point, which no order of terms can change.
package systola_sum_pkg;
  import systola_isa_pkg::*;
  import systola_float_pkg::*;

  typedef struct packed {
    logic        above;  // a NaN sets both
    logic        below;
    logic [63:0] total;
  } sum_t;

  function automatic void to_sum(float_t term, shift_t shift, output sum_t sum);
    /* verilator no_inline_task */
    scale_t scale;
    logic [63:0] whole;
    scale = scale_of(term) + scale_t'(shift);
    if (term.exponent == '1 || scale >= 11'sd39) begin
      sum = '{above: !term.sign, below: term.sign || is_nan(term), total: '0};
    end else begin
      whole = 64'(to_whole(significand_of(term), scale));
      sum   = '{above: 1'b0, below: 1'b0, total: term.sign ? -whole : whole};
    end
  endfunction

  function automatic sum_t add_sums(sum_t a, sum_t b);
    return '{above: a.above || b.above, below: a.below || b.below, total: a.total + b.total};
  endfunction

  function automatic float_t from_sum(sum_t sum, shift_t shift);
    /* verilator no_inline_task */
    if (sum.above && sum.below) return FloatNan;
    if (sum.above || sum.below) return with_sign(sum.below, FloatInfinity);
    return to_float(sum.total[63], sum.total[63] ? -sum.total : sum.total, -scale_t'(shift));
  endfunction
endpackage
