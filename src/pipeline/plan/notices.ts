import type { Notice } from "../../core/events";
import { quote } from "../../core/validate";
import { familyOf } from "../../models/families";
import type { Manifest } from "../../models/manifest";
import type { LoraCount } from "../../models/wan/lora/stack";
import type { Lora } from "../../request/inputs";
import type { Remote, RemoteStage } from "../../request/remote";
import type { ValidRequest } from "../../request/schema";
import { exportAdvice } from "./shot";
import type { ClipTimeline } from "./timeline";

/** With the ranks that they add to the DiT's graphs, and how many of each one's modules it has. */
export interface OpenedLoras {
  loras: Lora[];
  ranks: Record<string, number>;
  counts: LoraCount[];
  triggerWords?: string[][];
}

/** What a user should hear about a request that can run. */
export function* noticesFor(
  request: ValidRequest,
  manifest: Manifest,
  { askedSize: asked, size, segmentFrames, made }: ClipTimeline,
  guidance: number,
): Generator<Notice> {
  const { title, bestAt, defaults, parts } = manifest;
  if (asked.width !== size.width || asked.height !== size.height) {
    const message = `MP4 video needs even sides, so the clip will be ${size.width}×${size.height}, not ${asked.width}×${asked.height}.`;
    yield { code: "size-changed", message };
  }
  yield* familyOf(manifest).noticesFor(request, manifest);
  if (made === 0) return;
  const within = (value: number, [least, most]: [number, number]): boolean => value >= least && value <= most;
  if (bestAt && !(within(size.width * size.height, bestAt.pixels) && within(segmentFrames, bestAt.frames))) {
    const best = `${defaults.size.width}×${defaults.size.height} and ${defaults.frames} frames`;
    yield {
      code: "untrained-shape",
      message: `${title} may give poor pictures at this size or length. It does well at ${best}.`,
    };
  }
  const advice = exportAdvice(size, manifest);
  if (advice) yield { code: "export-size", message: advice };
  if (request.negativePrompt && guidance <= 1) {
    yield { code: "negative-prompt-unused", message: "The negative prompt has no effect unless guidance is above 1." };
  }
  if (request.precision === "fp16" && !parts.dit.bits) {
    yield { code: "precision", message: `Only quantised weights have an fp16 path, so ${title} runs in fp32.` };
  }
}

export function loraNotices({ loras, counts, triggerWords }: OpenedLoras): Notice[] {
  return counts.map(({ applied, total, unknownKey }, index) => {
    const example = unknownKey ? ` such as ${quote(unknownKey)},` : "";
    const rest =
      applied < total
        ? ` The rest are for weights that this model lacks,${example} or whole differences to quantised ones.`
        : "";
    const words = triggerWords?.[index] ?? [];
    const triggers = words.length > 0 ? ` Trigger words: ${words.map((word) => JSON.stringify(word)).join(", ")}.` : "";
    return {
      code: "lora",
      message: `LoRA ${quote(loras[index].name)}: applied ${applied} of ${total} changes.${rest}${triggers}`,
    };
  });
}

/** Says what leaves the device. An encoding counts as the thing itself, which can be made out from it. */
export function remoteNotices(
  remote: Remote | undefined,
  job: { contextStage: "text" | "audio"; hasPictures: boolean; hasLoras: boolean },
): Notice[] {
  if (!remote) return [];
  const has = (...stages: RemoteStage[]): boolean => stages.some((stage) => remote.stages.includes(stage));
  const sent = [
    has("text", "audio", "denoise") && { text: "your prompt", audio: "your audio" }[job.contextStage],
    has("picture", "encode", "denoise") && job.hasPictures && "your pictures and frames",
    has("denoise") && job.hasLoras && "your LoRAs",
  ].filter((what) => what !== false);
  const server = new URL(remote.url).origin;
  return [
    {
      code: "remote",
      message: `Part of this runs on ${server}, which is sent ${new Intl.ListFormat("en-GB").format(sent)}.`,
    },
  ];
}
