_FIX = (
    'Set fine_tune_checkpoint_type: "detection" in train_config (old configs: from_detection_checkpoint: '
    "true; CenterNet "
    'before mid-2021: "fine_tune").'
)
