<script lang="ts">
  import { onMount, tick } from "svelte";
  import { logged } from "../../core/debug-log";
  import { formatBytes, type Job, type StorageReport, type StoredModel } from "../../index";
  import { sum } from "../../core/tensor";
  import { blobsIn } from "../../storage/blobs";
  import DeleteDialog from "../gallery/DeleteDialog.svelte";
  import { isPersistent } from "../shared/persist";
  import ConfirmButton from "./ConfirmButton.svelte";
  import FileButton from "../shared/FileButton.svelte";
  import type { SavedClip } from "./gallery-store";
  import { countOf } from "./message";
  import type { Studio } from "./studio.svelte";

  interface Props {
    studio: Studio;
    /** The titles of the films that use a clip. */
    usedBy: (id: string) => string[];
  }

  const { studio, usedBy }: Props = $props();
  const { reel, library, modelList } = $derived(studio);

  let report = $state.raw<StorageReport>();
  let persisted = $state<boolean>();
  let busy = $state<{ doing: string; abort: AbortController }>();
  let toDelete = $state.raw<SavedClip[]>();

  /** With their inputs. */
  const sizeOf = (clips: SavedClip[]): string => formatBytes(sum(blobsIn(clips).map(({ size }) => size)));

  /** Gives a function that puts the focus back, or in the same list if its button has gone. */
  function rememberFocus(): () => void {
    const button = document.activeElement;
    const row = button?.closest("li");
    const places = [button, row, row?.nextElementSibling, row?.previousElementSibling];
    return () => {
      if (document.activeElement !== document.body) return;
      const buttons = places.map((place) => (place?.matches("li") ? place.querySelector("button") : place));
      (buttons.find((place) => place?.isConnected) as HTMLElement | undefined)?.focus();
    };
  }

  function answerDelete(isConfirmed: boolean): void {
    const clips = toDelete ?? [];
    toDelete = undefined;
    if (isConfirmed) void act("Deleting…", () => studio.deleteClips(clips));
  }

  /** Runs one action at a time, and then measures everything again. */
  function act(
    doing: string,
    action: (signal: AbortSignal) => Promise<string | undefined> | Promise<void>,
  ): Promise<void> {
    const abort = new AbortController();
    const restoreFocus = rememberFocus();
    busy = { doing, abort };
    return studio.attempt(async () => {
      try {
        return (await action(abort.signal)) ?? undefined;
      } catch (error) {
        if (!abort.signal.aborted) throw error;
        return undefined;
      } finally {
        await measure().finally(() => (busy = undefined));
        await tick();
        restoreFocus();
      }
    });
  }

  async function measure(): Promise<void> {
    report = await reel.storage();
    await modelList.refresh();
    persisted = await isPersistent();
  }

  function follow<Result>(job: Job<Result>): Promise<Result> {
    job.on("notice", ({ message }) => busy && (busy.doing = message));
    job.on(
      "download",
      ({ loaded, total }) => busy && (busy.doing = `Storing ${formatBytes(loaded)} of ${formatBytes(total)}…`),
    );
    return job.result;
  }

  async function verify({ id, title }: StoredModel, signal: AbortSignal): Promise<string> {
    const { intact, damaged } = await reel.verifyModel(id, { signal });
    if (damaged === 0) return `All ${intact} stored parts of ${title} are intact.`;
    return `${damaged} of ${intact + damaged} stored parts of ${title} were damaged. They were deleted, and have to be fetched again.`;
  }

  async function importPack(files: File[], signal: AbortSignal): Promise<string> {
    return `${(await follow(reel.importPack(files, { signal }))).title} is imported.`;
  }

  function stateOf({ ready, imported, storedBytes, downloadBytes }: StoredModel): string {
    if (ready) return `${formatBytes(storedBytes)} · ${imported ? "imported" : "works offline"}`;
    return storedBytes > 0
      ? `${formatBytes(storedBytes)} of ${formatBytes(downloadBytes)} stored`
      : `Not stored · ${formatBytes(downloadBytes)}`;
  }

  // The starter, or an install in another tab, may finish while this page is open.
  let measuredBytes: number | undefined;
  $effect(() => {
    const bytes = sum(modelList.catalogue.map(({ storedBytes }) => storedBytes));
    if (busy || bytes === measuredBytes) return;
    measuredBytes = bytes;
    reel.storage().then((latest) => busy ?? (report = latest), logged("The storage was not weighed"));
  });

  onMount(() => void measure().catch((error: unknown) => studio.showError(error)));
</script>

