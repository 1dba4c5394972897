!!python/object:confmesh_ns.studio.config.ConfmeshTrainerConfig
_target: !!python/name:nerfstudio.engine.trainer.Trainer ''
data: &id002 !!python/object/apply:pathlib.PosixPath
- scene
experiment_name: scene
gradient_accumulation_steps: {}
load_checkpoint: null
load_config: null
load_dir: null
load_scheduler: false
load_step: null
log_gradients: false
logging: !!python/object:nerfstudio.configs.base_config.LoggingConfig
  local_writer: !!python/object:nerfstudio.configs.base_config.LocalWriterConfig
    _target: !!python/name:nerfstudio.utils.writer.LocalWriter ''
    enable: true
    max_log_size: 10
    stats_to_track: !!python/tuple
    - !!python/object/apply:nerfstudio.utils.writer.EventName
      - Train Iter (time)
    - !!python/object/apply:nerfstudio.utils.writer.EventName
      - Train Rays / Sec
    - !!python/object/apply:nerfstudio.utils.writer.EventName
      - Test PSNR
    - !!python/object/apply:nerfstudio.utils.writer.EventName
      - Vis Rays / Sec
    - !!python/object/apply:nerfstudio.utils.writer.EventName
      - Test Rays / Sec
    - !!python/object/apply:nerfstudio.utils.writer.EventName
      - ETA (time)
  max_buffer_size: 20
  profiler: none
  relative_log_dir: !!python/object/apply:pathlib.PosixPath []
  steps_per_log: 10
machine: !!python/object:confmesh_ns.studio.config.ConfmeshMachineConfig
  device_type: cpu
  dist_url: auto
  machine_rank: 0
  num_devices: 1
  num_machines: 1
  seed: 42
max_num_iterations: 100
means_lr_decay: 0.02
method_name: confmesh
mixed_precision: false
optimizers:
  appearance:
    optimizer: !!python/object:confmesh_ns.studio.config.ConfmeshAdamConfig
      _target: &id001 !!python/name:torch.optim.adam.Adam ''
      eps: 1.0e-15
      fused: true
      lr: 0.001
      max_norm: null
      weight_decay: 0
    scheduler: null
  confidences:
    optimizer: !!python/object:confmesh_ns.studio.config.ConfmeshAdamConfig
      _target: *id001
      eps: 1.0e-15
      fused: true
      lr: 0.0022
      max_norm: null
      weight_decay: 0
    scheduler: null
  exposures:
    optimizer: !!python/object:confmesh_ns.studio.config.ConfmeshAdamConfig
      _target: *id001
      eps: 1.0e-15
      fused: true
      lr: 0.003
      max_norm: null
      weight_decay: 0
    scheduler: null
  features_dc:
    optimizer: !!python/object:confmesh_ns.studio.config.ConfmeshAdamConfig
      _target: *id001
      eps: 1.0e-15
      fused: true
      lr: 0.01
      max_norm: null
      weight_decay: 0
    scheduler: null
  features_rest:
    optimizer: !!python/object:confmesh_ns.studio.config.ConfmeshAdamConfig
      _target: *id001
      eps: 1.0e-15
      fused: true
      lr: 0.002
      max_norm: null
      weight_decay: 0
    scheduler: null
  means:
    optimizer: !!python/object:confmesh_ns.studio.config.ConfmeshAdamConfig
      _target: *id001
      eps: 1.0e-15
      fused: true
      lr: 0.15
      max_norm: null
      weight_decay: 0
    scheduler: null
  opacities:
    optimizer: !!python/object:confmesh_ns.studio.config.ConfmeshAdamConfig
      _target: *id001
      eps: 1.0e-15
      fused: true
      lr: 0.05
      max_norm: null
      weight_decay: 0
    scheduler: null
  quats:
    optimizer: !!python/object:confmesh_ns.studio.config.ConfmeshAdamConfig
      _target: *id001
      eps: 1.0e-15
      fused: true
      lr: 0.006
      max_norm: null
      weight_decay: 0
    scheduler: null
  scales:
    optimizer: !!python/object:confmesh_ns.studio.config.ConfmeshAdamConfig
      _target: *id001
      eps: 1.0e-15
      fused: true
      lr: 0.02
      max_norm: null
      weight_decay: 0
    scheduler: null
  sky:
    optimizer: !!python/object:confmesh_ns.studio.config.ConfmeshAdamConfig
      _target: *id001
      eps: 1.0e-15
      fused: true
      lr: 0.01
      max_norm: null
      weight_decay: 0
    scheduler: null
