import type { Size } from "../../core/tensor";
import type { CatalogueEntry, Clip, ClipSettings, GenerateRequest, Manifest, StoredLora } from "../../index";
import { familyOf, takes } from "../../models/families";
import { modelDefaults } from "../../pipeline/plan/model-options";
import { isExportSize } from "../../pipeline/plan/shot";
import { sizeLike } from "../../pipeline/plan/source";
import { fieldsWhere, MIN_SIDE, pickFields, type FieldWith } from "../../request/options";
import { DEFAULT_MEMORY, type OptionValues } from "../../request/schema";
import { Sources, type RequestInputs, type SavedSources, type Task } from "../editor/sources.svelte";
import { shapeOf, sizeFor } from "../shared/presets";
import { defaultsOf, EMPTY_FIELDS, fieldsOfClip, isEditOf, type Fields } from "./draft-fields";
import { isDefault } from "./model-choice";

/** The options that have a field only because the table of options gives them a label. */
type LabelledField = FieldWith<{ label: string }>;
type LabelledOptions = OptionValues<LabelledField>;
const LABELLED_FIELDS = fieldsWhere(({ label }) => label) as LabelledField[];

/** All of a form but the preferences, as it is stored. */
export type SavedDraft = Pick<Draft, "model" | "chosen" | "fields" | "options" | "loras"> & { sources: SavedSources };

/** The request that is being written. */
export class Draft {
  model = $state("");
  /** The model that the user asked for, which may still be installing. Without one, the form follows the defaults. */
  chosen = $state<string>();
  manifest = $state.raw<Manifest>();
  fields = $state({ ...EMPTY_FIELDS });
  /** One that is empty has the model's default. */
  options = $state<LabelledOptions>({});
  loras = $state<{ name: string; sha256: string; strength: number }[]>([]);
  isEnhancing = $state(false);
  /** The prompt is enhanced once this install has ended. */
  awaitedEnhancer = $state<string>();
  private demoClip = $state.raw<Blob>();
  readonly sources = new Sources(
    () => this.followSource(),
    () => this.manifest,
  );
  /** These are about the device and the user, so they outlast a change of model. */
  preferences = $state<OptionValues<FieldWith<{ role: "device" }>> & { omitPrompt: boolean }>({
    backend: "auto",
    precision: "auto",
    memory: DEFAULT_MEMORY,
    omitPrompt: false,
  });

  constructor(private readonly loadManifest: (model: string) => Promise<Manifest>) {}

  get guided(): boolean {
    return (this.fields.guidance ?? 1) > 1;
  }

  /** Whether the clip takes its shape from its source. */
  get hasSourceSize(): boolean {
    return this.sources.shown !== undefined && this.fields.width === null && this.fields.height === null;
  }

  get size(): Size | undefined {
    const [width, height] = [this.fields.width ?? 0, this.fields.height ?? 0];
    return Math.min(width, height) >= MIN_SIDE ? { width, height } : undefined;
  }

  /** The size that was typed, if it is far beyond the model's. */
  get largeSize(): Size | undefined {
    const { size, manifest, sources } = this;
    return size && manifest && sources.doing !== "Keep" && isExportSize(size, manifest) ? size : undefined;
  }

  /** The clip is then made in this shape at its model's size. */
  get exportSize(): Size | undefined {
    return this.fields.forcesSize ? undefined : this.largeSize;
  }

  get saved(): SavedDraft {
    const { model, chosen, fields, options, loras } = this;
    return { model, chosen, ...$state.snapshot({ fields, options, loras }), sources: this.sources.saved };
  }

  get startsFromDemoClip(): boolean {
    return this.demoClip !== undefined && this.sources.shown?.[0] === this.demoClip;
  }

  get optionDefaults(): LabelledOptions {
    return this.manifest ? modelDefaults(this.manifest, this.options) : {};
  }

  /** Those of the labelled options that this model takes. */
  get offeredOptions(): LabelledField[] {
    if (!this.manifest) return [];
    const { optionDefaults: defaults } = this;
    return LABELLED_FIELDS.filter((field) => !(field in defaults) || defaults[field] !== undefined);
  }

