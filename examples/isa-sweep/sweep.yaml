# What is each optional feature worth? docs/features.md reads the answer.
base: edge16
models: [../sizing/person.onnx, ../sizing/scene.onnx, ../sizing/speech.onnx]
parameters:
  disable:
    - []
    - [shadow_weights]
    - [unaligned_reads]
    - [fused_residual]
    - [depthwise]
    - [matmul_t]
    - [matmul4]
    - [depthwise2d]
    - [depthwise, depthwise2d]
    - [mul_add]
    - [clamp]
    - [scale_max]
    - [scale_clamp]
    - [scale_add]
    - [scale_add_max]
    - [scale_add_clamp]
    - [sub_mul]
    - [exp_sub]
    - [sigmoid]
    - [leaky_relu]
    - [gated_clamp]
    - [sum_of_products]
    - [mul_mul]
    - [largest_size]
    # Fused instructions stand in for one another, so they are worth more together than apart.
    - [mul_add, clamp, scale_max, scale_clamp, scale_add, scale_add_max, scale_add_clamp, sub_mul,
       exp_sub, sigmoid, leaky_relu, gated_clamp, sum_of_products, mul_mul, largest_size]
