# The backbone, data, augmentation and budget that the methods of Islam et al. share.
model:
  size: narrow
  network_def: {_target_: null, names: "@boundary_names", size: "@size"}
  normalization: {_target_: monai_ext.transforms.StandardizeBScansd}
train:
  max_epochs: 30
  batch_size: 4
  crop: [496, 256]
  augmentation:
    - _target_: monai_ext.transforms.RandGeometryd
      size: "@crop"
      flip: 0.5
      axial_zoom: [0.75, 1.35]
      lateral_zoom: [0.65, 1.5]
      rotate: 0.15
      shear: 0.1
      tilt: 0.35
      translate: 160
      anchor: retina
    - {_target_: monai_ext.transforms.RandIntensityd, scale: 0.3, shift: 0.1, gamma: 1.6, noise: 0.07, prob: 0.6}
metadata:
  limits:
    - A baseline for comparing methods, with a narrow backbone and a short training. To measure eyes, use ordered_psdf.
    - Boundaries may cross, and there is no fluid mask.
  references: ["Islam et al. 2024, Uncertainty-aware retinal layer segmentation in OCT through probabilistic signed distance functions"]