<div class="stack page">
  <div aria-live="polite" class="progress">
    {#if busy?.doing}
      <div class="card bar">
        <p>{busy.doing}</p>
        <button class="small" onclick={() => busy?.abort.abort()}>Cancel</button>
      </div>
    {/if}
  </div>
  {#if report}
    <fieldset class="stack" disabled={!!busy}>
      <div class="bar">
        <h2 id="models">Models</h2>
        <FileButton
          label="Import a pack's folder"
          folder
          onfiles={(files) => act("Importing…", (signal) => importPack(files, signal))}
        />
      </div>
      <ul class="cards" aria-labelledby="models">
        {#each report.models as model (model.id)}
          <li class="card bar">
            <div>
              <p class="one-line">{model.title} <span class="muted">{model.id}</span></p>
              <p class="muted">{stateOf(model)}</p>
            </div>
            <div class="buttons">
              {#if !model.ready && !model.imported}
                <button
                  class="small"
                  onclick={() => act("Starting…", (signal) => follow(reel.download(model.id, { signal })))}
                >
                  Download
                </button>
              {/if}
              {#if model.storedBytes > 0}
                <button class="small" onclick={() => act("Verifying…", (signal) => verify(model, signal))}>
                  Verify
                </button>
              {/if}
              {#if model.storedBytes > 0 || model.imported}
                <ConfirmButton
                  label="Delete"
                  question="Delete {model.title}?"
                  detail="Your clips stay. To use it again, you will have to {model.imported
                    ? 'install or import'
                    : 'download'} it."
                  onconfirm={() =>
                    act("Deleting, once no job is running…", (signal) => reel.removeModel(model.id, { signal }))}
                />
              {/if}
            </div>
          </li>
        {/each}
      </ul>

      <h2 id="rest">Everything else</h2>
      <ul class="cards" aria-labelledby="rest">
        <li class="card bar">
          <div>
            <p>Clips</p>
            <p class="muted">
              {sizeOf(library.clips)} · {library.clips.length} in the gallery, kept until you delete them
            </p>
          </div>
          {#if library.clips.length > 0}
            <button class="small" aria-haspopup="dialog" onclick={() => (toDelete = library.clips)}>Delete all</button>
          {/if}
        </li>
        {#if library.deleted.length > 0}
          <li class="card bar">
            <div>
              <p>Recently deleted</p>
              <p class="muted">{sizeOf(library.deleted)} · {library.deleted.length} kept for a day</p>
            </div>
            <div class="buttons">
              <button class="small" onclick={() => act("Restoring…", () => library.restore(library.deleted))}>
                Restore
              </button>
              <ConfirmButton
                label="Delete"
                question="Delete {countOf(library.deleted.length, 'clip')} for good?"
                onconfirm={() => act("Deleting…", () => library.purge())}
              />
            </div>
          </li>
        {/if}
        {#each modelList.loras as { name, sha256, bytes } (sha256)}
          <li class="card bar">
            <div>
              <p class="one-line">{name}</p>
              <p class="muted">{formatBytes(bytes)} · a LoRA, {sha256.slice(0, 10)}</p>
            </div>
            <ConfirmButton
              label="Delete"
              question="Delete {name}?"
              detail="To use this LoRA again, you will need its file."
              onconfirm={() =>
                act("Deleting, once no job is running…", (signal) => reel.removeLora(sha256, { signal }))}
            />
          </li>
        {/each}
        <li class="card bar">
          <div>
            <p>Cache</p>
            <p class="muted">
              {formatBytes(report.cacheBytes)} · finished stages, which make a repeat or a variation faster
            </p>
          </div>
          <button class="small" onclick={() => act("Clearing…", () => reel.clearCache())}>Clear</button>
        </li>
        {#if report.unusedBytes > 0}
          <li class="card bar">
            <div>
              <p>Unused weights</p>
              <p class="muted">
                {formatBytes(report.unusedBytes)} · from unfinished installs, and models that have changed or gone
              </p>
            </div>
            <ConfirmButton
              label="Delete"
              question="Delete the unused weights?"
              detail="An unfinished install will start again from its beginning."
              onconfirm={() =>
                act("Deleting, once no job or install is running…", (signal) => reel.removeUnusedWeights({ signal }))}
            />
          </li>
        {/if}
      </ul>
    </fieldset>
    <p class="muted">
      {persisted
        ? "The browser has agreed to keep all this until you delete it."
        : "The browser may delete all this if its disk fills up. Installing the app makes that unlikely, and the gallery can export a copy."}
    </p>
  {/if}
</div>
{#if toDelete}<DeleteDialog clips={toDelete} favourites={library.favourites} {usedBy} onclose={answerDelete} />{/if}

<style>
  .page {
    width: 100%;
    max-width: 46rem;
    margin-inline: auto;
  }

  .progress:not(:has(*)) {
    position: absolute;
  }
</style>
