<!-- One clip in a large player, with all its words, its settings and its actions. -->
<script lang="ts">
  import ChevronLeft from "@lucide/svelte/icons/chevron-left";
  import ChevronRight from "@lucide/svelte/icons/chevron-right";
  import Star from "@lucide/svelte/icons/star";
  import X from "@lucide/svelte/icons/x";
  import { onMount } from "svelte";
  import { prefersReducedMotion } from "svelte/motion";
  import { singleClick } from "../shared/clicks";
  import { pointAt, titleOf } from "../shared/files";
  import type { SavedClip } from "../studio/gallery-store";
  import type { ClipAction } from "./clip-actions";
  import { factsOf, otherPromptsOf } from "./facts";

  interface Props {
    clip: SavedClip;
    /** Its place among the `count` clips that can be stepped through, from 0. */
    index: number;
    count: number;
    actions: ClipAction[];
    isFavourite: boolean;
    /** The titles of the films that use it. */
    films: string[];
    onfavourite: () => void;
    onstep: (by: number) => void;
    onclose: () => void;
  }

  const { clip, index, count, actions, isFavourite, films, onfavourite, onstep, onclose }: Props = $props();
  const hasSound = $derived(clip.settings.audioStart !== undefined);
  let dialog: HTMLDialogElement;

  onMount(() => dialog.showModal());

  /** The player has its own use for the arrows. */
  function onkeydown({ key, target, altKey }: KeyboardEvent): void {
    if (target instanceof HTMLVideoElement || altKey) return;
    if (key === "ArrowLeft") onstep(-1);
    if (key === "ArrowRight") onstep(1);
  }

  function closeOutside({ target, detail }: MouseEvent): void {
    if (target === dialog && detail <= 1) dialog.close();
  }
</script>

<dialog class="card" aria-label="Clip" {onclose} {onkeydown} onclick={closeOutside} bind:this={dialog}>
  <div class="top">
    <button class="icon" aria-label="Newer" title="Newer (←)" aria-disabled={index === 0} onclick={() => onstep(-1)}>
      <ChevronLeft />
    </button>
    <button
      class="icon"
      aria-label="Older"
      title="Older (→)"
      aria-disabled={index === count - 1}
      onclick={() => onstep(1)}
    >
      <ChevronRight />
    </button>
    <p class="muted" aria-live="polite">{(index + 1).toLocaleString("en")} of {count.toLocaleString("en")}</p>
    <button class="icon" aria-label="Favourite" title="Favourite" aria-pressed={isFavourite} onclick={onfavourite}>
      <Star fill={isFavourite ? "currentColor" : "none"} />
    </button>
    <!-- svelte-ignore a11y_autofocus -->
    <button class="icon" aria-label="Close" title="Close (Esc)" autofocus onclick={() => dialog.close()}><X /></button>
  </div>
  <div class="player">
    {#key clip}
      <video
        aria-label={titleOf(clip.settings)}
        controls
        autoplay={!prefersReducedMotion.current}
        loop={!hasSound}
        muted={!hasSound}
        playsinline
        {@attach pointAt(clip.video)}
      ></video>
    {/key}
  </div>
  <div class="about stack">
    <div class="actions">
      {#each actions as { label, hint, icon: Icon, run } (label)}
        <button title={hint} onclick={singleClick(() => run(clip))}><Icon /> {label}</button>
      {/each}
    </div>
    {#each [["Prompt", titleOf(clip.settings)], ...otherPromptsOf(clip)] as [label, text] (label)}
      <div>
        <h3>{label}</h3>
        <p class="words" dir="auto">{text}</p>
      </div>
    {/each}
    <dl>
      {#each [...factsOf(clip), ...(films.length > 0 ? [["In films", films.join(", ")]] : [])] as [label, value] (label)}
        <dt>{label}</dt>
        <dd>{value}</dd>
      {/each}
    </dl>
  </div>
</dialog>

<style>
  dialog {
    width: min(96rem, 100% - 4rem);
    max-width: none;
    height: min(56rem, 100% - 4rem);
    max-height: none;
    padding: 0;
    overflow: hidden;
    border-radius: calc(var(--radius) + 6px);
  }

  dialog[open] {
    display: grid;
    grid-template: "player top" auto "player about" minmax(0, 1fr) / minmax(0, 1fr) 22rem;
  }

  dialog::backdrop {
    background: #000a;
  }

  .top {
    display: flex;
    grid-area: top;
    gap: 0.25rem;
    align-items: center;
    padding: 0.6rem;
  }

  .top p {
    flex: auto;
    margin-left: 0.25rem;
  }

  .icon {
    border-color: transparent;
    font-size: 1rem;
  }

  [aria-disabled="true"] {
    opacity: 0.35;
  }

  [aria-pressed="true"] {
    color: var(--warning);
  }

  .player {
    position: relative;
    grid-area: player;
    background: var(--screen);
  }

  video {
    position: absolute;
    width: 100%;
    height: 100%;
    outline-offset: -2px;
  }

  .about {
    grid-area: about;
    gap: 1rem;
    padding: 0.25rem 1rem 1rem;
    overflow: auto;
    overflow-wrap: anywhere;
    overscroll-behavior: contain;
  }

  .actions {
    display: grid;
    grid-template-columns: 1fr 1fr;
    gap: 0.4rem;
  }

  .actions button {
    gap: 0.6em;
    justify-content: start;
  }

  h3,
  dt {
    font-size: 0.8125rem;
    font-weight: 500;
    color: var(--muted);
  }

  .words {
    white-space: pre-wrap;
  }

  dl {
    display: grid;
    grid-template-columns: max-content minmax(0, 1fr);
    gap: 0.35rem 1.25rem;
    padding-top: 1rem;
    border-top: 1px solid var(--line);
    font-size: 0.8125rem;
  }

  @media (max-width: 52rem) {
    dialog {
      width: 100%;
      height: 100%;
      border: 0;
      border-radius: 0;
    }

    dialog[open] {
      grid-template: "top" auto "player" 40% "about" minmax(0, 1fr) / minmax(0, 1fr);
    }

    .top {
      padding: 0.25rem;
    }

    .about {
      padding-top: 1rem;
    }
  }
</style>
