import { logError } from "../../core/debug-log";
import { isQuotaError } from "../../storage/quota";
import type { SavedClip } from "./gallery-store";
import type { Library } from "./library.svelte";
import type { Message } from "./message";

const REFUSALS = {
  full: "The browser has no room for this clip in the gallery.",
  other: "The browser did not store this clip in the gallery.",
};

/** Puts a finished clip in the gallery, and holds on to one that the browser refuses until its user decides. */
export class ClipSaver {
  unsaved = $state.raw<{ clip: SavedClip; release: () => void }>();

  constructor(
    private readonly library: Library,
    private readonly show: (message: Message) => void,
  ) {}

  /** Resolves once the clip is stored or given up. */
  async save(clip: SavedClip): Promise<void> {
    if (await this.stores(() => this.library.save([clip]))) return;
    await new Promise<void>((release) => (this.unsaved = { clip, release }));
    this.unsaved = undefined;
  }

  /** If there is still no room, the recently deleted clips give up theirs. */
  async saveAgain(): Promise<void> {
    const { library, unsaved } = this;
    if (!unsaved) return;
    const save = (): Promise<void> => library.save([unsaved.clip]);
    const makeRoomAndSave = (error: unknown): Promise<void> => {
      if (!isQuotaError(error)) throw error;
      return library.purge().then(save);
    };
    if (!(await this.stores(() => save().catch(makeRoomAndSave)))) return;
    this.show({ text: "The clip is in the gallery.", failed: false });
    unsaved.release();
  }

  giveUp(): void {
    this.unsaved?.release();
  }

  private async stores(save: () => Promise<void>): Promise<boolean> {
    try {
      await save();
      return true;
    } catch (error) {
      logError("A clip was not stored", error);
      const refusal = REFUSALS[isQuotaError(error) ? "full" : "other"];
      this.show({ text: `${refusal} The queue waits until you save it or give it up.`, failed: true });
      return false;
    }
  }
}
