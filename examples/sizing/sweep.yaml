# The guide's study: the least energy under 2 mm², with a deadline for each network.
base: edge16
models:
  - {file: person.onnx, constraints: {latency_ms: 0.4}}
  - {file: gesture.onnx, constraints: {latency_ms: 0.4}}
  - {file: anomaly.onnx, constraints: {latency_ms: 0.15}}
parameters:
  clock_mhz: 400
  array.rows: [8, 12, 16, 24]
  array.cols: [8, 16, 24, 32]
  vector.lanes: [4, 8]
  scratchpad.kib: [32, 64, 128]
  accumulator.kib: [8, 32]
  dram.bytes_per_cycle: [4, 8]
constraints: {area_mm2: 2}
objective: energy
