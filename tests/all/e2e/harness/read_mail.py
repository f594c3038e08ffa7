"""Prints a directory's .eml files as JSON. Python's parser checks the output of the server's mail library."""

import email.policy
import json
import sys
from pathlib import Path


def parse_mail(path: Path) -> dict[str, object]:
    mail = email.message_from_bytes(path.read_bytes(), policy=email.policy.default)
    # SMTP terminates every line with CRLF, including the last.
    text = "\n".join(mail.get_content().splitlines())
    return {"Source": mail["From"], "To": [mail["To"]], "Subject": mail["Subject"], "BodyText": text}


json.dump([parse_mail(path) for path in sorted(Path(sys.argv[1]).glob("*.eml"))], sys.stdout)
