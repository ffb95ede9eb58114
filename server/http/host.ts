/** Serves the app and the packs. Nothing here is secret or writable, so any site may read the packs. */
import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import send from "send";
import { logError } from "../../src/core/debug-log";
import { messageOf } from "../../src/core/errors";
import { indexText } from "../../src/models/manifest";
import { hashFile } from "../files";
import { summarize, type Packs } from "../packs/installed";
import { limitConnections } from "./connections";
import { oneAtATime } from "./pipelining";

const IMMUTABLE = "public, max-age=31536000, immutable";
/** Above the minute for which proxies commonly keep a connection, or they would send on one that is being closed. */
const IDLE_CONNECTION_MS = 75_000;
/** Node's five minutes would end a large upload on a slow line. One that stalls is ended where it is read. */
const MAX_REQUEST_MS = 3600_000;
/** A client that stops reading would hold its connection, and a file or a result, for ever. */
const SILENCE_MS = 300_000;
const PACK_FILE = /^\/models\/([^/]+)\/(manifest\.json|blobs\/([0-9a-f]{64}))$/;
/** Plain names only, so that no path can leave the app's folder. */
const APP_FILE = /^(\/\w[\w.-]*)+$/;
/** What other sites load besides packs: the widget's script, and the SDK with its binaries. */
const SHARED_FILE = /^\/((embed|sdk)\.js|assets\/.+)$/;

const PACK_HEADERS = {
  "Access-Control-Allow-Origin": "*",
  "Access-Control-Allow-Methods": "GET, HEAD",
  "Access-Control-Allow-Headers": "Range, If-Range, If-None-Match",
  "Access-Control-Expose-Headers": "Accept-Ranges, Content-Length, Content-Range, ETag",
  "Access-Control-Max-Age": "86400",
  "Cross-Origin-Resource-Policy": "cross-origin",
};
/** Cross-origin isolation, without which wasm has one thread. */
const APP_HEADERS = { "Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Embedder-Policy": "require-corp" };
/** So that a page on another site can read that this server takes no jobs. */
const NO_API_HEADERS = { "Access-Control-Allow-Origin": "*", "Access-Control-Allow-Headers": "Authorization, *" };

interface HostOptions {
  app: string;
  /** Asked on each request, so that a model pulled later appears without a restart. */
  packs: () => Packs;
  onError: (error: unknown) => void;
  /** The origins whose pages may put ours in a frame. Any may, if there are none. */
  embedders?: readonly string[];
  /** The mirror that visitors install from, or false for none. */
  hub?: string | false | undefined;
  api?: Api | undefined;
  /** From one address. */
  maxConnections?: number | undefined;
  /** How long a connection may move no byte in the middle of a request. */
  silenceMs?: number;
}

/** Further routes, which see to their own headers and errors. */
export interface Api {
  owns(path: string): boolean;
  handle(request: IncomingMessage, response: ServerResponse): Promise<void>;
}

export interface Host {
  url: string;
  close(): Promise<void>;
}

function refuse(response: ServerResponse, status: number, headers: Record<string, string> = {}): void {
  if (response.headersSent) return void response.destroy();
  for (const name of ["ETag", "Content-Length", "Content-Range"]) response.removeHeader(name);
  response.writeHead(status, { ...headers, "Content-Type": "text/plain", "Cache-Control": "no-store" });
  response.end(`${response.statusMessage}\n`);
}

function logUnlessMissing(error: unknown): undefined {
  if ((error as NodeJS.ErrnoException).code !== "ENOENT") logError("A file could not be served", error);
}

/** A file with a `version` never changes. Others are tagged by their contents, as npm gives all files one date. */
async function sendFile(
  request: IncomingMessage,
  response: ServerResponse,
  root: string,
  path: string,
  version?: string,
): Promise<void> {
  const tag = version ?? (await hashFile(join(root, path)).catch(logUnlessMissing));
  if (!tag) return refuse(response, 404);
  response.setHeader("ETag", `"${tag}"`).setHeader("Cache-Control", version ? IMMUTABLE : "no-cache");
  send(request, path, { root, index: false, lastModified: false })
    .on("directory", () => refuse(response, 404))
    .on("error", (error: { status?: number; headers?: Record<string, string> }) =>
      refuse(response, error.status ?? 500, error.headers),
    )
    .pipe(response);
}

async function sendIndex(request: IncomingMessage, response: ServerResponse, options: HostOptions): Promise<void> {
  const body = indexText(await summarize(options.packs(), options.onError), { hub: options.hub });
  const tag = `"${createHash("sha256").update(body).digest("hex")}"`;
  const unchanged = request.headers["if-none-match"]?.includes(tag);
  const headers = { "Content-Type": "application/json", "Cache-Control": "no-cache", ETag: tag };
  response.writeHead(unchanged ? 304 : 200, headers).end(unchanged ? undefined : body);
}

async function route(request: IncomingMessage, response: ServerResponse, options: HostOptions): Promise<void> {
  const [path] = (request.url ?? "/").split("?");
  if (options.api?.owns(path)) return options.api.handle(request, response);
  const forPacks = path.startsWith("/models/");
  const headers = {
    "X-Content-Type-Options": "nosniff",
    ...((forPacks || SHARED_FILE.test(path)) && PACK_HEADERS),
    ...(!forPacks && APP_HEADERS),
    ...(path === "/embed.html" && { "Cross-Origin-Resource-Policy": "cross-origin" }),
    ...(path.startsWith("/api/") && NO_API_HEADERS),
    ...(options.embedders?.length && {
      "Content-Security-Policy": `frame-ancestors 'self' ${options.embedders.join(" ")}`,
    }),
  };
  for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);

  if (request.method === "OPTIONS") return void response.writeHead(204).end();
  if (request.method !== "GET" && request.method !== "HEAD")
    return refuse(response, 405, { Allow: "GET, HEAD, OPTIONS" });
  if (path === "/models/index.json") return sendIndex(request, response, options);
  if (forPacks) {
    const match = PACK_FILE.exec(path);
    const pack = match && options.packs().get(match[1]);
    return pack ? sendFile(request, response, pack, match[2], match[3]) : refuse(response, 404);
  }
  const file = path === "/" ? "/index.html" : path;
  if (!APP_FILE.test(file)) return refuse(response, 404);
  // The bundler puts a hash of the contents in each asset's name.
  return sendFile(request, response, options.app, file, /^\/assets\/(.+)/.exec(file)?.[1]);
}

export async function startHost(options: HostOptions, port = 0, address = "127.0.0.1"): Promise<Host> {
  const listener = oneAtATime((request, response) => {
    route(request, response, options).catch((error: unknown) => {
      options.onError(new Error(`${request.url}: ${messageOf(error)}`, { cause: error }));
      refuse(response, 500);
    });
  });
  const server = createServer({ keepAliveTimeout: IDLE_CONNECTION_MS, requestTimeout: MAX_REQUEST_MS }, listener);
  server.setTimeout(options.silenceMs ?? SILENCE_MS).on("connection", limitConnections(options.maxConnections));
  await once(server.listen(port, address), "listening");
  return {
    url: `http://${address.includes(":") ? `[${address}]` : address}:${(server.address() as AddressInfo).port}/`,
    async close() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}
