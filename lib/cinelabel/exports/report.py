"""A measurement as a DICOM structured report (TID 1500), marked as machine-made and unverified."""

from pathlib import Path

import numpy as np
from highdicom import UID, sr
from pydicom import Dataset, dcmread
from pydicom.sr.codedict import codes

from cinelabel.cine.cine import Cine
from cinelabel.exports.dicom import REQUIRED_EMPTY
from cinelabel.results import Length, Measurement

EDITABLE = "Cornerstone3DTools@^0.1.0:Length"  # the only tracking identifier that OHIF offers to edit
DEVICE_UID = "2.25.163582069203710486117428409715862244351"  # stands for this program


def why_no_report(result: Measurement, cine: Cine) -> str | None:
    if result.draft:
        return "The model is a draft."
    if not (cine.dicom and cine.dicom.instance_uid and cine.dicom.series_uid and cine.dicom.study_uid):
        return "A report must refer to a DICOM instance."
    if not any(length.unit == "mm" for length in result.measurements.values()):
        return "There is no length in millimetres."
    return None


def write_report(result: Measurement, cine: Cine, path: Path) -> None:
    """Only where `why_no_report` has no objection."""
    assert cine.path and not why_no_report(result, cine)
    source = dcmread(cine.path, stop_before_pixels=True, force=True)
    for keyword in REQUIRED_EMPTY:  # anonymisers delete these, and a report must copy them
        source.setdefault(keyword)
    device = sr.DeviceObserverIdentifyingAttributes(uid=DEVICE_UID, name="cinelabel", model_name=result.model)
    content = sr.MeasurementReport(
        observation_context=sr.ObservationContext(observer_device_context=sr.ObserverContext(codes.DCM.Device, device)),
        procedure_reported=codes.SCT.ImagingProcedure,
        imaging_measurements=[
            _group(name, one, source) for name, one in result.measurements.items() if one.unit == "mm"
        ],
    )
    report = sr.ComprehensiveSR(
        evidence=[source],
        content=content[0],
        series_instance_uid=UID(),
        series_number=9001,
        sop_instance_uid=UID(),
        instance_number=1,
        manufacturer="cinelabel",
        series_description="cinelabel: machine-made, for research",
        specific_character_set="ISO_IR 192",
    )
    report.save_as(path, enforce_file_format=True)


def _group(name: str, length: Length, source: Dataset) -> sr.MeasurementsAndQualitativeEvaluations:
    """DICOM counts frames from 1, and puts the first pixel's centre at (0.5, 0.5)."""
    frames = [length.frame + 1] if "NumberOfFrames" in source else None
    image = sr.SourceImageForRegion(source.SOPClassUID, source.SOPInstanceUID, frames)
    line = sr.CoordinatesForMeasurement("POLYLINE", np.array(length.points) + 0.5, image)
    group = sr.MeasurementsAndQualitativeEvaluations(
        tracking_identifier=sr.TrackingIdentifier(uid=UID(), identifier=EDITABLE),
        measurements=[
            sr.Measurement(codes.SCT.Length, length.value, codes.UCUM.Millimeter, referenced_coordinates=[line])
        ],
    )
    group[0].ContentSequence.append(sr.TextContentItem(codes.DCM.Comment, name, "CONTAINS"))
    return group
