import type { GenerateRequest, Keyframe, Stroke } from "../../index";
import { familyOf, takes } from "../../models/families";
import type { Manifest } from "../../models/manifest";
import { isDrawing, type FramesSource, type InputField } from "../../request/inputs";
import type { EditingFields } from "../../request/schema";
import { History, isSame } from "../shared/history.svelte";
import { Speech, type SoundFields } from "./speech.svelte";

export const STARTS = ["Text", "Picture", "Clip"] as const;
export const TASKS = ["Restyle", "Inpaint", "Outpaint", "Extend", "Control", "Keep"] as const;
export type Task = (typeof TASKS)[number];

export type RequestInputs = Pick<GenerateRequest, InputField>;

/** An emptied number field is null. */
interface Fields {
  strength: number;
  start: number | null;
  end: number | null;
  evenly: boolean;
  zoom: number;
  cropX: number;
  cropY: number;
  flip: boolean;
  invertMask: boolean;
  feather: number;
}

const FIELDS: Fields = {
  strength: 0.6,
  start: null,
  end: null,
  evenly: false,
  zoom: 1,
  cropX: 0.5,
  cropY: 0.5,
  flip: false,
  invertMask: false,
  feather: 2,
};
/** Leaves a border to paint even if the frame has the source's shape. */
const OUTPAINT_ZOOM = 0.7;

/** Undefined for a URL. A form only ever holds files. */
function filesOf(source: FramesSource | undefined): Blob[] | undefined {
  return source instanceof Blob ? [source] : Array.isArray(source) ? (source as Blob[]) : undefined;
}

function taskOf(settings: EditingFields, isMasked: boolean): Task {
  if (settings.extend) return "Extend";
  if (settings.outpaint) return "Outpaint";
  if (settings.strength === 0) return "Keep";
  return isMasked ? "Inpaint" : settings.strength === 1 ? "Control" : "Restyle";
}

/** Tells a file that is chosen again from another. */
function fingerprintOf(files: Blob[]): string {
  return files.map((file) => `${file instanceof File ? file.name : ""}:${file.size}`).join("/");
}

/** What Undo brings back. */
interface Edits {
  keyframes: Keyframe[];
  maskFiles: Blob[] | undefined;
  pictureFields: Fields;
  clipFields: Fields;
}

export type SavedSources = Edits &
  Pick<Sources, "start" | "task" | "loops" | "image" | "lastImage" | "references" | "video"> & {
    voice: SoundFields;
    soundTrack: SoundFields;
  };

/** What a form starts from: its pictures or its clip, how they are framed, and the mask. */
export class Sources {
  start = $state<(typeof STARTS)[number]>("Text");
  task = $state<Task>("Restyle");
  image = $state.raw<Blob[]>();
  lastImage = $state.raw<Blob[]>();
  references = $state.raw<Blob[]>();
  video = $state.raw<Blob[]>();
  maskFiles = $state.raw<Blob[]>();
  keyframes = $state.raw<Keyframe[]>([]);
  /** Whether the clip ends on its first frame. */
  loops = $state(false);
  /** A picture and a clip each have their own framing, and speech is no sound track, so nothing carries over unseen. */
  private pictureFields = $state({ ...FIELDS });
  private clipFields = $state({ ...FIELDS });
  private readonly voice = new Speech();
  private readonly soundTrack = new Speech();
  private history = $state.raw(new History(this.edits));
  /** The clip that the trim and the crop were made for. */
  private framedClip = "";

  /** `onchange` is called when there is a new source, whose shape and length the clip may take. */
  constructor(
    private readonly onchange: () => void = () => undefined,
    private readonly model: () => Manifest | undefined = () => undefined,
    /** Whether a model that has no manifest yet is driven by audio. */
    private readonly expectsAudio: () => boolean = () => false,
  ) {}

  /** Whether the model sets what a clip starts from, which is then `image` and `speech`. Otherwise the user chooses. */
  get hasFixedInputs(): boolean {
    const manifest = this.model();
    return manifest ? familyOf(manifest).requires.includes("audio") : this.expectsAudio();
  }

  get fields(): Fields {
    return this.start === "Clip" && !this.hasFixedInputs ? this.clipFields : this.pictureFields;
  }

  get speech(): Speech {
    return this.hasFixedInputs ? this.voice : this.soundTrack;
  }

