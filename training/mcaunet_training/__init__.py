"""Training for MCA-UNet: data sets, augmentation, loss, loop, metrics, recipes and jobs."""
