# The same MACs and SRAM in four.
base: edge16
cores: 4
dram: {device: lpddr4-2400}
