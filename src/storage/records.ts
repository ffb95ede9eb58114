import { createStore, del, entries, get, set, update, type UseStore } from "idb-keyval";

/** The shape of every record that a user would miss. A release that changes one raises this and reads the old shape. */
export const STORED_VERSION = 1;

type Stamped<T> = T & { version: number };

/** A database of such records. One that a later release wrote is left alone, and not shown. */
export class Records<T extends object> {
  private opened: UseStore | undefined;

  constructor(private readonly name: string) {}

  async get(key: string): Promise<T | undefined> {
    return this.readable(await get<Stamped<T>>(key, this.store));
  }

  async all(): Promise<Map<string, T>> {
    const found = await entries<string, Stamped<T>>(this.store);
    return new Map(found.filter(([, record]) => this.readable(record)));
  }

  async set(key: string, record: T): Promise<void> {
    await set(key, { ...record, version: STORED_VERSION }, this.store);
  }

  /** In one transaction, so that two tabs do not undo each other's changes. */
  async update(key: string, change: (record: T | undefined) => T): Promise<void> {
    await update<Stamped<T>>(
      key,
      (old) => {
        if (old && !this.readable(old)) throw new Error("A later release of Tabreel wrote this data. Update the app.");
        return { ...change(old), version: STORED_VERSION };
      },
      this.store,
    );
  }

  async delete(key: string): Promise<void> {
    await del(key, this.store);
  }

  private get store(): UseStore {
    return (this.opened ??= createStore(`tabreel-${this.name}`, this.name));
  }

  private readable(record: Stamped<T> | undefined): T | undefined {
    return record && record.version <= STORED_VERSION ? record : undefined;
  }
}
