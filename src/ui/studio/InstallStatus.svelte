<!-- An unfinished install, and what can be done with it. -->
<script lang="ts">
  import { singleClick } from "../shared/clicks";
  import InstallMeter from "../shared/InstallMeter.svelte";
  import { withShortAddresses } from "../shared/wording";
  import ConfirmButton from "./ConfirmButton.svelte";
  import type { Install } from "./install-store";
  import type { Studio } from "./studio.svelte";

  const { studio, install }: { studio: Studio; install: Install } = $props();
  const { id, title, status, failure } = $derived(install);

  const HALTED = { running: undefined, paused: "Paused", failed: "Stopped" };
  const ACTIONS = { running: "Pause", paused: "Resume", failed: "Try again" };

  function toggle(): Promise<void> {
    return status === "running" ? studio.installs.pause(id) : studio.installs.start(install);
  }
</script>

<InstallMeter {title} progress={install} halted={HALTED[status]} />
{#if failure}
  <p class="error" role="alert">
    The install stopped: {withShortAddresses(failure.detail)}
    {#if failure.code === "storage-full"}<a href="#storage">See what is stored</a>{/if}
  </p>
{/if}
<div class="buttons">
  <button class="small" onclick={singleClick(toggle)}>{ACTIONS[status]}</button>
  <ConfirmButton
    label="Cancel"
    question="Cancel the install of {title}?"
    detail="What it has fetched is deleted, with the clips that wait for it."
    onconfirm={() => studio.attempt(() => studio.cancelInstall(id))}
  />
</div>