output_dir: !!python/object/apply:pathlib.PosixPath
- outputs
pipeline: !!python/object:confmesh_ns.studio.config.ConfmeshPipelineConfig
  _target: !!python/name:nerfstudio.pipelines.base_pipeline.VanillaPipeline ''
  datamanager: !!python/object:confmesh_ns.studio.config.ConfmeshDataManagerConfig
    _target: !!python/name:nerfstudio.data.datamanagers.full_images_datamanager.FullImageDatamanager ''
    cache_images: gpu
    cache_images_type: float32
    camera_res_scale_factor: 1.0
    data: *id002
    dataparser: !!python/object:confmesh_ns.studio.config.ConfmeshDataParserConfig
      _target: !!python/name:nerfstudio.data.dataparsers.base_dataparser.DataParser ''
      data: *id002
      downscale_factor: 1.0
      hold_out_every: 0
      max_image_size: 640
    eval_image_indices: !!python/tuple
    - 0
    eval_num_images_to_sample_from: -1
    eval_num_times_to_repeat_images: -1
    fps_reset_every: 100
    images_on_gpu: false
    masks_on_gpu: false
    max_thread_workers: null
    train_cameras_sampling_seed: 42
    train_cameras_sampling_strategy: random
  model: !!python/object:confmesh_ns.studio.config.ConfmeshModelConfig
    _target: !!python/name:nerfstudio.models.splatfacto.SplatfactoModel ''
    background_color: random
    camera_optimizer: !!python/object:nerfstudio.cameras.camera_optimizers.CameraOptimizerConfig
      _target: !!python/name:nerfstudio.cameras.camera_optimizers.CameraOptimizer ''
      mode: 'off'
      optimizer: null
      rot_l2_penalty: 0.001
      scheduler: null
      trans_l2_penalty: 0.01
    collider_params:
      far_plane: 6.0
      near_plane: 2.0
    color_corrected_metrics: false
    cull_alpha_thresh: 0.1
    cull_scale_thresh: 0.5
    cull_screen_size: 0.15
    densify_grad_thresh: 0.0008
    densify_size_thresh: 0.01
    density: !!python/object:confmesh_ns.settings.DensitySettings
      budget: 400
      clone_below: 0.01
      filter_size: 0.15
      gradient_threshold: 0.0002
      grow: true
      grow_from: 0.05
      grow_until: 0.7
      interval: 100
      max_footprints: 25.0
      move_in_pixels: true
      prune_opacity: 0.05
      prune_size: 0.1
      reset_opacity_at: !!python/tuple []
      rule: budget
      steer_by_confidence: true
    enable_collider: true
    eval_num_rays_per_chunk: 4096
    grid_shape: !!python/tuple
    - 16
    - 16
    - 8
    half_size_until: 0.3
    loss_coefficients:
      rgb_loss_coarse: 1.0
      rgb_loss_fine: 1.0
    losses: !!python/object:confmesh_ns.settings.LossSettings
      appearance: coarse
      colour_variance: 0.5
      confidence: true
      confidence_beta: 0.075
      confidence_from: 0.016666666666666666
      depth_normal: 0.1
      distortion: 100.0
      extent: 0.1
      geometry_from: 0.0
      multi_view: 1.2
      normal_variance: 0.05
      open_sky: 0.5
      sky: true
      smoothness: 0.04
      ssim: 0.2
      thickness: 1.2
    max_gauss_ratio: 10.0
    mesh: !!python/object:confmesh_ns.settings.MeshSettings
      min_views: 2
      pivots: surface
      rule: vote
    n_split_samples: 2
    num_downscales: 2
    num_random: 50000
    output_depth_during_training: false
    prompt: null
    random_init: false
    random_scale: 10.0
    rasterize_mode: classic
    refine_every: 100
    reset_alpha_every: 30
    resolution_schedule: 3000
    seeds: !!python/object:confmesh_ns.settings.SeedSettings
      fill_gaps: true
      share: 0.5
      stereo: true
    sh_degree: 2
    sh_degree_every: 0.03333333333333333
    sh_degree_interval: 1000
    split_screen_size: 0.05
    ssim_lambda: 0.2
    steps: 100
    stop_screen_size_at: 4000
    stop_split_at: 15000
    use_absgrad: true
    use_bilateral_grid: false
    use_scale_regularization: false
    warmup_length: 500
project_name: nerfstudio-project
prompt: null
relative_model_dir: !!python/object/apply:pathlib.PosixPath
- nerfstudio_models
save_only_latest_checkpoint: true
start_paused: false
steps_per_eval_all_images: 25000
steps_per_eval_batch: 0
steps_per_eval_image: 500
steps_per_save: 500
timestamp: format-1
use_grad_scaler: false
viewer: !!python/object:nerfstudio.configs.base_config.ViewerConfig
  camera_frustum_scale: 0.1
  default_composite_depth: true
  image_format: jpeg
  jpeg_quality: 75
  make_share_url: false
  max_num_display_images: 512
  num_rays_per_chunk: 32768
  quit_on_train_completion: true
  relative_log_filename: viewer_log_filename.txt
  websocket_host: 127.0.0.1
  websocket_port: null
  websocket_port_default: 7007
vis: viewer
