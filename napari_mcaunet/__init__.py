"""napari-mcaunet: segment, correct and fine-tune MCA-UNet on chest CT and fundus photographs."""
