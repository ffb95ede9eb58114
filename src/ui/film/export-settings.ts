import type { Size } from "../../core/tensor";
import { EXPORT_PRESETS, type ExportPreset } from "../../request/film/presets";
import { EXPORT_DEFAULTS } from "../../request/film/schema";
import type { ExportSettings } from "./film-store";

export const DEFAULT_SETTINGS: ExportSettings = {
  ...EXPORT_DEFAULTS,
  size: "1920x1080",
  fps: 30,
  pingPong: false,
  upscale: false,
};

export function presetOf(size: string): ExportPreset | undefined {
  return EXPORT_PRESETS.find((preset) => preset.size === size);
}

/** The preset's size with another shape or quality. A size that is no preset counts as its nearest shape, at 1080p. */
export function sizeWith(current: Size, change: Partial<ExportPreset>): string {
  const ratio = current.width / current.height;
  const nearest = { shape: ratio > 4 / 3 ? "16:9" : ratio < 3 / 4 ? "9:16" : "1:1", quality: "1080p" };
  const { shape, quality } = { ...(presetOf(`${current.width}x${current.height}`) ?? nearest), ...change };
  return (EXPORT_PRESETS.find((preset) => preset.shape === shape && preset.quality === quality) ?? EXPORT_PRESETS[0])
    .size;
}
