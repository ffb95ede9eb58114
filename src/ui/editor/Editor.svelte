<!-- The pictures or the clip to start from, and what is done with them. -->
<script lang="ts">
  import Choice from "../shared/Choice.svelte";
  import Framing from "./Framing.svelte";
  import Slot from "./Slot.svelte";
  import { TASKS, type Sources, type Task } from "./sources.svelte";

  const { sources }: { sources: Sources } = $props();
  const { doing } = $derived(sources);

  const HINTS: Record<Task, string> = {
    Restyle: "Redraws the clip from your words. More strength changes more.",
    Inpaint: "Redraws what is tinted. Draw at two moments, and the mask moves between them.",
    Outpaint: "Paints the tinted border. Zoom out, or choose another shape.",
    Extend: "Keeps the clip, and goes on from its last frames.",
    Control: "Follows a clip of depth maps or poses. References show who or what to put there.",
    Keep: "Only trims, crops and, with a frame rate under Advanced, smooths it.",
  };
</script>

<div class="stack tight">
  {#if sources.start === "Picture"}
    <Slot
      label="First frame"
      takes="picture"
      files={sources.image}
      onfiles={(files) => sources.usePicture("image", files)}
    />
    {#if !(sources.loops && sources.image)}
      <Slot
        label="Last frame"
        takes="picture"
        files={sources.lastImage}
        onfiles={(files) => sources.usePicture("lastImage", files)}
      />
    {/if}
  {:else}
    <Slot label="Source" takes="frames" files={sources.video} onfiles={(files) => sources.useClip(files)} />
  {/if}
  {#if doing}
    <Choice label="Task" options={TASKS} columns={3} value={doing} onchoose={(task) => sources.choose(task)} />
    <p class="muted">{HINTS[doing]}</p>
  {/if}
  {#if sources.start === "Picture" || doing === "Control"}
    <Slot
      label="References"
      takes="pictures"
      files={sources.references}
      onfiles={(files) => (sources.references = files)}
    />
  {/if}
  {#if sources.shown}<Framing {sources} />{/if}
</div>
