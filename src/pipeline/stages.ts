/** What goes into and comes out of each stage. All of it is plain data, which can cross to a worker. */
import type { LogEntry } from "../core/debug-log";
import type { Notice } from "../core/events";
import type { OnProgress } from "../core/progress";
import type { Bytes, Picture, Size, Tensor } from "../core/tensor";
import type { Device, Tuning } from "../engine/device";
import type { KernelReport } from "../engine/tuning/kernel-report";
import type { SamplerState } from "../engine/sampling/flow";
import type { ExportPlan } from "../media/film/plan";
import type { CheckedMask, MaskCheck } from "../media/transform/check-mask";
import type { Pcm } from "../media/transform/pcm";
import type { SegmentInputs } from "../media/transform/segment-inputs";
import type { Rates } from "../media/transform/timing";
import type { ClipConfig, DitConfig, RifeConfig, UpscalerConfig } from "../models/configs";
import type { AudioInput } from "../models/flashhead/run";
import type { EnhanceInput, OnText } from "../models/llama/enhance";
import type { BlobRef, Contents, DecoderPart, Manifest, Part } from "../models/manifest";
import type { EncodedText, TextInput } from "../models/umt5/run";
import type { DenoiseInput, Encoded, EncodeInput, OnStep, PassesInput } from "../models/wan/types";
import type { Media, Recording, Sound } from "../request/inputs";
import type { OptionValues } from "../request/schema";

export type { SamplerState };

/** CLIP is shown the scene's first frame. */
export interface PictureInput {
  clip: Part<ClipConfig>;
  scene: SegmentInputs;
}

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
export interface PostProcessing {
  scene: SegmentInputs;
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
  /** Each frame takes this picture's colours, and the first `tail` frames are left out, opening or none. */
  portrait?: SegmentInputs | undefined;
}

export interface RenderInput extends DecodeInput {
  format: OutputFormat;
  fps: number;
  finishing?: PostProcessing | undefined;
}

/** A segment that is the source's own frames. */
export interface CopyInput {
  format: OutputFormat;
  finishing: PostProcessing;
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

export interface Stages {
  enhance(input: EnhanceInput, onProgress: OnProgress, onText: OnText): Promise<string[]>;
  encodeText(input: TextInput, onProgress: OnProgress): Promise<EncodedText[]>;
  /** These three give what a stage reads of a user's files, for a server to run that stage on. */
  soundWindow(input: AudioInput): Promise<Tensor>;
  picturePixels(input: PictureInput): Promise<Tensor>;
  scenePixels(input: EncodeInput): Promise<Record<"frames" | "references", Bytes[]>>;
  decodeSound(input: Sound): Promise<Pcm & { isSilent: boolean }>;
  encodeAudio(input: AudioInput, onProgress: OnProgress): Promise<Tensor>;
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
export interface WorkerConfig {
  device: Device;
  pack: string;
  interpolatorPack?: string | undefined;
  useStore: boolean;
  /** For what grows with a clip's length. Without one, that stays in memory. */
  tempFolder?: string | undefined;
}

export interface ExportInput {
  plan: ExportPlan;
  tempFolder: string | undefined;
  interpolator?: { config: WorkerConfig; part: Part<RifeConfig> } | undefined;
  upscaler?: { config: WorkerConfig; part: Part<UpscalerConfig>; tile: Size } | undefined;
  /** For an MP4: those of the plan's parts that need no encoding. */
  encodedParts?: (Blob | undefined)[];
}

export interface Exported {
  /** For PNGs, their zip. */
  video: Blob;
  frames?: Blob[];
  /** For an MP4: the other parts, as temporary files that the caller deletes. */
  newParts?: (Blob | undefined)[];
  notices: Notice[];
}

export interface InstallInput {
  /** Of the catalogue. */
  id: string;
  /** The hub's address, with no slash at its end. A bundled model needs none. */
  hub: string | undefined;
  storedParts: Contents[];
}

export interface Converted {
  /** The manifest's text. */
  manifest: string;
  /** Those of the drafts' states that the pack's record makes needless. */
  spentKeys: string[];
}

export type CheckpointKind = "dit" | "text" | "lora";

export interface ImportInput {
  file: Blob;
  name: string;
  base: Manifest;
  choices: OptionValues<"sampler" | "steps" | "guidance" | "shift"> & { quantize?: "int8" | "none" | undefined };
}

export interface ImportPlan {
  title: string;
  /** What the file converts to. */
  packBytes: number;
  /** The base's blobs that the new model needs. */
  borrowed: BlobRef[];
  notes: string[];
}

/** In bytes of the source files. The conversion waits for it. */
export type OnConverted = (loaded: number, total: number) => void | Promise<void>;

type WithConfig<Method> = Method extends (...inputs: infer Inputs) => infer Result
  ? (config: WorkerConfig, ...inputs: Inputs) => Result
  : never;

/** What a stage worker can do. */
export type WorkerApi = { [Name in keyof Stages]: WithConfig<Stages[Name]> } & {
  /** Takes the `ortModule` of an earlier worker. */
  reuseOrtModule(module: object): void;
  /** Starts onnxruntime and its device ahead of the first stage. */
  openDevice(device: Device): Promise<void>;
  findWrongKernel(device: Device): Promise<string | undefined>;
  inspect(files: readonly Blob[], onlyPicture: boolean): Promise<Omit<Media, "files">>;
  checkMask(check: MaskCheck): Promise<CheckedMask>;
  inspectSound(file: Blob): Promise<Omit<Recording, "file">>;
  install(input: InstallInput, onProgress: OnConverted, onRateLimit: (message: string) => void): Promise<Converted>;
  identifyCheckpoint(file: Blob, name: string): Promise<CheckpointKind>;
  planImport(input: ImportInput): Promise<ImportPlan>;
  /** Gives the manifest's text. */
  importCheckpoint(input: ImportInput, onProgress: OnConverted): Promise<string>;
  exportFilm(input: ExportInput, onProgress: OnProgress): Promise<Exported>;
  hash(file: Blob): Promise<string>;
  tune(device: Device): Promise<Tuning[]>;
  benchmarkKernels(device: Device, tunings: Tuning[]): Promise<KernelReport>;
  weightNorms(config: Omit<WorkerConfig, "device">, dit: Part<DitConfig>): Promise<number[]>;
  timePasses(device: Device, input: PassesInput): Promise<number[]>;
};

/**
 * What a worker says unasked: the Web Lock that it holds for life, each change to its GPU bytes, its log, and
 * onnxruntime's `WebAssembly.Module`, if it had to compile that.
 */
export type WorkerMessage = { lifeLock: string } | { gpuBytes: number } | { log: LogEntry } | { ortModule: object };
