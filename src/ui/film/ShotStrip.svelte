<script lang="ts">
  import Blend from "@lucide/svelte/icons/blend";
  import Captions from "@lucide/svelte/icons/captions";
  import Link from "@lucide/svelte/icons/link-2";
  import Plus from "@lucide/svelte/icons/plus";
  import { clamp } from "../../core/tensor";
  import { watchNearness } from "../gallery/nearness";
  import { singleClick } from "../shared/clicks";
  import FileButton from "../shared/FileButton.svelte";
  import ClipFrame from "./ClipFrame.svelte";
  import type { FilmEditor } from "./film-editor.svelte";
  import type { Films } from "./films.svelte";
  import { formatSeconds, type ShotState } from "./shots";

  interface Props {
    films: Films;
    editor: FilmEditor;
    onselect: (index: number) => void;
    onadd: () => void;
    onaddclips: (files: File[]) => void;
  }

  const { films, editor, onselect, onadd, onaddclips }: Props = $props();
  let dragged: number | undefined;
  /** Browsers limit a page's videos, so only the shots in view have one. */
  const isNear = $state<Record<string, boolean>>({});

  function statusOf({ id, isPending, isStale, clip, takes, saved }: ShotState): string | undefined {
    if (isPending || films.isWanted(id)) return "In progress";
    if (isStale) return "Stale";
    if (clip) return undefined;
    return takes.length > 0 ? "Failed" : saved.draft ? "Not made" : "Missing";
  }

  /** `scrollIntoView` would move the page too. */
  function reveal({ parentElement: list, offsetLeft, offsetWidth }: HTMLElement): void {
    list?.scrollTo({ left: clamp(list.scrollLeft, offsetLeft + offsetWidth - list.clientWidth, offsetLeft) });
  }

  function drop(event: DragEvent, index: number): void {
    if (dragged === undefined) return;
    event.preventDefault();
    if (event.type === "drop") editor.moveShot(dragged, index);
  }
</script>

<div class="strip">
  <ol aria-label="Shots">
    {#each editor.shots as shot, index (shot.id)}
      {const status = $derived(statusOf(shot))}
      {const isSelected = $derived(index === editor.selectedIndex)}
      <li
        draggable="true"
        ondragstart={() => (dragged = index)}
        ondragend={() => (dragged = undefined)}
        ondragover={(event) => drop(event, index)}
        ondrop={(event) => drop(event, index)}
        {@attach watchNearness((near) => (isNear[shot.id] = near))}
        {@attach (item) => void (index === editor.selectedIndex && reveal(item))}
      >
        {#if shot.transition === "fade"}<Blend role="img" aria-label="Cross-fades in" />{/if}
        {#if shot.transition === "continue"}<Link role="img" aria-label="Goes on from the shot before" />{/if}
        <button aria-current={isSelected} onclick={() => onselect(index)}>
          <span class="picture media-box">
            {#if shot.clip && isNear[shot.id]}<ClipFrame clip={shot.clip} time={shot.span.start + 0.001} />{/if}
            {#if status}<span class={["status", { warns: shot.isStale || status === "Failed" }]}>{status}</span>{/if}
          </span>
          <span class="facts">
            <strong>Shot {index + 1}</strong>
            {#if shot.caption.trim()}<Captions role="img" aria-label="Has a caption" />{/if}
            <span class="muted">{formatSeconds(shot.span.seconds)}</span>
          </span>
          <span class="muted one-line" dir="auto">{shot.title || "No prompt yet"}</span>
        </button>
      </li>
    {/each}
  </ol>
  <div class="add">
    <button class="small" onclick={singleClick(onadd)}><Plus />Add a shot</button>
    <FileButton label="Add a clip" accept="video/*,image/*,.mov,.mkv" multiple onfiles={onaddclips} />
  </div>
</div>

<style>
  .strip,
  ol,
  li {
    display: flex;
    flex: none;
    gap: 0.4rem;
    align-items: center;
  }

  ol {
    position: relative;
    flex: 0 1 auto;
    overflow-x: auto;
    color: var(--muted);
  }

  li button {
    display: grid;
    grid-template-columns: minmax(0, 1fr);
    gap: 0;
    width: 8.75rem;
    padding: 0.2rem;
    border-width: 2px;
    font-weight: 400;
    color: var(--text);
    text-align: left;
    outline-offset: -4px;
  }

  li button[aria-current="true"],
  li button[aria-current="true"]:hover {
    border-color: var(--accent);
  }

  .picture {
    height: clamp(3rem, 6.5dvh, 5rem);
    margin-bottom: 0.15rem;
    border-radius: 4px;
    background: var(--note);
  }

  .status {
    position: relative;
    padding: 0 0.45rem;
    border-radius: 1rem;
    font-size: 0.75rem;
    background: var(--card);
  }

  .warns {
    font-weight: 650;
    color: var(--warning);
  }

  .facts {
    display: flex;
    gap: 0.3rem;
    align-items: center;
    font-size: 0.8125rem;
  }

  .facts,
  .one-line {
    padding-inline: 0.2rem;
  }

  strong {
    flex: 1;
    font-weight: 550;
  }

  .one-line {
    font-size: 0.75rem;
  }

  .add {
    display: grid;
    flex: none;
    gap: 0.35rem;
  }
</style>
