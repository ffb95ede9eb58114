/** What the studio keeps for its user. Nothing here is ever evicted by us. */
import type { Clip, GenerateRequest } from "../client";
import { Records } from "../storage/records";

export interface SavedClip extends Clip {
  /** That of the job that made it. */
  id: string;
  /** In milliseconds since 1970. */
  madeAt: number;
}

export interface QueuedJob {
  id: string;
  /** It has a seed, so that after a reload the job finds its checkpoint. */
  request: GenerateRequest;
  /** A job that failed waits for its user. */
  error?: string;
}

const clips = new Records<SavedClip>("clips");
const queue = new Records<{ jobs: QueuedJob[] }>("queue");

/** The newest first. */
export async function loadClips(): Promise<SavedClip[]> {
  return [...(await clips.all()).values()].sort((a, b) => b.madeAt - a.madeAt);
}

export function saveClip(clip: SavedClip): Promise<void> {
  return clips.set(clip.id, clip);
}

export function deleteClip(id: string): Promise<void> {
  return clips.delete(id);
}

export async function loadQueue(): Promise<QueuedJob[]> {
  return (await queue.get("jobs"))?.jobs ?? [];
}

export function changeQueue(change: (jobs: QueuedJob[]) => QueuedJob[]): Promise<void> {
  return queue.update("jobs", (record) => ({ jobs: change(record?.jobs ?? []) }));
}
