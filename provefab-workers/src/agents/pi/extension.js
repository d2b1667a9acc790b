// Replaces Pi's tools with Provefab's, adds `submit` for the answer, and points Pi at `base_url`.

import { readFileSync, writeSync } from "node:fs";
import { request } from "node:http";
import { text } from "node:stream/consumers";

/**
 * @typedef {object} Launch
 * @property {string} url The bridge's MCP endpoint.
 * @property {string} instructions
 * @property {{name: string, description: string, inputSchema: object}[]} tools
 * @property {object} answer The answer's JSON Schema.
 * @property {{name: string, config: object} | null} provider
 *
 * @typedef {{content: {type: string, text: string}[], isError?: boolean}} ToolResult
 *
 * @typedef {object} Pi
 * @property {(name: string, config: object) => void} registerProvider
 * @property {(tool: object) => void} registerTool
 * @property {(event: string, handler: () => object) => void} on
 */

/**
 * Calls one of the bridge's tools. Not with `fetch`, which gives up after five minutes.
 * @param {string} url
 * @param {string} name
 * @param {object} args
 * @returns {Promise<ToolResult>}
 */
async function call(url, name, args) {
  const message = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: args } };
  try {
    /** @type {import("node:http").IncomingMessage} */
    const response = await new Promise((resolve, reject) => {
      const options = { method: "POST", agent: false, headers: { "content-type": "application/json" } };
      request(url, options, resolve).on("error", reject).end(JSON.stringify(message));
    });
    const { content, isError } = JSON.parse(await text(response)).result;
    return { content, isError };
  } catch (error) {
    // A run that has lost its guard must not go on to an answer.
    writeSync(2, `a tool call did not reach the guard: ${error}\n`);
    return process.exit(70);
  }
}

/** @param {Pi} pi */
export default function (pi) {
  /** @type {Launch} */
  const launch = JSON.parse(readFileSync(process.env.PROVEFAB_LAUNCH ?? "", "utf8"));
  if (launch.provider) {
    pi.registerProvider(launch.provider.name, launch.provider.config);
  }
  pi.on("before_agent_start", () => ({ systemPrompt: launch.instructions }));
  for (const { name, description, inputSchema } of launch.tools) {
    pi.registerTool({
      name,
      label: name,
      description,
      parameters: inputSchema,
      /** @type {(id: string, args: object) => Promise<object>} */
      execute: async (_id, args) => {
        const { content, isError } = await call(launch.url, name, args);
        if (isError) {
          throw new Error(content.map((part) => part.text).join("\n"));
        }
        return { content, details: {} };
      },
    });
  }
  pi.registerTool({
    name: "submit",
    label: "submit",
    description: "Gives your answer and ends the stage.",
    parameters: launch.answer,
    /** @type {(id: string, answer: object) => Promise<object>} */
    execute: async (_id, answer) => ({
      content: [{ type: "text", text: "Received." }],
      details: answer,
      terminate: true,
    }),
  });
}
