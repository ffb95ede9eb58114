import { formatBytes } from "../../index";
import { blobsIn } from "../../storage/blobs";
import { formatSize } from "../shared/wording";
import type { SavedClip } from "../studio/gallery-store";
import { countOf } from "../studio/message";
import { formatMoment } from "./dates";

type Row = [label: string, value: string];
type MaybeRow = [label: string, value: string | number | undefined];

function given(rows: MaybeRow[]): Row[] {
  return rows.flatMap(([label, value]): Row[] => (value === undefined || value === "" ? [] : [[label, String(value)]]));
}

/** The words that it was made from, besides its prompt. */
export function otherPromptsOf({ settings }: SavedClip): Row[] {
  return given([
    ["Then", settings.segmentPrompts?.join("\n")],
    ["Before it was enhanced", settings.originalPrompt],
    ["What to avoid", settings.guidance > 1 ? settings.negativePrompt : undefined],
  ]);
}

/** A folder of frames has hundreds. */
const MAX_NAMED_FILES = 4;

function describeInputs({ inputs }: SavedClip): string {
  const files = blobsIn(inputs);
  const names = files.flatMap((file) => (file instanceof File && file.name) || []);
  return names.length === files.length && files.length <= MAX_NAMED_FILES
    ? names.join(", ")
    : countOf(files.length, "file");
}

export function factsOf(clip: SavedClip): Row[] {
  const { settings } = clip;
  return given([
    ["Made", formatMoment(clip.madeAt)],
    ["Model", settings.model],
    ["Size", formatSize(settings.size)],
    ["Frames", `${settings.frames}${settings.extend ? " more" : ""}`],
    ["Frame rate", settings.fps && `${settings.fps} fps`],
    ["Seed", settings.seed],
    ["Steps", settings.steps],
    ["Guidance", settings.guidance],
    ["Strength", settings.strength],
    ["Sampler", settings.sampler],
    ["Shift", settings.shift],
    ["Attention ratio", settings.attentionRatio],
    ["Decoder", settings.decoder],
    ["LoRAs", settings.loras?.map(({ name, strength }) => `${name} at ${strength}`).join(", ")],
    ["Started from", describeInputs(clip)],
    ["File", [clip.name ?? "MP4", formatBytes(clip.video.size)].join(", ")],
  ]);
}
