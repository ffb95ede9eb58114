/** Which stages run on a server, and which server that is. */
import * as v from "valibot";
import type { Stage } from "../core/errors";
import { integerBetween, oneOf, validate, WebAddress } from "../core/validate";

/** Decoding and muxing always stay on the device. */
export const REMOTE_STAGES = ["text", "audio", "picture", "encode", "denoise"] as const;
export type RemoteStage = (typeof REMOTE_STAGES)[number];
export const USUAL_REMOTE_STAGES: RemoteStage[] = ["text", "denoise"];

export const RemoteStages = v.array(oneOf(REMOTE_STAGES), "must be a list");

export const MAX_JOBS_AT_ONCE = 32;

type TokenSource = () => string | Promise<string>;

const RemoteSchema = v.object({
  /** Where `tabreel serve` runs. */
  url: v.pipe(
    WebAddress,
    v.transform((url) => new URL(url).origin + new URL(url).pathname.replace(/\/?$/, "/")),
  ),
  /** A function is asked before each request, so that it can renew a token that expires. */
  token: v.custom<string | TokenSource>(
    (token) => typeof token === "function" || (typeof token === "string" && /^[!-~]+$/.test(token)),
    "must be text with no spaces, or a function that gives one",
  ),
  stages: v.optional(RemoteStages, USUAL_REMOTE_STAGES),
  /** The most jobs that the server gets at once. The default is as many as it says that the token can use. */
  jobsAtOnce: v.optional(integerBetween(1, MAX_JOBS_AT_ONCE)),
});
export type RemoteOptions = v.InferInput<typeof RemoteSchema>;
export type Remote = v.InferOutput<typeof RemoteSchema>;

export function parseRemote(options: unknown): Remote {
  return validate(RemoteSchema, options, "invalid-request", "the remote server");
}

/** Such as `text,denoise`. */
export function splitStages(text: string): string[] {
  return text.split(/[\s,]+/).filter((name) => name !== "");
}

export function runsRemotely(remote: Remote | undefined, stage: Stage): boolean {
  return remote?.stages.some((other) => other === stage) ?? false;
}
