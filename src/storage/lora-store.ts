/** The LoRAs that the browser keeps, by their SHA-256. */
import { mapSeries } from "../core/async";
import { logged } from "../core/debug-log";
import { readTriggerWords } from "../models/wan/lora/trigger-words";
import type { Lora } from "../request/inputs";
import { withRoomFor } from "./quota";
import { Records } from "./records";

export interface StoredLora {
  name: string;
  sha256: string;
  bytes: number;
  /** What to put in a prompt, if its file says. They are its author's text. */
  triggerWords?: string[];
}

export type LoraFile = Omit<Lora, "strength">;

export async function describeLora({ name, sha256, file }: LoraFile): Promise<StoredLora> {
  const triggerWords = await readTriggerWords(file);
  return { name, sha256, bytes: file.size, ...(triggerWords.length > 0 && { triggerWords }) };
}

export class LoraStore {
  private readonly records = new Records<{ name: string; file: Blob }>("loras");

  async list(): Promise<StoredLora[]> {
    const all = await mapSeries([...(await this.records.all())], ([sha256, record]) =>
      describeLora({ ...record, sha256 }),
    );
    return all.sort((a, b) => a.name.localeCompare(b.name));
  }

  get(sha256: string): Promise<{ name: string; file: Blob } | undefined> {
    return this.records.get(sha256).catch(logged("Reading a stored LoRA"));
  }

  async keep({ sha256, name, file }: LoraFile): Promise<void> {
    if (await this.get(sha256)) return;
    await withRoomFor(file.size, "this LoRA", () => this.records.set(sha256, { name, file }));
  }

  remove(sha256: string): Promise<void> {
    return this.records.delete(sha256);
  }
}
