# What every bundle shares. `model` goes into all three configs; `build.py` merges a method's recipe over this.
model:
  imports: [$from monai_ext.engines import prepare, $from monai_ext.engines import run]
  initialize: [$prepare()]
  bundle_root: .
  dataset_dir: null
  output_dir: out
  device: auto
  precision: auto
  compile: false
  guess_scale: false
  checkpoint: $str(@bundle_root) + '/models/model.pt'
  boundary_names: [ILM, RNFL-GCL, IPL-INL, INL-OPL, OPL-ONL, IS-OS, OS-RPE, BM]
  model_spacing: [3.87, 11.3]
  settings: null
  network_def: null
  to_model_grid:
    - _target_: monai_ext.transforms.RemovePaddingd
    - {_target_: monai_ext.transforms.ToModelGridd, spacing: "@model_spacing"}
  normalization: {_target_: monai_ext.transforms.NormalizeBScansd}
  preprocessing:
    _target_: Compose
    transforms:
      - _target_: monai_ext.transforms.LoadScand
      - {_target_: Compose, transforms: "@to_model_grid"}
      - "@normalization"
  inferer: {_target_: monai_ext.engines.BScanInferer, method: "@network_def", precision: "@precision"}
  postprocessing:
    _target_: Compose
    transforms:
      - _target_: monai_ext.transforms.ToSurfacesd
  segmenter:
    _target_: monai_ext.engines.Segmenter
    network: "@network_def"
    preprocessing: "@preprocessing"
    inferer: "@inferer"
    postprocessing: "@postprocessing"
    checkpoint: "@checkpoint"
    device: "@device"
    compile: "@compile"
    guess_scale: "@guess_scale"

# Shared by `evaluate` and `train`.
labelled:
  manifest: duke_dme
  use_mlflow: true
  mlflow_uri: null
  manifest_def: {_target_: monai_ext.data.manifest.Manifest, path: "@manifest", dataset_dir: "@dataset_dir"}
  tracker:
    _target_: monai_ext.engines.Tracker
    name: "@_meta_::name"
    output_dir: "@output_dir"
    uri: "@mlflow_uri"
    params: "$@settings.parameters(bundle=@_meta_::name, manifest_sha256=@manifest_def.sha256)"
    enabled: "@use_mlflow"

inference:
  imports: [$from monai_ext.engines import prepare, $from monai_ext.engines import run, $from monai_ext.engines import cohort_inputs]
  stack: false
  spacing: null
  eye: null
  fovea: null
  bscan_order: null
  sheet: null
  pattern: null
  export: null
  dataset:
    _target_: Dataset
    data: $cohort_inputs(@dataset_dir, stack=@stack, sheet=@sheet, pattern=@pattern) if @dataset_dir else []
  evaluator:
    _target_: monai_ext.engines.CohortEvaluator
    segmenter: "@segmenter"
    dataset: "@dataset"
    output_dir: "@output_dir"
    spacing: "@spacing"
    eye: "@eye"
    fovea: "@fovea"
    bscan_order: "@bscan_order"
    export: "@export"
  run: [$run('evaluator')]

evaluate:
  split: test
  evaluator:
    _target_: monai_ext.engines.ScoreEvaluator
    segmenter: "@segmenter"
    dataset: {_target_: monai_ext.engines.evaluator.scored_entries, manifest: "@manifest_def", split: "@split"}
    columns: $@manifest_def.columns
    val_handlers:
      - {_target_: monai_ext.engines.Progress, unit: scan}
      - {_target_: monai_ext.engines.OverlayWriter, output_dir: "@output_dir"}
      - {_target_: monai_ext.engines.ScoreWriter, output_dir: "@output_dir"}
      - "@tracker"
  run: [$run('evaluator')]

metadata:
  schema: https://github.com/Project-MONAI/MONAI-extra-test-data/releases/download/0.8.1/meta_schema_20240725.json
  version: 0.2.0
  changelog:
    0.2.0: Each boundary has its own reliability, and training writes a fast model for CPUs.
    0.1.0: First release.
  monai_version: 1.6.2
  pytorch_version: 2.15.0
  numpy_version: 2.6.0
  required_packages_version: {octlayers: 0.2.0, pytorch-ignite: 0.5.5}
  task: Retinal layer segmentation in OCT B-scans
  authors: The octlayers contributors
  copyright: Copyright the octlayers contributors
  eval_data: Duke DME subjects 1-5, against grader 1 on A-scans 134-633, with the evaluate config.
  data_type: OCT B-scans
  intended_use: Research only. This is not a medical device.
  network_data_format:
    inputs:
      image:
        type: image
        format: magnitude
        modality: OCT
        num_channels: 1
        spatial_shape: [8*n, 8*p]
        dtype: float32
        value_range: []
        is_patch_data: false
        channel_def: {"0": normalised B-scan}
    outputs:
      pred:
        type: image
        format: regression
        spatial_shape: ["*", "*"]
        dtype: float32
        value_range: []
        is_patch_data: false
