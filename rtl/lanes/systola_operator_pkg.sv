// The stages of the adder, the multiplier and the one-cycle operators.
/* verilator lint_off UNUSEDSIGNAL */  // a function reads only its own operators' bits of `op`
package systola_operator_pkg;
  import systola_float_pkg::*;
  import systola_lane_pkg::*;

  // A sum or a product on its way to the rounding stage.
  typedef struct packed {
    logic        nan;
    logic        infinite;
    logic        sign;
    scale_t      scale;
    logic [47:0] magnitude;
  } unrounded_t;

  // Three extra bits, the last of them sticky, round as the exact sum would.
  function automatic unrounded_t align_and_add(logic subtract, float_t a, float_t b);
    /* verilator no_inline_task */
    float_t addend, big, little;
    logic [7:0] distance;
    logic [53:0] shifted;
    logic [27:0] aligned, sum;
    logic opposed;
    addend   = with_sign(b.sign ^ subtract, b);
    opposed  = a.sign != addend.sign;
    big      = magnitude_of(a) < magnitude_of(b) ? addend : a;
    little   = magnitude_of(a) < magnitude_of(b) ? a : addend;
    distance = big.exponent - little.exponent;
    shifted  = {significand_of(little), 30'b0} >> (distance > 8'd30 ? 5'd30 : distance[4:0]);
    aligned  = {1'b0, shifted[53:28], shifted[27:0] != '0};
    sum      = {1'b0, significand_of(big), 3'b0} + (opposed ? -aligned : aligned);
    return '{
        nan: is_nan(big) || (opposed && is_infinite(little)),
        infinite: is_infinite(big),
        sign: big.sign && !(opposed && sum == '0),
        scale: scale_of(big) - 11'sd3,
        magnitude: 48'(sum)
    };
  endfunction

  // A sum below the normal range is exact, so gradual underflow would round nothing.
  function automatic float_t round_sum(unrounded_t sum);
    /* verilator no_inline_task */
    if (sum.nan) return FloatNan;
    if (sum.infinite) return with_sign(sum.sign, FloatInfinity);
    return to_float(sum.sign, 64'(sum.magnitude), sum.scale);
  endfunction

  function automatic unrounded_t multiply(float_t a, float_t b);
    /* verilator no_inline_task */
    logic infinite;
    infinite = is_infinite(a) || is_infinite(b);
    return '{
        nan: is_nan(a) || is_nan(b) || (infinite && (is_zero(a) || is_zero(b))),
        infinite: infinite,
        sign: a.sign ^ b.sign,
        scale: scale_of(a) + scale_of(b),
        magnitude: 48'(significand_of(a)) * 48'(significand_of(b))
    };
  endfunction

  function automatic float_t round_product(unrounded_t product);
    /* verilator no_inline_task */
    logic [47:0] bits;
    scale_t exponent;
    if (product.nan) return FloatNan;
    if (product.infinite) return with_sign(product.sign, FloatInfinity);
    bits     = product.magnitude[47] ? product.magnitude : product.magnitude << 1;
    exponent = product.scale + (product.magnitude[47] ? 11'sd174 : 11'sd173);
    if (!bits[47]) return with_sign(product.sign, '0);
    // IEEE 754 rounds a subnormal one bit earlier, which lifts this much into the normal range.
    if (exponent == '0 && bits[46:24] == '1) return {product.sign, 8'd1, 23'b0};
    return round_normal(product.sign, exponent, {bits[46:0], 16'b0});
  endfunction

  // To an integer: the `nearest`, or else `away` from zero, or else towards it.
  function automatic float_t round_to_integer(logic nearest, logic away, float_t x);
    logic [31:0] dropped, carry;
    if (x.exponent >= 8'd150) return x;
    if (x.exponent < 8'd127) begin
      return with_sign(x.sign, (nearest ? magnitude_of(x) > 32'h3f000000 : away && !is_zero(x))
                               ? FloatOne : '0);
    end
    dropped = 32'h7fffff >> 5'(x.exponent - 8'd127);
    carry   = nearest ? (dropped >> 1) + 32'((x & (dropped + 32'd1)) != '0) : away ? dropped : '0;
    return (x + carry) & ~dropped;
  endfunction

  // `op` has one bit set.
  function automatic float_t simple_operator(op_mask_t op, float_t a, float_t b, float_t c);
    /* verilator no_inline_task */
    logic below, unordered, equal;
    below     = rank_of(a) < rank_of(b);
    unordered = is_nan(a) || is_nan(b);
    if (op[OpMax]) return below ? b : a;
    if (op[OpMin]) return unordered ? FloatNan : below ? a : b;
    if (op[OpSelect]) return is_zero(a) ? c : b;
    if (op[OpAbs]) return magnitude_of(a);
    if (op[OpNeg]) return with_sign(!a.sign && !is_nan(a), a);
    if (op[OpFloor] || op[OpCeil] || op[OpRound]) begin
      return round_to_integer(op[OpRound], a.sign ? op[OpFloor] : op[OpCeil], a);
    end
    equal = a == b || (is_zero(a) && is_zero(b));
    if (unordered) return '0;
    if (equal) return op[OpEqual] || op[OpLessEqual] ? FloatOne : '0;
    return below && (op[OpLess] || op[OpLessEqual]) ? FloatOne : '0;
  endfunction
endpackage
/* verilator lint_on UNUSEDSIGNAL */
