import { once } from "node:events";
import { messageOf, TabreelError } from "../../src/core/errors";
import { integerBetween, quote, validate } from "../../src/core/validate";
import * as v from "valibot";
import { APP_FOLDER } from "../files";
import { startHost } from "../host";
import { installedPacks } from "../library";
import type { Reporter } from "../reporter";
import { pull } from "./pull";

export interface ServeOptions {
  port: unknown;
  host: string;
  models: string;
  pull?: string;
  embedOrigin?: string[];
}

/** It goes into a header, so nothing but an origin gets through. */
function embedder(text: string): string {
  const [, origin] = /^(https?:\/\/(\*\.)?[a-z\d.-]+(:(\d+|\*))?)\/?$/i.exec(text) ?? [];
  if (origin) return origin;
  throw new TabreelError(
    "invalid-request",
    `--embed-origin must be an origin, such as https://example.com; got ${quote(text)}.`,
  );
}

export async function serve(options: ServeOptions, reporter: Reporter): Promise<void> {
  const { port } = validate(v.object({ port: integerBetween(0, 65535) }), options, "invalid-request");
  const { host: address, models } = options;
  // Node would take an empty address to mean every interface.
  if (address.trim() === "") throw new TabreelError("invalid-request", "--host must not be empty.");
  const embedders = (options.embedOrigin ?? []).map(embedder);
  const packs = (): ReturnType<typeof installedPacks> => installedPacks(models);
  if (options.pull !== undefined && !packs().has(options.pull)) await pull(options.pull, models, reporter);

  const onError = (error: unknown): void => reporter.say(messageOf(error));
  const host = await startHost({ app: APP_FOLDER, packs, onError, embedders }, port, address).catch(
    (error: unknown) => {
      if ((error as NodeJS.ErrnoException).code !== "EADDRINUSE") throw error;
      throw new TabreelError("failed", `port ${port} is in use. Choose another with --port.`);
    },
  );
  console.log(`Tabreel is ready at ${host.url}`);
  if (!/^(127\.|localhost$|::1$)/.test(address)) {
    reporter.say("Other devices need HTTPS to run the app, so put a proxy with a certificate in front of this server.");
  }
  if (!reporter.signal.aborted) await once(reporter.signal, "abort");
  await host.close();
  reporter.signal.throwIfAborted();
}
