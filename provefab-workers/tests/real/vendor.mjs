// A stand-in for a vendor, reached as an HTTPS proxy that serves the given hosts by itself. It
// passes requests on to the scripted model, and accepts each refresh token once.
//
// Arguments: the scripted model's port, then the hosts. It prints its own port, then a line for
// each attempt to renew a token, and ends with its standard input.

import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";

const [port, ...hosts] = process.argv.slice(2);
let issued = 0;

async function renew(request, response) {
  const fresh = (await text(request)).includes(`refresh-${issued}`);
  issued += Number(fresh);
  console.log(fresh ? "renewed" : "refused");
  // Long enough for runs that start together to overlap.
  await setTimeout(1500);
  const tokens = { access_token: `access-${issued}`, refresh_token: `refresh-${issued}`, expires_in: 28800 };
  response.writeHead(fresh ? 200 : 400, { "content-type": "application/json" });
  response.end(JSON.stringify(fresh ? { ...tokens, scope: "user:inference" } : { error: "invalid_grant" }));
}

function relay(request, response) {
  const { url: path, method, headers } = request;
  const onward = http.request({ host: "127.0.0.1", port, path, method, headers }, (reply) => {
    reply.pipe(response.writeHead(reply.statusCode, reply.headers));
  });
  request.pipe(onward);
}

const service = https.createServer({ key: readFileSync("key.pem"), cert: readFileSync("cert.pem") });
service.on("request", (request, response) => {
  if (request.url.endsWith("/accounts/check")) {
    // Codex asks where its workspace is served before it calls a model.
    const routing = { workspace_backend_origin: "https://chatgpt.com", account_routing_override: "NO_CONSTRAINT" };
    response.end(JSON.stringify({ accounts: [{ id: "account", ...routing }] }));
  } else {
    (request.url.endsWith("/oauth/token") ? renew : relay)(request, response);
  }
});

const proxy = http.createServer().on("connect", (request, socket) => {
  socket.on("error", () => {});
  if (hosts.some((host) => request.url === `${host}:443`)) {
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    service.emit("connection", socket);
  } else {
    socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
  }
});
proxy.listen(0, "127.0.0.1", () => console.log(proxy.address().port));
process.stdin.on("end", () => process.exit()).resume();
