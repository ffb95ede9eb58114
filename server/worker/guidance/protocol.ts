/**
 * How two workers share a guided job. Its leader runs the sampler and the positive branch, and queues an invitation.
 * The idle worker that takes this is its partner, and runs the negative branch. They then talk on a Redis channel, and
 * leave tensors in the store. Any message may be lost, as the leader can always run both branches.
 */
import { cpus } from "node:os";
import * as v from "valibot";
import manifest from "../../../package.json";
import { fingerprint } from "../../../src/core/bytes";
import { logged } from "../../../src/core/debug-log";
import { Sha256 } from "../../../src/core/validate";
import { kernelsOf } from "../../../src/engine/device";
import type { Ort } from "../../../src/engine/ort/types";
import type { JobStore } from "../../jobs/job-store";
import type { Hardware } from "../messages";

export const VERSION = 1;
const version = v.literal(VERSION);

export const Invitation = v.object({ version, job: v.string(), attempt: v.number() });
export type Invitation = v.InferOutput<typeof Invitation>;

/** A round is one step's question and answer. */
const Message = v.variant("kind", [
  // From the leader.
  v.object({ kind: v.literal("question"), round: v.number(), tensor: Sha256 }),
  v.object({ kind: v.literal("dismissed") }),
  // From the partner, which is `present` at least once a second.
  v.object({ kind: v.picklist(["present", "left"]) }),
  v.object({ kind: v.literal("started"), round: v.number() }),
  v.object({ kind: v.literal("answer"), round: v.number(), tensor: Sha256, ms: v.number() }),
]);
export type Message = v.InferOutput<typeof Message>;
const Received = v.pipe(v.string(), v.parseJson(), v.intersect([v.object({ version }), Message]));

/** Names an invitation in its queue, and its channel. */
export const idOf = ({ job, attempt }: Invitation): string => `guidance-${job}-${attempt}`;

/** A message of another version is ignored. Gives a function that stops the listening. */
export function listen(jobStore: JobStore, id: string, onMessage: (message: Message) => void): Promise<() => void> {
  return jobStore.listen(id, (text) => {
    const parsed = v.safeParse(Received, text);
    if (parsed.success) onMessage(parsed.output);
  });
}

export function publish(jobStore: JobStore, id: string, message: Message): void {
  jobStore.publish(id, JSON.stringify({ version: VERSION, ...message })).catch(logged("A message was not sent"));
}

/**
 * The queue of invitations to a denoise queue's jobs. Only workers that compute the same bits share one. Tiles, threads
 * and memory are left out: they decide who does a sum, and not its order.
 */
export async function invitationQueue(queue: string, { device, adapter }: Hardware): Promise<string> {
  const runtime = device.backend === "wasm" ? "onnxruntime-node" : "onnxruntime-web/webgpu";
  const { env } = (await import(/* @vite-ignore */ runtime)) as Ort;
  const { own } = kernelsOf(device);
  const arithmetic = { ...device, own: own && { int8Attention: Boolean(own.int8Attention) } };
  const processor = adapter ?? [process.arch, cpus().at(0)?.model];
  const key = await fingerprint([VERSION, manifest.version, process.version, env.versions, processor, arithmetic]);
  return `guidance.${queue}.${key.slice(0, 16)}`;
}
