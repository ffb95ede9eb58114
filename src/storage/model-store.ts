/** The models that a client can use: its host's, and those that the browser has kept or been given. */
import { mapSeries } from "../core/async";
import { formatBytes, readBytes, sha256 } from "../core/bytes";
import { logError, logged } from "../core/debug-log";
import { TabreelError } from "../core/errors";
import type { Emit } from "../core/events";
import { sum } from "../core/tensor";
import { quote } from "../core/validate";
import type { AuxiliaryPack, BlobRef, Contents, HelperCard, Manifest, ModelSummary, Pack } from "../models/manifest";
import {
  allBlobsOf,
  asModel,
  blobsOf,
  bytesOf,
  defaultParts,
  manifestText,
  parsePack,
  partsOf,
  summaryOf,
} from "../models/manifest";
import type { RetryPolicy } from "../net/download";
import { fetchAllPacks, fetchIndex, fetchPack, packUrl } from "../net/pack-host";
import type { JobControl } from "../pipeline/run/context";
import type { WorkerConfig } from "../pipeline/stages";
import type { Lora, Media } from "../request/inputs";
import { DOWNLOAD_LOCK, withLock } from "./locks";
import { LoraStore } from "./lora-store";
import { withRoomFor } from "./quota";
import { readPack } from "./read-pack";
import { Records } from "./records";
import { blobReader, type WeightStore } from "./weight-store";

export const DEFAULT_HUB = "https://huggingface.co";
/** With a stored copy, a host that is slow to answer counts as offline. */
export const ONE_QUICK_TRY: RetryPolicy = { attempts: 1, backoffMs: 0, stallMs: 4000 };

/** Written once a model's weights are stored, so that it opens with no network. */
interface StoredPack {
  id: string;
  manifest: string;
  /** The hashes of the blobs that were stored. */
  blobs: string[];
  /** Whether its manifest is this one, whatever the host has. */
  imported: boolean;
  /** Set if it was converted from the hub, and not given as files. */
  fromHub?: boolean;
}

type PackSource = "host" | "hub" | "files";

export interface StoredModel extends ModelSummary {
  /** Models can share weights, which then count for each. */
  storedBytes: number;
  /** Whether a clip with default settings needs no download. */
  ready: boolean;
  imported: boolean;
}

export interface Helper<Kind extends HelperCard["kind"]> {
  id: string;
  manifest: AuxiliaryPack<Kind>;
}

type Progress = Pick<JobControl, "signal" | "emit" | "unpaused">;

const hashesOf = (blobs: readonly BlobRef[]): string[] => blobs.map(({ sha256 }) => sha256);
const sourceOf = (record: StoredPack | undefined): PackSource =>
  record?.fromHub ? "hub" : record?.imported ? "files" : "host";
const manifestOf = ({ id, manifest }: StoredPack): Pack => parsePack(manifest, `the stored manifest of ${id}`);

export class ModelStore {
  readonly loras = new LoraStore();
  /** By the pack's URL. */
  private readonly records = new Records<StoredPack>("models");

  constructor(
    private readonly host: string,
    private readonly store: WeightStore | undefined,
  ) {}

  locationOf(id: string): Omit<WorkerConfig, "device"> {
    return { pack: packUrl(this.host, id), useStore: this.store !== undefined };
  }

  /** The models and the helpers. By default, the host is tried for long only if nothing is stored. */
  async list(signal: AbortSignal, retries?: RetryPolicy): Promise<ModelSummary[]> {
    const records = [...(await this.allRecords())]
      .filter(([key, { id }]) => key === packUrl(this.host, id))
      .map(([, record]) => record);
    const hosted = await fetchAllPacks(this.host, signal, records.length > 0 ? ONE_QUICK_TRY : retries).catch(
      (error: unknown) => {
        if (records.length === 0 || signal.aborted) throw error;
        logError("The host's list of models was not read", error);
        return [];
      },
    );
    const own = records.filter(({ id, imported }) => imported || !hosted.some((model) => model.id === id));
    const summaries = [...hosted, ...own.map((record) => summaryOf(record.id, manifestOf(record)))];
    return [...new Map(summaries.map((summary) => [summary.id, summary])).values()];
  }

  async manifest(id: string, signal: AbortSignal): Promise<Manifest> {
    return asModel(await this.pack(id, signal));
  }

