import { SvelteMap } from "svelte/reactivity";
import { takingTurns } from "../../core/async";
import { toTabreelError, type CatalogueOptions, type ClipEstimate, type Tabreel } from "../../index";

type DeviceFields = Omit<CatalogueOptions, "estimate" | "signal">;

/** Each model's time on this device, worked out when it is first shown. */
export class Estimates {
  private readonly known = new SvelteMap<string, ClipEstimate>();
  private readonly asked: string[] = [];
  private readonly inTurn = takingTurns();

  constructor(private readonly reel: Tabreel) {}

  /** Nothing at first. Whatever reads it runs again once it is known. */
  of(id: string, { backend, precision, kernels, memory }: DeviceFields): ClipEstimate | undefined {
    const choices = { backend, precision, kernels, memory };
    const key = JSON.stringify([id, choices]);
    if (!this.asked.includes(key)) {
      this.asked.push(key);
      void this.inTurn(async () => this.known.set(key, await this.estimate(id, choices)));
    }
    return this.known.get(key);
  }

  private async estimate(id: string, choices: DeviceFields): Promise<ClipEstimate> {
    try {
      const entries = await this.reel.catalogue({ ...choices, estimate: [id] });
      return entries.find((entry) => entry.id === id)?.estimate ?? { fits: false, reason: "it could not be read." };
    } catch (error) {
      return { fits: false, reason: toTabreelError(error).detail };
    }
  }
}
