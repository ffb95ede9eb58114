/** What goes into and comes out of each stage. All of it is plain data, which can cross to a worker. */
import type { DitConfig, SamplerConfig, TextConfig } from "../core/configs";
import type { Outcome } from "../core/errors";
import type { Notice } from "../core/events";
import type { Contents, DecoderPart, Part } from "../core/manifest";
import type { Device, Tuning } from "../core/runtime";
import type { Picture, Shape, Size, Tensor } from "../core/tensor";
import type { Chunking } from "../models/wan-dit-chunks";
import type { SamplerState } from "../sampling/flow";

export type { SamplerState };

/** How the DiT is fitted to a device. It changes no result. */
export interface DitLayout extends Chunking {
  /** The other layers' weights are read again for each pass. */
  residentLayers: number;
}

export type OnProgress = (task: "loading" | "running", done: number, total: number) => void | Promise<void>;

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

export interface DenoiseInput {
  dit: Part<DitConfig>;
  /** The prompt's embedding and, for guidance, the negative prompt's. */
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
  /** Frames are cropped about their centre to this size, and those past this count are left out. */
  size: Size;
  frames: number;
  /** The strips that a frame is decoded in, which changes no result. */
  bands?: number | undefined;
}

export type OutputFormat = "mp4" | "png";

export interface RenderInput extends DecodeInput {
  format: OutputFormat;
  fps: number;
}

export interface Rendered {
  /** One MP4, or one PNG for each frame. */
  files: Blob[];
  notices: Notice[];
}

/** Forward passes of the benchmark's DiT. */
export interface PassesInput {
  latentShape: Shape;
  chunking: Chunking;
  layers: number;
  passes: number;
}

export interface Stages {
  encodeText(input: TextInput, onProgress: OnProgress): Promise<EncodedText[]>;
  denoise(input: DenoiseInput, onProgress: OnProgress, onStep: OnStep): Promise<Tensor>;
  /** The frames, one below the other. */
  preview(input: DecodeInput): Promise<Picture>;
  render(input: RenderInput, onProgress: OnProgress): Promise<Rendered>;
}

/** Where a worker computes and where it finds the weights. */
export interface Site {
  device: Device;
  pack: string;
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
  tune(device: Device): Promise<Outcome<Tuning[]>>;
  weightNorms(site: Omit<Site, "device">, dit: Part<DitConfig>): Promise<Outcome<number[]>>;
  timePasses(device: Device, input: PassesInput): Promise<Outcome<number[]>>;
};

/** What a worker says unasked: the Web Lock that it holds for life, and each change to the GPU bytes that it holds. */
export type WorkerNews = { lifeLock: string } | { gpuBytes: number };
