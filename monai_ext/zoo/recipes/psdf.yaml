extends: islam
model:
  network_def::_target_: monai_ext.methods.ProbabilisticSDF
metadata:
  description: Probabilistic signed distance functions, with sigma read at the zero level.
