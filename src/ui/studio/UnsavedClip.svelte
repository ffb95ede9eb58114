<!-- A finished clip that the browser would not store. The queue waits until it is saved or given up. -->
<script lang="ts">
  import { quote } from "../../core/validate";
  import { singleClick } from "../shared/clicks";
  import { fileNameOf, saveFile, titleOf } from "../shared/files";
  import ConfirmButton from "./ConfirmButton.svelte";
  import type { SavedClip } from "./gallery-store";
  import type { Studio } from "./studio.svelte";

  const { studio, clip }: { studio: Studio; clip: SavedClip } = $props();
  const title = $derived(quote(titleOf(clip.settings)));

  function giveUp(): void {
    studio.message = undefined;
    studio.saver.giveUp();
  }
</script>

<svelte:window onbeforeunload={(event) => event.preventDefault()} />

<div class="error stack tight" role="group" aria-label="Unsaved clip">
  <p>
    <strong>{title} is not saved.</strong>
    <a href="#storage">Free some space</a> and save it again, or download it.
    {#if studio.library.deleted.length > 0}Saving may remove the recently deleted clips for good.{/if}
  </p>
  <div class="buttons">
    <button class="small" onclick={singleClick(() => studio.saver.saveAgain())}>Save again</button>
    <button class="small" onclick={() => saveFile(clip.video, fileNameOf(clip, studio.runner.run?.request))}>
      Download
    </button>
    <ConfirmButton
      label="Give it up"
      question="Give up this clip?"
      detail="{title} will not be in the gallery, and the queue goes on. A copy that you downloaded stays."
      answer="Give up the clip"
      onconfirm={giveUp}
    />
  </div>
</div>
