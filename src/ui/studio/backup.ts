/** The library's zip, from the studio and into it. */
import { sum } from "../../core/tensor";
import { quote } from "../../core/validate";
import { blobsIn, canRead } from "../../storage/blobs";
import { withRoomFor } from "../../storage/quota";
import { importFilms, loadFilms } from "../film/film-store";
import { titleOf } from "../shared/files";
import { readArchive, writeArchive, type Archive } from "./archive";
import { without } from "./gallery-store";
import { leftOutMessage, type Message } from "./message";
import type { JobQueue } from "./job-queue.svelte";
import type { Library } from "./library.svelte";

interface Parts {
  library: Library;
  queue: JobQueue;
  message: Message | undefined;
}

/** One file that cannot be read must not cost the rest their backup. */
export async function exportLibrary(studio: Parts): Promise<Blob> {
  const { library, queue } = studio;
  const archive: Archive = { clips: [], queue: [], favourites: [...library.favourites], films: [] };
  const leftOut: string[] = [];
  for (const clip of library.clips) {
    const { inputs, ...bare } = clip;
    const title = quote(titleOf(clip.settings));
    if (!(await canRead(bare))) leftOut.push(`the clip ${title}`);
    else if (await canRead(inputs)) archive.clips.push(clip);
    else {
      archive.clips.push(bare);
      leftOut.push(`the inputs of ${title}`);
    }
  }
  const unreadable = new Set<Blob>();
  for (const file of blobsIn(queue.jobs)) if (!(await canRead(file))) unreadable.add(file);
  for (const job of queue.jobs) {
    if (blobsIn(job).some((file) => unreadable.has(file))) leftOut.push(`the job ${quote(titleOf(job.request))}`);
    else archive.queue.push(job);
  }
  for (const film of await loadFilms()) {
    if (await canRead(film)) archive.films.push(film);
    else leftOut.push(`the film ${quote(film.title)}`);
  }
  const zip = await writeArchive(archive);
  if (leftOut.length > 0) studio.message = leftOutMessage(leftOut);
  return zip;
}

export async function importLibrary({ library, queue }: Parts, zip: Blob): Promise<string> {
  const { clips, queue: jobs, favourites, films } = await readArchive(zip);
  const newClips = without(clips, library.clips);
  const newJobs = without(jobs, [...library.clips, ...queue.jobs]);
  const bytes = sum(blobsIn(newClips).map(({ size }) => size));
  const liked = newClips.filter(({ id }) => favourites.includes(id));
  await withRoomFor(bytes, "this library", async () => {
    // These go first, so that importing again after a failure leaves no clip without its mark.
    if (liked.length > 0) await library.setFavourite(liked, true);
    await library.save(newClips);
  });
  await queue.remove(newClips);
  await queue.add(newJobs);
  const ofFilms = films.length > 0 ? `, ${await importFilms(films)} of ${films.length} films` : "";
  return `Imported ${newClips.length} of ${clips.length} clips${ofFilms} and ${newJobs.length} of ${jobs.length} queued jobs.`;
}
