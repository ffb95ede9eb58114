<!-- One model: what it is, what it takes, and the buttons that install, use and delete it. -->
<script lang="ts">
  import { formatBytes, type Ability, type CatalogueEntry } from "../../index";
  import { singleClick } from "../shared/clicks";
  import EstimateLine from "../shared/EstimateLine.svelte";
  import { describeDownload } from "../shared/wording";
  import ConfirmButton from "./ConfirmButton.svelte";
  import type { Draft } from "./draft.svelte";
  import InstallStatus from "./InstallStatus.svelte";
  import type { Studio } from "./studio.svelte";

  const { studio, draft, entry }: { studio: Studio; draft: Draft; entry: CatalogueEntry } = $props();
  const { id, title, ready, unavailable, source, storedBytes } = $derived(entry);

  const ABILITIES: Record<Ability, string> = {
    text: "Text to video",
    picture: "Picture to video",
    editing: "Inpaint and extend",
    speech: "Talking portrait",
    interpolation: "Higher frame rates",
    upscaling: "Sharper exports",
    enhancement: "Better prompts",
  };

  const install = $derived(studio.installs.of(id));
  const isTimed = $derived(entry.size !== undefined && !unavailable);
  const estimate = $derived(isTimed ? studio.estimates.of(id, draft.preferences) : undefined);
  let deleting = $state.raw<AbortController>();

  function use(): Promise<void> {
    location.hash = "create";
    return studio.attempt(() => draft.choose(id));
  }

  function remove(): Promise<void> {
    const { signal } = (deleting = new AbortController());
    return studio.attempt(async () => {
      try {
        await studio.reel.removeModel(id, { signal });
      } catch (error) {
        if (!signal.aborted) throw error;
      } finally {
        await studio.modelList.refresh();
        deleting = undefined;
      }
    });
  }
</script>

<li class="card">
  <div class="bar">
    <h4>{title}</h4>
    {#if ready}<span class="installed">Installed</span>{/if}
  </div>
  <p class="tags">
    {#each entry.abilities as ability (ability)}<span>{ABILITIES[ability]}</span>{/each}
  </p>
  <p class="description">{entry.description}</p>
  <div class="facts">
    {#if ready}
      <p class="muted">Takes {formatBytes(storedBytes)} in this browser, and works offline.</p>
    {:else}
      <p class="muted">{unavailable ?? describeDownload(entry)}</p>
    {/if}
    {#if isTimed}<EstimateLine {estimate} />{/if}
    <p class="muted">{id} · {entry.licence ? `${entry.licence} licence` : "No licence is recorded"}</p>
  </div>
  {#if install}
    <InstallStatus {studio} {install} />
  {:else if deleting}
    <div class="bar">
      <p class="muted">Deleting, once no job or install is running…</p>
      <button class="small" onclick={singleClick(() => deleting?.abort())}>Keep it</button>
    </div>
  {:else}
    <div class="buttons hide-if-empty">
      {#if !ready && !unavailable}
        <button
          class="small primary"
          disabled={isTimed && !estimate}
          onclick={singleClick(() => studio.installs.start(entry))}
        >
          Install
        </button>
      {:else if ready && entry.size}
        <button class="small" onclick={singleClick(use)}>Use</button>
      {/if}
      {#if storedBytes > 0 || source === "files"}<ConfirmButton
          label="Delete"
          question="Delete {title}?"
          onconfirm={remove}
        />{/if}
    </div>
  {/if}
</li>

<style>
  li {
    display: flex;
    flex-direction: column;
    gap: 0.6rem;
    padding: 1rem;
    overflow-wrap: anywhere;
  }

  h4 {
    font-size: 1rem;
  }

  .tags {
    display: flex;
    flex-wrap: wrap;
    gap: 0.3rem;
  }

  .tags span,
  .installed {
    padding: 0.1rem 0.55rem;
    border-radius: 1rem;
    font-size: 0.75rem;
    background: var(--note);
  }

  .installed {
    font-weight: 600;
    color: var(--page);
    background: var(--text);
  }

  .description {
    flex-grow: 1;
  }

  .facts {
    display: grid;
    gap: 0.2rem;
    padding-top: 0.6rem;
    border-top: 1px solid var(--line);
  }
</style>
