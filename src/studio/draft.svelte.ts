import type { ClipSettings, GenerateRequest, Manifest } from "../client";
import { DEFAULT_MEMORY } from "../core/request";

/** What the form holds. An emptied number field is null. */
export interface Fields {
  prompt: string;
  negativePrompt: string;
  width: number | null;
  height: number | null;
  frames: number | null;
  steps: number | null;
  guidance: number | null;
  seed: number | null;
  decoder: "tiny" | "full";
}

function defaultsOf({ defaults: { size, ...rest }, parts }: Manifest): Omit<Fields, "prompt" | "seed"> {
  return { ...rest, ...size, decoder: parts.tinyDecoder ? "tiny" : "full" };
}

/** The request that is being written. */
export class Draft {
  model = $state("");
  manifest = $state.raw<Manifest>();
  fields = $state<Fields>({
    prompt: "",
    negativePrompt: "",
    width: null,
    height: null,
    frames: null,
    steps: null,
    guidance: null,
    seed: null,
    decoder: "tiny",
  });
  /** These are about the device and the user, so they outlast a change of model. */
  preferences = $state<Required<Pick<GenerateRequest, "backend" | "precision" | "memory" | "omitPrompt">>>({
    backend: "auto",
    precision: "auto",
    memory: DEFAULT_MEMORY,
    omitPrompt: false,
  });

  constructor(private readonly loadManifest: (model: string) => Promise<Manifest>) {}

  get guided(): boolean {
    return (this.fields.guidance ?? 1) > 1;
  }

  get request(): GenerateRequest {
    const { prompt, negativePrompt, width, height, frames, steps, guidance, seed, decoder } = this.fields;
    return {
      model: this.model,
      prompt: prompt.trim() === "" ? (this.manifest?.demo?.example ?? "") : prompt,
      negativePrompt: this.guided ? negativePrompt : undefined,
      size: `${width ?? ""}x${height ?? ""}`,
      frames: frames ?? undefined,
      steps: steps ?? undefined,
      guidance: guidance ?? undefined,
      seed: seed ?? undefined,
      decoder,
      ...this.preferences,
    };
  }

  /** Takes the model's defaults for all but the prompt and the seed. */
  async choose(model: string): Promise<void> {
    [this.model, this.manifest] = [model, undefined];
    const manifest = await this.loadManifest(model);
    if (model !== this.model) return;
    Object.assign(this.fields, defaultsOf(manifest));
    this.manifest = manifest;
  }

  /** A clip whose model is not here is refused, and the form stays as it was. */
  async restore({ model, size, ...settings }: ClipSettings): Promise<void> {
    const manifest = await this.loadManifest(model);
    const [width, height] = size.split(/[x×]/i).map(Number);
    Object.assign(this.fields, defaultsOf(manifest), settings, { width, height });
    [this.model, this.manifest] = [model, manifest];
  }
}
