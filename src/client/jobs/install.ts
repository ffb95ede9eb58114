/** Installs a model of the catalogue from the hub. Nothing else in the client contacts the hub. */
import { mapSeries } from "../../core/async";
import { TabreelError, toTabreelError } from "../../core/errors";
import { parsePack, summaryOf, type ModelSummary } from "../../models/manifest";
import type { OnConverted } from "../../pipeline/stages";
import { deleteDrafts } from "../../storage/drafts";
import type { JobContext } from "../job";
import { callOnce } from "../stages/stage-worker";

function untilOnline(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    addEventListener("online", () => resolve(), { once: true, signal });
    signal.addEventListener("abort", () => resolve());
  });
}

/** The model exists only once its record does, which is written last. The caller holds the install lock. */
export async function installFromHub(id: string, hub: string | undefined, context: JobContext): Promise<ModelSummary> {
  const { modelStore, signal, emit, unpaused } = context;
  const onProgress: OnConverted = (loaded, total) => {
    emit({ type: "download", loaded, total });
    return unpaused();
  };
  const onRateLimit = (message: string): void => emit({ type: "notice", code: "waiting", message });
  for (;;) {
    try {
      const input = { id, hub, storedParts: await modelStore.storedParts() };
      const converted = await callOnce("installer", signal, "install", input, onProgress, onRateLimit);
      const manifest = parsePack(converted.manifest, id);
      await modelStore.keep(id, manifest, "hub");
      await mapSeries(converted.spentKeys, (key) => deleteDrafts(key));
      return summaryOf(id, manifest);
    } catch (thrown) {
      const error = toTabreelError(thrown);
      if (error.code !== "download-failed") throw error;
      const detail = `${error.detail} What has been converted is kept.`;
      if (navigator.onLine) throw new TabreelError(error.code, detail, undefined, { cause: error });
      emit({ type: "notice", code: "waiting", message: "There is no network. The download goes on when it is back." });
      await untilOnline(signal);
    }
  }
}
