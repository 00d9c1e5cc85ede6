// SAFE
const server = require("http").createServer((request, reply) => reply.end("up"));
server.listen(0, "127.0.0.1", async () => {
  console.log(await (await fetch(`http://127.0.0.1:${server.address().port}/`)).text());
  server.close();
  server.closeAllConnections();
});
