import { existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { fingerprint } from "../../src/core/bytes";
import { TabreelError } from "../../src/core/errors";
import { buildPack, CONVERTER_REVISION } from "../convert/build-pack";
import { CARD_FILE, COMPONENTS, diffusersRecipe } from "../convert/diffusers";
import type { Quantization } from "../convert/recipe";
import { homeFolder, replaceFolder, withScratchFolder } from "../files";
import { isPack } from "../library";
import type { Reporter } from "../reporter";

/** Only an empty folder or an earlier pack may be replaced. */
function isReplaceable(folder: string): boolean {
  if (!existsSync(folder)) return true;
  const contents = statSync(folder).isDirectory() ? readdirSync(folder).sort().join() : undefined;
  return contents === "" || contents === "blobs,manifest.json";
}

export async function convert(
  source: string,
  out: string,
  quantization: Quantization,
  reporter: Reporter,
): Promise<void> {
  if (!isReplaceable(resolve(out))) {
    throw new TabreelError(
      "invalid-request",
      `--out must be a new folder, an empty one or a pack; ${out} holds something else.`,
    );
  }
  const recipe = await diffusersRecipe(source, quantization);
  await withScratchFolder(out, async (scratch) => {
    await buildPack(recipe, scratch, reporter);
    await replaceFolder(scratch, resolve(out));
  });
}

/** The size and time of every file that a conversion could read. */
function listing(source: string): unknown[] {
  const files = COMPONENTS.filter((name) => existsSync(join(source, name))).flatMap((name) =>
    readdirSync(join(source, name)).map((file) => join(name, file)),
  );
  return [...files, CARD_FILE].map((file) => {
    const stats = statSync(join(source, file), { throwIfNoEntry: false });
    return [file, stats?.size, stats?.ctimeMs];
  });
}

/** The unquantised pack of a Diffusers folder. It is made again, in the same place, only when the folder changes. */
export async function convertedOnce(source: string, reporter: Reporter): Promise<string> {
  const shelf = join(homeFolder(), "converted", await fingerprint(resolve(source)));
  const pack = join(shelf, await fingerprint([CONVERTER_REVISION, listing(source)]));
  if (isPack(pack)) return pack;
  await convert(source, pack, "none", reporter);
  const outdated = readdirSync(shelf)
    .map((name) => join(shelf, name))
    .filter((other) => other !== pack && isPack(other));
  for (const other of outdated) rmSync(other, { recursive: true, force: true });
  return pack;
}
