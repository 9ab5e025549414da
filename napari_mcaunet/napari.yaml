name: napari-mcaunet
display_name: MCA-UNet
contributions: {}
