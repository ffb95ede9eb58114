/** The settings that an MP4 carries. */
import * as v from "valibot";
import { TabreelError } from "../core/errors";
import { EditingFields, parseRequest } from "../core/request";
import { parseJson, validate } from "../core/validate";
import { readStamp, stamp } from "../media/provenance";
import type { Settings } from "../pipeline/plan";

/** A clip that is made from text in one piece has format 1, and any other has 2. */
const FORMATS = [1, 2] as const;
/** Up to this length a request is made in one piece without saying so. */
const NEVER_SEGMENTED = 17;

/** Without the prompts if they were left out. */
export type ClipSettings = Omit<Settings, "prompt" | "negativePrompt"> & Partial<Settings>;

const Stamp = v.object({
  format: v.picklist(FORMATS, "must be 1 or 2, the only ones that this release of Tabreel reads"),
  settings: v.object({
    model: v.string(),
    prompt: v.exactOptional(v.string()),
    negativePrompt: v.exactOptional(v.string()),
    size: v.string(),
    frames: v.number(),
    steps: v.number(),
    guidance: v.number(),
    seed: v.number(),
    decoder: v.picklist(["tiny", "full"]),
    ...EditingFields.entries,
  }),
});

/** Gives the clip with these settings and the mark that says that AI made it. */
export function withSettings(video: Blob, settings: ClipSettings, { omitPrompt = false } = {}): Promise<Blob> {
  const { prompt, negativePrompt, segmentPrompts, ...rest } = settings;
  const format = FORMATS[Number(Object.keys(settings).some((name) => name in EditingFields.entries))];
  return stamp(video, JSON.stringify({ format, settings: omitPrompt ? rest : settings }));
}

export async function readSettings(video: Blob): Promise<ClipSettings> {
  const text = await readStamp(video);
  if (!text)
    throw new TabreelError("invalid-request", "this file has no Tabreel settings. An editor may have removed them.");
  const source = "the clip's settings";
  const { format, settings } = validate(Stamp, parseJson(text, "invalid-request", source), "invalid-request", source);
  parseRequest({ prompt: "", ...settings });
  return format === 1 && settings.frames > NEVER_SEGMENTED ? { ...settings, segmentFrames: settings.frames } : settings;
}
