import { toTabreelError } from "../../core/errors";
import type { Picture } from "../../core/tensor";
import { factsOf, readPictures } from "../../media/read";
import { flattened } from "../../media/transform/framing";
import { maskOf, type Mask } from "../../media/transform/masks";
import { resample } from "../../media/transform/resample";
import type { MediaFacts } from "../../request/inputs";

/** Enough for a preview, and few enough to crop at the speed of a drag. */
const MAX_SIDE = 960;

/** One source's frame at the moment last asked for. While a frame is decoded, only the newest request waits. */
export class Reader<Frame> {
  facts = $state.raw<MediaFacts>();
  frame = $state.raw<Frame>();
  error = $state("");
  private wanted: number | undefined;
  private reading = false;

  constructor(
    private readonly files: readonly Blob[],
    private readonly convert: (picture: Picture, facts: MediaFacts) => Frame,
    onlyPicture = false,
  ) {
    factsOf(files, onlyPicture).then((facts) => (this.facts = facts), this.fail);
  }

  seek(moment: number): void {
    this.wanted = moment;
    if (!this.reading) this.read().catch(this.fail);
  }

  private readonly fail = (error: unknown): void => {
    [this.error, this.reading] = [toTabreelError(error).detail, false];
  };

  private async read(): Promise<void> {
    this.reading = true;
    for (let moment; this.facts && this.wanted !== undefined && moment !== this.wanted;) {
      moment = this.wanted;
      for await (const picture of readPictures(this.files, [moment])) this.frame = this.convert(picture, this.facts);
    }
    [this.error, this.reading] = ["", false];
  }
}

export function toPreview(picture: Picture): Picture {
  const scale = Math.min(1, MAX_SIDE / Math.max(picture.width, picture.height));
  return resample(flattened(picture), {
    width: Math.ceil(scale * picture.width),
    height: Math.ceil(scale * picture.height),
  });
}

export function toMask(picture: Picture, { kind }: MediaFacts): Mask {
  return maskOf(picture, kind === "frames");
}
