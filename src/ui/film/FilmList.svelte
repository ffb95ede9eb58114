<script lang="ts">
  import Film from "@lucide/svelte/icons/film";
  import Plus from "@lucide/svelte/icons/plus";
  import { tick } from "svelte";
  import { singleClick } from "../shared/clicks";
  import ConfirmDialog from "../studio/ConfirmDialog.svelte";
  import { countOf } from "../studio/message";
  import type { Studio } from "../studio/studio.svelte";
  import ClipFrame from "./ClipFrame.svelte";
  import { presetOf } from "./export-settings";
  import type { FilmEditor } from "./film-editor.svelte";
  import type { Films } from "./films.svelte";
  import { formatSeconds } from "./shots";

  const { studio, films }: { studio: Studio; films: Films } = $props();
  let toDelete = $state.raw<FilmEditor>();
  let newButton: HTMLButtonElement;

  function create(): Promise<void> {
    return studio.attempt(async () => {
      location.hash = `films/${films.create(await films.blankShot()).film.id}`;
    });
  }

  async function remove(isConfirmed: boolean): Promise<void> {
    const editor = toDelete;
    toDelete = undefined;
    if (!isConfirmed || !editor) return;
    await studio.attempt(() => films.delete(editor));
    await tick();
    newButton.focus();
  }
</script>

<div class="bar">
  <h2>Films</h2>
  <button class="primary" onclick={singleClick(create)} bind:this={newButton}><Plus />New film</button>
</div>

{#if films.all.length === 0}
  <div class="card empty">
    <Film strokeWidth={1.25} />
    <h3>Tell it in several shots</h3>
    <p class="muted">
      Give each shot its own prompt or picture, keep the best take, and export with captions and music. Clips from the
      gallery can be shots too.
    </p>
  </div>
{/if}

<ul class="cards" aria-label="Films">
  {#each films.all as editor (editor.film.id)}
    {const { film, shots, timeline, title } = $derived(editor)}
    {const first = $derived(shots.find(({ clip }) => clip))}
    <li class="card">
      <a href="#films/{film.id}">
        <span class="picture media-box">
          {#if first?.clip}<ClipFrame clip={first.clip} time={first.span.start + 0.001} />{:else}<Film />{/if}
        </span>
        <strong class="one-line" dir="auto">{title}</strong>
      </a>
      <div class="bar">
        <p class="muted">
          {countOf(shots.length, "shot")} · {formatSeconds(timeline.seconds)} · {presetOf(film.settings.size)?.shape}
        </p>
        <button class="small" onclick={() => (toDelete = editor)}>Delete</button>
      </div>
    </li>
  {/each}
</ul>

{#if toDelete}
  <ConfirmDialog question="Delete “{toDelete.title}”?" answer="Delete the film" onclose={remove}>
    <p>Its shots, captions and music go. Its takes stay in the gallery.</p>
  </ConfirmDialog>
{/if}

<style>
  .cards {
    grid-template-columns: repeat(auto-fill, minmax(min(100%, 17rem), 1fr));
    gap: 1rem;
  }

  li {
    padding: 0.5rem;
  }

  a {
    display: grid;
    gap: 0.5rem;
    color: inherit;
    text-decoration: none;
  }

  .picture {
    aspect-ratio: 16 / 9;
    border-radius: 4px;
    font-size: 1.5rem;
    color: var(--muted);
    background: var(--note);
  }

  .empty {
    padding-block: 4rem;
  }

  .empty p {
    max-width: 30rem;
  }

  .empty :global(svg.lucide) {
    font-size: 2.5rem;
    color: var(--accent);
  }
</style>
