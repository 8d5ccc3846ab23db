# One large core or four small ones, behind one, two or four channels of LPDDR4?
models:
  - ../sizing/scene.onnx
  - {file: ../generation/decoder.onnx, weights: int4, prompt_length: 128, tokens: 8}
parameters:
  base: [one_large.yaml, four_small.yaml]
  dram.channels: [1, 2, 4]
