/** The settings that an MP4 carries. */
import * as v from "valibot";
import { parseJson, validate } from "../core/validate";
import { readStamp, stamp } from "../media/write/provenance";
import type { Settings } from "../pipeline/plan";
import { LoraRecord } from "../request/inputs";
import { fieldsWhere, optionRows, withoutPrompts } from "../request/options";
import { refuse } from "../request/refuse";
import { parseRequest, schemasOf } from "../request/schema";

/** A clip has the first format that holds all its settings, so that an earlier release can read it if it can make it. */
const FORMATS = [1, 2, 3, 4] as const;
/** Up to this length a request is made in one piece without saying so. */
const NEVER_SEGMENTED = 17;

/** Without the prompts if they were left out. */
export type ClipSettings = Omit<Settings, "prompt" | "negativePrompt"> & Partial<Settings>;

const Stamp = v.object({
  format: v.picklist(FORMATS, `must be from 1 to ${FORMATS.length}, the only ones that this release of Tabreel reads`),
  settings: v.object({
    ...v.partial(v.object(schemasOf(fieldsWhere(({ stored }) => stored)))).entries,
    ...schemasOf(["model", "steps", "guidance", "seed", "decoder"]),
    // `parseRequest` checks these two, as the size stays text and the frames' limit depends on the sound.
    size: v.string(),
    frames: v.number(),
    loras: v.optional(v.array(LoraRecord)),
  }),
});

/** Gives the clip with these settings and the mark that says that AI made it. */
export function withSettings(video: Blob, settings: ClipSettings, { omitPrompt = false } = {}): Promise<Blob> {
  const given = new Map<string, unknown>(Object.entries(settings));
  const format = Math.max(
    ...optionRows().map(([field, { stored = 1 }]) => (given.get(field) === undefined ? 1 : stored)),
  );
  return stamp(video, JSON.stringify({ format, settings: omitPrompt ? withoutPrompts(settings) : settings }));
}

export async function readSettings(video: Blob): Promise<ClipSettings> {
  const text = await readStamp(video);
  if (!text) refuse("this file has no Tabreel settings. An editor may have removed them.");
  const source = "the clip's settings";
  const { format, ...stamped } = validate(Stamp, parseJson(text, "invalid-request", source), "invalid-request", source);
  const settings = stamped.settings as ClipSettings;
  parseRequest({ prompt: "", ...settings });
  return format === 1 && settings.frames > NEVER_SEGMENTED ? { ...settings, segmentFrames: settings.frames } : settings;
}
