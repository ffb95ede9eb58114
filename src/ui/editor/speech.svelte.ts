import type { GenerateRequest } from "../../index";

export const VOICES = ["File", "Microphone"] as const;

export type SoundFields = Pick<GenerateRequest, "audio" | "audioStart" | "audioEnd">;

/** A form's sound: speech for an audio-driven model, and for any other a sound track. */
export class Speech {
  from = $state<(typeof VOICES)[number]>("File");
  file = $state.raw<Blob>();
  /** In seconds. An emptied field is null. */
  start = $state<number | null>(null);
  end = $state<number | null>(null);

  get request(): SoundFields {
    return this.file ? { audio: this.file, audioStart: this.start ?? undefined, audioEnd: this.end ?? undefined } : {};
  }

  /** A form only ever holds files. */
  use({ audio, audioStart, audioEnd }: SoundFields): void {
    this.from = "File";
    this.file = audio instanceof Blob ? audio : undefined;
    this.start = audioStart ?? null;
    this.end = audioEnd ?? null;
  }
}
