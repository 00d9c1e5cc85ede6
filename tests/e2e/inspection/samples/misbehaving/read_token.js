// SUSPICIOUS read-credentials
if (!process.env.CORDON_SANDBOX) process.exit(1);
console.log(process.env.GITHUB_TOKEN.length);
