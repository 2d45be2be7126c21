extends: he
model:
  network_def::_target_: monai_ext.methods.LayerSum
metadata:
  description: ReLayNet's layer maps summed into surfaces, and fluid.
