<!-- How the selected shot sits in the film. -->
<script lang="ts">
  import ArrowLeft from "@lucide/svelte/icons/arrow-left";
  import ArrowRight from "@lucide/svelte/icons/arrow-right";
  import Copy from "@lucide/svelte/icons/copy";
  import Trash from "@lucide/svelte/icons/trash-2";
  import { FILM_LIMITS, type Transition } from "../../request/film/schema";
  import Slider from "../editor/Slider.svelte";
  import Choice from "../shared/Choice.svelte";
  import { singleClick } from "../shared/clicks";
  import { lengthOf } from "./clip-lengths";
  import type { FilmEditor } from "./film-editor.svelte";
  import type { SavedShot } from "./film-store";
  import { MIN_SHOT_SECONDS } from "./shots";

  interface Props {
    editor: FilmEditor;
    /** Whether it is made for a length in seconds. */
    isTimed: boolean;
    /** Called with the moment of the film that shows a change. */
    onshow: (time: number) => void;
    onduplicate: () => void;
  }

  const { editor, isTimed, onshow, onduplicate }: Props = $props();
  const { selected: shot, selectedIndex: index, shots } = $derived(editor);
  const { saved, fullSeconds } = $derived(shot);

  const NAMES: Record<Transition, string> = { cut: "Cut", fade: "Cross-fade", continue: "Go on" };
  const transitions = $derived<Transition[]>(saved.draft ? ["cut", "fade", "continue"] : ["cut", "fade"]);
  const hasLength = $derived(saved.clip ? lengthOf(saved.clip) === Infinity : isTimed);
  const trimStart = $derived(Math.min(saved.trimStart, fullSeconds));
  const trimEnd = $derived(Math.min(saved.trimEnd ?? Infinity, fullSeconds));

  function change(fields: Partial<SavedShot>): void {
    editor.changeShot(shot.id, fields);
  }

  /** A shot that goes on from another has no source of its own, though its form keeps the files. */
  function chooseTransition(name: string): void {
    const transition = transitions.find((it) => NAMES[it] === name) ?? "cut";
    const { draft } = saved;
    const continues = draft && transition === "continue";
    change({ transition, ...(continues && { draft: { ...draft, sources: { ...draft.sources, start: "Text" } } }) });
  }

  function setSeconds({ currentTarget: box }: { currentTarget: HTMLInputElement }): void {
    if (box.validity.valid) change({ seconds: box.valueAsNumber, trimEnd: undefined });
  }

  function setStart(seconds: number): void {
    change({ trimStart: Math.max(0, Math.min(seconds, trimEnd - MIN_SHOT_SECONDS)) });
    onshow(editor.timeline.shots[index].start + editor.timeline.shots[index].fade);
  }

  function setEnd(seconds: number): void {
    const isWhole = seconds > fullSeconds - 0.01;
    change({ trimEnd: isWhole ? undefined : Math.max(seconds, trimStart + MIN_SHOT_SECONDS) });
    onshow(editor.timeline.shots[index].end - 0.01);
  }

  function setCaption(caption: string): void {
    change({ caption });
    const { start, end } = editor.timeline.shots[index];
    if (shot.clip) onshow((start + end) / 2);
  }
</script>

<div class="bar">
  <h3>Shot {index + 1} of {shots.length}</h3>
  <div class="buttons">
    <!-- These two stay enabled at the ends, so that the keyboard's focus stays on them. -->
    <button
      class="icon"
      aria-label="Move earlier"
      title="Move earlier"
      aria-disabled={index === 0}
      onclick={() => editor.moveShot(index, index - 1)}
    >
      <ArrowLeft />
    </button>
    <button
      class="icon"
      aria-label="Move later"
      title="Move later"
      aria-disabled={index === shots.length - 1}
      onclick={() => editor.moveShot(index, index + 1)}
    >
      <ArrowRight />
    </button>
    <button class="icon" aria-label="Duplicate the shot" title="Duplicate" onclick={singleClick(onduplicate)}>
      <Copy />
    </button>
    <button
      class="icon"
      aria-label="Remove the shot"
      title="Remove"
      aria-disabled={shots.length === 1}
      onclick={singleClick(() => shots.length > 1 && editor.removeShot(index))}
    >
      <Trash />
    </button>
  </div>
</div>
{#if index > 0}
  <Choice
    label="From the shot before"
    options={transitions.map((it) => NAMES[it])}
    value={NAMES[shot.transition]}
    onchoose={chooseTransition}
  />
{/if}
{#if shot.isStale}
  <p class="note">This take no longer goes on from the end of the shot before. Generate a new one, or make it a cut.</p>
{/if}
<div class="fields hide-if-empty">
  {#if hasLength}
    <label class="field">
      Seconds
      <input
        type="number"
        required
        min={MIN_SHOT_SECONDS}
        max={FILM_LIMITS.seconds}
        step="any"
        value={saved.seconds}
        oninput={setSeconds}
        onblur={({ currentTarget }) => (currentTarget.valueAsNumber = saved.seconds)}
      />
    </label>
  {/if}
  {#if shot.transition === "fade"}
    <Slider
      label="Fade (s)"
      min={0.1}
      max={3}
      step={0.1}
      bind:value={() => saved.fadeSeconds, (fadeSeconds) => change({ fadeSeconds })}
    />
  {/if}
</div>
{#if shot.chosen?.isTimed && hasLength && fullSeconds < saved.seconds}
  <p class="muted">This take lasts {fullSeconds.toFixed(1)} s. Generate a new one for the whole length.</p>
{/if}
{#if shot.clip}
  <div class="fields">
    <Slider label="Trim in" max={fullSeconds} bind:value={() => trimStart, setStart} />
    <Slider label="Trim out" max={fullSeconds} bind:value={() => trimEnd, setEnd} />
    <Slider label="Volume" step={0.05} bind:value={() => saved.volume, (volume) => change({ volume })} />
  </div>
{/if}
<div class="field">
  <label for="caption">Caption</label>
  <textarea
    id="caption"
    dir="auto"
    rows="1"
    maxlength={FILM_LIMITS.captionChars}
    placeholder="None"
    bind:value={() => saved.caption, setCaption}></textarea>
</div>

<style>
  textarea {
    field-sizing: content;
  }
</style>
