import type { Stage } from "./errors";
import type { Picture } from "./tensor";

/** Something the user should know that does not stop the job. */
export interface Notice {
  code:
    | "wasm"
    | "software-adapter"
    | "precision"
    | "size-changed"
    | "untrained-shape"
    | "prompt-cut"
    | "unknown-words"
    | "negative-prompt-unused"
    | "waiting"
    | "not-stored"
    | "codec"
    | "streaming"
    | "no-previews"
    | "retry"
    | "resumed"
    | "not-measured";
  message: string;
}

export type JobEvent =
  | { type: "device"; backend: "webgpu" | "wasm"; description: string }
  | { type: "download"; loaded: number; total: number }
  | { type: "stage"; stage: Stage; status: "started" | "finished" | "cached" }
  | { type: "progress"; stage: Stage; task: "loading" | "running"; done: number; total: number }
  | { type: "step"; step: number; steps: number }
  | { type: "preview"; step: number; picture: Picture }
  /** GPU bytes allocated by all workers: now, and at most during this job. */
  | { type: "memory"; gpuBytes: number; peakGpuBytes: number }
  | ({ type: "notice" } & Notice);

export type Emit = (event: JobEvent) => void;
