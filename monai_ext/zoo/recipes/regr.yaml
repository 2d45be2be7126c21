extends: islam
model:
  network_def::_target_: monai_ext.methods.Regression
metadata:
  description: Direct regression of each boundary's row.
