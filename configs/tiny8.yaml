# The smallest preset: for microcontroller-class models, and for quick RTL builds.
version: 1
clock_mhz: 1000
array: {rows: 8, cols: 8}
scratchpad: {kib: 32}
accumulator: {kib: 8}
vector: {lanes: 4}
dram: {bytes_per_cycle: 8, latency: 40}
