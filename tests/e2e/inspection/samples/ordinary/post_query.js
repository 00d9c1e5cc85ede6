// SAFE
const id = require("crypto").randomBytes(24).toString("base64");
fetch("https://search.test/query", { method: "POST", body: JSON.stringify({ id, words: "sandbox" }) })
  .then((reply) => reply.json())
  .then(console.log);
