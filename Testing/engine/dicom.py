"""Writes int16 volumes with a diagonal affine as DICOM."""

import numpy as np
import pydicom


def _item(**tags):
    dataset = pydicom.Dataset()
    dataset.update(tags)
    return dataset


def _save(path, pixels, kind, **tags):
    sizes = {"Rows": pixels.shape[1], "Columns": pixels.shape[0], "BitsAllocated": 16, "BitsStored": 16, "HighBit": 15}
    gray = {"SamplesPerPixel": 1, "PixelRepresentation": 1, "PhotometricInterpretation": "MONOCHROME2"}
    names = {"SOPInstanceUID": pydicom.uid.generate_uid(), "StudyInstanceUID": "2.25.1", "SeriesInstanceUID": "2.25.2"}
    file = _item(Modality="MR", SOPClassUID=kind, PixelData=pixels.tobytes("F"), **sizes, **gray, **names, **tags)
    file.file_meta = pydicom.dataset.FileMetaDataset()
    file.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
    file.save_as(path, enforce_file_format=True)


def _geometry(volume, k):
    position = (volume.grid.to_ras((0, 0, k)) * [-1, -1, 1]).tolist()
    return {"ImagePositionPatient": position}, {"ImageOrientationPatient": [-1, 0, 0, 0, -1, 0]}, {
        "PixelSpacing": np.diag(volume.affine)[1::-1].tolist()
    }  # fmt: skip


def write_series(volume, folder, suffix, description):
    folder.mkdir(parents=True)
    for k in range(volume.array.shape[2]):
        tags = {name: value for group in _geometry(volume, k) for name, value in group.items()}
        _save(
            folder / f"IM{k}{suffix}",
            volume.array[:, :, k],
            pydicom.uid.MRImageStorage,
            SeriesDescription=description,
            **tags,
        )


def write_frames(volume, path, order):
    """One file that holds these slices, in this order."""
    _, plane, size = _geometry(volume, 0)
    _save(
        path,
        volume.array[:, :, order],
        pydicom.uid.EnhancedMRImageStorage,
        NumberOfFrames=len(order),
        SharedFunctionalGroupsSequence=[
            _item(PlaneOrientationSequence=[_item(**plane)], PixelMeasuresSequence=[_item(**size)])
        ],
        PerFrameFunctionalGroupsSequence=[
            _item(PlanePositionSequence=[_item(**_geometry(volume, k)[0])]) for k in order
        ],
    )
