"""DICOM: series in, SEG and SR out, and DICOMweb."""
