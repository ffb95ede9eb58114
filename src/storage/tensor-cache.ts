/** Stage results in IndexedDB. The cache is a convenience: when it fails, a job only loses time. */
import { clear, createStore, delMany, entries, get, set, values } from "idb-keyval";
import { logError, logged } from "../core/debug-log";
import { sum } from "../core/tensor";
import { copyBlobs } from "./own-bytes";

const DEFAULT_BUDGET_BYTES = 512 * 2 ** 20;

interface Usage {
  bytes: number;
  lastUsed: number;
}

function bytesIn(value: unknown): number {
  if (value instanceof Blob) return value.size;
  // IndexedDB stores a view's whole buffer.
  if (ArrayBuffer.isView(value)) return value.buffer.byteLength;
  if (typeof value !== "object" || value === null) return 0;
  return sum(Object.values(value).map(bytesIn));
}

export class TensorCache {
  private readonly values = createStore("tabreel-tensors", "values");
  /** Kept apart, so that eviction reads no tensors. */
  private readonly usage = createStore("tabreel-tensor-usage", "usage");

  constructor(private readonly budgetBytes = DEFAULT_BUDGET_BYTES) {}

  async get<T>(key: string): Promise<T | undefined> {
    try {
      const value = await get<T>(key, this.values);
      if (value !== undefined) await this.touch(key, value);
      return value;
    } catch (error) {
      logError("Reading the tensor cache", error);
      return undefined;
    }
  }

  /** Resolves to whether the value was stored. One that is over the whole budget is not, as it would evict all else. */
  async set(key: string, value: unknown): Promise<boolean> {
    if (bytesIn(value) > this.budgetBytes) return false;
    try {
      await this.touch(key, value);
      await set(key, await copyBlobs(value), this.values);
      await this.evict();
      return true;
    } catch (error) {
      logError("Writing to the tensor cache", error);
      return false;
    }
  }

  async bytes(): Promise<number> {
    try {
      return sum((await values<Usage>(this.usage)).map(({ bytes }) => bytes));
    } catch (error) {
      logError("Measuring the tensor cache", error);
      return 0;
    }
  }

  async clear(): Promise<void> {
    await clear(this.values);
    await clear(this.usage);
  }

  async delete(...keys: string[]): Promise<void> {
    const deletions = [this.values, this.usage].map(async (store) => delMany(keys, store));
    await Promise.all(deletions).catch(logged("Deleting from the tensor cache"));
  }

  private touch(key: string, value: unknown): Promise<void> {
    return set(key, { bytes: bytesIn(value), lastUsed: Date.now() } satisfies Usage, this.usage);
  }

  private async evict(): Promise<void> {
    const newestFirst = (await entries<string, Usage>(this.usage)).sort(([, a], [, b]) => b.lastUsed - a.lastUsed);
    let total = 0;
    const stale = newestFirst.filter(([, { bytes }]) => (total += bytes) > this.budgetBytes).map(([key]) => key);
    await this.delete(...stale);
  }
}
