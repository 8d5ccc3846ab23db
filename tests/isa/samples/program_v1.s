# y = relu(0.5 * x W) for a 2x4 input and 4x3 weights. program_v1.npu is assembled from this.
.version 1
.hardware tiny8 dram.latency=20
.dram bytes=1024
.input x type=float32 shape=2x4 stored=int8 address=0 factor=16
.output y type=float32 shape=2x3 address=64
.constant weights type=int8 shape=4x3 address=128
.bytes 01 02 03  ff fe fd  00 01 00  7f 80 00

.layer dense kind=matmul macs=24 node=MatMul_0 node=Relu_1
  load run_bytes=8
  load dram_address=128 scratchpad_address=4096 run_bytes=12
  matmul wait.load=1 data.width=8 data.out_width=2 data.x_step=4 depth=4 channels=3 weight_address=4096 weight_stride=3 data_signed weight_signed
  scale_max(x=first, s=0.5, lo=0) wait.matrix=1 first.out_width=2 from_accumulator tile_channels=8 result.address=8192 result.x_stride=12 channels=3
  store wait.vector=1 dram_address=64 scratchpad_address=8192 run_bytes=24