  get request(): GenerateRequest {
    const { prompt, originalPrompt, negativePrompt, frames, steps, guidance, seed, decoder, fps, segmentFrames } =
      this.fields;
    const { exportSize, manifest } = this;
    const { width, height } = exportSize && manifest ? sizeLike(exportSize, manifest, false) : this.fields;
    const takesPrompt = takes(this.manifest, "prompt");
    const later = takes(this.manifest, "segmentPrompts") ? this.fields.segmentPrompts.trimEnd() : "";
    return {
      model: this.model,
      prompt: !takesPrompt ? "" : prompt.trim() === "" ? (this.manifest?.demo?.example ?? "") : prompt,
      negativePrompt: this.guided ? negativePrompt : undefined,
      size: this.hasSourceSize ? undefined : `${width ?? ""}x${height ?? ""}`,
      frames: frames ?? undefined,
      steps: steps ?? undefined,
      guidance: guidance ?? undefined,
      seed: seed ?? undefined,
      decoder,
      ...(this.fields.encoder && { encoder: this.fields.encoder }),
      ...(fps !== null && { fps }),
      ...(segmentFrames !== null && { segmentFrames }),
      ...(later !== "" && { segmentPrompts: later.split("\n") }),
      ...(this.loras.length > 0 && this.sources.doing !== "Keep" && { loras: $state.snapshot(this.loras) }),
      ...(originalPrompt !== undefined && takesPrompt && { originalPrompt }),
      ...pickFields(this.options, this.offeredOptions),
      ...this.sources.request,
      ...this.preferences,
    };
  }

  /** The same clip from another model, with that one's defaults but for the size and length that the user set. */
  requestFor({ id, size: defaultSize }: CatalogueEntry): GenerateRequest {
    const { prompt, originalPrompt, segmentPrompts, seed, fps } = this.request;
    const { width, height, frames } = this.changedShape(defaultSize);
    return {
      model: id,
      prompt,
      seed,
      ...(width && height && { size: `${width}x${height}` }),
      ...(frames && { frames }),
      ...(fps && { fps }),
      ...(segmentPrompts && { segmentPrompts }),
      ...(originalPrompt !== undefined && { originalPrompt }),
      ...this.sources.request,
      ...this.preferences,
    };
  }

  /** For an audio-driven model. Nothing until the form has both a portrait and a file of speech. */
  speechRequestFor(model: string): GenerateRequest | undefined {
    const { image, audio, audioStart, audioEnd, zoom, cropX, cropY, flip, seed } = this.request;
    if (!image || !audio) return undefined;
    const framing = { zoom, cropX, cropY, flip };
    return { model, prompt: "", image, audio, audioStart, audioEnd, ...framing, seed, ...this.preferences };
  }

  /** What the form says of every job of a batch. Each row has its own words, seed and files. */
  get batchDefaults(): Partial<GenerateRequest> {
    const { model, negativePrompt, size, frames, steps, guidance, decoder, encoder, fps, loras } = this.request;
    const own = this.manifest && {
      ...defaultsOf(this.manifest),
      size: Object.values(this.manifest.defaults.size).join("x"),
    };
    // Only what was changed, as a row may name another model.
    const changed = Object.entries({
      negativePrompt,
      size,
      frames,
      steps,
      guidance,
      decoder,
      encoder,
      fps,
      loras,
    }).filter(([name, value]) => value !== undefined && value !== (own as Record<string, unknown> | undefined)?.[name]);
    return {
      model,
      ...Object.fromEntries(changed),
      ...pickFields(this.options, this.offeredOptions),
      ...this.preferences,
    };
  }

  /** Words that are written over an enhanced prompt are a new idea. */
  setPrompt(prompt: string): void {
    const { fields } = this;
    fields.prompt = prompt;
    if (!isEditOf(prompt, fields.enhancedPrompt ?? "")) fields.originalPrompt = fields.enhancedPrompt = undefined;
  }

  useLora({ name, sha256 }: StoredLora): void {
    if (!this.loras.some((lora) => lora.sha256 === sha256)) this.loras.push({ name, sha256, strength: 1 });
  }

  /** Takes the model's defaults for all but the prompts, the seed and the rate. */
  choose(model: string): Promise<void> {
    this.chosen = model;
    return this.load(model);
  }

