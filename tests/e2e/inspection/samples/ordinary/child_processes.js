// SAFE
const { execSync, spawnSync } = require("child_process");
console.log(execSync("uname -s").toString(), process.env.NODE_ENV);
console.log(spawnSync("sh", { input: "echo from a pipe\n" }).stdout.toString());
