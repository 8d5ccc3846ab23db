# The smallest NPU that gives a model of 135 million 4-bit weights 150 tokens a second.
models:
  - {file: decoder.onnx, weights: int4, prompt_length: 128, tokens: 8}
parameters:
  array.rows: [8, 16, 32]
  array.cols: [8, 16, 32]
  dram.bytes_per_cycle: [8, 16]
  scratchpad.kib: [64, 128, 256]
constraints: {tokens_per_second: 150, time_to_first_token_ms: 150}
objective: area
