"""The lines of progress that a command writes to a log when a slow machine keeps it for over half a minute."""

import re

_PROGRESS = re.compile(
    r"^(Round \d+ of \d+: )?"
    r"(Asking the model|Collecting tests|Following the wrong|Looking (at|for) the|Ranking$|Replaying|Resuming|Running"
    r"|Trying|Verif(ied|ying) \S+:\d).*\n",
    re.MULTILINE,
)


def without_progress(output):
    return _PROGRESS.sub("", output)