  /** The first helper of a kind, or the one that is `wanted`, if there is one. */
  async helper<Kind extends HelperCard["kind"]>(
    kind: Kind,
    signal: AbortSignal,
    wanted?: string,
  ): Promise<Helper<Kind> | undefined> {
    const found = (await this.list(signal)).find((it) => it.kind === kind && it.id === (wanted ?? it.id));
    if (!found) return undefined;
    const manifest = await this.pack(found.id, signal);
    return "kind" in manifest && manifest.kind === kind
      ? { id: found.id, manifest: manifest as AuxiliaryPack<Kind> }
      : undefined;
  }

  async pack(id: string, signal: AbortSignal): Promise<Pack> {
    const record = await this.recordOf(id);
    if (record?.imported) return manifestOf(record);
    return fetchPack(this.host, id, signal, record && ONE_QUICK_TRY).catch((error: unknown) => {
      if (!record || signal.aborted) throw error;
      logError(`The host's manifest of ${id} was not read`, error);
      return manifestOf(record);
    });
  }

  /** The picture that a model shows if a request has none. It is read at once, as it is small. */
  async portrait(id: string, { parts, defaults }: Manifest): Promise<Media | undefined> {
    const blobs = parts.portrait?.blobs ?? [];
    if (blobs.length === 0) return undefined;
    const read = blobReader(packUrl(this.host, id), this.store);
    const file = new Blob(await mapSeries(blobs, (blob) => read(blob, 0, blob.bytes)));
    return { files: [file], digest: hashesOf(blobs).join(), facts: { kind: "frames", frames: 1, ...defaults.size } };
  }

  /** Where weights are not stored, neither are LoRAs. One that cannot be kept still serves its job. */
  async keepLoras(loras: readonly Lora[], emit: Emit): Promise<void> {
    for (const lora of this.store ? loras : []) {
      const message = `The browser did not keep the LoRA ${quote(lora.name)} for later.`;
      await this.loras.keep(lora).catch((error: unknown) => {
        logError("Storing a LoRA", error);
        emit({ type: "notice", code: "not-stored", message });
      });
    }
  }

  async missing(blobs: BlobRef[]): Promise<BlobRef[]> {
    return (await this.store?.missing(blobs)) ?? blobs;
  }

  /** Downloads those of the blobs that are not stored. */
  async ensureDownloaded(
    id: string,
    manifest: Pack,
    blobs: BlobRef[],
    { signal, emit, unpaused }: Progress,
  ): Promise<void> {
    const { store } = this;
    if (!store) return;
    const record = await this.recordOf(id);
    const lost = (await this.missing(blobs)).filter(({ sha256 }) => record?.blobs.includes(sha256));
    if (lost.length > 0) {
      const what = `${formatBytes(bytesOf(lost))} of ${manifest.title} is no longer in the browser's storage`;
      const advice = record?.fromHub ? "Install it again." : "Import its pack again.";
      if (record?.imported) throw new TabreelError("model-not-found", `${what}. ${advice}`);
      emit({ type: "notice", code: "evicted", message: `${what}, and is downloaded again.` });
    }
    const onProgress = (loaded: number, total: number): void => emit({ type: "download", loaded, total });
    await withLock(DOWNLOAD_LOCK, signal, () =>
      store.fill(packUrl(this.host, id), blobs, signal, onProgress, unpaused),
    );
    // Without its record a model still works while there is a network.
    await this.keep(id, manifest, sourceOf(record)).catch(logged("Storing a model's record"));
  }

  /** A helper needs all of its blobs. */
  ensureHelper({ id, manifest }: Helper<HelperCard["kind"]>, progress: Progress): Promise<void> {
    return this.ensureDownloaded(id, manifest, allBlobsOf(manifest), progress);
  }

  async stored(signal: AbortSignal): Promise<{ models: StoredModel[]; unused: Map<string, number> }> {
    const unused = (await this.store?.sizes()) ?? new Map<string, number>();
    const sizes = new Map(unused);
    // With no network and no model, there are still clips and a cache to weigh.
    const listed = await this.list(signal, ONE_QUICK_TRY).catch(logged("No model was listed"));
    signal.throwIfAborted();
    const models = await mapSeries(listed ?? [], async (summary): Promise<StoredModel> => {
      const manifest = await this.pack(summary.id, signal);
      const hashes = hashesOf(allBlobsOf(manifest));
      for (const hash of hashes) unused.delete(hash);
      return {
        ...summary,
        storedBytes: sum(hashes.map((hash) => sizes.get(hash) ?? 0)),
        ready: blobsOf(defaultParts(manifest)).every(({ sha256, bytes }) => sizes.get(sha256) === bytes),
        imported: (await this.recordOf(summary.id))?.imported ?? false,
      };
    });
    for (const { blobs } of (await this.allRecords()).values()) for (const hash of blobs) unused.delete(hash);
    return { models, unused };
  }

