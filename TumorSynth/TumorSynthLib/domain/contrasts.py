"""The MRI contrasts, in the channel order of every network, and what files call them."""

import re

CONTRASTS = ("flair", "t1", "t1c", "t2")
CONTRAST_TITLES = {"flair": "FLAIR", "t1": "T1", "t1c": "T1c", "t2": "T2"}

_WORDS = {
    "flair": "flair|t2f|t2[-_]?flair",
    "t1c": "t1c|t1ce|t1gd|t1[-_](?:ce|gd|post)",
    "t1": "t1|t1n|t1w|mprage",
    "t2": "t2|t2w",
    "labels": "seg|gt|ot",
    "brain_mask": "brain[-_]?mask",
}
_ROLE = re.compile(
    "(?P<prefix>.*?)(?:^|[-_. ])(?:" + "|".join(f"(?P<{role}>{words})" for role, words in _WORDS.items()) + ")"
    r"(?:[-_]brain|\.\d+)?",
    re.IGNORECASE,
)


def contrast_named_by(text: str) -> str | None:
    """The one contrast that free text names, as in a series description like "5: T2 FLAIR ax"; else None."""
    text = text.lower()
    if re.search("mask|seg|label", text):
        return None
    named = {role[0] for word in re.split(r"[\W_]+", text) if (role := role_of(word))} & set(CONTRASTS)
    if "t1c" in named or ("t1" in named and re.search(r"(?<![a-z])(ce|gd|gad|post)(?![a-z])|\+c", text)):
        named = named - {"t1"} | {"t1c"}
    if "flair" in named:
        named -= {"t2"}
    return named.pop() if len(named) == 1 else None


def role_of(name: str) -> tuple[str, str] | None:
    """The role that a name without its suffix ends in, and the text before that."""
    match = _ROLE.fullmatch(name)
    if match is None or match.lastgroup is None:
        return None
    with_agent = match.lastgroup == "t1" and "_ce-" in name  # BIDS marks contrast agent with ce-.
    return "t1c" if with_agent else match.lastgroup, match["prefix"]
