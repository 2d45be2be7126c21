extends: islam
model:
  network_def::_target_: monai_ext.methods.ProbabilisticRegression
metadata:
  description: Direct regression of each boundary's row and its sigma.
