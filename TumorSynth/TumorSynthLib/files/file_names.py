"""Names that the Slicer module needs before the packages that read these files are installed."""

RECORD_NAME = "tumor.json"
CONTACT_SHEET = "contact-sheet.png"