  get isLive(): boolean {
    return this.hasFixedInputs && this.speech.from === "Microphone";
  }

  /** The files that the preview shows. */
  get shown(): Blob[] | undefined {
    if (this.hasFixedInputs) return this.image;
    return { Text: undefined, Picture: this.image ?? this.lastImage, Clip: this.video }[this.start];
  }

  /** What is done with a clip, if there is one. */
  get doing(): Task | undefined {
    return takes(this.model(), "video") && !this.hasFixedInputs && this.start === "Clip" && this.video
      ? this.task
      : undefined;
  }

  /** What the user still has to give. */
  get missing(): string | undefined {
    if (this.hasFixedInputs) {
      if (!this.image && !this.model()?.parts.portrait) return "Choose a portrait.";
      return this.isLive || this.speech.file ? undefined : "Choose the speech.";
    }
    if (this.start === "Picture" && !(this.shown ?? this.references)) return "Choose a picture to start from.";
    if (this.start === "Clip" && !this.video) return "Choose a clip to start from.";
    const isEmpty =
      !this.maskFiles && !this.fields.invertMask && this.keyframes.every(({ strokes }) => strokes.length === 0);
    return this.doing === "Inpaint" && isEmpty ? "Draw over what should change." : undefined;
  }

  get canUndo(): boolean {
    return this.history.canUndo || !isSame(this.edits, this.history.present);
  }

  get canRedo(): boolean {
    return this.history.canRedo;
  }

  get saved(): SavedSources {
    const { start, task, loops, image, lastImage, references, video } = this;
    const sounds = { voice: this.voice.request, soundTrack: this.soundTrack.request };
    return { start, task, loops, image, lastImage, references, video, ...this.edits, ...sounds };
  }

  private get edits(): Edits {
    const { keyframes, maskFiles } = this;
    return { keyframes, maskFiles, pictureFields: { ...this.pictureFields }, clipFields: { ...this.clipFields } };
  }

  /** Without live sound, which is opened only when a job starts. */
  get request(): RequestInputs & EditingFields {
    return { ...this.pictures, ...(!this.isLive && this.speech.request) };
  }

  private get pictures(): RequestInputs & EditingFields {
    const { doing, video, maskFiles, keyframes } = this;
    const { strength, start, end, evenly, zoom, cropX, cropY, flip, invertMask, feather } = this.fields;
    const framing = this.shown && { zoom, cropX, cropY, flip };
    if (this.hasFixedInputs) return { image: this.image?.[0], ...framing };
    if (this.start === "Picture") {
      const lastImage = this.loops && this.image ? this.image : this.lastImage;
      return { image: this.image?.[0], lastImage: lastImage?.[0], references: this.references, ...framing };
    }
    if (!doing) return {};
    const mask = maskFiles ?? { keyframes: keyframes.length > 0 ? keyframes : [{ time: 0, strokes: [] }] };
    const tasks = {
      Restyle: { strength },
      Inpaint: { mask, invertMask, feather },
      Outpaint: { outpaint: true, feather },
      Extend: { extend: true },
      Control: { strength: 1, references: this.references },
      Keep: { strength: 0 },
    };
    const trim = { start: start ?? undefined, end: end ?? undefined, sampling: evenly ? ("even" as const) : undefined };
    return { video, ...trim, ...framing, ...tasks[doing] };
  }

  begin(start: (typeof STARTS)[number]): void {
    this.start = start;
    this.onchange();
  }

  choose(task: Task): void {
    if ((task === "Outpaint") !== (this.task === "Outpaint"))
      this.clipFields.zoom = task === "Outpaint" ? OUTPAINT_ZOOM : 1;
    this.task = task;
  }

  /** The crop stays unless the picture that it was made on is replaced, and the shape while there is a picture. */
  usePicture(slot: "image" | "lastImage", files: Blob[] | undefined): void {
    const framed = this.image ?? this.lastImage;
    const replaced = this[slot];
    this[slot] = files;
    if (replaced && replaced === framed && (!files || fingerprintOf(files) !== fingerprintOf(replaced)))
      this.pictureFields = { ...FIELDS };
    this.commit();
    if (this.start !== "Picture" || !framed || !this.shown) this.begin("Picture");
  }

