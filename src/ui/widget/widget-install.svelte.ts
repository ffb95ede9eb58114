import { logged } from "../../core/debug-log";
import type { CatalogueEntry, Tabreel } from "../../index";
import { followInstall, NOT_STARTED } from "../shared/install-progress";
import { askToPersist } from "../shared/persist";
import { TrackedJob } from "../shared/tracked-job.svelte";

/** An install that the visitor has agreed to. After a reload or a failure, agreeing again goes on from where it was. */
export class WidgetInstall extends TrackedJob<unknown> {
  progress = $state.raw(NOT_STARTED);

  constructor(
    private readonly reel: Tabreel,
    readonly entry: CatalogueEntry,
    signal: AbortSignal,
  ) {
    super("An install", (cancelled) => reel.install(entry.id, { signal: AbortSignal.any([signal, cancelled]) }));
    askToPersist();
    followInstall(this.job, NOT_STARTED, (progress) => (this.progress = progress));
  }

  /** The widget has no page from which to delete an unfinished install later. */
  discard(): void {
    this.cancel();
    this.reel.removeUnusedWeights().catch(logged("A cancelled install's files were not deleted"));
  }
}