  /** Hashes every stored blob of a model, and deletes and counts the damaged ones. */
  async verify(id: string, signal: AbortSignal): Promise<{ intact: number; damaged: number }> {
    const counts = { intact: 0, damaged: 0 };
    const sizes = await this.store?.sizes();
    for (const blob of allBlobsOf(await this.pack(id, signal)).filter(({ sha256 }) => sizes?.has(sha256))) {
      signal.throwIfAborted();
      const file = await this.store?.find(blob);
      const intact = file && (await sha256(await readBytes(file))) === blob.sha256;
      if (!intact) await this.store?.delete([blob.sha256]);
      counts[intact ? "intact" : "damaged"]++;
    }
    return counts;
  }

  /** Weights that another stored model shares stay. */
  async remove(id: string, signal: AbortSignal): Promise<void> {
    const hashes = [...hashesOf(allBlobsOf(await this.pack(id, signal))), ...((await this.recordOf(id))?.blobs ?? [])];
    await this.records.delete(packUrl(this.host, id));
    await this.deleteUnclaimed(hashes);
  }

  /** Deletes those of these blobs that no stored model has. */
  async deleteUnclaimed(hashes: readonly string[]): Promise<void> {
    const shared = [...(await this.allRecords()).values()].flatMap(({ blobs }) => blobs);
    await this.store?.delete(hashes.filter((hash) => !shared.includes(hash)));
  }

  async removeUnused(signal: AbortSignal): Promise<void> {
    await this.store?.delete([...(await this.stored(signal)).unused.keys()]);
  }

  async import(files: readonly File[], name: string | undefined, { signal, emit }: Progress): Promise<ModelSummary> {
    const { store } = this;
    if (!store) throw new TabreelError("unsupported", "this browser cannot store a model.");
    const { id, manifest, readBlob } = await readPack(files, name);
    const missing = await store.missing(allBlobsOf(manifest));
    const total = bytesOf(missing);
    await withRoomFor(total, "this pack", async () => {
      let loaded = 0;
      try {
        for (const blob of missing) {
          signal.throwIfAborted();
          await store.write(blob, await readBlob(blob));
          emit({ type: "download", loaded: (loaded += blob.bytes), total });
        }
        await this.keep(id, manifest, "files");
      } catch (error) {
        await store.delete(hashesOf(missing));
        throw error;
      }
    });
    return summaryOf(id, manifest);
  }

  /** Where a model comes from, or would. Nothing for one that neither this browser nor the host has. */
  async sourceOf(id: string, signal: AbortSignal): Promise<PackSource | undefined> {
    const isListed = (await this.list(signal)).some((model) => model.id === id);
    return isListed ? this.storedSource(id) : undefined;
  }

  /** The same, for a model that is known to be listed. */
  async storedSource(id: string): Promise<PackSource> {
    return sourceOf(await this.recordOf(id));
  }

  /** The hub that the host names. Nothing if its owner has turned that off. */
  async hub(signal: AbortSignal, retries?: RetryPolicy): Promise<string | undefined> {
    const { hub = DEFAULT_HUB } = await fetchIndex(this.host, signal, retries);
    return hub || undefined;
  }

  get canStore(): boolean {
    return this.store !== undefined;
  }

  /** The parts, of any model, whose blobs are all here. */
  async storedParts(): Promise<Contents[]> {
    const sizes = await this.store?.sizes();
    const parts = [...(await this.allRecords()).values()].flatMap((record) => partsOf(manifestOf(record)));
    return parts
      .map(([, part]) => part)
      .filter(({ blobs }) => blobs.every(({ sha256, bytes }) => sizes?.get(sha256) === bytes));
  }

  async keep(id: string, manifest: Pack, source: PackSource): Promise<void> {
    const all = allBlobsOf(manifest);
    const absent = await this.missing(all);
    const blobs = hashesOf(all.filter((blob) => !absent.includes(blob)));
    const marks = { imported: source !== "host", ...(source === "hub" && { fromHub: true }) };
    await this.records.set(packUrl(this.host, id), { id, manifest: manifestText(manifest), blobs, ...marks });
  }

  private async recordOf(id: string): Promise<StoredPack | undefined> {
    return this.store && this.records.get(packUrl(this.host, id)).catch(logged("Reading a model's record"));
  }

  private async allRecords(): Promise<Map<string, StoredPack>> {
    const records = this.store && (await this.records.all().catch(logged("Reading the models' records")));
    return records ?? new Map<string, StoredPack>();
  }
}
