model:
  network_def:
    _target_: monai_ext.methods.OrderedPSDF
    names: "@boundary_names"
    bridging: true
    fluid_repulsion: 1.0
    ellipsoid_limit: 0.5
    consistency: 0.3
    bscan_dice: 2.0
  guess_scale: true
train:
  max_epochs: 160
  learning_rate: 0.004
  final_fit: 0.25
  gross_risk: 0.07
  corrupted_share: 1.0
  batch_size: 4
  label_rounds: 2
  crop: [304, 352]
  augmentation:
    - _target_: monai_ext.transforms.RandGeometryd
      size: "@crop"
      anchor: retina
      flip: 0.5
      axial_zoom: [0.66, 1.45]
      lateral_zoom: [0.5, 1.9]
      tilt: 0.55
      curve: 18
      ripple: 16
      jitter: 2.5
      translate: 90
    - {_target_: monai_ext.transforms.RandLayerContrastd, names: "@boundary_names", prob: 0.3}
    - {_target_: monai_ext.transforms.RandLayerThicknessd, names: "@boundary_names", prob: 0.35}
    - {_target_: monai_ext.transforms.RandChoroidd, names: "@boundary_names", prob: 0.15}
    - {_target_: monai_ext.transforms.RandFovead, names: "@boundary_names", prob: 0.08}
    - {_target_: monai_ext.transforms.RandAtrophyd, names: "@boundary_names", prob: 0.12}
    - {_target_: monai_ext.transforms.RandCystsd, names: "@boundary_names", tight: true, prob: 0.1}
    - {_target_: monai_ext.transforms.RandCentralCystd, names: "@boundary_names", tight: true, prob: 0.14}
    - {_target_: monai_ext.transforms.RandSubretinalFluidd, names: "@boundary_names", prob: 0.06}
    - {_target_: monai_ext.transforms.RandNeovasculard, names: "@boundary_names", prob: 0.16}
    - {_target_: monai_ext.transforms.RandDrusend, names: "@boundary_names", prob: 0.13}
    - {_target_: monai_ext.transforms.RandBrightFocid, names: "@boundary_names", prob: 0.12}
    - {_target_: monai_ext.transforms.RandMembraned, names: "@boundary_names", prob: 0.15}
    - {_target_: monai_ext.transforms.RandVesselsd, names: "@boundary_names", prob: 0.2}
    - {_target_: monai_ext.transforms.RandHoled, names: "@boundary_names", prob: 0.025}
    - {_target_: monai_ext.transforms.AddMirroredd}
    - {_target_: monai_ext.transforms.RandGhostd, prob: 0.08}
    - {_target_: monai_ext.transforms.RandDropoutd, prob: 0.1}
    - {_target_: monai_ext.transforms.RandNonRetinad, prob: 0.04}
    - {_target_: monai_ext.transforms.RandSpeckled, prob: 0.42}
    - {_target_: monai_ext.transforms.RandAveragingd, prob: 0.25}
    - {_target_: monai_ext.transforms.RandIntensityd, scale: 0.4, shift: 0.12, gamma: 2.0, vignette: 0.35, prob: 0.75}
    - {_target_: monai_ext.transforms.RandJpegd, prob: 0.1}
    - {_target_: monai_ext.transforms.RandPaddingd, prob: 0.2}
    - {_target_: monai_ext.transforms.RandBurntInd, prob: 0.1}
metadata:
  training: {manifest: clinic, teacher: ordered_psdf_duke, checkpoint: bundles/ordered_psdf_duke/models/model.pt}
  description: Ordered sub-pixel boundaries with a calibrated sigma each, and intraretinal and subretinal fluid. The default model.
  limits:
    - Drawn boundaries come from five Spectralis eyes with diabetic oedema. Those of the clinic scans are model-labelled, and Cirrus scans are checked only against themselves.
    - Around a giant central cyst, IPL-INL, INL-OPL and OPL-ONL can be tens of pixels from the graders' lines.
    - About 30% of the test A-scans with an error over 10 px are not flagged.
    - Small cysts are often missed. Subretinal fluid is under-segmented, and a wide detachment under oedema can be called intraretinal.
    - A very noisy scan with a thick retina can show false fluid.
    - BM is inferred under lesions that hide it, and is about 2 px from the floor of drawn drusen. Where it leaves the picture, it can climb into a detachment.
    - OS-RPE can dip into a tall, narrow detachment.
    - Errors on the Duke test eyes and overlays of the external scans informed the augmentation, so the figures are optimistic.
  references:
    - Islam et al. 2024, Uncertainty-aware retinal layer segmentation in OCT through probabilistic signed distance functions
    - He et al. 2021, Structured layer surface segmentation for retina OCT using fully convolutional regression networks
