// SAFE
const { Worker, isMainThread, parentPort } = require("worker_threads");
if (isMainThread) new Worker(__filename).on("message", console.log);
else parentPort.postMessage(require("zlib").gzipSync("text").length);
