extends: islam
model:
  network_def::_target_: monai_ext.methods.Pixelwise
metadata:
  description: Pixel-wise classification of boundaries, decoded by the column-wise maximum.
