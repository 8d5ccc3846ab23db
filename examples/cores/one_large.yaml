# 1,024 MACs in one core.
base: edge16
array: {rows: 32, cols: 32}
vector: {lanes: 32}
scratchpad: {kib: 1024}
accumulator: {kib: 256}
dram: {device: lpddr4-2400}
