"""Files that other programs open: DICOM, NRRD and MP4."""