  /** The form takes this model once it is installed. */
  prefer(model: string): void {
    this.chosen = isDefault(model) ? undefined : model;
  }

  /** For a change that the user did not make, so the size and length that they set stay. */
  switchTo(model: string, defaultSize: Size | undefined): Promise<void> {
    return this.load(model, this.changedShape(defaultSize));
  }

  /** A clip whose model is not here is refused, and the form stays as it was. */
  async restore(settings: ClipSettings, inputs: RequestInputs = {}): Promise<void> {
    const { model, prompt = this.fields.prompt } = settings;
    const manifest = await this.loadManifest(model);
    [this.model, this.chosen, this.manifest] = [model, model, manifest];
    this.sources.restore(settings, inputs);
    this.loras = (settings.loras ?? []).map(({ name = "LoRA", sha256, strength = 1 }) => ({ name, sha256, strength }));
    this.options = pickFields(settings, LABELLED_FIELDS);
    this.fields = fieldsOfClip({ ...settings, prompt }, manifest);
  }

  /** The fields are there at once. It rejects if their model is gone, and the form then has none. */
  async open({ model, chosen, sources, ...saved }: SavedDraft): Promise<void> {
    const { fields, options, loras } = structuredClone(saved);
    const isLoaded = model === this.model && this.manifest !== undefined;
    Object.assign(this, { model, chosen, fields, options, loras });
    this.sources.open(sources);
    if (isLoaded) return;
    this.manifest = undefined;
    const manifest = await this.loadManifest(model).catch((error: unknown) => {
      if (model === this.model) this.model = "";
      throw error;
    });
    if (model === this.model) this.manifest = manifest;
  }

  /** Makes a finished clip the source of the next, with its last prompt and, if that is still here, its model. */
  async startFrom({ video, settings }: Clip, task: Task): Promise<void> {
    const takesClips = await this.loadManifest(settings.model).then(
      (it) => takes(it, "video"),
      () => false,
    );
    const model = takesClips ? settings.model : takes(this.manifest, "video") ? this.model : "starter";
    if (model !== this.model) await this.choose(model);
    this.prefer(model);
    this.demoClip = this.manifest?.demo && model === settings.model ? video : undefined;
    const prompt = settings.segmentPrompts?.findLast((later) => later.trim() !== "") ?? settings.prompt;
    Object.assign(this.fields, {
      prompt,
      originalPrompt: undefined,
      seed: null,
      segmentPrompts: "",
      segmentFrames: null,
      fps: settings.fps ?? null,
    });
    this.sources.useClip([video], task);
    const [width, height] = settings.size.split("x").map(Number);
    Object.assign(this.fields, { width, height });
  }

  private async load(model: string, shape: Partial<Fields> = {}): Promise<void> {
    [this.model, this.manifest] = [model, undefined];
    const manifest = await this.loadManifest(model);
    if (model !== this.model) return;
    Object.assign(this.fields, defaultsOf(manifest), !familyOf(manifest).hasFixedSize && shape);
    this.options = {};
    this.manifest = manifest;
    this.sources.takeSoundAsSpeech();
    this.followSource();
  }

  /** The size and length, where they are not the model's own. A shape becomes that shape at the other default size. */
  private changedShape(otherSize: Size | undefined): Partial<Pick<Fields, "width" | "height" | "frames">> {
    const { manifest, size, fields } = this;
    if (!manifest) return {};
    const { defaults } = manifest;
    const length = fields.frames !== defaults.frames && { frames: fields.frames };
    if (!size || (size.width === defaults.size.width && size.height === defaults.size.height)) return { ...length };
    const shape = shapeOf(defaults.size, size);
    return { ...length, ...(shape && otherSize ? sizeFor(otherSize, shape) : size) };
  }

  /** A source gives the clip its shape, and a source clip its length too, until the user says otherwise. */
  private followSource(): void {
    const { fields, manifest, sources } = this;
    if (sources.shown) [fields.width, fields.height] = [null, null];
    else if (manifest && fields.width === null) Object.assign(fields, manifest.defaults.size);
    fields.frames =
      sources.doing || (manifest && familyOf(manifest).timing)
        ? null
        : (fields.frames ?? manifest?.defaults.frames ?? null);
  }
}
