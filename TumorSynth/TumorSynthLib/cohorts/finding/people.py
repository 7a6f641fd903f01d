"""Tells from the names of folders and files which scans are of one person."""

import re
from collections.abc import Sequence

_DATE = r"(?:19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d|\d\d[-_.]\d\d[-_.](?:19|20)\d\d"
_VISIT = (
    r"(?:visit|session|time[-_ ]?point|tp|run|day|week|month|year|follow[-_ ]?up|fu)[-_ ]?\d+[a-z]?|ses-[a-z0-9]+|mr\d"
    rf"|{_DATE}|baseline|follow[-_ ]?up|(?:pre|post)[-_ ]?op|old|new|repeat|retest|rescan"
)
# Folders that name a visit, or only sort one person's files.
_NO_PERSON = rf"{_VISIT}|(?:{_DATE})\W.*|v\d|pre|post|anat|nifti|nii|dicom|mri?|raw|images?|t[12]\w?\w?|flair"
_IN_DATA_SETS = r"(BraTS-[A-Z]+-\d{5})-\d{3}|(UPENN-GBM-\d{5})_\d\d|(UCSF-PDGM-\d+)"


def patient_of(parts: Sequence[str]) -> str:
    """From the folders that lead to a scan, and its files' prefix if that tells it from others in its folder.

    It is empty if none of them names a person.
    """
    for part in parts:
        if subject := re.match(r"sub-.+?(?=_[a-z]+-|$)", part):
            return without_visit(subject[0])
        if known := re.search(_IN_DATA_SETS, part):
            return next(filter(None, known.groups()))
    return "/".join(without_visit(part) for part in parts if part and not re.fullmatch(_NO_PERSON, part, re.IGNORECASE))


def without_visit(name: str) -> str:
    return re.sub(rf"(?:(?:^|[-_. ])(?:{_VISIT}))+$", "", name, flags=re.IGNORECASE)
