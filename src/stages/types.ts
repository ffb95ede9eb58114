/** What goes into and comes out of each stage. All of it is plain data, which can cross to a worker. */
import type { Scene } from "../conditioning/scene";
import type { Rates } from "../conditioning/timing";
import type { AdapterConfig, AudioConfig, LanguageConfig } from "../core/configs";
import type { ClipConfig, DitConfig, RifeConfig, SamplerConfig, TextConfig, VaceConfig } from "../core/configs";
import type { Idea } from "../core/enhancement";
import type { Outcome } from "../core/errors";
import type { Notice } from "../core/events";
import type { Lora, Media, Recording, Sound } from "../core/inputs";
import type { Contents, DecoderPart, EncoderPart, Part } from "../core/manifest";
import type { Pcm } from "../core/pcm";
import type { Device, Tuning } from "../core/runtime";
import type { Bytes, Picture, Shape, Size, Tensor } from "../core/tensor";
import type { Chunking } from "../models/wan-dit-chunks";
import type { SamplerState } from "../sampling/flow";

export type { SamplerState };

/** How the DiT is fitted to a device. It changes no result. */
export interface DitLayout extends Chunking {
  /** The other layers' weights are read again for each pass. */
  residentLayers: number;
}

export type OnProgress = (task: "loading" | "running", done: number, total: number) => void | Promise<void>;

export interface EnhanceInput {
  tokenizer: Contents;
  language: Part<LanguageConfig>;
  ideas: Idea[];
}

/** Given an idea's place, and its description so far. */
export type OnText = (index: number, text: string) => void | Promise<void>;

export interface TextInput {
  tokenizer: Contents;
  encoder: Part<TextConfig>;
  maxLength: number;
  prompts: string[];
}

export interface EncodedText {
  /** [tokens, dim], without padding. */
  embedding: Tensor;
  /** The count before any cut. */
  tokens: number;
  unknownWords: string[];
}

export interface ListenInput {
  audio: Part<AudioConfig>;
  adapter: Part<AdapterConfig>;
  fps: number;
  latentFrames: number;
  pcm: Pcm;
  /** Of the segment, in seconds. */
  end: number;
}

/** CLIP is shown the scene's first frame. */
export interface PictureInput {
  clip: Part<ClipConfig>;
  scene: Scene;
}

export interface EncodeInput {
  encoder: EncoderPart;
  scene: Scene;
  /** Each is one of the first frames of `latentShape`. */
  references: Media[];
  latentShape: Shape;
  /** Which of the steering tensors the DiT takes. */
  kind: "control" | "condition" | "none";
  startsFromSource: boolean;
  bands?: number | undefined;
}

/** What a DiT reads besides its latents and a text. */
export interface Steering {
  /** VACE's input. */
  control?: Tensor;
  /** A picture-to-video model's further channels, or a listening one's. Then CLIP's tokens. */
  condition?: Tensor;
  image?: Tensor;
}

/** `source` is the latents that sampling starts from. */
export type Encoded = Omit<Steering, "image"> & { source?: Tensor };

export interface DenoiseInput {
  dit: Part<DitConfig>;
  vace?: Part<VaceConfig> | undefined;
  loras?: Lora[] | undefined;
  steering?: Steering & Encoded;
  /** With a source, only this many of the last steps run. */
  sourceSteps?: number | undefined;
  /** The clip starts with these latents, or with the first `frames` of them. */
  pinned?: { latents: Tensor; frames?: number | undefined } | undefined;
  /** The prompt's embedding and, for guidance, the negative prompt's. For a listening model, its audio tokens. */
  texts: Tensor[];
  /** [channels, frames, height, width]. */
  latentShape: Shape;
  sampler: SamplerConfig;
  steps: number;
  guidance: number;
  seed: number;
  layout?: DitLayout | undefined;
  /** A checkpoint of an earlier run with the same input. */
  resume?: SamplerState | undefined;
}

export interface StepReport {
  /** Its `clean` is the current guess at the whole clip. */
  checkpoint: SamplerState;
  velocityNorm: number;
}

/** Given the current guess at the first latent frame. The next step waits for it. */
export type OnStep = (step: number, firstFrame: Tensor, report?: StepReport) => void | Promise<void>;

export interface DecodeInput {
  decoder: DecoderPart;
  latents: Tensor;
  /** The first latent frames, which stand for reference pictures and are not decoded. */
  references?: number | undefined;
  /** Frames are cropped about their centre to this size, and those past this count are left out. */
  size: Size;
  frames: number;
  /** The strips that a frame is decoded in, which changes no result. */
  bands?: number | undefined;
}

