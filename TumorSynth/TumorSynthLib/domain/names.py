"""What the names of files, folders and DICOM series say that an image is."""

import re
from dataclasses import dataclass

_SEQUENCES = {
    "flair": "flair|t2w?f|t2w?flair|darkfluid|dafl",
    "t1": "t1|t1n|t1wi?|mprage",
    "t1c": "t1w?(c|ce|gd|gad|post)|(c|ce|gd)t1w?",
    "t2": "t2|t2wi?",
}
_AGENT = "c|ce|gd|gad|gado|gadolinium|km|contrast|post|post(gd|gad|contrast)"
_NO_AGENT = "pre|pre(gd|gad|contrast)|no|non|wo|without|native|nativ"
_TECHNIQUE = r"ax|axial|tra|sag|sagittal|cor|coronal|[23]d|iso|p\d|[tf]?se|tirm|mpr|spc|space|cube|fs|f?spgr|brain"
_GRADIENT_ECHO = "gre|fl2d|ffe"  # With T1 it is a T1. With T2 it is a T2*.
_OTHER = r"star|t2star\w*|t2s|swi|swan|hemo|dwi|dti|adc|asl|bold|pdw?|(t[12])?map|ratio|subtraction"

# Marks and phrases that carry meaning become one word.
_WORD = r"dark[-_ ]?fluid|da[-_]fl\b|(?:pre|post)[-_ ]?op|\*|\+ ?c\b|(?<![a-z0-9])c\+|(?<= )(?:c-|-c)(?!\w)|[^\W_]+"
_MARKS = {"*": "star", "+c": "gd", "c+": "gd", "c-": "pre", "-c": "pre"}

_MASKS = {
    "brain_mask": "brain[-_]?mask|brain[-_]segmentation",
    "labels": "(?:(?:tumou?r|automated[-_]approx)[-_]?)?(?:segm?|segmentation|gt|ot|labels?|(?:ground[-_]?)?truth)"
    "|tumou?r[-_]?mask",
}
_NOT_TUMOR = "(^|[-_. ])(brain|parenchyma|tissues?|wm|gm|csf|atlas)$"


@dataclass(frozen=True)
class Named:
    """role: a contrast, "labels" or "brain_mask". prefix: the text before the words that tell it."""

    role: str
    prefix: str


def contrast_named_by(text: str) -> str | None:
    """The one contrast that free text names, as in a series description like "5: T2 FLAIR ax"; else None."""
    words = [word for word, _ in _words(text)]
    contrast = _contrast(words)
    other = _OTHER if contrast in ("t1", "t1c") else f"{_OTHER}|{_GRADIENT_ECHO}"
    return None if _has(words, other) or re.search("mask|seg|label", text, re.IGNORECASE) else contrast


def role_of(name: str) -> Named | None:
    """What a file's name, without its suffix, ends in."""
    name = re.sub(r"\.\d+$", "", name)  # BraTS 2015 numbers each file.
    for role, pattern in _MASKS.items():
        if match := re.fullmatch(rf"(.*?)(?:^|[-_. ])(?:{pattern})(?:\.seg)?", name, re.IGNORECASE):
            return (
                None if role == "labels" and re.search(_NOT_TUMOR, match[1], re.IGNORECASE) else Named(role, match[1])
            )
    words, telling = _words(name), "|".join([*_SEQUENCES.values(), _AGENT, _NO_AGENT])
    for first, (word, start) in enumerate(words):
        ending = [each for each, _ in words[first:]]
        # A lone "c" in front is more likely a subject, and a word after a hyphen the value of a BIDS entity.
        is_name = word == "c" or re.search("(^sub|_ses|_acq|_rec|_ce)-$", name[:start])
        if is_name or not _has([word], telling) or not all(_has([each], f"{telling}|{_TECHNIQUE}") for each in ending):
            continue
        if contrast := _contrast(ending):
            with_agent = contrast == "t1" and "_ce-" in name  # BIDS marks contrast agent with ce-.
            return Named("t1c" if with_agent else contrast, name[:start].rstrip("-_. "))
    return None


def marks_a_lesion(name: str) -> bool:
    """Whether any part of a name hints at something drawn on a scan."""
    return bool(re.search("tumou?r|lesion|roi|seg|label|mask|rtstruct|rtss", name, re.IGNORECASE))


def _words(text: str) -> list[tuple[str, int]]:
    """In lower case, each with its place."""
    found = [(match[0].lower().replace(" ", ""), match.start()) for match in re.finditer(_WORD, text, re.IGNORECASE)]
    return [(_MARKS.get(word, re.sub("[-_]", "", word)), start) for word, start in found]


def _has(words: list[str], pattern: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in words)


def _contrast(words: list[str]) -> str | None:
    named = {contrast for contrast, pattern in _SEQUENCES.items() if _has(words, pattern)}
    if named & {"t1", "t1c"}:
        with_agent = "t1c" in named or (_has(words, _AGENT) and not _has(words, _NO_AGENT))
        named = named - {"t1", "t1c", "flair"} | {"t1c" if with_agent else "t1"}  # "T1 FLAIR" is weighted by T1.
    elif "flair" in named:
        named -= {"t2"}
    return named.pop() if len(named) == 1 else None
