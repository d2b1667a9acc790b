// A stand-in for a vendor's token service, reached as an HTTPS proxy that connects to nothing else.
// Each refresh token works once. It prints its port, then a line for each attempt to renew.

import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";

const [key, cert] = process.argv.slice(2).map((path) => readFileSync(path));
let issued = 0;

const service = https.createServer({ key, cert }, async (request, response) => {
  const fresh = (await text(request)).includes(`refresh-${issued}`);
  if (!request.url?.endsWith("/oauth/token")) {
    return response.writeHead(404).end();
  }
  issued += Number(fresh);
  console.log(fresh ? "renewed" : "refused");
  // Long enough for runs that start together to overlap.
  await setTimeout(1500);
  const tokens = { access_token: `access-${issued}`, refresh_token: `refresh-${issued}`, expires_in: 28800 };
  response.writeHead(fresh ? 200 : 400, { "content-type": "application/json" });
  return response.end(JSON.stringify(fresh ? { ...tokens, scope: "user:inference" } : { error: "invalid_grant" }));
});

const proxy = http.createServer().on("connect", (request, socket) => {
  socket.on("error", () => {});
  if (request.url === "platform.claude.com:443") {
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    service.emit("connection", socket);
  } else {
    socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
  }
});
proxy.listen(0, "127.0.0.1", () => console.log(proxy.address().port));
process.stdin.on("end", () => process.exit()).resume();
