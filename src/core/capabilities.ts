export interface Capabilities {
  /** Whether this browser can make a clip at all. If not, `reason` says why. */
  supported: boolean;
  reason?: string;
  /** Absent without WebGPU. Jobs then run on wasm, as they do with a software adapter. */
  gpu?: { name: string; software: boolean; fp16: boolean };
  /** wasm has one thread unless the page is cross-origin isolated. */
  threads: number;
  storesModels: boolean;
  codec?: "avc" | "vp9";
}
