name: napari-mcaunet
display_name: MCA-UNet
categories: [Segmentation, Annotation, Measurement, IO]
contributions:
  commands:
    - id: napari-mcaunet.review
      title: Segment and review lesions (MCA-UNet)
      python_name: napari_mcaunet.ui.panels.review:ReviewPanel
    - id: napari-mcaunet.worklist
      title: Worklist (MCA-UNet)
      python_name: napari_mcaunet.ui.panels.worklist:WorklistPanel
    - id: napari-mcaunet.finetune
      title: Fine-tune (MCA-UNet)
      python_name: napari_mcaunet.ui.panels.finetune:FineTunePanel
    - id: napari-mcaunet.read
      title: Read a chest CT or a fundus photograph
      python_name: napari_mcaunet.ui.plugin:get_reader
    - id: napari-mcaunet.write_labels
      title: Write labels on the source's grid
      python_name: napari_mcaunet.ui.plugin:write_layer
    - id: napari-mcaunet.write_probabilities
      title: Write probabilities on the source's grid
      python_name: napari_mcaunet.ui.plugin:write_layer
    - id: napari-mcaunet.ct_sample
      title: Chest CT sample
      python_name: napari_mcaunet.ui.plugin:ct_sample
    - id: napari-mcaunet.fundus_sample
      title: Fundus sample
      python_name: napari_mcaunet.ui.plugin:fundus_sample
  widgets:
    - command: napari-mcaunet.review
      display_name: Review
    - command: napari-mcaunet.worklist
      display_name: Worklist
    - command: napari-mcaunet.finetune
      display_name: Fine-tune
  menus:
    napari/layers/segment:
      - command: napari-mcaunet.review
      - command: napari-mcaunet.finetune
    napari/layers/annotate:
      - command: napari-mcaunet.worklist
  readers:
    - command: napari-mcaunet.read
      accepts_directories: true
      filename_patterns:
        ["*.dcm", "*.dicom", "*.ima", "*DICOMDIR", "*.nii", "*.nii.gz", "*.nrrd", "*.nhdr",
         "*.png", "*.jpg", "*.jpeg", "*.tif", "*.tiff", "*.bmp"]
  writers:
    - command: napari-mcaunet.write_labels
      display_name: Labels on the source's grid
      layer_types: [labels]
      filename_extensions: [".nii.gz", ".nii", ".seg.nrrd", ".nrrd", ".dcm", ".png", ".tif", ".tiff"]
    - command: napari-mcaunet.write_probabilities
      display_name: Probabilities on the source's grid
      layer_types: [image]
      filename_extensions: [".nii.gz", ".nii", ".tif", ".tiff"]
  sample_data:
    - command: napari-mcaunet.ct_sample
      key: ct
      display_name: Chest CT slice
    - command: napari-mcaunet.fundus_sample
      key: fundus
      display_name: Fundus photograph