export type OutputFormat = "mp4" | "png";

/** All that is done to a segment's frames on their way to its file. */
export interface Finishing {
  scene: Scene;
  /** The place in the whole clip of the first frame after the scene's opening. */
  first: number;
  /** `matched` takes out the error at the join, and `held` also the drift after it. */
  colour: "free" | "matched" | "held";
  /** If given, the source's pixels are put back outside the mask. */
  feather?: number | undefined;
  rates: Rates;
  interpolator?: Part<RifeConfig> | undefined;
  /** How many of its last frames the next segment starts with. */
  tail: number;
  /** Of a listening model. Each frame takes its colours, and the first `tail` frames are left out, opening or none. */
  portrait?: Scene | undefined;
}

export interface RenderInput extends DecodeInput {
  format: OutputFormat;
  fps: number;
  finishing?: Finishing | undefined;
}

/** A segment that is the source's own frames. */
export interface CopyInput {
  format: OutputFormat;
  finishing: Finishing;
}

export interface JoinInput {
  parts: Blob[];
  fps: number;
  sound: Sound | (Omit<Sound, "file"> & { pcm: Pcm }) | undefined;
  /** For a segment, which a MediaSource can then play after the one before. */
  fragmented?: boolean;
}

export interface Rendered {
  /** One MP4, or one PNG for each frame. */
  files: Blob[];
  notices: Notice[];
  /** As PNGs. */
  tail?: Blob[];
}

/** Forward passes of the benchmark's DiT. */
export interface PassesInput {
  latentShape: Shape;
  chunking: Chunking;
  layers: number;
  passes: number;
  loras?: DenoiseInput["loras"];
}

export interface Stages {
  enhance(input: EnhanceInput, onProgress: OnProgress, onText: OnText): Promise<string[]>;
  encodeText(input: TextInput, onProgress: OnProgress): Promise<EncodedText[]>;
  /** These three give what a stage reads of a user's files, for a server to run that stage on. */
  soundWindow(input: ListenInput): Promise<Tensor>;
  picturePixels(input: PictureInput): Promise<Tensor>;
  scenePixels(input: EncodeInput): Promise<Record<"frames" | "references", Bytes[]>>;
  decodeSound(input: Sound): Promise<Pcm & { isSilent: boolean }>;
  listen(input: ListenInput, onProgress: OnProgress): Promise<Tensor>;
  encodePicture(input: PictureInput, onProgress: OnProgress): Promise<Tensor>;
  encode(input: EncodeInput, onProgress: OnProgress): Promise<Encoded>;
  denoise(input: DenoiseInput, onProgress: OnProgress, onStep: OnStep): Promise<Tensor>;
  /** The frames, one below the other. */
  preview(input: DecodeInput): Promise<Picture>;
  render(input: RenderInput, onProgress: OnProgress): Promise<Rendered>;
  copy(input: CopyInput, onProgress: OnProgress): Promise<Rendered>;
  join(input: JoinInput): Promise<Blob>;
}

/** Where a worker computes and where it finds the weights. */
export interface Site {
  device: Device;
  pack: string;
  interpolatorPack?: string | undefined;
  useStore: boolean;
  /** For what grows with a clip's length. Without one, that stays in memory. */
  spoolFolder?: string | undefined;
}

type Remoted<Method> = Method extends (...inputs: infer Inputs) => Promise<infer Result>
  ? (site: Site, ...inputs: Inputs) => Promise<Outcome<Result>>
  : never;

/** What the stage worker exposes. Failures come back as data, because comlink drops an error's code. */
export type StageWorkerApi = { [Name in keyof Stages]: Remoted<Stages[Name]> } & {
  findWrongKernel(device: Device): Promise<Outcome<string | undefined>>;
  inspect(files: readonly Blob[], onlyPicture: boolean): Promise<Outcome<Omit<Media, "files">>>;
  inspectSound(file: Blob): Promise<Outcome<Omit<Recording, "file">>>;
  hash(file: Blob): Promise<Outcome<string>>;
  tune(device: Device): Promise<Outcome<Tuning[]>>;
  weightNorms(site: Omit<Site, "device">, dit: Part<DitConfig>): Promise<Outcome<number[]>>;
  timePasses(device: Device, input: PassesInput): Promise<Outcome<number[]>>;
};

/** What a worker says unasked: the Web Lock that it holds for life, and each change to the GPU bytes that it holds. */
export type WorkerNews = { lifeLock: string } | { gpuBytes: number };