  /** Another clip starts with no trim or crop, as a step to undo. The mask stays, as it was work to draw. */
  useClip(files: Blob[] | undefined, task = this.task): void {
    const isReplacement = this.start === "Clip" && this.video && files;
    const isOther = files && this.framedClip !== "" && fingerprintOf(files) !== this.framedClip;
    this.commit();
    this.video = files;
    this.choose(task);
    if (files) this.framedClip = fingerprintOf(files);
    if (isOther) this.clipFields = { ...FIELDS, zoom: task === "Outpaint" ? OUTPAINT_ZOOM : 1 };
    this.commit();
    if (!isReplacement || isOther) this.begin("Clip");
  }

  /** For a change to an audio-driven model, whose form then shows the sound as its speech. */
  takeSoundAsSpeech(): void {
    if (!this.hasFixedInputs || this.voice.file || !this.soundTrack.file) return;
    this.voice.use(this.soundTrack.request);
    this.soundTrack.use({});
  }

  /** Each call is one step to undo. */
  setMask(keyframes: Keyframe[], maskFiles?: Blob[]): void {
    this.commit();
    this.keyframes = keyframes;
    this.maskFiles = maskFiles;
    this.commit();
  }

  /** Makes what has changed since the last call one step to undo. */
  commit(): void {
    if (!isSame(this.edits, this.history.present)) this.history.record(this.edits);
  }

  /** Drops what has changed since the last step. */
  revert(): void {
    const { keyframes, maskFiles, pictureFields, clipFields } = this.history.present;
    Object.assign(this, { keyframes, maskFiles, pictureFields: { ...pictureFields }, clipFields: { ...clipFields } });
  }

  undo(): void {
    this.commit();
    this.history.undo();
    this.revert();
  }

  redo(): void {
    this.commit();
    this.history.redo();
    this.revert();
  }

  /** The keyframes, with these strokes at this time. */
  keyframesWith(time: number, strokes: Stroke[] | undefined): Keyframe[] {
    const others = this.keyframes.filter((keyframe) => keyframe.time !== time);
    return [...others, ...(strokes ? [{ time, strokes }] : [])].sort((a, b) => a.time - b.time);
  }

  open({ voice, soundTrack, keyframes, maskFiles, pictureFields, clipFields, ...rest }: SavedSources): void {
    const { start, task, loops, image, lastImage, references, video } = rest;
    Object.assign(this, { start, task, loops, image, lastImage, references, video });
    this.voice.use(voice);
    this.soundTrack.use(soundTrack);
    this.framedClip = fingerprintOf(video ?? []);
    this.history = new History({ keyframes, maskFiles, pictureFields, clipFields });
    this.revert();
  }

  /** Takes a finished clip's settings, and its inputs if they were kept. Its model has to be chosen first. */
  restore(settings: EditingFields, { image, lastImage, references, video, mask, audio }: RequestInputs): void {
    const hadClip = settings.strength !== undefined || settings.extend === true;
    const task = taskOf(settings, settings.eraseMasked !== undefined);
    const { strength = FIELDS.strength, start = null, end = null, zoom = 1, cropX = 0.5, cropY = 0.5 } = settings;
    const { flip = false, invertMask = false } = settings;
    const { feather = task === "Inpaint" || task === "Outpaint" ? 0 : FIELDS.feather } = settings;
    const fields: Fields = {
      ...{ start, end, zoom, cropX, cropY, flip, invertMask, feather },
      strength: task === "Restyle" ? strength : FIELDS.strength,
      evenly: settings.sampling === "even",
    };
    const sound = { audio, audioStart: settings.audioStart, audioEnd: settings.audioEnd };
    const referenceFiles = references?.length ? references.flatMap((source) => filesOf(source) ?? []) : undefined;
    this.open({
      start: hadClip ? "Clip" : settings.zoom !== undefined || referenceFiles ? "Picture" : "Text",
      task,
      loops: false,
      image: filesOf(image),
      lastImage: filesOf(lastImage),
      references: referenceFiles,
      video: filesOf(video),
      keyframes: isDrawing(mask) ? mask.keyframes : [],
      maskFiles: isDrawing(mask) ? undefined : filesOf(mask),
      pictureFields: hadClip ? FIELDS : fields,
      clipFields: hadClip ? fields : FIELDS,
      voice: this.hasFixedInputs ? sound : {},
      soundTrack: this.hasFixedInputs ? {} : sound,
    });
  }
}
