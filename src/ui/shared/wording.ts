/** How sizes, estimates and errors are put to a visitor. */
import { formatBytes, formatDuration, type CatalogueEntry, type ClipEstimate } from "../../index";

/** From here on, a visitor is warned before the download. */
const SLOW_CLIP_SECONDS = 1800;
const DAY_SECONDS = 86_400;

/** An error's advice to run a command is for the site's owner, and a visitor has no terminal. */
export function withoutCommand(text: string): string {
  return text.replace(/ Run: tabreel pull [^.]*\./, "");
}

/** A request's "832x480" as "832×480". */
export function formatSize(size: string): string {
  return size.replace("x", "×");
}

export function listOf(items: readonly string[]): string {
  return new Intl.ListFormat("en-GB").format(items);
}

/** The hub's sizes are known only roughly until it is asked. */
export function sizeOfFiles(bytes: number, isRough: boolean): string {
  if (!isRough || bytes < 1e6) return formatBytes(bytes);
  return bytes >= 1e9 ? `about ${(bytes / 1e9).toFixed(1)} GB` : `about ${Math.round(bytes / 1e6)} MB`;
}

/** Says what is fetched, from where, and what stays. */
export function describeDownload({ source, hub, downloadBytes, installBytes }: CatalogueEntry): string {
  if (source !== "hub" || !hub) return `Downloads ${formatBytes(downloadBytes)} from this site, and keeps it.`;
  const from = new URL(hub).host;
  if (downloadBytes === 0) return `Its weights are here already. They are checked against ${from}.`;
  const [fetched, kept] = [downloadBytes, installBytes].map((bytes) => sizeOfFiles(bytes, true));
  return `Downloads ${fetched} from ${from}, and keeps ${kept} in this browser.`;
}

export function needsWarning(estimate: ClipEstimate): boolean {
  return !estimate.fits || estimate.seconds >= SLOW_CLIP_SECONDS;
}

export function describeDevice(gpuBytes: number): string {
  return gpuBytes > 0 ? `on the GPU, in ${formatBytes(gpuBytes)} of its memory` : "on the CPU";
}

export function describeEstimate(estimate: ClipEstimate): string {
  if (!estimate.fits) return `Does not fit this device: ${estimate.reason}`;
  const { size, clipSeconds, seconds, gpuBytes } = estimate;
  const clip = `${Math.max(1, Math.round(clipSeconds))} s of video at ${formatSize(size)}`;
  const time = `${clip} takes about ${seconds > 2 * DAY_SECONDS ? `${Math.round(seconds / DAY_SECONDS)} days` : formatDuration(seconds)}`;
  return `${needsWarning(estimate) ? "Very slow on this device" : "Runs here"}: ${time} ${describeDevice(gpuBytes)}.`;
}

/** A hub's addresses are mostly hashes, so each becomes its file's name and its host. */
export function withShortAddresses(text: string): string {
  return text.replace(/https?:\/\/([^\s/]+)\/\S*\/([^\s/]*\w)/g, "$2 on $1");
}
