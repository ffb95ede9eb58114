import type { ExportedFilm, JobEvent } from "../../index";
import { TrackedJob } from "../shared/tracked-job.svelte";

/** One export, as its dialog shows it. */
export class ExportRun extends TrackedJob<ExportedFilm> {
  share = $state(0);

  protected override show(event: JobEvent): void {
    if (event.type === "export") Object.assign(this, { share: event.done / event.total, waiting: "" });
    if (event.type === "notice" && event.code !== "aac-fallback") super.show(event);
  }
}
