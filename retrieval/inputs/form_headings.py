"""The headings of a field app's export, which wrap each question's name in its number or its group."""

import re
from collections.abc import Callable, Sequence

# Epicollect5 writes `1_Plot`, and for the parts of a position `lat_4_Location`.
_NUMBERED = re.compile(r"\d{1,3}_(\D.*)|(lat|long)_\d{1,3}_.+")
# ODK writes `visit-plot` or `visit:plot`, and KoboToolbox `visit/plot` and `_gps_latitude`.
_GROUPED = re.compile(r"\w[\w/:-]*[/:-](\w+)|_\w+_(latitude|longitude|altitude)")
_ID_OF_A_SUBMISSION = re.compile(r"ec5_\w*uuid|_uuid|(meta[/:-])?instanceID|SubmissionDate")


def is_form_export(headings: Sequence[str]) -> bool:
    return any(_ID_OF_A_SUBMISSION.fullmatch(heading.strip()) for heading in headings)


def question_names(headings: Sequence[str], is_known: Callable[[str], bool]) -> list[str]:
    """The headings without their wrapping. A group stays on a name that is not known, since it may say what that is."""
    names = []
    for heading in headings:
        numbered, grouped = _NUMBERED.fullmatch(heading.strip()), _GROUPED.fullmatch(heading.strip())
        if is_known(heading):
            names.append(heading)
        elif numbered:
            names.append(numbered[1] or numbered[2])
        elif grouped and is_known(name := grouped[1] or grouped[2]):
            names.append(name)
        else:
            names.append(heading)
    plain = {heading.strip().casefold() for heading in headings}
    return [heading if name.casefold() in plain else name for heading, name in zip(headings, names, strict=True)]
