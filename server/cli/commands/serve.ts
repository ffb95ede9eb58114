import { once } from "node:events";
import * as v from "valibot";
import { logError } from "../../../src/core/debug-log";
import { messageOf, TabreelError } from "../../../src/core/errors";
import { integerBetween, quote, validate } from "../../../src/core/validate";
import { refuse } from "../../../src/request/refuse";
import { APP_FOLDER, defaultStore } from "../../files";
import { startHost } from "../../http/host";
import type { ApiOptions, openApi } from "../../http/job-routes";
import { installedPacks, type Packs } from "../../packs/installed";
import type { Reporter } from "../../reporter";
import { hubOf } from "../site-flags";
import { pull } from "./pull";

export interface ServeOptions {
  port: unknown;
  host: string;
  models: string;
  pull?: string;
  embedOrigin?: string[];
  hub?: string | false;
  redis?: string;
  token?: string;
  metricsToken?: string;
  store?: string;
}

const Listening = v.object({ port: integerBetween(0, 65535), maxConnections: v.optional(integerBetween(1, 1e6)) });
const Limits = v.object({
  maxQueue: v.optional(integerBetween(1, 1e6), 100),
  maxRate: v.optional(integerBetween(1, 1e6), 6000),
  maxBody: v.optional(integerBetween(1, 2000), 256),
  expire: v.optional(integerBetween(1, 30 * 86_400), 6 * 3600),
});
/** A visitor's token is signed with it, and so lets whoever has one try guesses at leisure. */
const MIN_SAFE_TOKEN_CHARS = 20;
/** Windows sets ranges of ports aside for Hyper-V and WSL, and they can hold 8080. */
const PORT_PROBLEMS: Record<string, string | undefined> = { EADDRINUSE: "in use", EACCES: "reserved by the system" };

/** Its libraries load only with `--redis`. */
async function openJobRoutes(
  options: ServeOptions,
  shared: Pick<ApiOptions, "packs" | "onError">,
  reporter: Reporter,
): ReturnType<typeof openApi> {
  const { redis = "", token, metricsToken, store = defaultStore() } = options;
  const { maxQueue: queue, maxRate: rate, maxBody, expire } = validate(Limits, options, "invalid-request");
  if (!token) refuse("--redis needs --token, or TABREEL_TOKEN.");
  if (token.length < MIN_SAFE_TOKEN_CHARS)
    reporter.say("Note: So short a token can be guessed. Make one with: openssl rand -hex 24");
  const limits = { queue, rate, expire, bodyBytes: 1e6 * maxBody };
  return (await import("../../http/job-routes")).openApi({ ...shared, redis, token, metricsToken, store, limits });
}

/** It goes into a header, so nothing but an origin gets through. */
function embedder(text: string): string {
  const [, origin] = /^(https?:\/\/(\*\.)?[a-z\d.-]+(:(\d+|\*))?)\/?$/i.exec(text) ?? [];
  return origin || refuse(`--embed-origin must be an origin, such as https://example.com; got ${quote(text)}.`);
}

export async function serve(options: ServeOptions, reporter: Reporter): Promise<void> {
  const { port, maxConnections } = validate(Listening, options, "invalid-request");
  const { host: address, models } = options;
  // Node would take an empty address to mean every interface.
  if (address.trim() === "") refuse("--host must not be empty.");
  const embedders = (options.embedOrigin ?? []).map(embedder);
  const hub = hubOf(options.hub);
  const packs = (): Packs => installedPacks(models);
  if (options.pull !== undefined && !packs().has(options.pull)) await pull(options.pull, models, reporter);

  const onError = (error: unknown): void => {
    reporter.say(messageOf(error));
    logError("The server had an error", error);
  };
  const api = options.redis === undefined ? undefined : await openJobRoutes(options, { packs, onError }, reporter);
  const hostOptions = { app: APP_FOLDER, packs, onError, embedders, hub, api, maxConnections };
  const host = await startHost(hostOptions, port, address).catch((error: unknown) => {
    api?.close();
    const problem = PORT_PROBLEMS[(error as NodeJS.ErrnoException).code ?? ""];
    if (!problem) throw error;
    throw new TabreelError("failed", `port ${port} is ${problem}. Choose another with --port.`);
  });
  console.log(`Tabreel is ready at ${host.url}`);
  if (!/^(127\.|localhost$|::1$)/.test(address)) {
    reporter.say("Other devices need HTTPS to run the app, so put a proxy with a certificate in front of this server.");
  }
  if (!reporter.signal.aborted) await once(reporter.signal, "abort");
  await host.close();
  api?.close();
  reporter.signal.throwIfAborted();
}
